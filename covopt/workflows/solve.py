"""Solve one problem: prepare, select, run, restore, certify."""

import time
import warnings
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from covopt import pilots
from covopt._utils.errors import InputError, UncertifiedWarning
from covopt._utils.memory import require_memory
from covopt._utils.stopwatch import phase
from covopt.core.pilot import Pilot, pairs_named
from covopt.core.problem import Estimator, Problem, StagedProblem
from covopt.core.result import Result, Run, Scaled
from covopt.core.solver import Budget, Solver
from covopt.core.table import as_table
from covopt.pilots.observations import refuse_matrix
from covopt.workflows.attempts import best_answer
from covopt.workflows.definiteness import RepairChoice, repair_problem, repaired
from covopt.workflows.results import result_of, solve_stages


def solve(
    problem: Estimator,
    data: Any,
    *,
    solver: str | Solver = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    repair: RepairChoice = False,
) -> Result:
    """Solve a problem on some data, and certify the answer.

    Parameters
    ----------
    problem
        An estimator, such as `Clime(lam=0.1)`.
    data
        A `Pilot`, or an array or data frame whose rows are observations. The repairs
        read an array or frame as the matrix itself.
    solver
        "auto", "native", "clarabel", "scs", "highs", a registered solver, or any other that cvxpy
        has installed; or an instance of `Solver`.
    tol
        The most that the relative gap and the infeasibility may be. Where entries have an error
        bound, that may be at most √tol.
    time_limit
        Seconds after which the solver returns its best point.
    repair
        Make the estimate positive definite, in a further certified stage on the correlation scale:
        "nearest", "shift" (keeps zeros), "clip", "max", or a repair problem. True is "nearest" for
        a covariance and "shift" for a precision matrix.

    An answer that misses `tol` comes back uncertified, with an `UncertifiedWarning`. Bad input
    raises `InputError`, and an infeasible or unbounded problem `NoSolutionError`.
    """
    pilot = as_pilot(problem, data)
    result = solve_within(problem, pilot, solver, budget_for(tol, time_limit), repair)
    if not result.certificate.certified:
        failed = next((s for s in result.stages if not s.certificate.certified), result)
        warnings.warn(
            f"{failed.problem.name} is {failed.certificate}. The solver {failed.solver!r} ended "
            f"with the status {failed.run.status!r}.",
            UncertifiedWarning,
            stacklevel=2,
        )
    return result


def budget_for(tol: float, time_limit: float | None) -> Budget:
    if not (isinstance(tol, Real) and 0 < tol < 1):
        raise InputError(f"tol must be a number between 0 and 1, not {tol!r}.")
    if time_limit is None:
        return Budget(float(tol))
    if not (isinstance(time_limit, Real) and time_limit > 0):
        raise InputError(f"time_limit must be a positive number of seconds, not {time_limit!r}.")
    return Budget(float(tol), time.monotonic() + float(time_limit))


def as_pilot(problem: Estimator, data: Any) -> Pilot:
    if not isinstance(problem, Problem | StagedProblem):
        raise InputError(
            f"The first argument must be a problem, such as Clime(lam=0.1), not {problem!r:.60}."
        )
    if isinstance(data, Pilot):
        return data
    return Pilot(data, allow_unknown=True) if problem.reads_matrix else pilot_from(data)


def pilot_from(data: Any) -> Pilot:
    """The default pilot of a table that nobody has vouched for as observations."""
    table = as_table(data)
    refuse_matrix(table)
    return pilots.sample(table)


def solve_within(
    problem: Estimator,
    pilot: Pilot,
    solver: str | Solver,
    budget: Budget,
    repair: RepairChoice = False,
) -> Result:
    """`solve` without its checks and its warning, for workflows that solve many times."""
    if pilot.unknown is not None and getattr(problem, "unknown", "refuse") != "free":
        raise InputError(
            f"The matrix has missing entries at {pairs_named(pilot.unknown, pilot.labels)}. "
            "nearest-correlation and nearest-psd leave them free with unknown='free' "
            "(--unknown free)."
        )
    chained = repair_problem(repair, problem.estimates)
    result = _solve_one(problem, pilot, solver, budget)
    if chained is None:
        return result
    # The solver and the starting point were chosen for the estimator, not for its repair.
    afresh = replace(budget, start=None)
    return repaired(result, chained, partial(solve_within, solver="auto", budget=afresh))


def _solve_one(problem: Estimator, pilot: Pilot, solver: str | Solver, budget: Budget) -> Result:
    if isinstance(problem, StagedProblem):
        # One starting point cannot suit all the stages.
        afresh = replace(budget, start=None)
        return solve_stages(problem, pilot, partial(solve_within, solver=solver, budget=afresh))
    if not isinstance(problem, Problem):
        raise TypeError(f"{problem.name} is neither a Problem nor a StagedProblem.")
    require_memory(8 * problem.arrays * pilot.p**2, f"{problem.name} with {pilot.p} variables")
    with phase("set-up"):
        instance = problem.prepare(pilot)
    started = time.perf_counter()
    answer = best_answer(problem, instance, solver, budget)
    choice, attempt, point, solution, certificate, _, notes = answer
    run = Run(attempt.status, attempt.iterations, time.perf_counter() - started)
    scaled = Scaled(problem, instance, point)
    result = result_of(scaled, pilot, solution, certificate, choice.name, choice.reason, run)
    return replace(result, notes=(*result.notes, *notes)) if notes else result
