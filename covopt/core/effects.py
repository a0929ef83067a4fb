"""What each added constraint or penalty did to the answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from covopt._utils.arrays import Vector, largest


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
