"""The graphical lasso: the Gaussian likelihood with an ℓ1 penalty on the precision matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy

from covopt._utils.arrays import (
    Array,
    Mask,
    Matrix,
    asymmetry_of,
    clipped,
    floor_deficit,
    inner,
    largest,
    log_determinant,
    relative_asymmetry,
    relative_size,
    shifted,
    symmetric_part,
    two_valued,
    weighted_sizes,
)
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named
from covopt.certification.curvature import LogDeterminant
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance, Target, Units, correlation_scale, power_of_two
from covopt.core.parameters import entrywise, require_nonnegative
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
    penalty: Matrix
    zeros: Mask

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
    definite: ClassVar[bool] = True
    needs_definite: ClassVar[bool] = True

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
        zeros, is_number = known_zeros(self.zeros, pilot), np.ndim(given) == 0
        lam = float(given) if is_number else 1.0
        if is_number and self.standardize and self.zeros is None:
            base = correlation_scale(pilot, "precision")
            weights = two_valued(pilot.p, self.penalize_diagonal, 1.0)
            penalty = two_valued(pilot.p, self.penalize_diagonal * lam, lam)
        else:
            weights = entrywise(1.0 if is_number else given, pilot.labels, "lam")
            base, weights = self._scaled(pilot, lam, np.where(zeros, 0.0, weights))
            penalty = lam * weights if is_number else weights
        return base.extended(
            GraphInstance,
            units=replace(base.units, dual=1 / base.units.solution),
            lam=lam,
            weights=weights,
            penalty=penalty,
            zeros=zeros,
            chosen=chosen,
        )

    def _scaled(self, pilot: Pilot, lam: float, weights: Matrix) -> tuple[Instance, Matrix]:
        if not self.penalize_diagonal:
            np.fill_diagonal(weights, 0.0)
        if self.standardize:
            return correlation_scale(pilot, "precision"), weights
        base = _evened_out(pilot, lam * weights.diagonal())
        return base, weights * base.units.solution

    def declare(self, instance: GraphInstance) -> Declaration:
        import cvxpy as cp

        W = cp.Variable(instance.matrix.shape, symmetric=True)
        penalty = cp.norm1(cp.multiply(instance.penalty, W))
        objective = cp.sum(cp.multiply(instance.matrix, W)) - cp.log_det(W) + penalty
        zeros = {"zeros": cp.multiply(instance.zeros, W) == 0} if instance.zeros.any() else {}
        return Declaration(W, objective, zeros)

    def derived_duals(self, instance: GraphInstance, solution: Matrix) -> dict[str, Any]:
        return {"sparsity": _inverse(solution) - instance.matrix}

    def objective(self, instance: GraphInstance, solution: Matrix) -> float:
        linear = inner(instance.matrix, solution) + weighted_sizes(instance.penalty, solution).sum()
        return float(linear) - log_determinant(solution)

    def infeasibility(self, instance: GraphInstance, solution: Matrix) -> float:
        deviations = self.variable_scales(instance, solution)
        stray = largest(solution[instance.zeros]) and relative_size(
            solution * instance.zeros, deviations
        )
        return max(relative_asymmetry(solution, deviations), stray)

    def restore(self, instance: GraphInstance, solution: Matrix) -> Matrix:
        return np.where(instance.zeros, 0.0, solution) if instance.zeros.any() else solution

    def lower_bound(self, instance: GraphInstance, point: Point) -> float:
        """log det C + p, for any C ≻ 0 with |C − A| ≤ λ off the known zeros."""
        covariance = _subgradient(instance, point)
        covariance += instance.matrix + point.tilt.matrix if point.tilt else instance.matrix
        return log_determinant(covariance, overwrite=True) + instance.p + point.tilt.constant

    def curvature(self, instance: GraphInstance, point: Point) -> LogDeterminant:
        subgradient = partial(_subgradient, instance, point)
        levels = instance.barred(instance.penalty)
        return LogDeterminant(matrix=instance.matrix, subgradient=subgradient, levels=levels)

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


def _inverse(solution: Matrix) -> Matrix:
    factor, failed_at = scipy.linalg.lapack.dpotrf(solution, lower=True)
    if failed_at:
        return symmetric_part(np.linalg.pinv(solution))
    lower = scipy.linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    return shifted(lower + lower.T, -lower.diagonal())


def _subgradient(instance: GraphInstance, point: Point) -> Matrix:
    """A subgradient of the penalty, near W⁻¹ − A less the added constraints' linear term."""
    offset, levels = point.duals.get("sparsity"), instance.barred(instance.penalty)
    if offset is not None and not point.tilt:
        return clipped(symmetric_part(offset) if asymmetry_of(offset) else offset, levels)
    offset = _inverse(point.solution) - instance.matrix - point.tilt.matrix
    # Exact on the support, so that the gap is of second order in what error remains.
    exact = instance.penalty * np.sign(symmetric_part(point.solution))
    is_near = (point.solution != 0) & (np.abs(offset - exact) < 1e-3)
    return np.where(is_near, exact, clipped(offset, levels))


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


def _evened_out(pilot: Pilot, diagonal_penalty: Array) -> Instance:
    """Columns scaled so that W⁻¹ has a diagonal near 1, which only shifts the objective."""
    variances = pilot.matrix.diagonal() + diagonal_penalty
    sizes = power_of_two(np.sqrt(variances) if (variances > 0).all() else pilot.deviations())
    if (sizes == 1).all():
        return Instance(pilot=pilot, matrix=pilot.matrix)
    scale = np.outer(1 / sizes, 1 / sizes)
    units = Units(solution=scale, shift=2 * float(np.log(sizes).sum()))
    return Instance(pilot=pilot, matrix=pilot.matrix * scale, units=units)
