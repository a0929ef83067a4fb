"""Which solvers try a problem, and in what order."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.errors import DeclinedError, InputError
from covopt._utils.phrases import choices_for
from covopt.core import registry
from covopt.core.instance import Instance
from covopt.core.problem import Problem, SmoothProblem
from covopt.core.solver import Solver
from covopt.modeling.conic import ConicForm
from covopt.solvers.conic import BriefScs, Clarabel, Highs, Scs, first_form, installed, too_large
from covopt.solvers.dispatch import NativeSolver, algorithm_for, own_algorithm
from covopt.solvers.footprint import footprint
from covopt.solvers.high_accuracy import HighAccuracy

# Clarabel factors a dense block of side²/2 rows for each semidefinite cone. Between these sides
# SCS is as a rule 3 to 10 times faster, but on nearly linear problems 3 to 15 times slower.
_CLARABEL_FIRST, _CLARABEL_AT_ALL = 16, 50
# With variances further apart than this, a conic solver's answer is often wrong in the least.
_UNEVEN, _FEW = 1e4, 16


class Choice(NamedTuple):
    name: str
    solver: Solver
    reason: str


def plan(problem: Problem[Any], instance: Instance, solver: str | Solver) -> Iterator[Choice]:
    """The solvers to try until one's answer is certified. Each is chosen when it is asked for.

    For "auto" they are:

    1. native: the problem's own algorithm, or splitting for a sum of terms;
    2. HiGHS, for a linear program; or else Clarabel, if no semidefinite cone has more than 50 rows,
       after a brief try of SCS if one has more than 16; or else SCS;
    3. the high-accuracy method, if the problem is small enough. In given units with variances more
       than 1e4 apart it comes second.

    A solver that has more careful settings gets a second try with them.
    """
    for choice in (
        _automatic(problem, instance) if solver == "auto" else [_asked(problem, instance, solver)]
    ):
        yield choice
        if careful := choice.solver.second_try():
            yield choice._replace(solver=careful)


def _asked(problem: Problem[Any], instance: Instance, asked: str | Solver) -> Choice:
    name, solver = solver_named(asked)
    if objection := solver.declines(problem, instance):
        other = "auto" if NativeSolver().declines(problem, instance) else "native"
        message = f"The solver {name!r} declines {problem.name}: {objection}. Try {other!r}."
        raise DeclinedError(message, objection)
    return Choice(name, solver, "requested")


def _automatic(problem: Problem[Any], instance: Instance) -> Iterator[Choice]:
    native, is_own, is_uneven = (
        NativeSolver(),
        own_algorithm(problem),
        _is_uneven(problem, instance),
    )
    objection = native.declines(problem, instance)
    # Splitting resolves the small variables last, and a small problem is better off without it.
    if is_uneven and not (is_own or objection) and instance.p <= _FEW:
        objection = "splitting would be slow on them"
    occasion = f"and {objection}" if objection else "after the native algorithm stalled"
    if not objection:
        yield Choice("native", native, f"auto: {native.reason(problem, instance)}")
    try:
        if too_much := too_large(problem, instance):
            raise DeclinedError(too_much, too_much)
        conic = first_form(problem, instance)
        general = _conic_choices(problem, conic, occasion)
    except DeclinedError as error:
        if not objection or error.reason != str(error):
            raise
        is_freed = algorithm_for(problem) and problem.constraints
        freed = ", or leave out the added constraints" if is_freed else ""
        raise InputError(
            f"{problem.name} with {instance.p} variables is too large for a conic solver: "
            f"{error.reason}. It needs one, since {objection}. Use fewer columns{freed}."
        ) from None
    yield from () if is_uneven else general
    if not HighAccuracy().objection(conic):
        why = (
            "the scales lie far apart"
            if is_uneven
            else f"{general[-1].name} was not accurate enough"
        )
        yield Choice("high-accuracy", HighAccuracy(), f"auto: {why}, {occasion}")
    yield from general if is_uneven else ()


def _is_uneven(problem: Problem[Any], instance: Instance) -> bool:
    """Whether the variances lie far apart, and the problem is not on the correlation scale."""
    variances = np.abs(instance.pilot.matrix.diagonal())
    is_given = np.ndim(instance.units.spreads) or not getattr(problem, "standardize", True)
    return bool(is_given and variances.max() > _UNEVEN * variances.min())


def _conic_choices(problem: Problem[Any], conic: ConicForm, occasion: str) -> list[Choice]:
    """Raises `DeclinedError` if the solver that suits the problem does not fit in memory."""
    side = max(footprint(conic).sides, default=0)
    cone = f"a semidefinite cone with {side} rows"
    solver: Highs | Clarabel | Scs
    if conic.is_linear():
        solver, why = Highs(), "a linear program"
    elif side <= _CLARABEL_AT_ALL and not Clarabel().objection(conic):
        solver, why = Clarabel(), "small enough for an interior-point method"
        # A likelihood's search would pass over the starts on which SCS gives up.
        if side > _CLARABEL_FIRST and not isinstance(problem, SmoothProblem):
            second = Choice("clarabel", solver, f"auto: SCS was slow to converge, {occasion}")
            return [Choice("scs", BriefScs(), f"auto: {cone}, {occasion}"), second]
    else:
        solver, why = Scs(), cone if side else "a large problem"
    if objection := solver.objection(conic):
        raise DeclinedError(objection, objection)
    return [Choice(registry.solvers.name_of(type(solver)), solver, f"auto: {why}, {occasion}")]


def solver_named(name: str | Solver) -> tuple[str, Solver]:
    """A solver with its proper name: one that is given, registered, or installed for cvxpy."""
    if isinstance(name, Solver):
        return registry.solvers.name_of(type(name)), name
    if not isinstance(name, str):
        raise InputError(
            f"solver must be a name, such as 'scs', or an instance of covopt.Solver, "
            f"not {name!r:.60}."
        )
    name = name if name in registry.solvers else name.lower()
    solver = registry.solvers[name]() if name in registry.solvers else installed(name)
    if solver is None:
        hint = choices_for(name, ["auto", *registry.solvers])
        raise InputError(f"There is no solver named {name!r}, here or in cvxpy. {hint}")
    return name, solver
