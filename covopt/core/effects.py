"""What each added constraint or penalty did to the answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from covopt.core.arrays import Vector, largest, least_eigenvalue, symmetric_part
from covopt.core.declaration import Constraint, evaluable
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem

# On the well-scaled problem, less slack than this counts as none.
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
    declaration = point.conic.declaration if point.conic else problem.declaration(instance)
    declaration.variable.save_value(point.solution)
    return {
        name: Effect(
            duals.get(name),
            name not in declaration.weights or any(map(_is_tight, declaration.members(name))),
            partial(rise, name),
        )
        for name in problem.constraints
    }


def _is_tight(constraint: Constraint) -> bool:
    """Whether a balanced constraint has no slack at its variables' current values."""
    import cvxpy as cp

    unsolved = any(variable.value is None for variable in constraint.variables())
    if unsolved or isinstance(constraint, cp.constraints.Equality | cp.Zero):
        return True
    if isinstance(constraint, cp.constraints.Inequality):
        return bool(np.max(evaluable(constraint.expr).value) > -_TIGHT)
    if isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        return least_eigenvalue(symmetric_part(evaluable(constraint.expr).value)) < _TIGHT
    duals = [dual.value for dual in constraint.dual_variables]
    return any(dual is None or np.abs(dual).max() > _TIGHT for dual in duals)
