"""Finding out what each added constraint or penalty did to the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from covopt.certification.judging import declaration_of
from covopt.core.effects import Effect
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem
from covopt.modeling.violations import Assignment, is_tight

# Less slack than this share of a row's scale counts as none.
_TIGHT = 1e-6


def effects_of(
    problem: Problem[Any],
    instance: Instance,
    point: Point,
    duals: Mapping[str, Any],
    rise: Callable[[str], float],
) -> dict[str, Effect]:
    """By name. `rise(name)` solves without that one, and gives the difference in objective."""
    if not problem.constraints:
        return {}
    declaration = declaration_of(problem, instance, point)
    sizes = problem.entry_sizes(instance, point.solution)
    assignment = Assignment(declaration.variable, point.solution, sizes)

    def is_active(name: str) -> bool:
        own = [other for other in declaration.weights if declaration.owner(other) == name]
        members = [member for other in own for member in declaration.members(other)]
        return not own or any(is_tight(member, assignment, _TIGHT) for member in members)

    return {
        name: Effect(duals.get(name), is_active(name), partial(rise, name))
        for name in problem.constraints
    }
