"""Varying banding: a precision matrix through its banded Cholesky factor."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import scipy

from covopt._utils.arrays import (
    Matrix,
    floor_deficit,
    inner,
    is_positive_definite,
    largest,
    shifted,
    shortfall,
)
from covopt._utils.errors import NoSolutionError
from covopt.core import registry
from covopt.core.additions import Kept
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance, Target, Units, correlation_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.covariance.nested import NestedNorm
from covopt.formulations.covariance.optional_floor import lags
from covopt.formulations.floor import covariance_scale
from covopt.formulations.precision.infeasible import SINGULAR
from covopt.formulations.precision.levels import downward_from


@dataclass(frozen=True, eq=False, kw_only=True)
class FactorInstance(Instance):
    """`whitener` is the inverse of the matrix's Cholesky factor, or None if it is singular."""

    lam: float
    norm: NestedNorm
    whitener: Matrix | None


@registry.problems.register("varying-banding")
@dataclass(frozen=True, eq=False)
class VaryingBanding(BoundedProblem[FactorInstance]):
    """A precision matrix for ordered variables, each depending on its own number of predecessors.

        minimise    tr(L A Lᵀ) − 2 Σ log Lᵢᵢ + λ Σᵢ Σ_{l < i} √(Σ_{m ≤ l} wₗₘ² Lᵢₘ²)

    over lower triangular L. The solution is L. The estimate is LᵀL, always positive definite; of
    added constraints it can hold only bands of zeros. An indefinite pilot has its eigenvalues
    clipped. Yu and Bien (2017).

    Parameters
    ----------
    lam
        The penalty. Default: √(log p / n), doubled if weighted, and times the root of the mean
        variance unless standardize is on.
    weighted
        Take wₗₘ = 1/(l − m + 1)² in place of 1. That shrinks far entries less, and is slower.
    standardize
        Solve on the correlation scale and map back, so that lam has no units.
    """

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True

    lam: float | None = None
    weighted: bool = False
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)

    @property
    def kept_constraints(self) -> Kept:
        return "bands"

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        """From the largest slope off the diagonal, at the diagonal solution."""
        matrix = correlation_scale(pilot, "precision").matrix
        slopes = 2 * np.abs(np.tril(matrix, -1))
        return downward_from(slopes if self.standardize else slopes * pilot.deviations(), size)

    def prepare(self, pilot: Pilot) -> FactorInstance:
        p, deviations = pilot.p, pilot.deviations()
        base, size = covariance_scale(pilot, self.standardize)
        if self.standardize:
            units = Units(solution=np.tile(1 / deviations, (p, 1)))
        else:
            units = Units(solution=size**-0.5, shift=p * float(np.log(size)))
        lam = self.lam
        chosen: dict[str, Any] = {}
        if lam is None:
            typical = float(np.sqrt(size * base.matrix.diagonal().mean()))
            lam = chosen["lam"] = (1 + self.weighted) * pilot.rate("The default lam") * typical
        base, definite = _semidefinite(base)
        if lam == 0 and not definite:
            raise NoSolutionError(
                "The pilot is singular, so the likelihood has no maximum. Any lam above 0 has one.",
                least_lam=0.0,
            )
        weights = np.tril(1 / (lags(p) + 1.0) ** 2) if self.weighted else None
        return base.extended(
            FactorInstance,
            lam=lam / size**0.5,
            norm=NestedNorm(np.tri(p, k=-1, dtype=bool), weights),
            whitener=whitener_of(base.matrix) if definite else None,
            units=units,
            chosen=chosen,
        )

    def declare(self, instance: FactorInstance) -> Declaration:
        import cvxpy as cp

        p = instance.p
        L = cp.Variable((p, p))
        fit = sum(
            cp.quad_form(L[i, : i + 1], instance.matrix[: i + 1, : i + 1], assume_PSD=True)
            for i in range(p)
        )
        objective = fit - 2 * cp.sum(cp.log(L[np.diag_indices(p)]))
        if p == 1:
            return Declaration(L, objective)
        if instance.lam:
            objective += instance.lam * sum(instance.norm.declare(L[i, :i]) for i in range(1, p))
        return Declaration(L, objective, {"triangular": L[np.triu_indices(p, 1)] == 0})

    def objective(self, instance: FactorInstance, solution: Matrix) -> float:
        if (solution.diagonal() <= 0).any():
            return np.inf
        fit = inner(solution @ instance.matrix, solution) - 2 * np.log(solution.diagonal()).sum()
        return float(fit) + instance.lam * instance.norm.value(solution)

    def infeasibility(self, instance: FactorInstance, solution: Matrix) -> float:
        return largest(np.triu(solution, 1))

    def restore(self, instance: FactorInstance, solution: Matrix) -> Matrix:
        return shifted(np.tril(solution, -1), np.maximum(solution.diagonal(), 1e-12))

    def lower_bound(self, instance: FactorInstance, point: Point) -> float:
        """With U in the dual ball, the penalty is at least ⟨U, L⟩, and the rest has a closed form.

        If A is singular, its quadratic is replaced by a tangent as well. That is finite only where
        the tangent's slope is itself in the ball, so it is scaled into it.
        """
        factor = np.tril(point.solution)
        products = factor @ instance.matrix
        tilt = np.tril(np.broadcast_to(point.tilt.matrix, factor.shape))
        gradient = 2 * products + tilt
        slopes = -np.tril(gradient, -1)
        dual = instance.norm.shrink(factor + slopes, instance.lam).dual
        if instance.whitener is not None:
            best = linear_minimiser(instance.whitener, dual + tilt)
            linear = inner(dual, best) + point.tilt.at(best)
            return self.objective(replace(instance, lam=0.0), best) + linear
        if (gradient.diagonal() <= 0).any():
            return -np.inf
        # Each entry has a group of its own with weight 1, which takes up what U leaves.
        scales = instance.lam / (instance.lam + np.abs(slopes - dual).max(axis=1))
        if point.tilt:  # it ties the rows together, so they share one scale
            scales[:] = scales.min()
        quadratics = (products * factor).sum(axis=1)
        rows = 2 + 2 * np.log(scales * gradient.diagonal() / 2) - scales**2 * quadratics
        return float(rows.sum() + scales.min() * point.tilt.constant)

    def interpret(self, instance: FactorInstance, solution: Matrix, point: Point) -> Reading:
        reach = np.arange(instance.p) - (solution != 0).argmax(axis=1)
        details = {"bandwidth": int(reach.max()), "bandwidths": reach}
        note = "The solution is the lower triangular L, and the estimate is LᵀL."
        return Reading(solution.T @ solution, (note,), details)


def _semidefinite(base: Instance) -> tuple[Instance, bool]:
    """The data with any negative eigenvalues of the correlations clipped; and whether definite."""
    scale = np.sqrt(np.outer(base.matrix.diagonal(), base.matrix.diagonal()))
    correlation = base.matrix / scale
    if is_positive_definite(correlation, -1e-6):
        return base, True
    if floor_deficit(correlation) <= SINGULAR:
        return base, False
    clipping = shortfall(correlation, 0.0)
    note = (
        "The pilot is indefinite, so its negative eigenvalues were raised to zero; entries moved "
        f"by up to {largest(clipping):.3g} on the correlation scale."
    )
    return replace(base, matrix=base.matrix + clipping * scale, notes=(*base.notes, note)), False


def whitener_of(matrix: Matrix) -> Matrix:
    """C⁻¹ for matrix = CCᵀ. Its leading blocks serve the leading blocks of the matrix."""
    return np.asarray(scipy.linalg.lapack.dtrtri(np.linalg.cholesky(matrix), lower=True)[0])


def linear_minimiser(whitener: Matrix, slopes: Matrix) -> Matrix:
    """The lower triangular L that minimises tr(L A Lᵀ) − 2 Σ log Lᵢᵢ + ⟨slopes, L⟩.

    In G = LC the entries are independent: each costs g² + qg, less 2 log g on the diagonal.
    """
    multiply = scipy.linalg.blas.dtrmm
    q = multiply(1.0, whitener, slopes.T, lower=True).T
    whitened = np.tril(q / -2)
    root = np.sqrt(q.diagonal() ** 2 + 16) + np.abs(q.diagonal())
    np.fill_diagonal(whitened, np.where(q.diagonal() > 0, 4 / root, root / 4))
    return np.asarray(multiply(1.0, whitener, whitened.T, lower=True, trans_a=True).T)
