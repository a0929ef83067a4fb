"""Finding out what each added constraint or penalty did to the answer."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from covopt.certification.judging import assigned
from covopt.core.effects import Effect
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem
from covopt.modeling.batching import batched
from covopt.modeling.violations import is_tight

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
    declaration, assignment = assigned(problem, instance, point)

    def is_active(name: str) -> bool:
        own = [other for other in declaration.weights if declaration.owner(other) == name]
        members = [member for other in own for member in declaration.members(other)]
        return not own or any(is_tight(member, assignment, _TIGHT) for member in batched(members))

    return {
        name: Effect(duals.get(name), is_active(name), partial(rise, name))
        for name in problem.constraints
    }
