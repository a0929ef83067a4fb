"""Terms in the Euclidean norms of consecutive groups of entries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covopt._utils.arrays import Indices, Vector
from covopt.terms.term import ConvexSet, Interior, Term


@dataclass(frozen=True, eq=False)
class Grouped:
    """`sizes` has the number of entries in each group."""

    sizes: Indices

    @cached_property
    def starts(self) -> Indices:
        return np.cumsum(self.sizes) - self.sizes

    def norms(self, z: Vector) -> Vector:
        return np.asarray(np.sqrt(np.add.reduceat(z * z, self.starts)))

    def scaled(self, z: Vector, factors: Vector) -> Vector:
        return z * np.repeat(factors, self.sizes)


@dataclass(frozen=True, eq=False)
class GroupNorms(Grouped, Term):
    """Σ weight·‖z_g‖."""

    name = "group norms"

    weights: Vector

    def value(self, z: Vector) -> float:
        return float(self.weights @ self.norms(z))

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        levels = self.weights * step
        return self.scaled(v, 1 - levels / np.maximum(np.maximum(self.norms(v), levels), 1e-300))

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(0.0, np.repeat(self.weights / np.sqrt(self.sizes), self.sizes))


@dataclass(frozen=True, eq=False)
class Balls(Grouped, ConvexSet):
    """‖z_g‖ ≤ radius."""

    name = "Euclidean balls"

    radii: Vector

    def project(self, z: Vector) -> Vector:
        norms = np.maximum(self.norms(z), 1e-300)
        return self.scaled(z, np.minimum(self.radii, norms) / norms)

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(0.0, scale)
