"""Problems of the form: minimise f(X) subject to X ⪰ εI, where f has a simple proximal map."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from covopt._utils.arrays import (
    EPS,
    Matrix,
    Vector,
    floor_deficit,
    inner,
    is_positive_definite,
    relative_asymmetry,
    rounding_level,
    semidefinite,
    shifted,
)
from covopt._utils.errors import InputError
from covopt.certification.curvature import Minimiser, SquaredDistance
from covopt.core.instance import Instance, correlation_scale, given_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point
from covopt.modeling.priced import Floor


@dataclass(frozen=True, eq=False, kw_only=True)
class FloorInstance(Instance):
    floor: float


Floored = TypeVar("Floored", bound=FloorInstance)


class FloorProblem(BoundedProblem[Floored]):
    """For every Z ⪰ 0, the optimum is at least the minimum of f(X) − ⟨Z, X − εI⟩.

    The declaration must name the constraint X ⪰ εI "floor".
    """

    takes_tilt: ClassVar[bool] = True
    arrays: ClassVar[int] = 12

    @abstractmethod
    def prox(self, instance: Floored, target: Matrix, pull: float) -> Matrix:
        """argmin f(X) + (pull/2)‖X − target‖², with the entrywise constraints part of f."""

    @abstractmethod
    def minimiser(self, instance: Floored, force: Matrix) -> Matrix:
        """argmin f(X) − ⟨force, X⟩."""

    def dual_value(self, instance: Floored, multiplier: Matrix) -> float:
        """The minimum of f(X) − ⟨M, X − εI⟩, for any symmetric M: the multiplier less any tilt."""
        best = self.minimiser(instance, multiplier)
        return self.objective(instance, best) - inner(multiplier, shifted(best, -instance.floor))

    def distance_to_data(self, instance: Floored, point: Point) -> SquaredDistance:
        """The curvature of ½‖X − A‖² over the floor, to which a subclass adds its penalty."""
        multiplier = point.duals.get("floor")
        return SquaredDistance(
            target=instance.matrix,
            minimise=lambda force, _: Minimiser(self.minimiser(instance, force)),
            floor=Floor(0 * instance.matrix if multiplier is None else multiplier, instance.floor),
        )

    def unconstrained(self, instance: Floored) -> Matrix:
        """The minimiser of f without the floor."""
        return instance.matrix

    def typical_curvature(self, instance: Floored) -> float:
        """The scale of f's second derivative, as a first `pull`."""
        return 1.0

    def duals(self, instance: Floored, multiplier: Matrix) -> dict[str, Any]:
        """The multipliers of all declared constraints, given that of the floor under `prox`'s f."""
        return {"floor": multiplier}

    def hints(self, instance: Floored) -> dict[str, Any]:
        """What the last call of `prox` found that the certificate should start from."""
        return {}

    def feasible_multiplier(self, instance: Floored, point: Point) -> Matrix:
        """The point's multiplier of the floor, moved to where it gives a bound."""
        return semidefinite(point.duals.get("floor", np.zeros_like(instance.matrix)))

    def lower_bound(self, instance: Floored, point: Point) -> float:
        multiplier, tilt = self.feasible_multiplier(instance, point), point.tilt
        if not tilt:
            return self.dual_value(instance, multiplier)
        at_floor = tilt.at(instance.floor * np.eye(instance.p))
        return self.dual_value(instance, multiplier - tilt.matrix) + at_floor

    def infeasibility(self, instance: Floored, solution: Matrix) -> float:
        return floor_violation(solution, instance.floor, self.variable_scales(instance, solution))

    def restore(self, instance: Floored, solution: Matrix) -> Matrix:
        """Raise the diagonal, which keeps every zero."""
        return raised_to_floor(solution, instance.floor, self.variable_scales(instance, solution))


def covariance_scale(pilot: Pilot, standardize: bool, degree: int = 2) -> tuple[Instance, float]:
    """The well-scaled data, and the size by which parameters that have units are divided."""
    if standardize:
        return correlation_scale(pilot, "covariance"), 1.0
    return given_scale(pilot, "covariance", degree)


def lift(matrix: Matrix, floor: float) -> float:
    """The shift that puts the eigenvalues above the floor by more than rounding can undo."""
    return _lift(matrix, floor, np.ones(len(matrix)))[0]


def _lift(matrix: Matrix, floor: float, deviations: Vector) -> tuple[float, Vector]:
    """The same for a shift by a multiple of the variances, with those."""
    slack, variances = _equilibrated(matrix, floor, deviations)
    margin = rounding_level(shifted(slack, floor / variances))
    if is_positive_definite(slack, -margin):
        return 0.0, variances
    deficit = floor_deficit(slack)
    # A singular semidefinite matrix meets a floor of zero as it is.
    return deficit + 2 * margin if deficit or floor else 0.0, variances


def _equilibrated(matrix: Matrix, floor: float, deviations: Vector) -> tuple[Matrix, Vector]:
    """(X − εI) / ddᵀ and d², where d is the deviations, or √ε where that is more."""
    variances = np.maximum(deviations**2, floor)
    slack = shifted(matrix, -floor)
    if (variances != 1).any():
        slack /= np.sqrt(variances)
        slack /= np.sqrt(variances)[:, None]
    return slack, variances


def floor_violation(matrix: Matrix, floor: float, deviations: Vector) -> float:
    """Of X = Xᵀ ⪰ εI, at each variable's own scale. Rounding counts as none."""
    slack, variances = _equilibrated(matrix, floor, deviations)
    asymmetry = relative_asymmetry(matrix, deviations)
    level = rounding_level(slack) + 8 * EPS * floor / variances
    return max(
        asymmetry, 0.0 if is_positive_definite(slack, level + 1e-300) else floor_deficit(slack)
    )


def raised_to_floor(matrix: Matrix, floor: float, deviations: Vector) -> Matrix:
    """The matrix with its diagonal raised, in proportion, until it meets the floor."""
    share, variances = _lift(matrix, floor, deviations)
    return shifted(matrix, share * variances)


def shrunk_to_floor(matrix: Matrix, diagonal: Vector, floor: float) -> Matrix:
    """The matrix with the given diagonal, its other entries shrunk until it meets the floor."""
    result = matrix.copy()
    np.fill_diagonal(result, diagonal)
    share, variances = _lift(result, floor, np.sqrt(diagonal))
    room = float((1 - floor / variances).min())
    result *= room / (room + share)
    np.fill_diagonal(result, diagonal)
    return result


def require_correlation_floor(floor: float) -> None:
    require_nonnegative(min_eigenvalue=floor)
    if floor >= 1:
        raise InputError(
            "min_eigenvalue must be below 1, the mean eigenvalue of a correlation matrix, "
            f"not {floor:g}."
        )
