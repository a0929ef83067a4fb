"""What each added constraint or penalty did to the answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from covopt.core.arrays import Vector, largest
from covopt.core.certificate import declaration_of
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem
from covopt.core.violations import Assignment, is_tight

# Less slack than this share of a row's scale counts as none.
_TIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Effect:
    """`dual` is the multiplier in the user's units (None for a penalty), and `active` says whether
    the constraint holds with equality somewhere."""

    dual: Any
    active: bool
    _rise: Callable[[], float] = field(repr=False)

    def __str__(self) -> str:
        if self.dual is None:
            return "added to the objective"
        return f"active, multiplier {self.dual_in_brief()}" if self.active else "not active"

    def dual_in_brief(self) -> str:
        """The multiplier if it is one number, else the size of the largest."""
        values = _flattened(self.dual)
        return f"{values[0]:.4g}" if values.size == 1 else f"up to {largest(values):.4g}"

    @cached_property
    def cost(self) -> float:
        """How much lower the objective is without this one. Finding out takes another solve."""
        return self._rise() if self.active else 0.0


def _flattened(dual: Any) -> Vector:
    return np.hstack([_flattened(d) for d in dual]) if isinstance(dual, list) else np.ravel(dual)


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
