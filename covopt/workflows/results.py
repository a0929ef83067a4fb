"""Putting a result together from a certified point, or from its stages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import listing
from covopt.certification.judging import has_closed_form
from covopt.core.certificate import Certificate
from covopt.core.declaration import MIRRORED, scaled_dual
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, StagedProblem
from covopt.core.result import Result, Run, Scaled
from covopt.modeling.carrying import refuse
from covopt.workflows.definiteness import definiteness_notes
from covopt.workflows.effects import effects_of
from covopt.workflows.holding import broken_additions, require_unbroken_by_scaling

_UNEVEN = (
    "The variances differ widely, and the certificate holds the smallest to its own scale. "
    "Standardise, or rescale the columns."
)


def result_of(
    scaled: Scaled,
    pilot: Pilot,
    solution: Matrix,
    certificate: Certificate,
    solver: str,
    reason: str,
    run: Run,
) -> Result:
    problem, instance, point = scaled
    reading = problem.interpret(instance, solution, point)
    if certificate.certified:
        _require_held(scaled, solution, reading.estimate, certificate.tol)
    defaults = [f"Set by the default rule: {listing(instance.chosen)}."] if instance.chosen else []
    is_exact = certificate.certified and not certificate.infeasibility
    is_proved = is_exact and problem.definite and has_closed_form(problem)
    indefinite = () if is_proved else definiteness_notes(reading.estimate, problem.estimates)
    uneven = [_UNEVEN] if not certificate.certified and np.min(instance.units.spreads) < 0.1 else []
    duals = {
        name: scaled_dual(dual, dual_factor(problem, instance, name))
        for name, dual in point.duals.items()
    }
    rise = partial(_rise, problem, pilot, certificate)
    return Result(
        problem=replace(problem, **instance.chosen) if instance.chosen else problem,
        pilot=pilot,
        solution=solution,
        estimate=reading.estimate,
        certificate=certificate,
        duals=duals,
        constraints=effects_of(problem, instance, point, duals, rise),
        solver=solver,
        solver_reason=reason,
        run=run,
        notes=(
            *pilot.notes,
            *instance.notes,
            *defaults,
            *reading.notes,
            *indefinite,
            *uneven,
        ),
        details=reading.details,
        scaled=scaled,
    )


def _require_held(scaled: Scaled, solution: Matrix, estimate: Matrix, tol: float) -> None:
    """The certificate speaks of the well-scaled solution, and users get the estimate."""
    if scaled.instance.units.is_assumed:
        require_unbroken_by_scaling(scaled, tol)
    kept = scaled.problem.kept_constraints
    if estimate is not solution and kept in ("all", "limits"):
        for name in broken_additions(scaled, estimate, tol):
            refuse(name, kept)


def dual_factor(problem: Estimator, instance: Instance, name: str) -> Matrix | float:
    """What turns a well-scaled multiplier into the user's."""
    is_added = name.removesuffix(MIRRORED) in problem.constraints
    return instance.units.objective if is_added else instance.units.dual


def _rise(problem: Estimator, pilot: Pilot, certificate: Certificate, name: str) -> float:
    """What the objective gains when one added constraint or penalty is left out."""
    from covopt.workflows.solve import solve  # which imports this module

    try:
        freed = solve(problem.without(name), pilot, tol=certificate.tol)
    except NoSolutionError:
        return np.inf
    return certificate.objective - freed.objective


def solve_stages(
    problem: StagedProblem, pilot: Pilot, solve: Callable[[Estimator, Pilot], Result]
) -> Result:
    """Run a staged estimator, with `solve` for each of its stages."""
    stages: list[Result] = []

    def solve_stage(stage: Estimator, stage_pilot: Pilot) -> Result:
        stages.append(solve(stage, stage_pilot))
        return stages[-1]

    notes = problem.run(pilot, solve_stage)
    last = stages[-1]
    certified = all(stage.certificate.certified for stage in stages)
    status = next((s.run.status for s in stages if not s.certificate.certified), last.run.status)
    return replace(
        last,
        problem=problem,
        pilot=pilot,
        stages=tuple(stages),
        certificate=replace(last.certificate, certified=certified),
        run=Run(status, sum(s.run.iterations for s in stages), sum(s.run.seconds for s in stages)),
        notes=tuple(dict.fromkeys((*pilot.notes, *notes, *last.notes))),
    )
