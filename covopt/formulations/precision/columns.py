"""Precision matrices from one linear program a column: CLIME and both stages of ACLIME."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import (
    Array,
    Indices,
    Matrix,
    nonzero_places,
    shifted,
    times_sparse,
    two_valued,
    weighted_sizes,
)
from covopt.core.additions import Kept
from covopt.core.declaration import Declaration, Within
from covopt.core.instance import Instance, Target, Units, power_of_two
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.core.tilt import NO_TILT, Tilt
from covopt.formulations.precision.infeasible import SINGULAR, lam_too_small

Symmetrize: TypeAlias = Literal["smaller", "average"]

_SYMMETRISED = (
    "The certificate is for the column-wise solution. The estimate is its symmetrisation "
    "({rule}), which need not satisfy the bound on the residuals."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnInstance(Instance):
    """For each j in `columns`, with the j-th columns b, c, r and κ of the other arrays:

        minimise Σ cᵢ|wᵢ|   subject to   |Aw − b|ᵢ ≤ λrᵢ + κᵢwⱼ

    The arrays may be broadcast views, and then take no memory.
    """

    columns: Indices
    lam: float
    target: Matrix
    cost: Matrix
    radius: Matrix
    slope: Matrix

    @property
    def own(self) -> tuple[Indices, Indices]:
        """Where each column's own entry wⱼ stands."""
        return self.columns, np.arange(len(self.columns))

    @property
    def has_slope(self) -> bool:
        """A column of κ is zero or positive throughout."""
        return bool(self.slope[0].any())

    def excess(self, solution: Matrix) -> float:
        """How much larger λ would have to be."""
        excess = times_sparse(self.matrix, solution)
        excess -= self.target
        np.abs(excess, out=excess)
        if self.has_slope:
            excess -= self.slope * solution[self.own]
        excess /= self.radius
        return max(0.0, float(excess.max()) - self.lam)

    def lower_bound(self, dual: Matrix, tilt: Tilt) -> float:
        """A column's optimum is at least b·u − λ r·|u| whenever |Au + (κ·|u|)eⱼ − tilt| ≤ c.

        Scaling u down makes that hold. A tilt ties the columns, which then share one scale.
        """
        gain, width, prices = _dual_terms(self, dual, tilt)
        values, overshoot = gain - self.lam * width, np.maximum(prices.max(axis=0), 1.0)
        if tilt:
            return float((values.sum() + tilt.constant) / overshoot.max())
        return float((np.maximum(values, 0) / overshoot).sum())


def column_instance(
    base: Instance,
    lam: float,
    *,
    ridge: float = 0.0,
    radius: Array | float = 1.0,
    slope: Array | float = 0.0,
) -> ColumnInstance:
    """min ‖w‖₁ subject to |(A + ridge·I)w − eⱼ|ᵢ ≤ λrᵢⱼ + κᵢⱼwⱼ, for A = `base.matrix`.

    Columns on different scales are evened out, which moves the scales into c, r and κ.
    """
    matrix = shifted(base.matrix, ridge) if ridge else base.matrix
    units = base.units
    cost: Array | float = 1.0
    sizes = power_of_two(np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0)))
    if (sizes != 1).any():
        scale, ratio = np.outer(sizes, sizes), sizes / sizes[:, None]
        typical = float(power_of_two(np.exp(np.log(scale).mean())))
        matrix, cost = matrix / scale, typical / scale
        radius, slope = radius * ratio, slope / scale
        units = Units(units.solution / scale, objective=1 / typical, dual=ratio / typical)
    return base.extended(
        ColumnInstance,
        matrix=matrix,
        units=units,
        columns=np.arange(base.p),
        lam=float(lam),
        target=two_valued(base.p, 1.0, 0.0),
        cost=np.broadcast_to(cost, matrix.shape),
        radius=np.broadcast_to(radius, matrix.shape),
        slope=np.broadcast_to(slope, matrix.shape),
    )


class ColumnProblem(BoundedProblem[ColumnInstance]):
    """The linear programs of `ColumnInstance`, whose u is minus the constraint's multiplier."""

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True

    @property
    def kept_constraints(self) -> Kept:
        return "average" if getattr(self, "symmetrize", None) == "average" else "limits"

    def declare(self, instance: ColumnInstance) -> Declaration:
        import cvxpy as cp

        W = cp.Variable(instance.target.shape)
        width = instance.lam * instance.radius
        if instance.has_slope:
            own = cp.reshape(W[instance.own], (1, len(instance.columns)), order="C")
            width = width + cp.multiply(instance.slope, np.ones((instance.p, 1)) @ own)
        residual = Within.radius(instance.matrix @ W - instance.target, width)
        return Declaration(W, cp.sum(cp.multiply(instance.cost, cp.abs(W))), {"residual": residual})

    def split(self, instance: ColumnInstance) -> Iterable[ColumnInstance]:
        def column(j: int) -> ColumnInstance:
            return replace(
                instance,
                columns=instance.columns[[j]],
                target=instance.target[:, [j]],
                cost=instance.cost[:, [j]],
                radius=instance.radius[:, [j]],
                slope=instance.slope[:, [j]],
            )

        return map(column, range(len(instance.columns)))

    def objective(self, instance: ColumnInstance, solution: Matrix) -> float:
        return float(weighted_sizes(instance.cost, solution).sum())

    def infeasibility(self, instance: ColumnInstance, solution: Matrix) -> float:
        return instance.excess(solution)

    def lower_bound(self, instance: ColumnInstance, point: Point) -> float:
        multiplier = point.duals.get("residual", np.zeros(point.solution.shape))
        return instance.lower_bound(-multiplier, point.tilt)

    def refute(self, instance: ColumnInstance, ray: Array) -> None:
        """A column u with Au = 0 shows that no w exists for λ below b·u / r·|u|."""
        gain, width, prices = _dual_terms(instance, ray)
        is_null = (prices * instance.cost).max(axis=0) < SINGULAR * np.abs(ray).sum(axis=0)
        infeasible = np.flatnonzero(is_null & (gain > instance.lam * width))
        if infeasible.size:
            least = gain[infeasible] / width[infeasible]
            worst_first = instance.columns[infeasible[np.argsort(-least.round(9), kind="stable")]]
            raise lam_too_small(instance, instance.lam, float(least.max()), worst_first)


def column_sums(a: Matrix, b: Matrix) -> Array:
    sums: Array = np.einsum("ij,ij->j", a, b)
    return sums


def _dual_terms(
    instance: ColumnInstance, dual: Matrix, tilt: Tilt = NO_TILT
) -> tuple[Array, Array, Matrix]:
    """b·u and r·|u| for each column, and |Au + (κ·|u|)eⱼ − tilt| / c."""
    prices = times_sparse(instance.matrix, dual)
    prices[instance.own] += weighted_sizes(instance.slope, dual)
    if tilt:
        prices -= tilt.matrix
    np.abs(prices, out=prices)
    prices /= instance.cost
    return column_sums(instance.target, dual), weighted_sizes(instance.radius, dual), prices


def symmetrized(solution: Matrix, rule: Symmetrize) -> Matrix:
    """The average of Wᵢⱼ and Wⱼᵢ, or the one of smaller magnitude (Cai, Liu and Luo 2011)."""
    # Decide above the diagonal and mirror: a tie of opposite signs would otherwise stay asymmetric.
    rows, columns = np.sort(nonzero_places(solution), axis=0)
    upper, lower = solution[rows, columns], solution[columns, rows]
    smaller = np.where(np.abs(upper) <= np.abs(lower), upper, lower)
    estimate = np.zeros(solution.shape)
    estimate[rows, columns] = estimate[columns, rows] = (
        smaller if rule == "smaller" else (upper + lower) / 2
    )
    return estimate


def precision_notes(estimate: Matrix) -> tuple[str, ...]:
    """What a reader of a precision estimate must know before using it."""
    if len(estimate) > 1 and np.count_nonzero(estimate != 0) == np.count_nonzero(
        estimate.diagonal()
    ):
        return ("The graph has no edges; a smaller penalty would add some.",)
    return ()


def symmetrized_reading(solution: Matrix, rule: Symmetrize, note: str = _SYMMETRISED) -> Reading:
    estimate = symmetrized(solution, rule)
    return Reading(estimate, (note.format(rule=rule), *precision_notes(estimate)))
