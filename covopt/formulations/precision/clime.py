"""CLIME: constrained ℓ1 minimisation for the precision matrix, column by column."""

from dataclasses import dataclass, replace

from covopt._utils.arrays import Matrix
from covopt.core import registry
from covopt.core.instance import Instance, correlation_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading
from covopt.formulations.precision.columns import (
    ColumnInstance,
    ColumnProblem,
    Symmetrize,
    column_instance,
    symmetrized_reading,
)
from covopt.formulations.precision.levels import default_lam


@registry.problems.register("clime")
@dataclass(frozen=True, eq=False)
class Clime(ColumnProblem):
    """A sparse precision matrix by constrained ℓ1 minimisation, one column at a time.

        minimise    Σ |Wᵢⱼ|
        subject to  |(A + ridge·I) W − I|ᵢⱼ ≤ λ

    The solution W is not symmetric; the estimate is its symmetrisation. Cai, Liu and Luo (2011).

    Parameters
    ----------
    lam
        The bound λ, which has no units; from 1 on the solution is zero. Default: √(log p / n),
        at most 0.5.
    ridge
        Added to the diagonal. With a positive ridge, a singular pilot is feasible at every lam.
    symmetrize
        Of Wᵢⱼ and Wⱼᵢ take the smaller in magnitude (an edge needs both), or their average.
    standardize
        Solve on the correlation scale and map back.
    """

    lam: float | None = None
    ridge: float = 0.0
    symmetrize: Symmetrize = "smaller"
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, ridge=self.ridge)

    def prepare(self, pilot: Pilot) -> ColumnInstance:
        base = correlation_scale(pilot, "precision")
        if not self.standardize:
            base = Instance(pilot=pilot, matrix=pilot.matrix)
        lam, chosen = default_lam(self.lam, pilot)
        return column_instance(replace(base, chosen=chosen), lam, ridge=self.ridge)

    def interpret(self, instance: ColumnInstance, solution: Matrix, point: Point) -> Reading:
        return symmetrized_reading(solution, self.symmetrize)
