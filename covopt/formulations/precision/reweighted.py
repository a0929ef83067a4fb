"""Lassos whose penalties are set by an earlier estimate: the adaptive lasso, SCAD and MCP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from covopt._utils.arrays import Mask, Matrix, two_valued
from covopt._utils.errors import NoSolutionError
from covopt.core import registry
from covopt.core.instance import Target, correlation_scale
from covopt.core.parameters import require_count, require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, StagedProblem
from covopt.core.result import Result
from covopt.formulations.penalties import Concave, slope
from covopt.formulations.precision.clime import Clime
from covopt.formulations.precision.columns import Symmetrize
from covopt.formulations.precision.graphical_lasso import GraphicalLasso, known_zeros
from covopt.formulations.precision.infeasible import is_regular
from covopt.formulations.precision.levels import default_lam
from covopt.formulations.precision.neighborhood import LassoProblem, NeighborhoodLasso

Solve: TypeAlias = Callable[[Estimator, Pilot], Result]


def _unit_free(stage: Result) -> Matrix:
    """A stage's precision matrix on the correlation scale."""
    deviations = stage.pilot.deviations()
    return stage.estimate * np.outer(deviations, deviations)


def _last_stage_note(lam: float) -> str:
    return f"The certificate is for the last weighted lasso, at lam = {lam:.4g}."


@registry.problems.register("adaptive-graphical-lasso")
@dataclass(frozen=True, eq=False)
class AdaptiveGraphicalLasso(StagedProblem):
    """The graphical lasso with lighter penalties where a first estimate is large.

        minimise  tr(AW) − log det W + λ Σ |Wᵢⱼ| / |W⁰ᵢⱼ|^γ   over i ≠ j

    on the correlation scale, where W⁰ is a graphical lasso fit whose zeros stay zero.
    Fan, Feng and Wu (2009).

    Parameters
    ----------
    lam
        The penalty. Default: √(log p / n), at most 0.5.
    gamma
        The power γ.
    start_lam
        The penalty for W⁰. Default: 0, which inverts the pilot, if that is positive definite and
        n ≥ 2p; otherwise the graphical lasso's default.
    zeros
        A symmetric matrix that is true, or 1, for the pairs known to have no edge.
    """

    estimates: ClassVar[Target] = "precision"

    lam: float | None = None
    gamma: float = 0.5
    start_lam: float | None = None
    zeros: Mask | None = None

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, gamma=self.gamma, start_lam=self.start_lam)

    def run(self, pilot: Pilot, solve: Solve) -> Sequence[str]:
        lam, start_lam = default_lam(self.lam, pilot)[0], self.start_lam
        if start_lam is None and pilot.sample_size("The default start_lam") >= 2 * pilot.p:
            correlations = correlation_scale(pilot, "precision").matrix
            start_lam = 0.0 if is_regular(correlations) else None
        sizes = np.abs(_unit_free(solve(GraphicalLasso(start_lam, self.zeros), pilot)))
        absent = sizes == 0
        weights = lam / np.where(absent, 1.0, sizes) ** self.gamma
        solve(GraphicalLasso(weights, absent).subject_to(**self.constraints), pilot)
        return [_last_stage_note(lam)]


@dataclass(frozen=True, eq=False)
class _Reweighted(StagedProblem):
    """A concave penalty, as lassos weighted by its slope at the last estimate (Zou and Li 2008).

    Parameters
    ----------
    lam
        The penalty, on the correlation scale. Default: √(log p / n), at most 0.5.
    penalty
        SCAD with a = 3.7, or MCP with γ = 3.
    steps
        How often to reweight.
    """

    estimates: ClassVar[Target] = "precision"

    lam: float | None = None
    penalty: Concave = "scad"
    steps: int = 2

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)
        require_count(steps=self.steps)


@registry.problems.register("reweighted-graphical-lasso")
@dataclass(frozen=True, eq=False)
class ReweightedGraphicalLasso(_Reweighted):
    """The Gaussian likelihood with a SCAD or MCP penalty, by local linear approximation from CLIME.

    Each step is a graphical lasso that penalises an entry by the concave penalty's slope at its
    last value. Every stage is certified; the concave objective is not proved minimal.
    Fan, Xue and Zou (2014).

    Parameters
    ----------
    start_lam
        The bound for CLIME. Default: CLIME's own, with a ridge of 1/√n if that has no solution.
    zeros
        A symmetric matrix that is true, or 1, for the pairs known to have no edge.
    """

    start_lam: float | None = None
    zeros: Mask | None = None

    def validate(self) -> None:
        super().validate()
        require_nonnegative(start_lam=self.start_lam)

    def run(self, pilot: Pilot, solve: Solve) -> Sequence[str]:
        lam, zeros, notes = default_lam(self.lam, pilot)[0], known_zeros(self.zeros, pilot), []
        try:
            stage = solve(Clime(self.start_lam), pilot)
        except NoSolutionError as error:
            if self.start_lam is not None:
                message = f"CLIME, whose lam is start_lam, gives no start. {error}"
                raise NoSolutionError(message, columns=error.columns) from None
            stage = solve(Clime(ridge=pilot.sample_size("The ridge") ** -0.5), pilot)
            notes.append("CLIME has no solution at its default, so the start has a ridge of 1/√n.")
        for _ in range(self.steps):
            weights = slope(self.penalty, _unit_free(stage), lam)
            stage = solve(GraphicalLasso(weights, zeros).subject_to(**self.constraints), pilot)
        return [*notes, _last_stage_note(lam)]


@dataclass(frozen=True, eq=False)
class WeightedNeighborhoodLasso(LassoProblem):
    """The neighbourhood lasso with a penalty for each coefficient, which need not be symmetric."""

    weights: Matrix = field(kw_only=True)

    def levels(self, pilot: Pilot) -> tuple[Matrix, dict[str, Any]]:
        return self.weights * two_valued(pilot.p, 0.0, 1.0), {}


@registry.problems.register("reweighted-neighborhood-lasso")
@dataclass(frozen=True, eq=False)
class ReweightedNeighborhoodLasso(_Reweighted):
    """Column-wise regressions with a SCAD or MCP penalty, by reweighting the neighbourhood lasso.

    The first stage is `NeighborhoodLasso(lam)`. Each further one penalises a coefficient by the
    concave penalty's slope at its last value. Every stage is certified; the concave objective is
    not proved minimal. Fan, Xue and Zou (2014).

    Parameters
    ----------
    symmetrize
        Of Wᵢⱼ and Wⱼᵢ take the smaller in magnitude (the AND rule), or their average (the OR rule).
    """

    symmetrize: Symmetrize = "average"

    def run(self, pilot: Pilot, solve: Solve) -> Sequence[str]:
        lam = default_lam(self.lam, pilot)[0]
        stage = solve(NeighborhoodLasso(lam).subject_to(**self.constraints), pilot)
        for _ in range(self.steps):
            weights = slope(self.penalty, stage.scaled.point.solution, lam)
            weighted = WeightedNeighborhoodLasso(symmetrize=self.symmetrize, weights=weights)
            stage = solve(weighted.subject_to(**self.constraints), pilot)
        return [_last_stage_note(lam)]
