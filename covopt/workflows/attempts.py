"""Following the plan of solvers until an answer is certified."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, is_one
from covopt._utils.errors import DeclinedError, SolverError
from covopt._utils.stopwatch import phase
from covopt.certification.accuracy import Pattern
from covopt.certification.judging import judge
from covopt.core.certificate import Certificate
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.compiler import Compiled, compiled
from covopt.solvers.by_terms import multipliers_for
from covopt.solvers.dispatch import own_algorithm
from covopt.solvers.selection import Choice, plan
from covopt.workflows.diagnosis import raise_if_only_singular, raise_if_unsolvable

# The seconds that conic solvers get, at least, to make good a native algorithm's miss.
_LEAST_PATIENCE = 60.0


class Answer(NamedTuple):
    """`point` is well scaled, and `solution` is its matrix in the user's units."""

    choice: Choice
    attempt: Attempt
    point: Point
    solution: Matrix
    certificate: Certificate
    pattern: Callable[[], Pattern] | None
    notes: tuple[str, ...] = ()

    def error(self) -> float:
        return self.certificate.least_tol


def best_answer(
    problem: Problem[Any], instance: Instance, solver: str | Solver, budget: Budget
) -> Answer:
    """The first certified answer, or else the nearest miss."""
    try:
        answer = _by_plan(problem, instance, solver, budget)
    except SolverError:
        raise_if_only_singular(problem, instance, budget)
        raise
    if not answer.certificate.certified:
        raise_if_only_singular(problem, instance, budget)
    return answer


def _by_plan(
    problem: Problem[Any], instance: Instance, solver: str | Solver, budget: Budget
) -> Answer:
    """A native algorithm's miss is worth only so much of the conic solvers' time."""
    choices, started = plan(problem, instance, solver), time.monotonic()
    with phase("set-up"):
        first = next(choices)
    is_backed = solver == "auto" and first.name == "native"
    if not is_backed:
        return _first_certified(problem, instance, chain([first], choices), budget)
    try:
        native = _first_certified(problem, instance, iter([first]), budget)
    except SolverError:
        if own_algorithm(problem) or budget.expired():
            raise
        return _first_certified(problem, instance, choices, budget)
    # A path first starts again from cold.
    if native.certificate.certified or budget.expired() or budget.start:
        return native
    patience = max(_LEAST_PATIENCE, 3 * (time.monotonic() - started))
    budget = replace(budget, deadline=min(budget.deadline, time.monotonic() + patience))
    answer = native
    try:
        other = _first_certified(problem, instance, choices, budget)
        answer = min(native, other, key=Answer.error)
        outcome = f"The solver {other.choice.name} did no better."
        outcome = outcome if answer is native else f"This answer is by {other.choice.name}."
    except DeclinedError as error:
        outcome = f"No conic solver was tried, since {error.reason}."
    except SolverError:
        outcome = "The conic solvers did no better."
    stalled = f"The native algorithm ended uncertified, at an error of {native.error():.1e}."
    return answer._replace(notes=(f"{stalled} {outcome}", *answer.notes))


def _first_certified(
    problem: Problem[Any], instance: Instance, choices: Iterator[Choice], budget: Budget
) -> Answer:
    nearest: Answer | None = None
    for choice, attempt, answer in _attempts(problem, instance, choices, budget):
        if answer and answer.certificate.certified and attempt.ray is None:
            return _finished(problem, instance, answer, budget)
        raise_if_unsolvable(problem, instance, choice.solver, attempt, budget)
        if answer and (nearest is None or answer.error() < nearest.error()):
            nearest = answer
        if budget.expired():
            break
    if nearest is None:
        advice = "Allow more time." if budget.expired() else "Try another solver."
        if attempt.unsolved and not budget.expired():
            advice = "There may be no solution, but no proof of that was found. " + advice
        raise SolverError(
            f"The solver {choice.name!r} found no point for {problem.name}; its status is "
            f"{attempt.status!r}. {advice}",
            attempt.status,
        )
    return nearest


def _attempts(
    problem: Problem[Any], instance: Instance, choices: Iterator[Choice], budget: Budget
) -> Iterator[tuple[Choice, Attempt, Answer | None]]:
    """Ever more careful answers, each made only when it is asked for."""
    for choice in choices:
        run: Callable[[], Attempt] | None = partial(choice.solver.solve, problem, instance, budget)
        while run:
            with phase("solve"):
                attempt = run()
            point, answer = attempt.point, None
            if point and np.isfinite(point.solution).all():
                restored = replace(point, solution=problem.restore(instance, point.solution))
                answer = _judged(problem, instance, choice, attempt, restored, budget.tol)
            yield choice, attempt, answer
            run = attempt.resume and partial(attempt.resume, answer.error() if answer else np.inf)


def _judged(
    problem: Problem[Any],
    instance: Instance,
    choice: Choice,
    attempt: Attempt,
    point: Point,
    tol: float,
) -> Answer:
    """The certificate is for the matrix after its way to the user's units and back."""
    restored = np.require(point.solution, float, "W")
    # It is overwritten and handed out, so it must not be a part of the data.
    is_data = np.may_share_memory(restored, instance.matrix)
    solution = scaled = restored.copy() if is_data else restored
    if not is_one(instance.units.solution):
        solution = scaled * instance.units.solution
        np.divide(solution, instance.units.solution, out=scaled)
    returned = replace(point, solution=scaled)
    if not _is_own(problem, choice):
        duals = {**problem.derived_duals(instance, scaled), **point.duals}
        returned = replace(returned, duals=duals)
    return Answer(choice, attempt, returned, solution, *judge(problem, instance, returned, tol))


def _is_own(problem: Problem[Any], choice: Choice) -> bool:
    """Whether the solver is the algorithm written for the problem."""
    return choice.name == "native" and own_algorithm(problem) is not None


def _finished(problem: Problem[Any], instance: Instance, answer: Answer, budget: Budget) -> Answer:
    """A general solver's certified answer, proved if it can be, with proved zeros made exact."""
    if _is_own(problem, answer.choice) or answer.attempt.has_exact_zeros:
        return answer
    if answer.certificate.kind == "residual":
        answer = _with_bound(problem, instance, answer, budget)
    solution = answer.point.solution
    if not (answer.pattern and solution[(zero := answer.pattern().zero)].any()):
        return answer
    cleaned = replace(answer.point, solution=np.where(zero, 0.0, solution))
    return _judged(problem, instance, answer.choice, answer.attempt, cleaned, budget.tol)


def _with_bound(
    problem: Problem[Any], instance: Instance, answer: Answer, budget: Budget
) -> Answer:
    """Prove a conic solver's answer, with multipliers for its terms that splitting finds."""
    if isinstance(problem, SmoothProblem):
        return answer
    form = compiled(problem, instance)
    cause = f"there is no term for {form}"
    if isinstance(form, Compiled):
        cause = f"no dual point was found that closes the gap of the terms {form.model}"
        point = replace(answer.point, hints=multipliers_for(problem, instance, form, budget))
        certificate, pattern = judge(problem, instance, point, budget.tol)
        if certificate.kind == "bound" and certificate.certified:
            return answer._replace(point=point, certificate=certificate, pattern=pattern)
    return answer._replace(notes=(f"The certificate is a residual, not a proof, since {cause}.",))
