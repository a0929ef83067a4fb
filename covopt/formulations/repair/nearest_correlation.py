"""The nearest valid correlation matrix."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import scipy

from covopt._utils.arrays import (
    Array,
    Indices,
    Mask,
    Matrix,
    floor_deficit,
    inner,
    largest,
    least_eigenvalue,
    shifted,
    shortfall,
)
from covopt._utils.errors import InputError, NoSolutionError
from covopt._utils.phrases import columns_named
from covopt.certification.curvature import SquaredDistance
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import Units, correlation_scale, power_of_two
from covopt.core.parameters import columnwise, entrywise, require_nonnegative
from covopt.core.pilot import Pilot, Unknown, pairs_named
from covopt.core.problem import Point, Reading
from covopt.formulations.floor import (
    FloorInstance,
    lift,
    require_correlation_floor,
    shrunk_to_floor,
)
from covopt.formulations.repair.changes import Repair


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrelationInstance(FloorInstance):
    """`held` marks the diagonal and the fixed entries."""

    held: Mask
    weights: Matrix | float

    def fixed_pairs(self) -> tuple[Indices, ...]:
        return np.nonzero(np.triu(self.held, 1))

    def hold(self, matrix: Matrix) -> Matrix:
        return np.where(self.held, self.matrix, matrix)


@registry.problems.register("nearest-correlation")
@dataclass(frozen=True, eq=False)
class NearestCorrelation(Repair[CorrelationInstance]):
    """The nearest correlation matrix, with optional fixed entries and weights.

        minimise    ½ Σ wᵢⱼ (Xᵢⱼ − Rᵢⱼ)²
        subject to  Xᵢᵢ = 1,   Xᵢⱼ = Rᵢⱼ where fixed,   X ⪰ εI

    R is the input scaled to a unit diagonal. Higham (2002); Qi and Sun (2006).

    Parameters
    ----------
    min_eigenvalue
        The floor ε on the correlation scale, below 1. At the default, Cholesky succeeds.
    fixed
        A symmetric matrix that is 1 or True at the entries to hold.
    weights
        How much each entry is trusted: a symmetric matrix wᵢⱼ ≥ 0, or one weight a variable, for
        wᵢⱼ = wᵢwⱼ. Default: all 1.
    keep_variances
        Scale the answer back to a covariance matrix with the input's diagonal.
    unknown
        Refuse a matrix with missing (NaN) pairs, or leave them free: they then count for nothing
        in the distance.
    """

    definite: ClassVar[bool] = True

    min_eigenvalue: float = 1e-8
    fixed: Matrix | None = None
    weights: Array | None = None
    keep_variances: bool = False
    unknown: Unknown = "refuse"

    def validate(self) -> None:
        require_correlation_floor(self.min_eigenvalue)
        require_nonnegative(weights=self.weights)

    def unit_free(self) -> Self:
        return replace(self, keep_variances=True)

    def prepare(self, pilot: Pilot) -> CorrelationInstance:
        base = correlation_scale(pilot, "covariance")
        (weights, size), held = self._weights(pilot), self._held(pilot)
        counted = np.broadcast_to(weights, held.shape)[~held] if np.ndim(weights) else np.ones(1)
        least = float(counted[counted > 0].min(initial=1.0 if not counted.any() else np.inf))
        scale = base.units.solution if self.keep_variances else 1.0
        dropped = "The input was scaled to correlations; keep_variances maps the answer back."
        instance = base.extended(
            CorrelationInstance,
            floor=self.min_eigenvalue,
            held=held,
            weights=weights if pilot.unknown is None else weights * ~pilot.unknown,
            units=Units(solution=scale, objective=size, dual=size, least_objective=least),
            notes=(dropped,) if base.notes and not self.keep_variances else base.notes,
        )
        if self.fixed is not None:
            _check_fixed_blocks(instance)
        return instance

    def _held(self, pilot: Pilot) -> Mask:
        diagonal = np.eye(pilot.p, dtype=bool)
        if self.fixed is None:
            return diagonal
        marks = entrywise(self.fixed, pilot.labels, "fixed")
        if not np.isin(marks, (0, 1)).all():
            raise InputError("fixed marks the entries to hold, so it must be all 0 and 1.")
        if pilot.unknown is not None and marks[pilot.unknown].any():
            named = pairs_named(pilot.unknown & (marks == 1), pilot.labels)
            raise InputError(f"fixed marks entries that are unknown: {named}.")
        return np.asarray(diagonal | (marks == 1))

    def _weights(self, pilot: Pilot) -> tuple[Matrix | float, float]:
        """The weights divided by their typical size, and that size."""
        if self.weights is None:
            return 1.0, 1.0
        if np.size(self.weights) == max(np.shape(self.weights), default=0):
            per_variable = columnwise(self.weights, pilot.labels, "weights")
            weights: Matrix = np.outer(per_variable, per_variable)
        else:
            weights = entrywise(self.weights, pilot.labels, "weights")
        if not weights.any():
            raise InputError("weights are all zero, so no matrix is nearer than another.")
        size = power_of_two(float(np.median(weights[weights > 0])))
        return weights / size, size

    def declare(self, instance: CorrelationInstance) -> Declaration:
        import cvxpy as cp

        p, pairs = instance.p, instance.fixed_pairs()
        X = cp.Variable((p, p), symmetric=True)
        change = cp.multiply(np.sqrt(instance.weights), X - instance.matrix)
        constraints = {
            "floor": X >> instance.floor * np.eye(p),
            "diagonal": X[np.diag_indices(p)] == 1,
        }
        if pairs[0].size:
            constraints["fixed"] = X[pairs] == instance.matrix[pairs]
        return Declaration(X, cp.sum_squares(change) / 2, constraints)

    def objective(self, instance: CorrelationInstance, solution: Matrix) -> float:
        change = solution - instance.matrix
        return inner(instance.weights * change, change) / 2

    def infeasibility(self, instance: CorrelationInstance, solution: Matrix) -> float:
        moved = largest(solution[instance.held] - instance.matrix[instance.held])
        return max(super().infeasibility(instance, solution), moved)

    def prox(self, instance: CorrelationInstance, target: Matrix, pull: float) -> Matrix:
        weights = instance.weights
        return instance.hold((weights * instance.matrix + pull * target) / (weights + pull))

    def minimiser(self, instance: CorrelationInstance, force: Matrix) -> Matrix:
        """R + force/w, kept within [−1, 1] so that a weight may be zero."""
        free = instance.matrix + force / np.maximum(instance.weights, 1e-200)
        return instance.hold(np.clip(free, -1, 1))

    def curvature(self, instance: CorrelationInstance, point: Point) -> SquaredDistance | None:
        distance = self.distance_to_data(instance, point)
        if self.fixed is None and np.ndim(instance.weights) == 0:
            return distance
        weights = np.where(instance.held, np.inf, instance.weights)
        levels = np.where(instance.held & (instance.matrix == 0), np.inf, 0.0)
        return replace(distance, weights=weights, levels=levels) if weights.all() else None

    def duals(self, instance: CorrelationInstance, multiplier: Matrix) -> dict[str, Any]:
        duals = {"floor": multiplier, "diagonal": multiplier.diagonal().copy()}
        if np.count_nonzero(instance.held) > instance.p:
            duals["fixed"] = 2 * multiplier[instance.fixed_pairs()]
        return duals

    def restore(self, instance: CorrelationInstance, solution: Matrix) -> Matrix:
        if np.count_nonzero(instance.held) == instance.p:
            return shrunk_to_floor(solution, np.ones(instance.p), instance.floor)
        # Shrinking would move the fixed entries, so alternate projections, aiming a little high.
        candidate = solution = instance.hold(solution)
        aim = instance.floor + 4 * lift(solution, instance.floor)
        for _ in range(50):
            if not lift(candidate, instance.floor):
                return candidate
            candidate = instance.hold(candidate + shortfall(candidate, aim))
        return solution

    def refute(self, instance: CorrelationInstance, ray: Array) -> None:
        """A Z ⪰ 0 on the held entries has ⟨Z, X − εI⟩ ≥ 0 and the same value for every X."""
        ray = np.where(instance.held, ray, 0.0)
        ray = shifted(ray, floor_deficit(ray))
        if inner(ray, shifted(instance.matrix, -instance.floor)) < -1e-10 * np.trace(ray):
            _refuse_fixed(instance, np.flatnonzero(ray.diagonal() > 1e-2 * ray.diagonal().max()))

    def interpret(self, instance: CorrelationInstance, solution: Matrix, point: Point) -> Reading:
        reading = super().interpret(instance, solution, point)
        if self.keep_variances:
            # Scaling there and back can change a held entry in its last digit.
            solution[instance.held] = instance.pilot.matrix[instance.held]
        return reading


def _check_fixed_blocks(instance: CorrelationInstance) -> None:
    """Fully fixed blocks decide by themselves, even where they miss the floor by a hair."""
    _, component = scipy.sparse.csgraph.connected_components(instance.held)
    groups = [np.flatnonzero(component == number) for number in np.unique(component)]
    extreme = np.triu(instance.held, 1) & (np.abs(instance.matrix) > 1 - instance.floor)
    for group in [*np.argwhere(extreme), *groups]:
        block = np.ix_(group, group)
        if instance.held[block].all() and floor_deficit(instance.matrix[block], instance.floor):
            least = least_eigenvalue(instance.matrix[block])
            _refuse_fixed(instance, group, f" (their block has eigenvalue {least:.3g})")


def _refuse_fixed(instance: CorrelationInstance, group: Indices, evidence: str = "") -> NoReturn:
    columns = [instance.pilot.labels[j] for j in group]
    raise NoSolutionError(
        f"No correlation matrix with eigenvalues ≥ {instance.floor:g} has the fixed entries among "
        f"{columns_named(columns)}{evidence}. Free some of them, or lower min_eigenvalue.",
        columns=columns,
    )
