"""What a term has to know, and what follows from that."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from covopt._utils.arrays import Vector, inner, largest

# The proximal step, in units of |z|/|y|, at which the map solves for the conjugate to rounding.
_LONG_STEP = 1e14


class Interior(NamedTuple):
    """A point inside the conjugate's domain, and about how far each entry is from its edge."""

    point: Vector | float
    room: Vector | float


class Term(ABC):
    """A closed convex function f of a vector z: a penalty, a set, or their sum.

    A subclass gives `name`, `value` and `prox`, and a set `project` too.
    """

    name: str
    # Whether f is a sum over the entries, each of which may then have a step of its own.
    is_entrywise: ClassVar[bool] = False

    @abstractmethod
    def value(self, z: Vector) -> float:
        """f(z), leaving aside whether z lies in the set."""

    @abstractmethod
    def prox(self, v: Vector, step: Vector | float) -> Vector:
        """argmin f(z) + ‖z − v‖² / (2·step)."""

    def project(self, z: Vector) -> Vector:
        """The nearest point of the set."""
        return z

    @property
    def is_smooth(self) -> bool:
        """Whether an error in z costs only its square."""
        return False

    def conjugate(self, y: Vector, size: float) -> tuple[Vector, float]:
        """The nearest ŷ at which f* is finite, and f*(ŷ). `size` is that of the entries of z.

        For z = prox(t·y), ŷ = y − z/t is a subgradient at z, so f*(ŷ) = ⟨ŷ, z⟩ − f(z).
        """
        step = _LONG_STEP * size / (largest(y) or 1.0)
        z = self.prox(step * y, step)
        y = y - z / step
        if largest(z) > 1e3 * size:  # it was outside, and the value would cancel
            z = self.prox(step * y, step)
            y = y - z / step
        return y, inner(y, z) - self.value(z)

    def interior(self, size: int, scale: float) -> Interior:
        """Where the conjugate's domain is unbounded, `scale` says how deep to go."""
        return Interior(0.0, 0.0)


class ConvexSet(Term):
    """A term that is a set alone. A subclass gives `name` and `project`."""

    @abstractmethod
    def project(self, z: Vector) -> Vector:
        """The nearest point of the set."""

    def value(self, z: Vector) -> float:
        return 0.0

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        return self.project(v)


def step_of(step: Vector | float) -> float:
    """The one step of a term that is not entrywise."""
    return float(np.max(step))
