"""Which solver takes a problem."""

from typing import Any, NamedTuple

from covopt.core import registry
from covopt.core.errors import DeclinedError, InputError
from covopt.core.instance import Instance
from covopt.core.phrases import choices_for
from covopt.core.problem import Problem, SmoothProblem
from covopt.core.solver import Solver
from covopt.solvers.conic import (
    BriefScs,
    Clarabel,
    ConicSolver,
    Highs,
    Scs,
    first_form,
    installed,
    too_large,
)
from covopt.solvers.dispatch import NativeSolver, algorithm_for
from covopt.solvers.footprint import footprint

# Clarabel factors a dense block of side²/2 rows for each semidefinite cone. Between these sides
# SCS is as a rule 3 to 10 times faster, but on nearly linear problems 3 to 15 times slower.
_CLARABEL_FIRST, _CLARABEL_AT_ALL = 16, 50


class Choice(NamedTuple):
    """`backup` takes over if the solver gives no certified answer."""

    name: str
    solver: Solver
    reason: str
    backup: "Choice | None" = None


def select(problem: Problem[Any], instance: Instance, name: str) -> Choice:
    """The named solver, or for "auto" the first that applies of:

    1. native, if there is an algorithm and the declaration was neither extended nor overridden;
    2. HiGHS, for a linear program;
    3. Clarabel, if no semidefinite cone has more than 50 rows, after a brief try of SCS if one has
       more than 16;
    4. SCS.
    """
    native, algorithm = NativeSolver(), algorithm_for(problem)
    if name != "auto":
        name, solver = solver_named(name)
        if objection := solver.declines(problem, instance):
            other = "auto" if native.declines(problem, instance) else "native"
            message = f"The solver {name!r} declines {problem.name}: {objection}. Try {other!r}."
            raise DeclinedError(message, objection)
        return Choice(name, solver, "requested")
    objection = native.declines(problem, instance)
    if algorithm and not objection:
        return Choice("native", native, f"auto: {algorithm.name} is written for this problem")
    choice = conic_choice(problem, instance, f"and {objection}")
    if isinstance(choice, str):
        freed = ", or leave out the added constraints" if algorithm and problem.constraints else ""
        raise InputError(
            f"{problem.name} with {instance.p} variables is too large for a conic solver: "
            f"{choice}. It needs one, since {objection}. Use fewer columns{freed}."
        )
    return choice


def conic_choice(problem: Problem[Any], instance: Instance, occasion: str) -> Choice | str:
    """The conic solver that suits the problem, or why none fits in memory."""
    if objection := too_large(problem, instance):
        return objection
    conic = first_form(problem, instance)
    side = max(footprint(conic).sides, default=0)
    solver: ConicSolver
    if conic.is_linear():
        solver, why = Highs(), "a linear program"
    elif side <= _CLARABEL_AT_ALL and not Clarabel().objection(conic):
        solver, why = Clarabel(), "small enough for an interior-point method"
        # A likelihood's search would pass over the starts on which SCS gives up.
        if side > _CLARABEL_FIRST and not isinstance(problem, SmoothProblem):
            backup = Choice("clarabel", solver, f"auto: SCS was slow to converge, {occasion}")
            reason = f"auto: a semidefinite cone with {side} rows, {occasion}"
            return Choice("scs", BriefScs(), reason, backup)
    else:
        solver, why = Scs(), f"a semidefinite cone with {side} rows" if side else "a large problem"
    name = registry.solvers.name_of(type(solver))
    return solver.objection(conic) or Choice(name, solver, f"auto: {why}, {occasion}")


def solver_named(name: str) -> tuple[str, Solver]:
    """A registered solver, or one that cvxpy has installed, with its proper name."""
    name = name if name in registry.solvers else name.lower()
    solver = registry.solvers[name]() if name in registry.solvers else installed(name)
    if solver is None:
        hint = choices_for(name, ["auto", *registry.solvers])
        raise InputError(f"There is no solver named {name!r}, here or in cvxpy. {hint}")
    return name, solver
