"""A primal-dual interior-point method that goes on until the least variable is resolved.

    minimise ½xᵀPx + qᵀx − Σ cᵢ log sᵢ   subject to   s = Gx + h ∈ K

K is a product of zero, non-negative, second-order and semidefinite cones. Variances 1e10 apart give
weights 1e20 apart, so the gap has to fall to 1e-30. Three things allow that in double precision:
the scalings stay factored, a residual counts as zero once it is below the rounding of its own
terms, and the Newton system is solved in its augmented form. Mehrotra (1992).
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import EPS, Vector, largest
from covopt.solvers.native.scalings import Scaling

_MOST_STEPS = 150
_ROUNDING = 4 * EPS
_REFINEMENTS = 2
_DIVERGED = 1e60


class Program(NamedTuple):
    """The rows are the `equations`, which must be independent, then those of each scaling in turn.

    `logarithms` holds c, which is zero except on non-negative rows. `sizes` is a guess at |x|.
    """

    P: Any
    q: Vector
    G: Any
    h: Vector
    equations: int
    scalings: Sequence[Scaling]
    logarithms: Vector
    sizes: Vector


class Iterate(NamedTuple):
    """`mu` is the mean product of a slack and its multiplier."""

    x: Vector
    y: Vector
    mu: float


class _Step(NamedTuple):
    """The changes of x, of the equations' multipliers, and of λ as a slack and as a multiplier."""

    x: Vector
    free: Vector
    s: Vector
    y: Vector


class _Product:
    """The scalings side by side."""

    def __init__(self, scalings: Sequence[Scaling]) -> None:
        self.scalings = scalings
        ends = np.cumsum([len(scaling.point) for scaling in scalings])
        self._rows = list(map(slice, [0, *ends], ends))

    def each(self, method: Callable[..., Any], *vectors: Vector) -> Vector:
        pairs = zip(self.scalings, self._rows, strict=True)
        return np.hstack([method(one, *(v[rows] for v in vectors)) for one, rows in pairs])


def iterates(program: Program, slack: float, multiplier: float) -> Iterator[Iterate]:
    """From multiples of the cones' identities, which should be larger than the solution."""
    cones = _Product(program.scalings)
    identity = cones.each(lambda one: one.identity)
    cones.each(lambda one, e: one.move_to(slack * e, multiplier * e), identity)
    x, free = np.zeros(len(program.q)), np.zeros(program.equations)
    logarithms = program.logarithms[program.equations :]
    for _ in range(_MOST_STEPS):
        point = cones.each(lambda one: one.point)
        try:
            with np.errstate(all="raise", under="ignore"):
                system = _NewtonSystem(program, cones, x, free)
                step = _predict_and_correct(system, cones, point, identity, logarithms)
                length = 0.98 / max(_approach(cones, step), 0.98)
                s, y = point + length * step.s, point + length * step.y
                cones.each(lambda one, s, y: one.move_to(s, y), s, y)
        except (ArithmeticError, np.linalg.LinAlgError, RuntimeError):  # as without a solution
            return
        yield Iterate(x, system.y, _mean_product(point, point, identity, logarithms))
        x, free = x + length * step.x, free + length * step.free
        if not max(largest(x), largest(system.y)) < _DIVERGED:
            return


def _mean_product(s: Vector, y: Vector, identity: Vector, logarithms: Vector) -> float:
    barred = logarithms == 0
    return float((s * y)[barred].sum() / identity[barred].sum())


def _approach(cones: _Product, step: _Step) -> float:
    return float(cones.each(lambda one, s, y: [*map(one.approach, (s, y))], step.s, step.y).max())


def _predict_and_correct(
    system: "_NewtonSystem", cones: _Product, point: Vector, identity: Vector, logarithms: Vector
) -> _Step:
    """A logarithm's row aims at the product c, where the others aim at zero."""

    def product(u: Vector, v: Vector) -> Vector:
        return cones.each(lambda one, u, v: one.product(u, v), u, v)

    change = logarithms - product(point, point)
    affine = system.step(change, 1.0)
    length = 1 / max(_approach(cones, affine), 1.0)
    mu = _mean_product(point, point, identity, logarithms)
    s, y = point + length * affine.s, point + length * affine.y
    centring = float(np.clip((_mean_product(s, y, identity, logarithms) / mu) ** 3, 0.02, 0.9))
    change += centring * mu * identity - length * product(affine.s, affine.y)
    return system.step(change, 1 - centring)


class _NewtonSystem:
    """[P, −Ĝᵀ; Ĝ, D²] in the scalings' bases, where Ĝ = basisᵀG and D is the stretch."""

    def __init__(self, program: Program, cones: _Product, x: Vector, free: Vector) -> None:
        P, q, G, h, equations = program[:5]
        self._cones, self._equations = cones, equations
        bases = [scipy.sparse.eye_array(equations), *(one.basis() for one in cones.scalings)]
        basis = scipy.sparse.block_diag(bases, "csr")
        self._stretch = stretch = cones.each(lambda one: one.stretch)
        point = cones.each(lambda one: one.rotated(one.point))
        s, y = np.append(0 * free, stretch * point), np.append(free, point / stretch)
        self.y, magnitudes = basis @ y, abs(basis)
        # The rounding of each residual is that of its own terms.
        row_terms = abs(G) @ np.abs(x) + np.abs(h) + magnitudes @ np.abs(s)
        column_terms = abs(P) @ np.abs(x) + np.abs(q) + abs(G).T @ (magnitudes @ np.abs(y))
        self._primal = basis.T @ _above_rounding(G @ x + h - basis @ s, row_terms)
        self._dual = _above_rounding(P @ x + q - G.T @ self.y, column_terms)
        # Damping at the level of that rounding keeps dependent rows and free columns solvable.
        typical = cones.each(_typical)
        rows = (magnitudes.T @ row_terms)[equations:] * stretch / typical
        lower = np.append(0 * free, stretch**2 + _ROUNDING * rows)
        upper = _ROUNDING * column_terms / np.maximum(np.abs(x), program.sizes) + 1e-100
        rotated, diagonal = basis.T @ G, scipy.sparse.diags_array
        blocks = [[P + diagonal(upper), -rotated.T], [rotated, diagonal(lower)]]
        self._matrix = scipy.sparse.block_array(blocks, format="csr")
        self._solve = _factorised(self._matrix)

    def step(self, change: Vector, share: float) -> _Step:
        """Change λ ∘ λ by so much, and remove this share of the residuals."""
        total = self._cones.each(lambda one, v: one.divided(v), change)
        shift = self._stretch * self._cones.each(lambda one, v: one.rotated(v), total)
        right = -share * np.append(self._dual, self._primal)
        right[-len(shift) :] += shift
        solution = self._solve(right)
        for _ in range(_REFINEMENTS):
            solution += self._solve(right - self._matrix @ solution)
        x, free, y = np.split(solution, [len(self._dual), len(self._dual) + self._equations])
        y = self._cones.each(lambda one, v: one.rotated(v, back=True), self._stretch * y)
        return _Step(x, free, total - y, y)


def _typical(scaling: Scaling) -> Vector:
    """About λ's eigenvalues, for each row."""
    mean = scaling.point @ scaling.identity / scaling.identity.sum()
    return np.where(scaling.identity.all(), scaling.point, mean)


def _above_rounding(residual: Vector, terms: Vector) -> Vector:
    return np.where(np.abs(residual) > _ROUNDING * terms, residual, 0.0)


def _factorised(matrix: Any) -> Callable[[Vector], Vector]:
    """LU with partial pivoting, after Ruiz's equilibration."""
    entries, scales = matrix.tocoo(), np.ones(matrix.shape[0])
    sizes = np.abs(entries.data)
    for _ in range(8):
        scaled = sizes * scales[entries.row] * scales[entries.col]
        scales /= np.sqrt(np.maximum.reduceat(scaled, matrix.indptr[:-1]))
    entries.data = entries.data * scales[entries.row] * scales[entries.col]
    factors = scipy.sparse.linalg.splu(entries.tocsc())
    return lambda right: scales * factors.solve(scales * right)
