"""The native solver, which hands each problem to the algorithm written for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from covopt.core import registry
from covopt.core.instance import Instance
from covopt.core.problem import Problem
from covopt.core.solver import Attempt, Budget, Solver

Run = TypeVar("Run", bound=Callable[[Any, Any, Budget], Attempt])


class Algorithm(NamedTuple):
    name: str
    problem: type
    applies: Callable[[Any], bool]
    run: Callable[[Any, Any, Budget], Attempt]


_algorithms: list[Algorithm] = []


def native(
    problem: type, name: str, when: Callable[[Any], bool] = lambda problem: True
) -> Callable[[Run], Run]:
    """Register a function as the algorithm for a class of problems, or for some of them."""

    def add(run: Run) -> Run:
        _algorithms.append(Algorithm(name, problem, when, run))
        return run

    return add


def algorithm_for(problem: Problem[Any]) -> Algorithm | None:
    """The algorithm of the most specific class."""
    for owner in type(problem).__mro__:
        for algorithm in _algorithms:
            if algorithm.problem is owner and algorithm.applies(problem):
                return algorithm
    return None


@registry.solvers.register("native")
class NativeSolver(Solver):
    """The algorithm written for the problem; it does not load cvxpy."""

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        algorithm, overrider = algorithm_for(problem), problem.overrider()
        if algorithm is None:
            return "there is no native algorithm for this problem"
        if problem.constraints:
            return "the native algorithm does not take added constraints"
        if overrider and not issubclass(algorithm.problem, overrider):
            return "the native algorithm does not know the overridden declaration"
        return None

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        algorithm = algorithm_for(problem)
        if algorithm is None:
            raise TypeError(f"There is no native algorithm for {problem.name}.")
        return algorithm.run(problem, instance, budget)
