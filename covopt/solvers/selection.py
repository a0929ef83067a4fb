"""Which solver takes a problem."""

from typing import Any, NamedTuple

from covopt.core import registry
from covopt.core.errors import InputError
from covopt.core.instance import Instance
from covopt.core.phrases import choices_for
from covopt.core.problem import Problem
from covopt.core.solver import Solver
from covopt.solvers.conic import installed, parts_of
from covopt.solvers.dispatch import NativeSolver, algorithm_for

# Clarabel factors a dense block of side²/2 rows for each semidefinite cone.
LARGEST_CLARABEL_CONE = 50


class Choice(NamedTuple):
    name: str
    solver: Solver
    reason: str


def select(problem: Problem[Any], instance: Instance, name: str) -> Choice:
    """The named solver, or for "auto" the first that applies of:

    1. native, if there is an algorithm and the declaration was neither extended nor overridden;
    2. HiGHS, for a linear program;
    3. Clarabel, if no semidefinite cone has more than 50 rows;
    4. SCS.
    """
    if name == "auto":
        name, reason = _automatic(problem, instance)
        return Choice(name, registry.solvers[name](), reason)
    name, solver = solver_named(name)
    if objection := solver.declines(problem, instance):
        raise InputError(f"The solver {name!r} declines {problem.name}: {objection}. Try 'auto'.")
    return Choice(name, solver, "requested")


def solver_named(name: str) -> tuple[str, Solver]:
    """A registered solver, or one that cvxpy has installed, with its proper name."""
    name = name if name in registry.solvers else name.lower()
    solver = registry.solvers[name]() if name in registry.solvers else installed(name)
    if solver is None:
        hint = choices_for(name, ["auto", *registry.solvers])
        raise InputError(f"There is no solver named {name!r}, here or in cvxpy. {hint}")
    return name, solver


def _automatic(problem: Problem[Any], instance: Instance) -> tuple[str, str]:
    objection, algorithm = NativeSolver().declines(problem, instance), algorithm_for(problem)
    if algorithm and not objection:
        return "native", f"auto: {algorithm.name} is written for this problem"
    conic = problem.conic_form(parts_of(problem, instance)[0])
    if conic.is_linear():
        return "highs", f"auto: a linear program, and {objection}"
    side = conic.largest_semidefinite_cone()
    if side <= LARGEST_CLARABEL_CONE:
        return "clarabel", f"auto: small enough for an interior-point method, and {objection}"
    return "scs", f"auto: a semidefinite cone with {side} rows, and {objection}"
