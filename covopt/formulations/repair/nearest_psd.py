"""The nearest positive semidefinite matrix, in three norms."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from covopt._utils.arrays import (
    Array,
    Matrix,
    clipping_level,
    floor_deficit,
    inner,
    largest,
    shifted,
    shortfall,
)
from covopt._utils.errors import InputError
from covopt.certification.curvature import SquaredDistance
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot, Unknown
from covopt.core.problem import Point
from covopt.formulations.floor import FloorInstance, covariance_scale
from covopt.formulations.repair.changes import Repair


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectionInstance(FloorInstance):
    """`clipping` is the change that clips the eigenvalues; `weight` is that of ½‖X − A‖²."""

    clipping: Matrix
    weight: float

    def known(self, matrix: Matrix) -> Matrix:
        """The matrix with zeros at the unknown entries."""
        unknown = self.pilot.unknown
        return matrix if unknown is None else np.where(unknown, 0.0, matrix)


@registry.problems.register("nearest-psd")
@dataclass(frozen=True, eq=False)
class NearestPsd(Repair[ProjectionInstance]):
    """The nearest positive semidefinite matrix in the Frobenius, max or spectral norm.

        minimise    ½‖X − A‖²                      for the Frobenius norm
                    max(e) + τ mean(e²) / (2d)     for the others
        subject to  X ⪰ εI

    e holds the absolute entries (max norm) or eigenvalues (spectral norm) of X − A, and d is
    max(e) for the matrix with clipped eigenvalues. Those norms have many nearest matrices; the
    second term picks one. It raises the distance by a share of at most τ/2, in practice far less,
    and not at all in the spectral norm. Higham (1988); Avella-Medina, Battey, Fan and Li (2018).

    Parameters
    ----------
    norm
        How the distance is measured.
    min_eigenvalue
        The floor ε, in the units of the matrix, or with standardize on the correlation scale.
    tie_break
        The weight τ > 0. The smaller it is, the slower the solve, and the more solvers differ.
    standardize
        Repair the correlation matrix and scale the answer back.
    unknown
        Refuse a matrix with missing (NaN) pairs, or leave them free: they then count for nothing
        in the distance.
    """

    norm: Literal["frobenius", "max", "spectral"] = "frobenius"
    min_eigenvalue: float = 0.0
    tie_break: float = 0.01
    standardize: bool = False
    unknown: Unknown = "refuse"

    def validate(self) -> None:
        require_nonnegative(min_eigenvalue=self.min_eigenvalue, tie_break=self.tie_break)
        if self.tie_break == 0:
            raise InputError("tie_break must be positive, or the answer depends on the solver.")
        if self.norm == "spectral" and self.unknown == "free":
            raise InputError("Only the Frobenius and max norms can leave unknown entries free.")

    def unit_free(self) -> Self:
        return replace(self, standardize=True)

    def prepare(self, pilot: Pilot) -> ProjectionInstance:
        degree = 2 if self.norm == "frobenius" else 1
        base, size = covariance_scale(pilot, self.standardize, degree)
        floor, weight = self.min_eigenvalue / size, 1.0
        clipping = shortfall(base.matrix, floor, scales=base.units.spreads)
        if self.norm != "frobenius":
            parts = self._parts(clipping)
            weight = self.tie_break / (parts.size * max(largest(parts), 1e-8))
        return base.extended(ProjectionInstance, floor=floor, clipping=clipping, weight=weight)

    def declare(self, instance: ProjectionInstance) -> Declaration:
        import cvxpy as cp

        p = instance.p
        X = cp.Variable((p, p), symmetric=True)
        change = X - instance.matrix
        if instance.pilot.unknown is not None:
            change = cp.multiply(~instance.pilot.unknown, change)
        objective = instance.weight / 2 * cp.sum_squares(change)
        if self.norm == "max":
            objective += cp.norm_inf(change[np.triu_indices(p)])
        elif self.norm == "spectral":
            objective += cp.maximum(cp.lambda_max(change), cp.lambda_max(-change))
        return Declaration(X, objective, {"floor": X >> instance.floor * np.eye(p)})

    def _parts(self, matrix: Matrix) -> Array:
        """The numbers whose largest magnitude is the max or spectral norm."""
        return np.linalg.eigvalsh(matrix) if self.norm == "spectral" else matrix

    def _cost(self, parts: Array, weight: float) -> float:
        peak = 0.0 if self.norm == "frobenius" else largest(parts)
        return peak + weight / 2 * inner(parts, parts)

    def _best_parts(self, pushes: Array, weight: float) -> Array:
        """The e that minimises cost(e) − ⟨pushes, e⟩."""
        if self.norm == "frobenius":
            return pushes / weight
        level = clipping_level(np.abs(pushes), 1.0)
        return np.asarray(pushes.clip(-level, level) / weight)

    def objective(self, instance: ProjectionInstance, solution: Matrix) -> float:
        return self._cost(self._parts(instance.known(solution - instance.matrix)), instance.weight)

    def dual_value(self, instance: ProjectionInstance, multiplier: Matrix) -> float:
        """⟨Z, εI − A⟩ + min over e of cost(e) − ⟨z, e⟩, with z the parts of Z."""
        pushes = self._parts(multiplier)
        best = self._best_parts(pushes, instance.weight)
        pairing = inner(multiplier, shifted(instance.matrix, -instance.floor))
        return self._cost(best, instance.weight) - inner(pushes, best) - pairing

    def minimiser(self, instance: ProjectionInstance, force: Matrix) -> Matrix:
        return instance.matrix + self._best_change(force, instance.weight)

    def _best_change(self, push: Matrix, weight: float) -> Matrix:
        """The matrix whose parts are `_best_parts`."""
        if self.norm != "spectral":
            return self._best_parts(push, weight)
        values, vectors = np.linalg.eigh(push)
        return np.asarray((vectors * self._best_parts(values, weight)) @ vectors.T)

    def curvature(self, instance: ProjectionInstance, point: Point) -> SquaredDistance | None:
        is_square = self.norm == "frobenius" and instance.pilot.unknown is None
        return self.distance_to_data(instance, point) if is_square else None

    def feasible_multiplier(self, instance: ProjectionInstance, point: Point) -> Matrix:
        multiplier = super().feasible_multiplier(instance, point)
        if instance.pilot.unknown is None:
            return multiplier
        # The Lagrangian is bounded only if Z cancels the tilt on the free entries.
        multiplier = np.where(instance.pilot.unknown, point.tilt.matrix, multiplier)
        return shifted(multiplier, floor_deficit(multiplier))

    def lower_bound(self, instance: ProjectionInstance, point: Point) -> float:
        bound = super().lower_bound(instance, point)
        return bound if point.tilt else max(bound, 0.0)

    def prox(self, instance: ProjectionInstance, target: Matrix, pull: float) -> Matrix:
        push, weight = instance.known(pull * (target - instance.matrix)), pull + instance.weight
        moved, unknown = instance.matrix + self._best_change(push, weight), instance.pilot.unknown
        return moved if unknown is None else np.where(unknown, target, moved)

    def typical_curvature(self, instance: ProjectionInstance) -> float:
        return 1.0 if self.norm == "frobenius" else 2 * instance.weight / self.tie_break

    def clipping_multiplier(self, instance: ProjectionInstance) -> Matrix:
        """The floor's multiplier in the Frobenius and spectral norms, where clipping is optimal."""
        multiplier = instance.weight * instance.clipping
        if self.norm == "spectral":
            top = np.linalg.eigh(instance.clipping).eigenvectors[:, -1]
            multiplier += np.outer(top, top)
        return multiplier

    def distance(self, change: Matrix) -> float:
        return (
            super().distance(change) if self.norm == "frobenius" else largest(self._parts(change))
        )
