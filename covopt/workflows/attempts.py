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
from covopt.certification.judging import certify, proved_pattern
from covopt.core.certificate import Certificate
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.compiler import Compiled, compiled
from covopt.solvers.dispatch import NativeSolver, own_algorithm
from covopt.solvers.selection import Choice, plan
from covopt.workflows.diagnosis import raise_if_unsolvable

# The seconds that conic solvers get, at least, to make good a native algorithm's miss.
_LEAST_PATIENCE = 60.0


class Answer(NamedTuple):
    """`point` is well scaled, and `solution` is its matrix in the user's units."""

    choice: Choice
    attempt: Attempt
    point: Point
    solution: Matrix
    certificate: Certificate
    notes: tuple[str, ...] = ()

    def error(self) -> float:
        return self.certificate.least_tol


def best_answer(
    problem: Problem[Any], instance: Instance, solver: str | Solver, budget: Budget
) -> Answer:
    """The first certified answer, or else the nearest miss."""
    choices, started = plan(problem, instance, solver), time.monotonic()
    with phase("set-up"):
        first = next(choices)
    is_backed = solver == "auto" and first.name == "native"
    if not is_backed:
        return _first_certified(problem, instance, chain([first], choices), budget)
    native = _first_certified(problem, instance, iter([first]), budget)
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
    misses: list[Answer] = []
    for choice, attempt in _attempts(problem, instance, choices, budget):
        answer = _judged(problem, instance, choice, attempt, budget)
        if answer and answer.certificate.certified and attempt.ray is None:
            return answer
        raise_if_unsolvable(problem, instance, choice.solver, attempt, budget)
        misses += [answer] if answer else []
        if budget.expired():
            break
    if not misses:
        advice = "Allow more time." if budget.expired() else "Try another solver."
        if attempt.unsolved and not budget.expired():
            advice = "There may be no solution, but no proof of that was found. " + advice
        raise SolverError(
            f"The solver {choice.name!r} found no point for {problem.name}; its status is "
            f"{attempt.status!r}. {advice}",
            attempt.status,
        )
    return min(misses, key=Answer.error)


def _attempts(
    problem: Problem[Any], instance: Instance, choices: Iterator[Choice], budget: Budget
) -> Iterator[tuple[Choice, Attempt]]:
    """Ever more careful answers, each made only when it is asked for."""
    for choice in choices:
        run: Callable[[], Attempt] | None = partial(choice.solver.solve, problem, instance, budget)
        while run:
            with phase("solve"):
                attempt = run()
            yield choice, attempt
            run = attempt.resume


def _judged(
    problem: Problem[Any], instance: Instance, choice: Choice, attempt: Attempt, budget: Budget
) -> Answer | None:
    """Restore and certify the point. Other solvers than the native leave noise at proved zeros."""
    tol = budget.tol
    if attempt.point is None or not np.isfinite(attempt.point.solution).all():
        return None
    answer = _certified(problem, instance, choice, attempt, attempt.point, tol)
    is_own = choice.name == "native" and own_algorithm(problem)
    if is_own or not answer.certificate.certified:
        return answer
    if answer.certificate.kind == "residual":
        answer = _with_bound(problem, instance, answer, budget)
    point = answer.point
    pattern = proved_pattern(problem, instance, point, answer.certificate)
    if pattern is None or not point.solution[pattern.zero].any():
        return answer
    cleaned = replace(point, solution=np.where(pattern.zero, 0.0, point.solution))
    return _certified(problem, instance, choice, attempt, cleaned, tol)


def _with_bound(
    problem: Problem[Any], instance: Instance, answer: Answer, budget: Budget
) -> Answer:
    """Prove a conic solver's answer, with multipliers for its terms that splitting finds."""
    native = NativeSolver()
    why = (
        None
        if own_algorithm(problem) or isinstance(problem, SmoothProblem)
        else compiled(problem, instance)
    )
    if isinstance(why, Compiled) and not budget.expired():
        found = native.solve(problem, instance, replace(budget, start=None)).point
        point = replace(answer.point, hints=found.hints if found else {})
        certificate = certify(problem, instance, point, budget.tol)
        if certificate.kind == "bound" and certificate.certified:
            return answer._replace(point=point, certificate=certificate)
    if why is None:
        return answer
    cause = (
        f"there is no term for {why}"
        if isinstance(why, str)
        else f"no dual point closes the gap of the terms {why.model}"
    )
    return answer._replace(
        notes=(f"The certificate is a residual and not a proof, since {cause}.",)
    )


def _certified(
    problem: Problem[Any],
    instance: Instance,
    choice: Choice,
    attempt: Attempt,
    point: Point,
    tol: float,
) -> Answer:
    """The certificate is for the matrix after its way to the user's units and back."""
    restored = np.require(problem.restore(instance, point.solution), float, "W")
    # It is overwritten and handed out, so it must not be a part of the data.
    is_data = np.may_share_memory(restored, instance.matrix)
    solution = scaled = restored.copy() if is_data else restored
    if not is_one(instance.units.solution):
        solution = scaled * instance.units.solution
        np.divide(solution, instance.units.solution, out=scaled)
    returned = replace(point, solution=scaled)
    if not (choice.name == "native" and own_algorithm(problem)):
        returned = replace(
            returned, duals={**problem.derived_duals(instance, scaled), **point.duals}
        )
    return Answer(choice, attempt, returned, solution, certify(problem, instance, returned, tol))
