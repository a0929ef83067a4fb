"""Solving a sequence of neighbouring problems, each from where the last one ended."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace
from itertools import count
from typing import Any

import numpy as np

from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, StagedProblem
from covopt.core.result import Result
from covopt.core.solver import Budget
from covopt.workflows.definiteness import RepairChoice
from covopt.workflows.results import solve_stages
from covopt.workflows.solve import budget_for, solve_within


@dataclass(frozen=True)
class Effort:
    """The arguments of `covopt.solve` that hold for every fit. The time limit is for each."""

    solver: str = "auto"
    tol: float = 1e-6
    time_limit: float | None = None
    repair: RepairChoice = False

    def __post_init__(self) -> None:
        self.budget()

    def budget(self) -> Budget:
        return budget_for(self.tol, self.time_limit)


class Continuation:
    """Remembers the last fit, and through its children the last fit of each stage.

    A problem that has not changed is not solved again, so ACLIME projects its pilot only once.
    """

    def __init__(self) -> None:
        self._last: tuple[Estimator, Result] | None = None
        self._kept: dict[type, Any] = {}
        self._stages: defaultdict[int, Continuation] = defaultdict(Continuation)

    def solve(self, problem: Estimator, pilot: Pilot, solver: str, budget: Budget) -> Result:
        previous = None
        if self._last and type(self._last[0]) is type(problem):
            asked, previous = self._last
            if _same(asked, problem) and _same_pilot(previous.pilot, pilot):
                return previous
        if isinstance(problem, StagedProblem):
            stages = (self._stages[position] for position in count())
            result = solve_stages(
                problem, pilot, lambda stage, data: next(stages).solve(stage, data, solver, budget)
            )
        else:
            result = _solve_from(previous, problem, pilot, solver, replace(budget, kept=self._kept))
        self._last = problem, result
        return result


def _solve_from(
    previous: Result | None, problem: Estimator, pilot: Pilot, solver: str, budget: Budget
) -> Result:
    """A warm start may save time, but must never cost the certificate."""
    if previous and previous.certificate.certified and previous.pilot.p == pilot.p:
        result = solve_within(problem, pilot, solver, replace(budget, start=previous.scaled.point))
        if result.certificate.certified or result.solver != "native" or budget.expired():
            return result
    return solve_within(problem, pilot, solver, budget)


def _same(one: Any, other: Any) -> bool:
    """Whether two problems, or two of their fields, are known to be equal."""
    if one is other:
        return True
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(one, other)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, Estimator) and type(one) is type(other):
        return all(_same(getattr(one, f.name), getattr(other, f.name)) for f in fields(one))
    return bool(np.isscalar(one) and np.isscalar(other) and one == other)


def _same_pilot(one: Pilot, other: Pilot) -> bool:
    return one is other or (
        (one.n, one.labels) == (other.n, other.labels)
        and one.table is other.table
        and np.array_equal(one.matrix, other.matrix)
    )
