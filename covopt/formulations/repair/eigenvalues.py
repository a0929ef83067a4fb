"""Two quick repairs that keep the eigenvectors: clipping and shifting."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from covopt._utils.arrays import Matrix, inner, largest, shifted
from covopt.certification.curvature import SquaredDistance
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import correlation_scale
from covopt.core.pilot import Pilot, Unknown
from covopt.core.problem import Point, Reading
from covopt.formulations.floor import FloorInstance, require_correlation_floor, shrunk_to_floor
from covopt.formulations.repair.changes import Repair
from covopt.formulations.repair.nearest_psd import NearestPsd


@registry.problems.register("clip-eigenvalues")
@dataclass(frozen=True, eq=False)
class ClipEigenvalues(NearestPsd):
    """Raise the low eigenvalues to a floor. It changes the diagonal and fills in zeros.

        X = V max(e, ε) Vᵀ   for A = V Diag(e) Vᵀ

    That minimises ½‖X − A‖² subject to X ⪰ εI: it is nearest-psd in the Frobenius norm.
    """

    norm: Literal["frobenius"] = field(default="frobenius", init=False, repr=False)
    tie_break: float = field(default=1.0, init=False, repr=False)
    unknown: Unknown = field(default="refuse", init=False, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class ShiftInstance(FloorInstance):
    """`direction` is I − R."""

    direction: Matrix

    def at(self, share: float) -> Matrix:
        return self.matrix + share * self.direction

    def share_of(self, change: Matrix) -> float:
        """The α in [0, 1] for which α(I − R) is nearest to the change."""
        length = inner(self.direction, self.direction)
        return float(np.clip(inner(change, self.direction) / length, 0, 1)) if length else 0.0

    def nearest_to(self, matrix: Matrix) -> Matrix:
        return self.at(self.share_of(matrix - self.matrix))


@registry.problems.register("shift-eigenvalues")
@dataclass(frozen=True, eq=False)
class ShiftEigenvalues(Repair[ShiftInstance]):
    """Shrink all correlations by one factor. It keeps the variances and every zero.

        minimise    ½‖X − R‖²
        subject to  X = (1 − α)R + αI,   0 ≤ α ≤ 1,   X ⪰ εI

    R is the input scaled to a unit diagonal, and the answer is scaled back. With e the least
    eigenvalue of R, it is (R + cI)/(1 + c) for c = (ε − e)₊/(1 − ε).

    Parameters
    ----------
    min_eigenvalue
        The floor ε on the correlation scale, below 1. At the default, Cholesky succeeds.
    """

    min_eigenvalue: float = 1e-8

    def validate(self) -> None:
        require_correlation_floor(self.min_eigenvalue)

    def unit_free(self) -> Self:
        return self

    def prepare(self, pilot: Pilot) -> ShiftInstance:
        base = correlation_scale(pilot, "covariance")
        direction = shifted(-base.matrix, 1.0)
        return base.extended(ShiftInstance, floor=self.min_eigenvalue, direction=direction)

    def declare(self, instance: ShiftInstance) -> Declaration:
        import cvxpy as cp

        p, upper = instance.p, np.triu_indices(instance.p)
        X, share = cp.Variable((p, p), symmetric=True), cp.Variable(bounds=[0, 1])
        constraints = {
            "floor": X >> instance.floor * np.eye(p),
            "shift": X[upper] == instance.matrix[upper] + share * instance.direction[upper],
        }
        return Declaration(X, cp.sum_squares(X - instance.matrix) / 2, constraints)

    def objective(self, instance: ShiftInstance, solution: Matrix) -> float:
        change = solution - instance.matrix
        return inner(change, change) / 2

    def infeasibility(self, instance: ShiftInstance, solution: Matrix) -> float:
        astray = largest(solution - instance.nearest_to(solution))
        return max(super().infeasibility(instance, solution), astray)

    def prox(self, instance: ShiftInstance, target: Matrix, pull: float) -> Matrix:
        return instance.nearest_to((instance.matrix + pull * target) / (1 + pull))

    def minimiser(self, instance: ShiftInstance, force: Matrix) -> Matrix:
        """The point of the segment that is nearest to R + force."""
        return instance.at(instance.share_of(force))

    def curvature(self, instance: ShiftInstance, point: Point) -> SquaredDistance:
        levels = np.where(instance.matrix == 0, np.inf, 0.0)
        return replace(self.distance_to_data(instance, point), levels=levels, entrywise=False)

    def restore(self, instance: ShiftInstance, solution: Matrix) -> Matrix:
        return shrunk_to_floor(instance.nearest_to(solution), np.ones(instance.p), instance.floor)

    def interpret(self, instance: ShiftInstance, solution: Matrix, point: Point) -> Reading:
        reading = super().interpret(instance, solution, point)
        share = instance.share_of(point.solution - instance.matrix)
        return replace(reading, details={**reading.details, "shrinkage": share})
