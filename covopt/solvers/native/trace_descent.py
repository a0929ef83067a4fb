"""Minimise ½ tr(WAW) − ⟨T, W⟩ + λ Σ|Wᵢⱼ| over symmetric W, the sum being off the diagonal.

Accelerated proximal gradient with restarts (O'Donoghue and Candès 2015), in a metric that evens
out the diagonal of A.
"""

from collections.abc import Callable

import numpy as np

from covopt._utils.arrays import (
    Matrix,
    clipping_level,
    gram_of,
    inner,
    largest,
    least_eigenvalue,
    shifted,
    soft_threshold,
    symmetric_part,
    times_sparse,
)
from covopt.solvers.native.splitting import douglas_rachford

_MOST_STEPS = 100_000


def curvatures(matrix: Matrix) -> Matrix:
    """Entrywise weights whose quadratic form is at least tr(WAW)."""
    diagonal = matrix.diagonal()
    top = -least_eigenvalue(-matrix / np.sqrt(np.outer(diagonal, diagonal)))
    return top * np.add.outer(diagonal, diagonal) / 2


def minimise(
    matrix: Matrix,
    target: Matrix,
    lam: float,
    curvature: Matrix,
    start: Matrix,
    accuracy: float,
    expired: Callable[[], bool],
) -> tuple[Matrix, int, bool]:
    """W, the number of steps, and whether the subgradient came within `accuracy`."""
    level = lam / curvature
    np.fill_diagonal(level, 0.0)
    solution, ahead, streak = start, start, 0
    for steps in range(1, _MOST_STEPS + 1):
        descent = (target - symmetric_part(times_sparse(matrix, ahead))) / curvature
        previous, solution = solution, soft_threshold(ahead + descent, level)
        subgradient, change = (ahead - solution) * curvature, solution - previous
        converged = largest(subgradient) <= accuracy
        if converged or expired() or steps == _MOST_STEPS:
            break
        streak = 0 if inner(subgradient, change) > 0 else streak + 1
        ahead = solution + streak / (streak + 3) * change
    return solution, steps, converged


def steepest_ray(
    matrix: Matrix, lam: float, singular: float, expired: Callable[[], bool]
) -> Matrix | None:
    """The D ⪰ 0 with AD = 0, tr D = 1 and the least Σ|Dᵢⱼ|; None if λ is known to outweigh it."""
    values, vectors = np.linalg.eigh(matrix)
    null, off_diagonal = vectors[:, values < singular], 1 - np.eye(len(matrix))
    if not null.size:
        return None
    ray: Matrix = null @ null.T

    def way_in(state: Matrix) -> Matrix:
        nonlocal ray
        values, vectors = np.linalg.eigh(null.T @ state @ null)
        values += 1 - values[0]
        ray = gram_of(values - clipping_level(values, 1.0), null @ vectors)
        return ray - state

    def prox(target: Matrix, pull: float) -> Matrix:
        return soft_threshold(target, off_diagonal / pull)

    iterates = douglas_rachford(prox, way_in, np.zeros_like(matrix), float(matrix.size))
    for count, (_, multiplier, _) in enumerate(iterates):
        if count % 10:
            continue
        signs = np.clip(shifted(multiplier, -multiplier.diagonal()), -1, 1)
        least, reached = least_eigenvalue(null.T @ signs @ null), inner(off_diagonal, np.abs(ray))
        if lam * least >= 1:
            return None
        if reached - least <= 1e-6 * reached or count == 5000 or expired():
            break
    return ray
