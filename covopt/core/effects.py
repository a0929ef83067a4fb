"""What each added constraint or penalty did to the answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from covopt.core.arrays import least_eigenvalue, symmetric_part
from covopt.core.declaration import Constraint, evaluable

# On the well-scaled problem, less slack than this counts as none.
_TIGHT = 1e-6


@dataclass(frozen=True, eq=False)
class Effect:
    """`dual` is the multiplier in the user's units (None for a penalty), and `active` says whether
    the constraint holds with equality somewhere."""

    dual: Any
    active: bool
    _rise: Callable[[], float] = field(repr=False)

    @cached_property
    def cost(self) -> float:
        """How much lower the objective is without this one. Finding out takes another solve."""
        return self._rise() if self.active else 0.0


def is_tight(constraint: Constraint) -> bool:
    """Whether a balanced constraint has no slack at its variables' current values."""
    import cvxpy as cp

    if isinstance(constraint, cp.constraints.Equality | cp.Zero):
        return True
    if isinstance(constraint, cp.constraints.Inequality):
        return bool(np.max(evaluable(constraint.expr).value) > -_TIGHT)
    if isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        return least_eigenvalue(symmetric_part(evaluable(constraint.expr).value)) < _TIGHT
    duals = [dual.value for dual in constraint.dual_variables]
    return any(dual is None or np.abs(dual).max() > _TIGHT for dual in duals)
