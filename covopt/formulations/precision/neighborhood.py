"""Column-wise lassos: neighbourhood selection, TIGER and the scaled lasso."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covopt._utils.arrays import (
    EPS,
    Matrix,
    Vector,
    semidefinite_solver,
    times_sparse,
    weighted_sizes,
)
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.pilot import Pilot
from covopt.core.problem import Point
from covopt.formulations.precision.columns import Symmetrize, column_sums
from covopt.formulations.precision.convexity import square_root
from covopt.formulations.precision.regression import RegressionInstance, RegressionProblem

# A dual point so large that its prices are less certain than this proves nothing.
_MOST_ROUNDING = 1e-10


class LassoProblem(RegressionProblem[RegressionInstance]):
    """minimise Q(v)/2 + Σ λᵢ|vᵢ| for each column; with `degree` 1, the loss is √Q(v).

    For any u with |Au|ᵢ ≤ λᵢ off row j, the optimum is at least (Au)ⱼ − Q(u)/2; for the square
    root, at least (Au)ⱼ if also Q(u) ≤ 1. The solution, scaled down, serves as u.
    """

    def prepare(self, pilot: Pilot) -> RegressionInstance:
        return self.regressions(pilot)

    def declare(self, instance: RegressionInstance) -> Declaration:
        import cvxpy as cp

        V, constraints = self.declare_variable(instance)
        residuals = square_root(instance.matrix) @ V
        if self.degree == 1:
            losses = cp.norm(residuals, axis=0)
        else:
            losses = cp.sum(cp.square(residuals), axis=0) / 2
        pairs = np.nonzero(instance.penalty)
        objective = instance.weights @ losses
        if pairs[0].size:
            objective += (instance.penalty * instance.weights)[pairs] @ cp.abs(V[pairs])
        return Declaration(V, objective, constraints)

    def column_objectives(
        self, instance: RegressionInstance, solution: Matrix, variances: Vector
    ) -> Vector:
        losses = np.sqrt(variances) if self.degree == 1 else variances / 2
        return losses + weighted_sizes(instance.penalty, solution)

    def objective(self, instance: RegressionInstance, solution: Matrix) -> float:
        values = self.column_objectives(instance, solution, instance.variances(solution))
        return float(instance.weights @ values)

    def lower_bound(self, instance: RegressionInstance, point: Point) -> float:
        solution, tilt = point.solution, point.tilt
        linear = np.broadcast_to(tilt.matrix / instance.weights, solution.shape)
        bounds, variances, scale = self._column_bounds(instance, solution, linear, bool(tilt))
        gaps = self.column_objectives(instance, solution, variances) - bounds
        if (loose := np.flatnonzero((gaps > 1e-10) | bool(tilt))).size:
            polished = solution.copy(order="A")
            for j in loose:
                polished[:, j] = self._polished(instance, solution[:, j], int(j), linear[:, j])
            others, _, other_scale = self._column_bounds(instance, polished, linear, bool(tilt))
            if tilt:
                pairs = (bounds, scale), (others, other_scale)
                return max(float(instance.weights @ b + s[0] * tilt.constant) for b, s in pairs)
            bounds = np.fmax(bounds, others)
        return float(instance.weights @ bounds)

    def _column_bounds(
        self, instance: RegressionInstance, dual: Matrix, linear: Matrix, tied: bool
    ) -> tuple[Vector, Vector, Vector]:
        """The bound that each column of `dual` gives, its Q, and the scale that made it feasible.

        A `linear` term in the objective ties the columns, which then share one scale.
        """
        prices = times_sparse(instance.matrix, dual)
        variances = np.maximum(column_sums(dual, prices), 0.0)
        rounding = 32 * EPS * (1 + weighted_sizes(1.0, dual))
        trusted = rounding < _MOST_ROUNDING
        if self.degree == 1:
            norms = np.sqrt(variances + rounding)
            prices /= norms
            rounding /= norms
        if tied:
            prices += linear
        gain = prices.diagonal().copy()
        np.fill_diagonal(np.abs(prices, out=prices), 0.0)
        # An unpenalised entry's price can be zero only to rounding.
        prices /= np.add(instance.penalty, rounding, out=np.empty_like(prices))
        scale = trusted / np.maximum(prices.max(axis=0), 1.0)
        if tied:
            scale[:] = scale.min()
        return scale * (gain - (self.degree - 1) * scale * variances / 2), variances, scale

    def _polished(
        self, instance: RegressionInstance, column: Vector, j: int, linear: Vector
    ) -> Vector:
        """The stationary point with the signs of `column`. Scaling alone loses the first order."""
        penalty, polished = instance.penalty[:, j], np.zeros(instance.p)
        support = np.flatnonzero((np.abs(column) > 1e-6) | (penalty == 0))
        support = support[support != j]
        if support.size:
            solve = semidefinite_solver(instance.matrix[np.ix_(support, support)])
            target = instance.matrix[support, j]
            pull = penalty[support] * np.sign(column[support]) + linear[support]
            fit, shrink, level = solve(target), solve(pull), 1.0
            if self.degree == 1:
                level = np.sqrt(max(1 - fit @ target, 0.0) / max(1 - shrink @ pull, EPS))
            polished[support] = -fit - level * shrink
        polished[j] = 1.0
        return polished


@registry.problems.register("neighborhood-lasso")
@dataclass(frozen=True, eq=False)
class NeighborhoodLasso(LassoProblem):
    """A graph and a precision matrix from one lasso regression a column.

        minimise  Σⱼ ½ vⱼᵀAvⱼ + Σ λᵢⱼ|Vᵢⱼ|   over i ≠ j,   subject to  Vⱼⱼ = 1

    Column j of the solution is minus the coefficients for variable j, and Wⱼ = vⱼ / vⱼᵀAvⱼ.
    Meinshausen and Bühlmann (2006).

    Parameters
    ----------
    lam
        The penalty: a number, or a symmetric matrix. Default: √(log p / n) on the correlation
        scale, at most 0.5.
    """

    symmetrize: Symmetrize = "average"


@registry.problems.register("tiger")
@dataclass(frozen=True, eq=False)
class Tiger(LassoProblem):
    """TIGER: one square-root lasso a column, so that the penalty needs no tuning.

        minimise  Σⱼ √(vⱼᵀAvⱼ) + Σ λᵢⱼ|Vᵢⱼ|   over i ≠ j,   subject to  Vⱼⱼ = 1

    Column j of the solution is minus the coefficients for variable j, and Wⱼ = vⱼ / vⱼᵀAvⱼ.
    Belloni, Chernozhukov and Wang (2011); Liu and Wang (2017).

    Parameters
    ----------
    lam
        The penalty: a number, or a symmetric matrix. Default: √(log p / n) on the correlation
        scale, at most 0.5.
    """

    degree: ClassVar[int] = 1


@registry.problems.register("scaled-lasso")
@dataclass(frozen=True, eq=False)
class ScaledLasso(LassoProblem):
    """One lasso a column, fitted together with its noise level.

        minimise  Σⱼ vⱼᵀAvⱼ / (2sⱼ) + sⱼ/2 + Σ λᵢⱼ √Aᵢᵢ |Vᵢⱼ|   over i ≠ j,   subject to  Vⱼⱼ = 1

    At the best s this is TIGER's objective, with a larger default penalty and an estimate that
    `standardize` does not change. Sun and Zhang (2013).

    Parameters
    ----------
    lam
        The penalty, which has no units: a number, or a symmetric matrix. Default:
        √(2 log p / n), at most 0.5.
    """

    multiple: ClassVar[float] = 2**0.5
    degree: ClassVar[int] = 1

    def unit_penalty(self, deviations: Vector) -> Matrix:
        return np.ones((len(deviations), len(deviations)))
