"""When to stop a first-order method."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from covopt.certification.judging import certify
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point
from covopt.core.solver import Attempt, Budget

_MOST_ITERATIONS = 20_000
_ROUNDING, _PATIENCE = 1e-14, 200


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
    # Small variables go on converging once the residual is only the rounding of the large.
    patience = _PATIENCE if np.min(instance.units.spreads) < 0.1 else 1
    for count, (point, residual) in enumerate(iterates, start=1):
        converged, patience = False, patience - (residual < _ROUNDING)
        if residual <= accuracy or (residual < _ROUNDING and patience % 5 == 0):
            converged, accuracy = _has_room(problem, instance, point, budget.tol), residual / 4
        if converged or budget.expired() or count == _MOST_ITERATIONS or not patience:
            break
    return Attempt(point, budget.status(converged), count)


def _has_room(problem: BoundedProblem[Any], instance: Instance, point: Point, tol: float) -> bool:
    """Whether the point will be certified once it is restored, with room for rounding."""
    restored = replace(point, solution=problem.restore(instance, point.solution))
    certificate = certify(problem, instance, restored, tol)
    return max(10 * certificate.relative_gap, 2 * certificate.least_tol) <= tol
