"""When to stop a first-order method."""

from collections.abc import Iterable
from typing import Any

from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point
from covopt.core.solver import Attempt, Budget

_MOST_ITERATIONS = 20_000


def until_converged(
    problem: BoundedProblem[Any],
    instance: Instance,
    budget: Budget,
    iterates: Iterable[tuple[Point, float]],
) -> Attempt:
    """Follow (point, residual) pairs until the residual and the gap are both small.

    The residual vouches for the entries, but says little about the gap.
    """
    accuracy = min(budget.tol, 1e-6) * max(1, instance.p / 20)  # it sums over all entries
    for count, (point, residual) in enumerate(iterates, start=1):
        converged = False
        if residual <= accuracy:
            converged, accuracy = _gap(problem, instance, point) <= budget.tol / 10, residual / 4
        if converged or budget.expired() or count == _MOST_ITERATIONS or residual < 1e-14:
            break
    return Attempt(point, budget.status(converged), count)


def _gap(problem: BoundedProblem[Any], instance: Instance, point: Point) -> float:
    """The relative gap after restoring, or more while a constraint is still missed."""
    restored = problem.restore(instance, point.solution)
    objective = problem.objective(instance, restored)
    size = max(abs(objective), 0.1 * instance.units.least_objective)
    gap = abs(objective - problem.lower_bound(instance, point)) / size
    return max(gap, 1e3 * problem.infeasibility(instance, restored))
