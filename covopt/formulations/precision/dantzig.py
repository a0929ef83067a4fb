"""The Dantzig selector, column by column."""

from dataclasses import dataclass, replace

import numpy as np

from covopt._utils.arrays import Matrix, inner, shifted
from covopt.core import registry
from covopt.core.declaration import Declaration, Within
from covopt.core.pilot import Pilot
from covopt.core.problem import Point
from covopt.core.tilt import Tilt
from covopt.formulations.precision.columns import ColumnInstance
from covopt.formulations.precision.regression import RegressionInstance, RegressionProblem

# The cost of a column's own coefficient and the radius of its own row, which rule both out.
_NEVER = 1e30


@dataclass(frozen=True, eq=False, kw_only=True)
class DantzigInstance(RegressionInstance):
    """`programs` are the same linear programs in the coefficients B = I − V."""

    cost: Matrix
    programs: ColumnInstance


@registry.problems.register("dantzig-selector")
@dataclass(frozen=True, eq=False)
class DantzigSelector(RegressionProblem[DantzigInstance]):
    """A graph and a precision matrix from one Dantzig selector a column.

        minimise    Σ |Vᵢⱼ|            over i ≠ j
        subject to  |AV|ᵢⱼ ≤ λ for i ≠ j,   Vⱼⱼ = 1

    Column j of the solution is minus the coefficients for variable j, and Wⱼ = vⱼ / vⱼᵀAvⱼ.
    Candès and Tao (2007); Yuan (2010).

    Parameters
    ----------
    lam
        The bound on the covariance of a residual with any other variable. Default: √(log p / n)
        on the correlation scale, at most 0.5.
    """

    lam: float | None = None

    def prepare(self, pilot: Pilot) -> DantzigInstance:
        base = self.regressions(pilot)
        sizes = np.ones(pilot.p) if self.standardize else pilot.deviations()
        typical = float(np.exp(np.log(sizes).mean()))
        cost, radius = sizes / sizes[:, None], np.outer(typical / sizes, typical / sizes)
        np.fill_diagonal(cost, 0.0)
        programs = ColumnInstance(
            pilot=pilot,
            matrix=base.matrix,
            columns=np.arange(pilot.p),
            lam=base.chosen.get("lam", self.lam) / typical**2,
            target=base.matrix,
            cost=shifted(cost, _NEVER),
            radius=shifted(radius, _NEVER),
            slope=np.broadcast_to(0.0, cost.shape),
        )
        units = replace(base.units, objective=1.0, dual=1 / np.outer(sizes, sizes))
        return base.extended(DantzigInstance, units=units, cost=cost, programs=programs)

    def declare(self, instance: DantzigInstance) -> Declaration:
        import cvxpy as cp

        V, constraints = self.declare_variable(instance)
        identity = np.eye(instance.p)
        covariances = cp.multiply(1 - identity, instance.matrix @ V)
        residual = Within.radius(covariances, instance.penalty + identity)
        objective = cp.sum(cp.multiply(instance.cost + identity, cp.abs(V - identity)))
        return Declaration(V, objective, {"residual": residual, **constraints})

    def objective(self, instance: DantzigInstance, solution: Matrix) -> float:
        return inner(instance.cost, np.abs(solution))

    def infeasibility(self, instance: DantzigInstance, solution: Matrix) -> float:
        excess = instance.programs.excess(shifted(-solution, 1.0))
        return max(excess, super().infeasibility(instance, solution))

    def lower_bound(self, instance: DantzigInstance, point: Point) -> float:
        """That of the linear programs."""
        dual, tilt = np.array(point.duals.get("residual", 0 * point.solution)), point.tilt
        np.fill_diagonal(dual, 0.0)
        if tilt:
            tilt = Tilt(-tilt.matrix, tilt.at(np.eye(instance.p)))
        return instance.programs.lower_bound(dual, tilt)
