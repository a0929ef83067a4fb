"""Minimise Σ|Wᵢⱼ| subject to |L(W) − I| ≤ λ, where L(W) = (AW + WA)/2 and W is symmetric.

A few hundred splitting steps find nearly all the nonzero entries and tight constraints, but would
need millions to converge. So an interior-point method solves the program restricted to those, and
whatever then violates its constraint or is worth its cost is added for another round.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import (
    Array,
    Indices,
    Mask,
    Matrix,
    clipping_level,
    largest,
    shifted,
    soft_threshold,
    symmetric_part,
    times_sparse,
)
from covopt.solvers.native.interior_point import least_l1
from covopt.solvers.native.splitting import douglas_rachford

_SLACK = 1e-8
# Constraints and entries within these shares of their bound join the working set.
_NEARLY_TIGHT, _NEARLY_PRICED = 0.95, 0.7
# Splitting ends when a round changes less than this share of the nonzero and tight entries.
_SETTLED = 0.01


def _apply(matrix: Matrix, symmetric: Matrix) -> Matrix:
    return symmetric_part(times_sparse(matrix, symmetric))


def solve_by_working_set(
    matrix: Matrix, lam: float, expired: Callable[[], bool]
) -> tuple[Matrix, Matrix, int, bool]:
    """W, a symmetric dual U with |L(U)| ≤ 1, the number of steps, and whether it converged."""
    solution, dual = _rough_solution(matrix, lam, expired)
    rows = (dual != 0) | np.eye(len(matrix), dtype=bool)
    columns, steps = solution != 0, 0
    while not expired():
        residual = np.abs(shifted(_apply(matrix, solution), -1.0))
        price = np.abs(_apply(matrix, dual))
        violated = (residual[~rows] > lam + _SLACK).any() or (price[~columns] > 1 + _SLACK).any()
        if steps and not violated:
            return solution, dual, steps, True
        rows |= residual >= _NEARLY_TIGHT * lam
        # With an unknown for each constraint, the restricted program is feasible if the whole is.
        columns |= rows
        columns |= price >= max(_NEARLY_PRICED, _cutoff(price[~columns], int(rows.sum())))
        solution, dual, taken = _solve_restricted(matrix, lam, rows, columns, expired)
        steps += max(taken, 1)
    return solution, dual, steps, False


def _cutoff(values: Array, count: int) -> float:
    """The level that about `count` of the values reach."""
    return float(np.partition(values, -count)[-count]) if count < len(values) else 0.0


def _rough_solution(
    matrix: Matrix, lam: float, expired: Callable[[], bool]
) -> tuple[Matrix, Matrix]:
    """Restarted Halpern iteration of the Peaceman-Rachford map on the pair (W, s·L(W)).

    L is diagonal in A's eigenbasis, so projecting on its graph takes a few matrix products.
    Only the pattern is used, so single precision will do.
    """
    values, vectors = (part.astype(np.float32) for part in np.linalg.eigh(matrix))
    stretch, pull, identity = 2.0, 10.0, np.eye(len(matrix), dtype=np.float32)
    stretched = (stretch * matrix).astype(np.float32)
    damping = 1 / (1 + (stretch * (values + values[:, None]) / 2) ** 2)
    lowest, highest = stretch * (identity - np.float32(lam)), stretch * (identity + np.float32(lam))

    def sweep(state: Array) -> tuple[Array, Matrix, Matrix]:
        pulled = state[0] + symmetric_part(stretched @ state[1])
        nearest = symmetric_part(vectors @ (damping * (vectors.T @ pulled @ vectors)) @ vectors.T)
        on_graph = np.array([nearest, symmetric_part(stretched @ nearest)])
        mirrored = 2 * on_graph - state
        sparse = soft_threshold(mirrored[0], 1 / pull)
        bounded = np.minimum(np.maximum(mirrored[1], lowest), highest)
        return np.array([sparse, bounded]) - on_graph, sparse, bounded - mirrored[1]

    state: Array = np.zeros((2, *matrix.shape), np.float32)
    pattern = state != 0
    for length in np.ceil(np.geomspace(0.1, 1.5, 12) * min(len(matrix), 200)).astype(int):
        anchor = state
        for k in range(1, int(length) + 1):
            state = (anchor + k * (state + 2 * sweep(state)[0])) / (k + 1)
            if expired():
                break
        step, solution, excess = sweep(state)
        state, before, pattern = state + step, pattern, np.array([solution != 0, excess != 0])
        if expired() or (before != pattern).sum() < _SETTLED * pattern.sum():
            break
    return solution.astype(float), pull * stretch * excess.astype(float)


def _solve_restricted(
    matrix: Matrix, lam: float, rows: Mask, columns: Mask, expired: Callable[[], bool]
) -> tuple[Matrix, Matrix, int]:
    constraints, unknowns = (np.array(np.nonzero(np.triu(mask))) for mask in (rows, columns))
    target = (constraints[0] == constraints[1]).astype(float)
    cost = np.where(unknowns[0] == unknowns[1], 1.0, 2.0)
    block = _coefficients(matrix, constraints, unknowns)
    x, u, steps = least_l1(block, target, cost, lam, expired)
    solution, dual = np.zeros_like(matrix), np.zeros_like(matrix)
    solution[tuple(unknowns)] = solution[tuple(unknowns[::-1])] = x
    dual[tuple(constraints)] = u
    return solution, symmetric_part(dual), steps


def _coefficients(matrix: Matrix, constraints: Indices, unknowns: Indices) -> Any:
    """L as a sparse matrix: unknown (i, j) enters constraint (k, l) if they share an index."""

    def incidence(indices: Indices) -> Any:
        parts = np.ones(len(indices)), indices, np.arange(len(indices) + 1)
        return scipy.sparse.csr_array(parts, (len(indices), len(matrix)))

    block = scipy.sparse.csr_array((constraints.shape[1], unknowns.shape[1]))
    for a, b in np.ndindex(2, 2):
        shared = (incidence(constraints[a]) @ incidence(unknowns[b]).T).tocoo()
        shared.data = matrix[constraints[1 - a][shared.row], unknowns[1 - b][shared.col]]
        block += shared
    return (block * np.where(unknowns[0] == unknowns[1], 0.25, 0.5)).tocsr()


def infeasibility_ray(
    matrix: Matrix, lam: float, singular: float, expired: Callable[[], bool]
) -> Matrix | None:
    """The U with L(U) = 0 and the largest tr U / Σ|Uᵢⱼ|, unless λ is known to be feasible.

    It is the multiplier of: minimise max|R| subject to R + I lying in the range of L.
    """
    values, vectors = np.linalg.eigh(matrix)
    null = np.abs(values + values[:, None]) < singular
    involved = null.any(axis=0)
    if not involved.any():
        return None
    null, vectors = null[np.ix_(involved, involved)], vectors[:, involved]

    def way_in(residual: Matrix) -> Matrix:
        outside = null * (vectors.T @ shifted(residual, 1.0) @ vectors)
        return -symmetric_part(vectors @ outside @ vectors.T)

    def prox(target: Matrix, pull: float) -> Matrix:
        level = clipping_level(np.abs(target), 1 / pull)
        return np.clip(target, -level, level)

    iterates = douglas_rachford(prox, way_in, np.zeros_like(matrix), 10 / matrix.size)
    for count, (residual, multiplier, _) in enumerate(iterates):
        enough = largest(residual + way_in(residual))
        if enough <= lam * (1 + 1e-12):
            return None
        needed = -np.trace(multiplier) / np.abs(multiplier).sum()
        if enough - needed <= 1e-7 * enough or count == 50_000 or expired():
            break
    return -multiplier
