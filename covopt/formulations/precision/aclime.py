"""Adaptive CLIME, and its robust version for pilots that are not positive semidefinite."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from covopt._utils.arrays import Matrix, Vector, floor_deficit
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core import registry
from covopt.core.instance import Instance, Target, Units, correlation_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Point, Reading, StagedProblem
from covopt.core.result import Result
from covopt.formulations.precision.columns import (
    ColumnInstance,
    ColumnProblem,
    Symmetrize,
    column_instance,
    symmetrized_reading,
)
from covopt.formulations.precision.infeasible import SINGULAR, duplicate_pairs
from covopt.formulations.repair.nearest_psd import NearestPsd

# Firmer than NearestPsd's default: the later stages amplify what solvers leave undecided.
_TIE_BREAK = 0.1


@dataclass(frozen=True, eq=False)
class _Stage(ColumnProblem):
    """The pilot is S, and H = S + ridge·I. The solution is mapped back by `deviations`."""

    delta: float
    ridge: float
    deviations: Vector

    def _base(self, pilot: Pilot) -> Instance:
        units = Units(solution=1 / np.outer(self.deviations, self.deviations))
        return Instance(pilot=pilot, matrix=pilot.matrix, units=units)


@dataclass(frozen=True, eq=False)
class AclimeDiagonal(_Stage):
    """ACLIME's first stage, whose diagonal estimates that of the precision matrix.

    minimise ‖b‖₁ subject to |Hb − eⱼ|ᵢ ≤ δ r max(Sᵢᵢ, Sⱼⱼ) bⱼ, for each j
    """

    def prepare(self, pilot: Pilot) -> ColumnInstance:
        variances = pilot.matrix.diagonal()
        slope = self.delta * pilot.rate("ACLIME") * np.maximum.outer(variances, variances)
        return column_instance(self._base(pilot), 0.0, ridge=self.ridge, slope=slope)

    def interpret(self, instance: ColumnInstance, solution: Matrix, point: Point) -> Reading:
        return Reading(np.diag(solution.diagonal()))


@dataclass(frozen=True, eq=False)
class AclimeColumns(_Stage):
    """ACLIME's second stage, with bounds that adapt to the first stage's `diagonal` o.

    minimise ‖w‖₁ subject to |Hw − eⱼ|ᵢ ≤ δ r √(Sᵢᵢ oⱼ), for each j
    """

    diagonal: Vector
    symmetrize: Symmetrize

    def prepare(self, pilot: Pilot) -> ColumnInstance:
        radius = np.outer(pilot.deviations(), np.sqrt(self.diagonal))
        lam = self.delta * pilot.rate("ACLIME")
        return column_instance(self._base(pilot), lam, ridge=self.ridge, radius=radius)

    def interpret(self, instance: ColumnInstance, solution: Matrix, point: Point) -> Reading:
        return symmetrized_reading(solution, self.symmetrize)


@registry.problems.register("aclime")
@dataclass(frozen=True, eq=False)
class Aclime(StagedProblem):
    """Adaptive CLIME: a sparse precision matrix whose bounds are set by the data.

        1.  minimise ‖b‖₁  subject to  |Hb − eⱼ|ᵢ ≤ δ₁ r max(Sᵢᵢ, Sⱼⱼ) bⱼ
        2.  minimise ‖w‖₁  subject to  |Hw − eⱼ|ᵢ ≤ δ₂ r √(Sᵢᵢ oⱼ)

    for each column j, with r = √(log p / n), H = S + I/n, and oⱼ = bⱼ (or r, where Sⱼⱼ > 1/r).
    The estimate symmetrises the second solution. Cai, Liu and Zhou (2016).

    The robust version first projects the pilot, in the max norm, on the matrices with eigenvalues
    ≥ 1/n, and takes that as both H and S. Avella-Medina, Battey, Fan and Li (2018).

    Parameters
    ----------
    delta1
        The first stage's constant δ₁.
    delta2
        The second stage's constant δ₂. Theory has 2, which shrinks hard; smaller gives more edges.
    project
        Whether to run the robust version; "auto" does when the pilot is indefinite.
    symmetrize
        Of Wᵢⱼ and Wⱼᵢ take the smaller in magnitude (an edge needs both), or their average.
    standardize
        Solve on the correlation scale and map back. Without it the graph depends on the units.
    """

    estimates: ClassVar[Target] = "precision"
    tuned: ClassVar[str] = "delta2"

    delta1: float = 2.0
    delta2: float = 1.0
    project: bool | Literal["auto"] = "auto"
    symmetrize: Symmetrize = "smaller"
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(delta1=self.delta1, delta2=self.delta2)

    def run(self, pilot: Pilot, solve: Callable[[Estimator, Pilot], Result]) -> Sequence[str]:
        n, rate = pilot.sample_size("ACLIME"), pilot.rate("ACLIME")
        if duplicates := duplicate_pairs(pilot):
            raise InputError(
                f"Some columns are duplicates ({listing(duplicates)}), and ACLIME would make each "
                "pair its strongest edge. Drop one of each."
            )
        base = correlation_scale(pilot, "precision")
        indefinite = floor_deficit(base.matrix) > SINGULAR
        deviations, notes = pilot.deviations(), list(base.notes)
        if not self.standardize:
            base = Instance(pilot=pilot, matrix=pilot.matrix)
            deviations, notes = np.ones(pilot.p), []
        working, ridge = Pilot(base.matrix, n, pilot.labels), 1 / n
        if indefinite if self.project == "auto" else self.project:
            projected = solve(NearestPsd("max", 1 / n, _TIE_BREAK), working)
            working, ridge = Pilot(projected.estimate, n, pilot.labels), 0.0
            notes.append(
                f"{'The pilot is indefinite, so it' if indefinite else 'The pilot'} was projected "
                f"on eigenvalues ≥ 1/n; entries moved by up to {projected.details['distance']:.3g}."
            )
        else:
            notes.append("ACLIME adds its ridge of 1/n to the diagonal.")

        first = solve(AclimeDiagonal(self.delta1, ridge, deviations), working)
        diagonal = first.solution.diagonal() * deviations**2
        usable = (working.matrix.diagonal() <= 1 / rate) & (diagonal > 0)
        if not usable.all():
            notes.append(f"The first stage was truncated to r in {(~usable).sum()} columns.")
        diagonal = np.where(usable, diagonal, rate)
        second = AclimeColumns(self.delta2, ridge, deviations, diagonal, self.symmetrize)
        solve(second.subject_to(**self.constraints), working)
        return notes
