"""Minimising a smooth objective through its quadratic models, each a conic problem."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt.core.instance import Instance
from covopt.core.problem import Point, SmoothProblem
from covopt.core.solver import Attempt, Budget
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.formulations.likelihood.mle import Mle
from covopt.solvers.multistart import search

_MOST_MODELS = 60


def minimise_by_models(
    problem: SmoothProblem[Any],
    instance: Instance,
    budget: Budget,
    solve_model: Callable[[SmoothProblem[Any], Instance, Budget], Attempt],
) -> Attempt:
    """Newton's method with the constraints kept exact; from several starts if it is not convex."""

    def descend(start: Matrix) -> Attempt:
        return _descend(problem, instance, budget, solve_model, start)

    if isinstance(problem, Mle) and isinstance(instance, LikelihoodInstance):
        scale = instance.units.solution
        return search(problem, instance, budget, lambda start: descend(start.covariance / scale))
    return descend(problem.start(instance))


def _descend(
    problem: SmoothProblem[Any],
    instance: Instance,
    budget: Budget,
    solve_model: Callable[[SmoothProblem[Any], Instance, Budget], Attempt],
    current: Matrix,
) -> Attempt:

    def objective(solution: Matrix) -> float:
        return problem.full_objective(instance, solution)

    feasible, iterations = False, 0
    for _ in range(_MOST_MODELS):
        try:
            attempt = solve_model(problem, problem.expanded_at(instance, current), budget)
        except np.linalg.LinAlgError:  # a likelihood without a maximum leads there
            return Attempt(None, "failed (the matrix became singular)", iterations)
        iterations += attempt.iterations
        if attempt.point is None:
            return attempt
        point = attempt.point
        proposal, value = point.solution, objective(current)
        if feasible and abs(value - objective(proposal)) <= budget.tol / 100 * max(1.0, abs(value)):
            return replace(attempt, iterations=iterations)
        if feasible:
            length = _best_length(objective, current, proposal)
        else:
            # A full step makes the point feasible, but not at the edge of the objective's domain.
            halfway = objective((current + proposal) / 2)
            feasible = objective(proposal) <= halfway + 9 * abs(halfway) + 10
            length = 1.0 if feasible else 0.5
        current = current + length * (proposal - current)
        if length == 0 or budget.expired():
            break
    # The last model was not made at this point, so its residuals say nothing about it.
    return Attempt(Point(current, point.duals), budget.status(False), iterations)


def _best_length(objective: Callable[[Matrix], float], start: Matrix, end: Matrix) -> float:
    lengths = np.append(0.5 ** np.arange(12), 0.0)
    return float(min(lengths, key=lambda length: objective(start + length * (end - start))))
