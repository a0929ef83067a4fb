"""The D-trace loss: a quadratic whose minimiser is the inverse of the pilot."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from covopt._utils.arrays import (
    EPS,
    Array,
    Mask,
    Matrix,
    Vector,
    floor_deficit,
    inner,
    largest,
    semidefinite,
    shifted,
    soft_threshold,
    symmetric_part,
    times_sparse,
)
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import Target, correlation_scale, given_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.floor import floor_violation, raised_to_floor
from covopt.formulations.precision.columns import precision_notes
from covopt.formulations.precision.convexity import made_semidefinite, square_root
from covopt.formulations.precision.infeasible import (
    SINGULAR,
    involved_in,
    is_regular,
    lam_too_small,
)
from covopt.formulations.precision.levels import default_lam, depth_for, downward_from, pair_sizes
from covopt.formulations.precision.symmetric_clime import LyapunovInstance

_DEFAULT_FLOOR = 1e-4
# The dual point is aimed this far inside its bounds, so that it lands within them.
_MARGIN = 1e-9
# A dual point so large that its gradient is less certain than this proves nothing.
_MOST_ROUNDING = 1e-9
# With a least eigenvalue above the first, a dual point is corrected directly. Otherwise that takes
# conjugate gradients, which are hopeless for a point further off than the second.
_WELL_POSED, _TOO_FAR = 1e-4, 1e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class TraceInstance(LyapunovInstance):
    floor: float

    @cached_property
    def spectrum(self) -> tuple[Vector, Matrix]:
        return np.linalg.eigh(self.matrix)


@registry.problems.register("d-trace")
@dataclass(frozen=True, eq=False)
class DTrace(BoundedProblem[TraceInstance]):
    """A sparse, positive definite precision matrix, by the ℓ1-penalised D-trace loss.

        minimise    ½ tr(WAW) − tr W + λ Σ |Wᵢⱼ|   over i ≠ j, both triangles
        subject to  W ⪰ εI,   with ridge·I added to A

    Zhang and Zou (2014).

    Parameters
    ----------
    lam
        The penalty, which has no units. Default: √(log p / n), at most 0.5.
    min_eigenvalue
        The floor ε. Default: 1e-4 on the correlation scale, else 1e-4 over the largest variance.
    ridge
        Added to the diagonal. With a positive ridge, a singular pilot has a solution at every lam.
    standardize
        Solve on the correlation scale and map back.
    """

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True
    arrays: ClassVar[int] = 18

    lam: float | None = None
    min_eigenvalue: float | None = None
    ridge: float = 0.0
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, min_eigenvalue=self.min_eigenvalue, ridge=self.ridge)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        variances = np.ones(pilot.p) if self.standardize else pilot.deviations() ** 2
        diagonal = np.maximum(1 / (variances + self.ridge), self.min_eigenvalue or 0.0)
        thresholds = symmetric_part(pair_sizes(pilot, self.standardize) * diagonal)
        return downward_from(thresholds, size, depth_for(pilot))

    def prepare(self, pilot: Pilot) -> TraceInstance:
        base, size = correlation_scale(pilot, "precision"), 1.0
        if not self.standardize:
            base, size = given_scale(pilot, "precision", degree=1)
        base = made_semidefinite(replace(base, matrix=shifted(base.matrix, self.ridge / size)))
        (lam, chosen), floor = default_lam(self.lam, pilot), self.min_eigenvalue
        if floor is None:
            most = size * float(base.matrix.diagonal().max())
            floor = chosen["min_eigenvalue"] = _DEFAULT_FLOOR / most
        units = replace(base.units, dual=1.0)
        return base.extended(TraceInstance, units=units, lam=lam, floor=floor * size, chosen=chosen)

    def declare(self, instance: TraceInstance) -> Declaration:
        import cvxpy as cp

        W = cp.Variable(instance.matrix.shape, symmetric=True)
        pairs = np.triu_indices(instance.p, 1)
        objective = cp.sum_squares(square_root(instance.matrix) @ W) / 2 - cp.trace(W)
        if instance.p > 1 and instance.lam:
            objective += 2 * instance.lam * cp.norm1(W[pairs])
        return Declaration(W, objective, {"floor": W >> instance.floor * np.eye(instance.p)})

    def objective(self, instance: TraceInstance, solution: Matrix) -> float:
        loss = inner(solution, instance.apply(solution)) / 2 - float(np.trace(solution))
        return loss + instance.lam * _off_diagonal_sum(solution)

    def infeasibility(self, instance: TraceInstance, solution: Matrix) -> float:
        return floor_violation(solution, instance.floor, self.variable_scales(instance, solution))

    def restore(self, instance: TraceInstance, solution: Matrix) -> Matrix:
        return raised_to_floor(solution, instance.floor, self.variable_scales(instance, solution))

    def lower_bound(self, instance: TraceInstance, point: Point) -> float:
        """ε tr Z − ½ tr(UAU), for Z ⪰ 0 and a symmetric U with a small enough gradient.

        G = I + Z − (AU + UA)/2 must be at most λ in size off the diagonal, and not positive on it.
        """
        multiplier = semidefinite(point.duals.get("floor", np.zeros_like(instance.matrix)))
        target = shifted(multiplier - point.tilt.matrix, 1.0)
        solution = symmetric_part(point.solution)
        constant = instance.floor * float(np.trace(multiplier)) + point.tilt.constant
        if (dual := _dual_feasible(instance, target, solution)) is None:
            return constant + _bound_by_curvature(instance, target, solution)
        return constant - inner(dual, instance.apply(dual)) / 2

    def refute(self, instance: TraceInstance, ray: Array) -> None:
        """Along a D ⪰ 0 with AD = 0, the objective falls without end if λ Σ|Dᵢⱼ| < tr D."""
        gain, cost = float(np.trace(ray)), _off_diagonal_sum(ray)
        # On the correlation scale, or a small variance would pass for a null direction.
        root = np.sqrt(np.maximum(instance.matrix.diagonal(), 1e-200))
        image = largest(instance.matrix @ ray * root / root[:, None])
        is_null = (
            image < SINGULAR * (root**2 @ ray.diagonal()) and floor_deficit(ray) < 1e-12 * gain
        )
        # Added constraints may block the ray.
        if is_null and instance.lam * cost < gain * (1 - SINGULAR) and not self.constraints:
            raise lam_too_small(instance, instance.lam, gain / cost, involved_in(ray))

    def interpret(self, instance: TraceInstance, solution: Matrix, point: Point) -> Reading:
        return Reading(solution, precision_notes(solution))


def _off_diagonal_sum(matrix: Matrix) -> float:
    return float(np.abs(matrix).sum() - np.abs(matrix.diagonal()).sum())


def _bound_by_curvature(instance: TraceInstance, target: Matrix, solution: Matrix) -> float:
    """The Lagrangian at W, less ½ tr(RA⁻¹R) for its least subgradient R; A must be regular."""
    if not is_regular(instance.matrix):
        return -np.inf
    slope, levels = instance.apply(solution) - target, instance.lam * (1 - np.eye(instance.p))
    residual = np.where(solution, slope + levels * np.sign(solution), soft_threshold(slope, levels))
    whitened = scipy.linalg.solve_triangular(
        np.linalg.cholesky(instance.matrix), residual, lower=True
    )
    value = inner(solution, slope - target) / 2 + instance.lam * _off_diagonal_sum(solution)
    return value - inner(whitened, whitened) / 2


def _dual_feasible(instance: TraceInstance, target: Matrix, dual: Matrix) -> Matrix | None:
    """A U near `dual` whose G = target − (AU + UA)/2 is within its bounds, to rounding.

    Scaling cannot do that, since the diagonal has no room. So the entries at or beyond their
    bound are moved onto it, which costs only the square of their error.
    """
    lam, identity = instance.lam, np.eye(instance.p, dtype=bool)
    margin, tight = min(_MARGIN, lam / 2), identity.copy()
    for _ in range(8):
        slope = target - instance.apply(dual)
        rounding = 8 * EPS * largest(times_sparse(np.abs(instance.matrix), np.abs(dual)))
        if not rounding < _MOST_ROUNDING:
            break
        excess = np.where(identity, slope, np.abs(slope) - lam).max()
        if excess <= rounding:
            return dual
        tight |= np.abs(slope) >= lam - 1e-6
        aim = np.where(identity, -_MARGIN, np.sign(slope) * (lam - margin))
        if instance.spectrum[0][0] > _WELL_POSED:
            dual = dual + _solve_everywhere(instance, np.where(tight, slope - aim, 0.0))
        elif excess < _TOO_FAR:
            dual = dual + _solve_on(instance, tight, slope - aim, max(margin, rounding) / 4)
        else:
            break
    return None


def _solve_everywhere(instance: TraceInstance, right: Matrix) -> Matrix:
    """The X with (AX + XA)/2 = `right`, which is a division in A's eigenbasis."""
    values, vectors = instance.spectrum
    rotated = 2 * (vectors.T @ right @ vectors) / np.add.outer(values, values)
    return symmetric_part(vectors @ rotated @ vectors.T)


def _solve_on(instance: TraceInstance, entries: Mask, right: Matrix, error: float) -> Matrix:
    """The X on `entries` for which (AX + XA)/2 equals `right` there, by conjugate gradients."""
    where, full = np.flatnonzero(entries), np.zeros(entries.shape)
    diagonal = instance.matrix.diagonal()

    def apply(values: Vector) -> Vector:
        full.ravel()[where] = values
        return instance.apply(full).take(where)

    operator = scipy.sparse.linalg.LinearOperator((len(where), len(where)), apply, dtype=float)
    jacobi = scipy.sparse.diags_array(2 / np.add.outer(diagonal, diagonal).take(where))
    with np.errstate(all="ignore"):
        full.ravel()[where], _ = scipy.sparse.linalg.cg(
            operator, right.take(where), rtol=0, atol=error, maxiter=1000, M=jacobi
        )
    return full
