"""Saying that an estimate is not definite, and chaining a repair after it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import Matrix, log_determinant
from covopt._utils.errors import InputError, UnheldConstraintError
from covopt._utils.phrases import choices_for, columns_named, counted, listing
from covopt.core.instance import Target
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Problem
from covopt.core.result import Result, Run
from covopt.formulations.repair import (
    ClipEigenvalues,
    NearestCorrelation,
    NearestPsd,
    ShiftEigenvalues,
)
from covopt.formulations.repair.changes import Repair, changes_note
from covopt.workflows.holding import broken_additions

RepairName: TypeAlias = Literal["nearest", "shift", "clip", "max"]
RepairChoice: TypeAlias = bool | RepairName | Problem[Any] | None

# On the correlation scale. It is well above zero, since estimates are often inverted.
_FLOOR = 1e-4
# An eigenvalue of a correlation matrix that is no further below zero is rounding.
_ROUNDING = 1e-10

REPAIRS: dict[str, Problem[Any]] = {
    "nearest": NearestCorrelation(min_eigenvalue=_FLOOR),
    "shift": ShiftEigenvalues(min_eigenvalue=_FLOOR),
    "clip": ClipEigenvalues(min_eigenvalue=_FLOOR),
    "max": NearestPsd("max", min_eigenvalue=_FLOOR),
}

_ADVICE = "The option repair=True (--repair) makes it so."
_NOT_DEFINITE = {
    "covariance": f"The estimate is not positive semidefinite. {_ADVICE}",
    "precision": f"The estimate is not positive definite. {_ADVICE}",
}


def definiteness_notes(estimate: Matrix, target: Target) -> tuple[str, ...]:
    """A note if a covariance is not positive semidefinite, or a precision not positive definite."""
    diagonal = estimate.diagonal()
    if target == "precision" and (diagonal <= 0).any():
        return ("The estimate is not positive definite: its diagonal is not positive.",)
    if estimate.shape != estimate.T.shape or _is_definite(estimate, target):
        return ()
    return (_NOT_DEFINITE[target],)


def _is_definite(estimate: Matrix, target: Target) -> bool:
    """Judged on the correlation scale, so that the units do not matter."""
    diagonal = estimate.diagonal()
    if estimate[diagonal <= 0].any():
        return False
    factors = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    # Diagonal dominance settles most sparse estimates without a factorisation.
    if (factors * (np.abs(estimate) @ factors)).max() < 2 - _ROUNDING:
        return True
    scaled = estimate * factors
    scaled *= factors[:, None]
    np.fill_diagonal(scaled, 1 + _ROUNDING if target == "covariance" else 1)
    return log_determinant(scaled, overwrite=True) > -np.inf


def repair_problem(choice: RepairChoice, target: Target) -> Problem[Any] | None:
    """The unit-free problem that a choice stands for. True keeps a precision matrix's graph."""
    if choice is None or isinstance(choice, bool | np.bool_):
        if not choice:
            return None
        choice = "shift" if target == "precision" else "nearest"
    if isinstance(choice, str) and choice not in REPAIRS:
        raise InputError(f"There is no repair named {choice!r}. {choices_for(choice, REPAIRS)}")
    problem = REPAIRS[choice] if isinstance(choice, str) else choice
    if not (isinstance(problem, Problem) and problem.reads_matrix):
        raise InputError(
            "repair must be True, a name such as 'shift', or a repair such as "
            f"NearestCorrelation(min_eigenvalue=0.01), not {problem!r:.60}."
        )
    return problem.unit_free() if isinstance(problem, Repair) else problem


def repaired(
    result: Result, repair: Problem[Any], solve: Callable[[Estimator, Pilot], Result]
) -> Result:
    """The result with its estimate repaired. Solution, objective and duals stay the estimator's."""
    if wrong := [result.labels[j] for j in np.flatnonzero(result.estimate.diagonal() <= 0)]:
        raise InputError(
            f"The estimate cannot be repaired: its diagonal is not positive in "
            f"{columns_named(wrong)}. A smaller penalty may cure that."
        )
    stage = solve(repair, Pilot(result.estimate, result.pilot.n, result.labels))
    moved = not np.allclose(stage.estimate, result.estimate, rtol=1e-14, atol=0)
    notes = [note for note in result.notes if note not in _NOT_DEFINITE.values()]
    notes += _repair_notes(result, stage) if moved else ["The estimate needed no repair."]
    estimate = stage.estimate if moved else result.estimate
    certified, run = result.certificate.certified, result.run
    if moved and certified and stage.certificate.certified:
        _require_held(result, estimate)
    return replace(
        result,
        estimate=estimate,
        repair=repair,
        stages=(*(result.stages or (result,)), stage),
        certificate=replace(
            result.certificate,
            certified=certified and stage.certificate.certified,
            error_bound=None if moved else result.certificate.error_bound,
        ),
        run=Run(
            stage.run.status if certified and not stage.certificate.certified else run.status,
            run.iterations + stage.run.iterations,
            run.seconds + stage.run.seconds,
        ),
        notes=(*notes, *definiteness_notes(estimate, result.problem.estimates)),
        details={**result.details, **{f"repair_{k}": v for k, v in stage.details.items()}},
    )


def _require_held(result: Result, estimate: Matrix) -> None:
    if broken := broken_additions(result.scaled, estimate, result.certificate.tol):
        raise UnheldConstraintError(
            f"The repair breaks the constraint {listing(map(repr, broken))}. repair='shift' keeps "
            "zeros, signs and variances. Otherwise ask for definiteness in the problem itself: "
            "add constraints.Eigenvalues(lower=...), or use PdThreshold, GraphicalLasso or DTrace."
        )


def _repair_notes(result: Result, stage: Result) -> list[str]:
    notes = [
        f"The estimate was repaired by {stage.problem.name}, on the correlation scale. The "
        "solution and the objective are those before the repair."
    ]
    if changes := stage.details.get("largest_changes"):
        notes.append(changes_note(changes))
    if filled := np.count_nonzero(np.triu((result.estimate == 0) & (stage.estimate != 0), 1)):
        notes.append(
            f"The repair filled in {counted(int(filled), 'zero pair')}; 'shift' keeps zeros."
        )
    return notes
