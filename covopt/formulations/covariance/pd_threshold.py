"""Soft thresholding that keeps the matrix positive definite."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from covopt._utils.arrays import Matrix, inner, largest, soft_threshold
from covopt._utils.errors import InputError
from covopt.certification.curvature import SquaredDistance
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import correlation_scale, given_scale
from covopt.core.parameters import entrywise, require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Point
from covopt.formulations.floor import FloorInstance, FloorProblem, shrunk_to_floor

_DEFAULT_FLOOR = 1e-4


@dataclass(frozen=True, eq=False, kw_only=True)
class ThresholdInstance(FloorInstance):
    penalty: Matrix


@registry.problems.register("pd-threshold")
@dataclass(frozen=True, eq=False)
class PdThreshold(FloorProblem[ThresholdInstance]):
    """A sparse, positive definite covariance matrix, by eigenvalue-constrained soft thresholding.

        minimise    ½‖X − A‖² + Σ λᵢⱼ|Xᵢⱼ|   over i ≠ j, both triangles
        subject to  X ⪰ εI

    Xue, Ma and Zou (2012); with `unit_diagonal`, Liu, Wang and Zhao (2014).

    Parameters
    ----------
    lam
        The threshold: a number, or a symmetric matrix whose diagonal is ignored. Default:
        2√(log p / n) on the correlation scale, at most 0.5.
    min_eigenvalue
        The floor ε. Default: 1e-4 on the correlation scale, else 1e-4 of the least variance.
    unit_diagonal
        Hold the diagonal (ones on the correlation scale), so that the variances are kept.
    standardize
        Solve on the correlation scale and map back, so that lam and the floor have no units.
    """

    definite: ClassVar[bool] = True

    lam: float | Matrix | None = None
    min_eigenvalue: float | None = None
    unit_diagonal: bool = False
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, min_eigenvalue=self.min_eigenvalue)

    def prepare(self, pilot: Pilot) -> ThresholdInstance:
        if self.standardize:
            base, size = correlation_scale(pilot, "covariance"), 1.0
        else:
            base, size = given_scale(pilot, "covariance", degree=2)
        lam, floor = self.lam, self.min_eigenvalue
        chosen: dict[str, Any] = {}
        if lam is None:
            lam = min(2 * pilot.rate("The default lam"), 0.5)
            if not self.standardize:
                lam = lam * np.outer(pilot.deviations(), pilot.deviations())
            chosen["lam"] = lam
        least_variance = size * float(base.matrix.diagonal().min())
        if floor is None:
            floor = chosen["min_eigenvalue"] = _DEFAULT_FLOOR * max(least_variance, 0.0)
        if self.unit_diagonal and floor >= least_variance:
            raise InputError(
                f"With unit_diagonal, min_eigenvalue must be below the least diagonal entry, "
                f"{least_variance:g}, not {floor:g}."
            )
        penalty = entrywise(lam, pilot.labels, "lam") / size
        np.fill_diagonal(penalty, 0.0)
        return base.extended(ThresholdInstance, floor=floor / size, penalty=penalty, chosen=chosen)

    def declare(self, instance: ThresholdInstance) -> Declaration:
        import cvxpy as cp

        p = instance.p
        X = cp.Variable((p, p), symmetric=True)
        objective = cp.sum_squares(X - instance.matrix) / 2
        pairs = np.nonzero(np.triu(instance.penalty))
        if pairs[0].size:
            objective += 2 * instance.penalty[pairs] @ cp.abs(X[pairs])
        constraints = {"floor": X >> instance.floor * np.eye(p)}
        if self.unit_diagonal:
            constraints["diagonal"] = X[np.diag_indices(p)] == instance.matrix.diagonal()
        return Declaration(X, objective, constraints)

    def objective(self, instance: ThresholdInstance, solution: Matrix) -> float:
        change = solution - instance.matrix
        return inner(change, change) / 2 + inner(instance.penalty, np.abs(solution))

    def infeasibility(self, instance: ThresholdInstance, solution: Matrix) -> float:
        moved = (
            largest(solution.diagonal() / instance.matrix.diagonal() - 1)
            if self.unit_diagonal
            else 0.0
        )
        return max(super().infeasibility(instance, solution), moved)

    def _threshold(self, instance: ThresholdInstance, target: Matrix, weight: float) -> Matrix:
        result = soft_threshold(target, instance.penalty / weight)
        if self.unit_diagonal:
            np.fill_diagonal(result, instance.matrix.diagonal())
        return result

    def unconstrained(self, instance: ThresholdInstance) -> Matrix:
        return self._threshold(instance, instance.matrix, 1.0)

    def prox(self, instance: ThresholdInstance, target: Matrix, pull: float) -> Matrix:
        return self._threshold(instance, (instance.matrix + pull * target) / (1 + pull), 1 + pull)

    def minimiser(self, instance: ThresholdInstance, force: Matrix) -> Matrix:
        return self._threshold(instance, instance.matrix + force, 1.0)

    def curvature(self, instance: ThresholdInstance, point: Point) -> SquaredDistance:
        return replace(self.distance_to_data(instance, point), levels=instance.penalty)

    def duals(self, instance: ThresholdInstance, multiplier: Matrix) -> dict[str, Any]:
        held = {"diagonal": multiplier.diagonal().copy()} if self.unit_diagonal else {}
        return {"floor": multiplier, **held}

    def restore(self, instance: ThresholdInstance, solution: Matrix) -> Matrix:
        if self.unit_diagonal:
            return shrunk_to_floor(solution, instance.matrix.diagonal(), instance.floor)
        return super().restore(instance, solution)
