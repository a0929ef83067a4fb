"""Solve one problem: prepare, select, run, restore, certify."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from covopt import pilots
from covopt.core.arrays import Matrix, is_one
from covopt.core.certificate import Certificate, certify
from covopt.core.errors import InputError, SolverError, UncertifiedWarning
from covopt.core.instance import Instance
from covopt.core.memory import require_memory
from covopt.core.pilot import Pilot, pairs_named
from covopt.core.problem import Estimator, Point, Problem, StagedProblem
from covopt.core.result import Result, Run, Scaled
from covopt.core.solver import Attempt, Budget, Solver
from covopt.core.stopwatch import phase
from covopt.core.table import as_table
from covopt.pilots.observations import refuse_matrix
from covopt.solvers.selection import Choice, conic_choice, select
from covopt.workflows.definiteness import RepairChoice, repair_problem, repaired
from covopt.workflows.diagnosis import raise_if_unsolvable
from covopt.workflows.results import result_of, solve_stages

# The seconds that a conic solver gets, at least, to make good a native algorithm's miss.
_LEAST_PATIENCE = 60.0


def solve(
    problem: Estimator,
    data: Any,
    *,
    solver: str = "auto",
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
        has installed.
    tol
        The most that the relative gap and the infeasibility may be, on the well-scaled problem.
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
    problem: Estimator, pilot: Pilot, solver: str, budget: Budget, repair: RepairChoice = False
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


def _solve_one(problem: Estimator, pilot: Pilot, solver: str, budget: Budget) -> Result:
    if isinstance(problem, StagedProblem):
        # One starting point cannot suit all the stages.
        afresh = replace(budget, start=None)
        return solve_stages(problem, pilot, partial(solve_within, solver=solver, budget=afresh))
    if not isinstance(problem, Problem):
        raise TypeError(f"{problem.name} is neither a Problem nor a StagedProblem.")
    require_memory(8 * problem.arrays * pilot.p**2, f"{problem.name} with {pilot.p} variables")
    with phase("set-up"):
        instance = problem.prepare(pilot)
        choice = select(problem, instance, solver)
    started = time.perf_counter()
    choice, judged = _with_backup(problem, instance, choice, budget)
    notes: tuple[str, ...] = ()
    if solver == "auto" and choice.name == "native" and not judged.certificate.certified:
        choice, judged, notes = _after_stall(problem, instance, budget, choice, judged, started)
    attempt, returned, solution, certificate = judged
    run = Run(attempt.status, attempt.iterations, time.perf_counter() - started)
    scaled = Scaled(problem, instance, returned)
    result = result_of(scaled, pilot, solution, certificate, choice.name, choice.reason, run)
    return replace(result, notes=(*result.notes, *notes)) if notes else result


class _Judged(NamedTuple):
    attempt: Attempt
    point: Point
    solution: Matrix
    certificate: Certificate

    def error(self) -> float:
        return max(self.certificate.relative_gap, self.certificate.infeasibility)


def _with_backup(
    problem: Problem[Any], instance: Instance, choice: Choice, budget: Budget
) -> tuple[Choice, _Judged]:
    """The answer, and whose it is."""
    if choice.backup:
        with contextlib.suppress(SolverError):
            judged = _best_try(problem, instance, choice, budget)
            if judged.certificate.certified or budget.expired():
                return choice, judged
        choice = choice.backup
    return choice, _best_try(problem, instance, choice, budget)


def _best_try(problem: Problem[Any], instance: Instance, choice: Choice, budget: Budget) -> _Judged:
    """The first certified answer, or else the nearest miss."""
    misses: list[_Judged] = []
    for solver, attempt in _attempts(problem, instance, choice.solver, budget):
        judged = _judge(problem, instance, attempt, budget.tol)
        if judged and judged.certificate.certified and attempt.ray is None:
            return judged
        raise_if_unsolvable(problem, instance, solver, attempt, budget)
        misses += [judged] if judged else []
        if budget.expired():
            break
    if not misses:
        raise SolverError(
            f"The solver {choice.name!r} found no point for {problem.name}; its status is "
            f"{attempt.status!r}. Try another solver, or allow more time.",
            attempt.status,
        )
    return min(misses, key=_Judged.error)


def _attempts(
    problem: Problem[Any], instance: Instance, first: Solver, budget: Budget
) -> Iterator[tuple[Solver, Attempt]]:
    """Ever more careful answers, each made only when it is asked for."""
    for solver in filter(None, (first, first.second_try())):
        run: Callable[[], Attempt] | None = partial(solver.solve, problem, instance, budget)
        while run:
            with phase("solve"):
                attempt = run()
            yield solver, attempt
            run = attempt.resume


def _after_stall(
    problem: Problem[Any],
    instance: Instance,
    budget: Budget,
    native: Choice,
    miss: _Judged,
    started: float,
) -> tuple[Choice, _Judged, tuple[str, ...]]:
    """The better of the native answer and a conic solver's, with a note on what was tried."""
    if budget.expired() or budget.start:  # a path first starts again from cold
        return native, miss, ()
    stalled = f"The native algorithm ended uncertified, at an error of {miss.error():.1e}."
    conic = conic_choice(problem, instance, "after the native algorithm stalled")
    if isinstance(conic, str):
        return native, miss, (f"{stalled} No conic solver was tried, since {conic}.",)
    patience = max(_LEAST_PATIENCE, 3 * (time.perf_counter() - started))
    budget = replace(budget, deadline=min(budget.deadline, time.monotonic() + patience))
    with contextlib.suppress(SolverError):
        conic, second = _with_backup(problem, instance, conic, budget)
        if second.error() < miss.error():
            return conic, second, (f"{stalled} This answer is by {conic.name}.",)
    return native, miss, (f"{stalled} The solver {conic.name} did no better.",)


def _judge(
    problem: Problem[Any], instance: Instance, attempt: Attempt, tol: float
) -> _Judged | None:
    """Restore the point and certify it, after its way to the user's units and back."""
    if attempt.point is None or not np.isfinite(attempt.point.solution).all():
        return None
    restored = np.require(problem.restore(instance, attempt.point.solution), float, "W")
    # It is overwritten and handed out, so it must not be a part of the data.
    is_data = np.may_share_memory(restored, instance.matrix)
    solution = scaled = restored.copy() if is_data else restored
    if not is_one(instance.units.solution):
        solution = scaled * instance.units.solution
        np.divide(solution, instance.units.solution, out=scaled)
    returned = replace(attempt.point, solution=scaled)
    return _Judged(attempt, returned, solution, certify(problem, instance, returned, tol))
