"""Precision matrices from regressing each column on the others.

The variable is V = I − B, where column j of B holds the coefficients for column j. So the residual
variance is Q(v) = vᵀAv, and that column of the precision matrix is v / Q(v).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector, largest, times_sparse, two_valued
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import columns_named
from covopt.core.additions import Kept
from covopt.core.instance import Instance, Target, Units, correlation_scale
from covopt.core.parameters import entrywise, require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.precision.columns import Symmetrize, column_sums, symmetrized_reading
from covopt.formulations.precision.convexity import made_semidefinite
from covopt.formulations.precision.infeasible import SINGULAR, why_singular
from covopt.formulations.precision.levels import default_lam, depth_for, downward_from, pair_sizes


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionInstance(Instance):
    """On the correlation scale, column j has the levels `penalty[:, j]` and counts `weights[j]`."""

    penalty: Matrix
    weights: Vector

    def variances(self, solution: Matrix) -> Vector:
        """Q of each column."""
        return np.maximum(column_sums(solution, times_sparse(self.matrix, solution)), 0.0)


Regressions = TypeVar("Regressions", bound=RegressionInstance)


@dataclass(frozen=True, eq=False)
class RegressionProblem(BoundedProblem[Regressions]):
    """One regression a column, joined into a symmetric estimate.

    Parameters
    ----------
    symmetrize
        Of Wᵢⱼ and Wⱼᵢ take the smaller in magnitude (an edge needs both: the AND rule), or their
        average (either will do: the OR rule).
    standardize
        Solve on the correlation scale and map back, so that lam has no units.
    """

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True
    # The default λ in multiples of √(log p / n), and the power of a column's units in its loss.
    multiple: ClassVar[float] = 1.0
    degree: ClassVar[int] = 2

    lam: float | Matrix | None = None
    symmetrize: Symmetrize = "smaller"
    standardize: bool = True

    @property
    def kept_constraints(self) -> Kept:
        return "signs"

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)

    def unit_penalty(self, deviations: Vector) -> Matrix:
        """What λ = 1 in the given units is on the correlation scale."""
        return np.outer(1 / deviations, deviations ** (1 - self.degree))

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        unit = 1.0 if self.standardize else self.unit_penalty(pilot.deviations())
        return downward_from(pair_sizes(pilot, True) / unit, size, depth_for(pilot))

    def levels(self, pilot: Pilot) -> tuple[Matrix, dict[str, Any]]:
        """The penalties as given, a regression a column, and what was left to the data."""
        lam, chosen = default_lam(self.lam, pilot, multiple=self.multiple)
        if chosen and not self.standardize:
            unit = self.unit_penalty(pilot.deviations())
            lam = chosen["lam"] = lam / float(np.exp(np.log(unit).mean()))
        if np.ndim(lam) == 0:
            return two_valued(pilot.p, 0.0, lam), chosen
        return entrywise(lam, pilot.labels, "lam") * two_valued(pilot.p, 0.0, 1.0), chosen

    def regressions(self, pilot: Pilot) -> RegressionInstance:
        base, deviations = correlation_scale(pilot, "precision"), pilot.deviations()
        penalty, chosen = self.levels(pilot)
        weights: Vector = np.ones(pilot.p)
        units = Units(1.0 if (deviations == 1).all() else deviations / deviations[:, None])
        if not self.standardize:
            weights = deviations**self.degree
            units = replace(units, objective=weights.mean(), dual=weights.mean())
            base, weights = replace(base, notes=()), weights / weights.mean()
            penalty = penalty * self.unit_penalty(deviations)
        return made_semidefinite(base).extended(
            RegressionInstance, units=units, penalty=penalty, weights=weights, chosen=chosen
        )

    def declare_variable(self, instance: RegressionInstance) -> tuple[Any, dict[str, Any]]:
        """V, and the constraint on its diagonal."""
        import cvxpy as cp

        V = cp.Variable(instance.matrix.shape)
        return V, {"diagonal": V[np.diag_indices(instance.p)] == 1}

    def infeasibility(self, instance: Regressions, solution: Matrix) -> float:
        return largest(solution.diagonal() - 1)

    def restore(self, instance: Regressions, solution: Matrix) -> Matrix:
        """A unit diagonal. An unfinished column of zeros would otherwise pass for an exact fit."""
        if (solution.diagonal() != 1).any():
            solution = solution.copy()
            np.fill_diagonal(solution, 1.0)
        return solution

    def refute(self, instance: Regressions, ray: Array) -> None:
        """A solution that fits a column exactly gives it an infinite precision."""
        exact = np.flatnonzero(instance.variances(ray) < SINGULAR)
        if exact.size and not self.constraints:
            raise _exact_fit(instance, exact)

    def interpret(self, instance: Regressions, solution: Matrix, point: Point) -> Reading:
        variances = instance.variances(point.solution)
        if (variances < SINGULAR).any():
            raise _exact_fit(instance, np.flatnonzero(variances < SINGULAR))
        variances *= instance.pilot.matrix.diagonal()
        reading = symmetrized_reading(solution / variances, self.symmetrize, _CERTIFIED)
        return replace(reading, details={"residual_variances": variances})


_CERTIFIED = (
    "The certificate is for the regressions. The estimate divides each by its residual variance, "
    "and symmetrises ({rule})."
)


def _exact_fit(instance: Instance, where: Any) -> NoSolutionError:
    columns = [instance.pilot.labels[j] for j in where]
    return NoSolutionError(
        f"There is no finite precision for {columns_named(columns)}, which the others fit exactly "
        f"at this lam: {why_singular(instance.pilot)}. Raise lam, or drop columns.",
        columns=columns,
    )
