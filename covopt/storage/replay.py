"""Recomputing a result from its data and its points, with no solver."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import NoSolutionError, VerificationError
from covopt.certification.judging import certify, proved_pattern
from covopt.core.certificate import Certificate
from covopt.core.declaration import scaled_dual
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot, pairs_named
from covopt.core.problem import Estimator, Point, Problem, SmoothProblem, StagedProblem
from covopt.core.result import Result, Scaled
from covopt.core.summary import describe
from covopt.storage.records import EarlierCertificate
from covopt.workflows.definiteness import repaired
from covopt.workflows.results import dual_factor, result_of, solve_stages


def replay(problem: Estimator, stored: Result) -> Result:
    """The result that the stored points give. Each stage's problem derives from those before it.

    Raises `VerificationError` where that is not the result that was stored.
    """
    try:
        if not isinstance(stored.repair, Problem):
            return _again(problem, stored.pilot, stored)
        *own, last = stored.stages
        if isinstance(problem, StagedProblem):
            before = _stages_again(problem, stored.pilot, own)
        else:
            before = _again(problem, stored.pilot, own[0])
        after = repaired(before, stored.repair, lambda repair, pilot: _again(repair, pilot, last))
        return _checked(after, stored)
    except NoSolutionError as error:
        raise VerificationError(str(error)) from None


def _again(problem: Estimator, pilot: Pilot, stored: Result) -> Result:
    if isinstance(problem, StagedProblem):
        _require_same(problem, stored)
        return _checked(_stages_again(problem, pilot, list(stored.stages)), stored)
    if not isinstance(problem, Problem):
        raise TypeError(f"{problem.name} is neither a Problem nor a StagedProblem.")
    instance = problem.prepare(pilot)
    _require_same(replace(problem, **instance.chosen), stored)
    point = _scaled_point(problem, instance, stored)
    certificate = certify(problem, instance, point, stored.certificate.tol)
    source = (stored.solver, stored.solver_reason, stored.run)
    scaled = Scaled(problem, instance, point)
    return _checked(result_of(scaled, pilot, stored.solution, certificate, *source), stored)


def _stages_again(problem: StagedProblem, pilot: Pilot, waiting: list[Result]) -> Result:
    def next_stage(stage: Estimator, stage_pilot: Pilot) -> Result:
        if not waiting:
            raise VerificationError(f"The stage {describe(stage)} is missing.")
        result = _again(stage, stage_pilot, waiting[0])
        del waiting[0]
        return result

    return solve_stages(problem, pilot, next_stage)


def _require_same(problem: Estimator, stored: Result) -> None:
    # A stage that had no solution left no record, and its estimator may go on as it did then.
    if describe(problem) != describe(stored.problem):
        raise NoSolutionError(f"It holds {describe(stored.problem)}, not {describe(problem)}.")


def _scaled_point(problem: Problem[Any], instance: Instance, stored: Result) -> Point:
    duals = {
        name: scaled_dual(dual, 1 / dual_factor(problem, instance, name))
        for name, dual in stored.duals.items()
    }
    hints, conic = dict(stored.scaled.point.hints), None
    if state := hints.pop("conic", None):
        if isinstance(problem, SmoothProblem):
            instance = problem.expanded_at(instance, state["centre"])
        conic = problem.conic_form(instance)
        if not conic.restore(state):
            raise VerificationError("Its multipliers do not fit the problem's conic form.")
    return Point(stored.solution / instance.units.solution, duals, conic, hints=hints)


def _checked(fresh: Result, stored: Result) -> Result:
    """The recomputed result with the stored account of it, once the two are seen to agree."""
    for name in ("solution", "estimate"):
        if not _same_matrix(getattr(fresh, name), getattr(stored, name)):
            raise VerificationError(f"Its {name} is not the one that its certificate speaks of.")
    if difference := _overclaim(stored.certificate, fresh):
        raise VerificationError(
            f"Its certificate for {fresh.problem.name} does not hold on its data: {difference}."
        )
    effects = fresh.constraints.items()
    return replace(
        _without_false_edges(fresh, stored),
        estimate=stored.estimate,
        duals=stored.duals,
        notes=stored.notes,
        details={**stored.details, **fresh.details},
        constraints={n: replace(e, active=stored.constraints[n].active) for n, e in effects},
    )


def _without_false_edges(fresh: Result, stored: Result) -> Result:
    """No certified answer is nonzero at a proved zero, though conic solvers' once could be."""
    if not stored.certificate.certified or stored.stages:
        return fresh
    pattern = proved_pattern(*fresh.scaled, fresh.certificate)
    if pattern is None or not (false := pattern.zero & (stored.solution != 0)).any():
        return fresh
    if isinstance(stored.certificate, EarlierCertificate) and stored.solver != "native":
        return replace(fresh, certificate=replace(fresh.certificate, certified=False))
    named = pairs_named(false, stored.labels)
    raise VerificationError(f"Its estimate is not zero at {named}, where the optimum is proved so.")


def _same_matrix(fresh: Matrix, stored: Matrix) -> bool:
    root = np.sqrt(np.abs(fresh.diagonal()))
    return bool((np.abs(fresh - stored) <= 1e-9 * (np.abs(fresh) + np.outer(root, root))).all())


def _overclaim(claimed: Certificate, fresh: Result) -> str | None:
    """The first claim that is more than another machine's rounding away from what was found."""
    found, unit = fresh.certificate, fresh.scaled.instance.units.objective
    slack = min(max(claimed.tol / 100, 1e-11), 1e-8)
    size = max(abs(found.objective), unit) if np.isfinite(found.objective) else unit
    allowed = dict.fromkeys(("objective", "lower_bound", "gap", "global_lower_bound"), slack * size)
    allowed |= {"relative_gap": slack, "infeasibility": slack + 0.01 * found.infeasibility}
    # It is the root of a gap, and so of that gap's rounding.
    allowed["error_bound"] = np.sqrt(slack) / 10 + 0.1 * (found.error_bound or 0.0)
    for name in _claims(claimed, fresh):
        claim, value = getattr(claimed, name), getattr(found, name)
        near = (
            name in allowed and None not in (claim, value) and abs(claim - value) <= allowed[name]
        )
        if claim != value and not near:
            return f"{name.replace('_', ' ')} {claim} is claimed, and {value} is found"
    judged = claimed.graded() if isinstance(claimed, EarlierCertificate) else found
    if claimed.certified and not judged.certified:
        return "it is claimed to be certified, and is not"
    return None


def _claims(claimed: Certificate, fresh: Result) -> list[str]:
    """The fields that must agree. An earlier certificate measured some in another way."""
    names = [name for name in vars(claimed) if name != "certified"]
    if not isinstance(claimed, EarlierCertificate):
        return names
    changed = {"relative_gap", "infeasibility", "error_bound"}
    if claimed.kind == "residual" or fresh.problem.constraints:
        changed |= {"lower_bound", "gap"}
    return [name for name in names if name not in changed]
