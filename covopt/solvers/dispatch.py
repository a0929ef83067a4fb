"""The native solver, which hands each problem to the algorithm written for it."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from covopt._utils.memory import fits, shortage
from covopt.core import registry
from covopt.core.instance import Instance
from covopt.core.problem import Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.compiler import Compiled, compiled
from covopt.solvers.sequential import minimise_by_models

Run = TypeVar("Run", bound=Callable[[Any, Any, Budget], Attempt])

# Measured on models with three terms, of which most is the memory of the acceleration.
_BYTES_A_NONZERO = 120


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


def own_algorithm(problem: Problem[Any]) -> Algorithm | None:
    """The algorithm for the class, unless the declaration was extended or overridden."""
    algorithm, overrider = algorithm_for(problem), problem.overrider()
    if algorithm is None or problem.constraints:
        return None
    return None if overrider and not issubclass(algorithm.problem, overrider) else algorithm


@registry.solvers.register("native")
class NativeSolver(Solver):
    """The algorithm written for the problem; or for a model of your own, one for its terms."""

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        if own_algorithm(problem):
            return None
        if not fits(needed := _BYTES_A_NONZERO * problem.least_nonzeros(instance)):
            return f"the native algorithm needs about {shortage(needed)}"
        if isinstance(form := compiled(problem, instance), str):
            return f"the native algorithm has no term for {form}"
        return "it is a linear program" if form.model.is_linear else None

    def reason(self, problem: Problem[Any], instance: Instance) -> str:
        """Which method takes a problem that is not declined, and why."""
        if algorithm := own_algorithm(problem):
            return f"{algorithm.name} is written for this problem"
        from covopt.solvers.by_terms import method_name

        model = _form(problem, instance).model
        return f"{method_name(model)} takes the terms {model}"

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        if algorithm := own_algorithm(problem):
            return algorithm.run(problem, instance, budget)
        from covopt.solvers.by_terms import solve_by_terms, solve_model

        if isinstance(problem, SmoothProblem):
            return minimise_by_models(problem, instance, budget, solve_model)
        return solve_by_terms(problem, instance, _form(problem, instance), budget)


def _form(problem: Problem[Any], instance: Instance) -> Compiled:
    if isinstance(form := compiled(problem, instance), str):
        raise TypeError(f"{problem.name} has no term for {form}.")
    return form
