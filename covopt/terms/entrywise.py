"""Terms that are sums over the entries, and the max norm."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from covopt._utils.arrays import Vector, clipping_level, largest, soft_threshold
from covopt._utils.phrases import listing
from covopt.terms.term import Interior, Term, step_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Entrywise(Term):
    """Σ ½·weight·(z − target)² + slope·z + level·|z|, over lower ≤ z ≤ upper."""

    is_entrywise: ClassVar[bool] = True

    weight: Vector | float = 0.0
    target: Vector | float = 0.0
    slope: Vector | float = 0.0
    level: Vector | float = 0.0
    lower: Vector | float = -np.inf
    upper: Vector | float = np.inf

    @property
    def name(self) -> str:  # type: ignore[override]
        parts = {
            "linear": np.any(self.slope),
            "squares": np.any(self.weight),
            "ℓ1": self.has_levels,
            "bounds": self.has_bounds,
        }
        return listing(part for part, is_there in parts.items() if is_there)

    @cached_property
    def has_levels(self) -> bool:
        return bool(np.any(self.level))

    @cached_property
    def has_bounds(self) -> bool:
        return bool(np.max(self.lower) > -np.inf or np.min(self.upper) < np.inf)

    @cached_property
    def force(self) -> Vector | float:
        """Minus the smooth part's gradient at zero."""
        return self.weight * self.target - self.slope

    @property
    def is_smooth(self) -> bool:
        return not (self.has_levels or self.has_bounds)

    def value(self, z: Vector) -> float:
        total = np.sum(self.slope * z)
        if np.any(self.weight):
            total += np.sum(self.weight * (z - self.target) ** 2) / 2
        return float(total + np.sum(self.level * np.abs(z)) if self.has_levels else total)

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        return self.minimiser(v / step, 1 / step)

    def minimiser(self, force: Vector, curvature: Vector | float) -> Vector:
        """argmin f(z) − ⟨force, z⟩ + ½ Σ curvature·z²."""
        z = force + self.force
        if self.has_levels:
            z = soft_threshold(z, self.level)
        z /= self.weight + curvature
        return np.clip(z, self.lower, self.upper, out=z) if self.has_bounds else z

    def project(self, z: Vector) -> Vector:
        return np.clip(z, self.lower, self.upper) if self.has_bounds else z

    def normal(self, z: Vector, y: Vector) -> Vector:
        """The part of a subgradient y at z that is due to the bounds."""
        rest = y + self.force - self.weight * z
        return np.where(z == 0, soft_threshold(rest, self.level), rest - self.level * np.sign(z))

    def interior(self, size: int, scale: float) -> Interior:
        curved = np.broadcast_to(np.greater(self.weight, 0), size)
        below, above = curved | np.isfinite(self.lower), curved | np.isfinite(self.upper)
        point = self.slope + scale * (above * 1.0 - below)
        return Interior(
            point, np.where(below & above, np.inf, self.level + scale * (below | above))
        )


@dataclass(frozen=True, eq=False)
class Huber(Term):
    """Σ weight·h(z), where h is z² within ±knee, and grows linearly beyond."""

    name = "Huber"
    is_entrywise: ClassVar[bool] = True

    weight: Vector
    knee: float

    @property
    def is_smooth(self) -> bool:
        return True

    def value(self, z: Vector) -> float:
        inside = np.minimum(np.abs(z), self.knee)
        return float(self.weight @ (inside * (2 * np.abs(z) - inside)))

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        rate = 2 * self.weight * step
        inside = v / (1 + rate)
        return np.where(np.abs(inside) <= self.knee, inside, v - rate * self.knee * np.sign(v))

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(0.0, 2 * self.weight * self.knee)


@dataclass(frozen=True, eq=False)
class Logarithm(Term):
    """−Σ weight·log z."""

    name = "logarithms"
    is_entrywise: ClassVar[bool] = True

    weight: Vector

    @property
    def is_smooth(self) -> bool:
        return True

    def value(self, z: Vector) -> float:
        return -float(self.weight @ np.log(z)) if (z > 0).all() else np.inf

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        return positive_root(v, self.weight * step)

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(-scale, scale)


def positive_root(v: Vector, c: Vector | float) -> Vector:
    """The z > 0 with z − c/z = v, without cancellation."""
    far = (np.abs(v) + np.sqrt(v**2 + 4 * c)) / 2
    return np.asarray(np.where(v > 0, far, c / far))


@dataclass(frozen=True, eq=False)
class MaxNorm(Term):
    """weight·max |zᵢ|."""

    name = "max norm"

    weight: float

    def value(self, z: Vector) -> float:
        return self.weight * largest(z)

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        level = clipping_level(np.abs(v), self.weight * step_of(step))
        return np.clip(v, -level, level)

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(0.0, self.weight / size)
