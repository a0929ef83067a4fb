"""Estimators of the form: minimise ½‖X − A‖² + penalty(X), with a floor only on request."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from covopt._utils.arrays import (
    Indices,
    Mask,
    Matrix,
    inner,
    largest,
    relative_asymmetry,
    relative_size,
)
from covopt.certification.curvature import SquaredDistance
from covopt.core.declaration import Declaration, Expression, Variable
from covopt.core.instance import Instance
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Point
from covopt.formulations.floor import FloorInstance, FloorProblem, covariance_scale


@dataclass(frozen=True, eq=False, kw_only=True)
class PatternInstance(FloorInstance):
    """`zeros` marks the entries that must vanish. Without a floor, `floor` is not used."""

    zeros: Mask


Patterned = TypeVar("Patterned", bound=PatternInstance)


class OptionalFloor(FloorProblem[Patterned]):
    """Subclasses give the penalty, and have the fields `min_eigenvalue` and `standardize`."""

    min_eigenvalue: float | None
    standardize: bool

    @abstractmethod
    def penalty(self, instance: Patterned, solution: Matrix) -> float:
        """The penalty of a matrix that has the required zeros."""

    @abstractmethod
    def declare_penalty(self, instance: Patterned, X: Variable) -> tuple[Expression, Sequence[Any]]:
        """The penalty in cvxpy, and the constraints on any variables that it brings."""

    @abstractmethod
    def shrink(self, instance: Patterned, target: Matrix, step: float) -> Matrix:
        """argmin ½‖X − target‖² + step·penalty(X), over the matrices with the required zeros."""

    def validate(self) -> None:
        require_nonnegative(min_eigenvalue=self.min_eigenvalue)

    def scaled(self, pilot: Pilot) -> tuple[Instance, float, float]:
        """The well-scaled data, the size of their units, and the floor on that scale."""
        base, size = covariance_scale(pilot, self.standardize)
        return base, size, (self.min_eigenvalue or 0.0) / size

    def declare(self, instance: Patterned) -> Declaration:
        import cvxpy as cp

        X = cp.Variable((instance.p, instance.p), symmetric=True)
        penalty, auxiliary = self.declare_penalty(instance, X)
        constraints = {"penalty": list(auxiliary)} if auxiliary else {}
        if instance.zeros.any():
            constraints["zeros"] = X[np.nonzero(np.triu(instance.zeros))] == 0
        if self.min_eigenvalue is not None:
            constraints["floor"] = X >> instance.floor * np.eye(instance.p)
        return Declaration(X, cp.sum_squares(X - instance.matrix) / 2 + penalty, constraints)

    def objective(self, instance: Patterned, solution: Matrix) -> float:
        change = solution - instance.matrix
        penalty = self.penalty(instance, np.where(instance.zeros, 0.0, solution))
        return inner(change, change) / 2 + penalty

    def unconstrained(self, instance: Patterned) -> Matrix:
        return self.shrink(instance, instance.matrix, 1.0)

    def prox(self, instance: Patterned, target: Matrix, pull: float) -> Matrix:
        return self.shrink(instance, (instance.matrix + pull * target) / (1 + pull), 1 / (1 + pull))

    def infeasibility(self, instance: Patterned, solution: Matrix) -> float:
        deviations = self.variable_scales(instance, solution)
        stray = largest(solution[instance.zeros]) and relative_size(
            solution * instance.zeros, deviations
        )
        if self.min_eigenvalue is not None:
            return max(stray, super().infeasibility(instance, solution))
        return max(stray, relative_asymmetry(solution, deviations))

    def minimiser(self, instance: Patterned, force: Matrix) -> Matrix:
        return self.shrink(instance, instance.matrix + force, 1.0)

    def curvature(self, instance: Patterned, point: Point) -> SquaredDistance:
        distance = self.distance_to_data(instance, point)
        floor = None if self.min_eigenvalue is None else distance.floor
        return replace(distance, levels=np.where(instance.zeros, np.inf, 0.0), floor=floor)

    def feasible_multiplier(self, instance: Patterned, point: Point) -> Matrix:
        if self.min_eigenvalue is None:
            return np.zeros_like(instance.matrix)
        return super().feasible_multiplier(instance, point)

    def restore(self, instance: Patterned, solution: Matrix) -> Matrix:
        solution = np.where(instance.zeros, 0.0, solution)
        return solution if self.min_eigenvalue is None else super().restore(instance, solution)


def lags(p: int) -> Indices:
    """|i − j|."""
    return np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
