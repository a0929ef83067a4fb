"""The graphical lasso: the Gaussian likelihood with an ℓ1 penalty on the precision matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from covopt.core import registry
from covopt.core.arrays import (
    Array,
    Mask,
    Matrix,
    floor_deficit,
    inner,
    largest,
    shifted,
    symmetric_part,
)
from covopt.core.declaration import Declaration
from covopt.core.errors import InputError
from covopt.core.instance import Instance, Target, Units, correlation_scale, power_of_two
from covopt.core.parameters import entrywise, require_nonnegative
from covopt.core.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.precision.columns import precision_notes
from covopt.formulations.precision.infeasible import SINGULAR, no_likelihood_optimum
from covopt.formulations.precision.levels import default_lam, depth_for, downward_from, pair_sizes


@dataclass(frozen=True, eq=False, kw_only=True)
class GraphInstance(Instance):
    """The penalty is `lam`·`weights`. If it was given as a matrix, `lam` is 1."""

    lam: float
    weights: Matrix
    zeros: Mask

    @cached_property
    def penalty(self) -> Matrix:
        return self.lam * self.weights

    def barred(self, penalty: Matrix) -> Matrix:
        """A penalty that is infinite on the known zeros."""
        return np.where(self.zeros, np.inf, penalty) if self.zeros.any() else penalty


@registry.problems.register("graphical-lasso")
@dataclass(frozen=True, eq=False)
class GraphicalLasso(BoundedProblem[GraphInstance]):
    """A sparse, positive definite precision matrix, by ℓ1-penalised Gaussian likelihood.

        minimise    tr(AW) − log det W + Σ λᵢⱼ|Wᵢⱼ|   over i ≠ j, both triangles
        subject to  Wᵢⱼ = 0 on `zeros`

    The multiplier "sparsity" is W⁻¹ − A.
    Yuan and Lin (2007); Friedman, Hastie and Tibshirani (2008).

    Parameters
    ----------
    lam
        The penalty: a number, or a symmetric matrix. Default: √(log p / n) on the correlation
        scale, at most 0.5.
    zeros
        A symmetric matrix that is true, or 1, for the pairs known to have no edge.
    penalize_diagonal
        Penalise the diagonal too, as R's glasso does.
    standardize
        Solve on the correlation scale and map back, so that lam has no units.
    """

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True

    lam: float | Matrix | None = None
    zeros: Mask | None = None
    penalize_diagonal: bool = False
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        return downward_from(
            pair_sizes(pilot, self.standardize) * ~known_zeros(self.zeros, pilot),
            size,
            depth_for(pilot),
        )

    def prepare(self, pilot: Pilot) -> GraphInstance:
        given, chosen = default_lam(self.lam, pilot, self.standardize)
        lam, weights = (given, 1.0) if np.ndim(given) == 0 else (1.0, given)
        weights, zeros = entrywise(weights, pilot.labels, "lam"), known_zeros(self.zeros, pilot)
        weights[zeros] = 0.0
        if not self.penalize_diagonal:
            np.fill_diagonal(weights, 0.0)
        if self.standardize:
            base = correlation_scale(pilot, "precision")
        else:
            base = _evened_out(pilot, lam * weights.diagonal())
            weights *= base.units.solution
        units = replace(base.units, dual=1 / base.units.solution)
        return base.extended(
            GraphInstance, units=units, lam=float(lam), weights=weights, zeros=zeros, chosen=chosen
        )

    def declare(self, instance: GraphInstance) -> Declaration:
        import cvxpy as cp

        W = cp.Variable(instance.matrix.shape, symmetric=True)
        # The penalty is put on a copy, so that its subgradient is a multiplier. Levels above 1
        # shrink the copy instead, which keeps it well scaled; an infinite one forces a zero.
        copy = cp.Variable(instance.matrix.shape)
        levels = instance.barred(instance.penalty)
        penalty = cp.sum(cp.abs(cp.multiply(np.minimum(levels, 1.0), copy)))
        objective = cp.sum(cp.multiply(instance.matrix, W)) - cp.log_det(W) + penalty
        difference = W - cp.multiply(1 / np.maximum(levels, 1.0), copy)
        return Declaration(W, objective, {"sparsity": difference == 0})

    def objective(self, instance: GraphInstance, solution: Matrix) -> float:
        linear = inner(instance.matrix, solution) + inner(instance.penalty, np.abs(solution))
        return linear - _log_determinant(solution)

    def infeasibility(self, instance: GraphInstance, solution: Matrix) -> float:
        return max(largest(solution - solution.T), largest(solution[instance.zeros]))

    def restore(self, instance: GraphInstance, solution: Matrix) -> Matrix:
        return np.where(instance.zeros, 0.0, solution) if instance.zeros.any() else solution

    def lower_bound(self, instance: GraphInstance, point: Point) -> float:
        """log det C + p, for any C ≻ 0 with |C − A| ≤ λ off the known zeros."""
        offset = point.duals.get("sparsity")
        if offset is None:
            offset = np.linalg.pinv(point.solution) - instance.matrix
        bound = instance.barred(instance.penalty)
        covariance = symmetric_part(offset)
        np.clip(covariance, -bound, bound, out=covariance)
        covariance += instance.matrix + point.tilt.matrix if point.tilt else instance.matrix
        return _log_determinant(covariance) + instance.p + point.tilt.constant

    def refute(self, instance: GraphInstance, ray: Array) -> None:
        """Along a Z ⪰ 0 with ⟨A, Z⟩ + Σ λᵢⱼ|Zᵢⱼ| ≤ 0, the objective falls without end."""
        ray = np.where(instance.zeros, 0.0, symmetric_part(ray))
        ray = shifted(ray, floor_deficit(ray))
        gain, cost = -inner(instance.matrix, ray), inner(instance.weights, np.abs(ray))
        # Added constraints may block the ray.
        if instance.lam * cost - gain < SINGULAR * np.trace(ray) and not self.constraints:
            is_number = np.ndim(instance.chosen.get("lam", self.lam)) == 0
            raise no_likelihood_optimum(instance, ray, gain, cost, instance.lam, is_number)

    def interpret(self, instance: GraphInstance, solution: Matrix, point: Point) -> Reading:
        return Reading(solution, precision_notes(solution))


def known_zeros(zeros: Mask | None, pilot: Pilot) -> Mask:
    """The checked mask, in the pilot's order."""
    if zeros is None:
        return np.zeros(pilot.matrix.shape, dtype=bool)
    marks = entrywise(zeros, pilot.labels, "zeros")
    if not np.isin(marks, (0, 1)).all():
        raise InputError("zeros must hold only true and false, or 1 and 0.")
    if marks.diagonal().any():
        named = columns_named(pilot.labels[j] for j in np.flatnonzero(marks.diagonal()))
        raise InputError(f"zeros marks the diagonal, which must be positive, in {named}.")
    return marks.astype(bool)


def _log_determinant(matrix: Matrix) -> float:
    """−∞ unless the matrix is positive definite."""
    factor, failed_at = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
    return -np.inf if failed_at else 2 * float(np.log(factor.diagonal()).sum())


def _evened_out(pilot: Pilot, diagonal_penalty: Array) -> Instance:
    """Columns scaled so that W⁻¹ has a diagonal near 1, which only shifts the objective."""
    variances = pilot.matrix.diagonal() + diagonal_penalty
    sizes = power_of_two(np.sqrt(variances) if (variances > 0).all() else pilot.deviations())
    if (sizes == 1).all():
        return Instance(pilot=pilot, matrix=pilot.matrix)
    scale = np.outer(1 / sizes, 1 / sizes)
    units = Units(solution=scale, shift=2 * float(np.log(sizes).sum()))
    return Instance(pilot=pilot, matrix=pilot.matrix * scale, units=units)
