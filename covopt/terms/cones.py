"""Products of cones, each on consecutive entries. The semidefinite cone is a spectral term."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt.terms.groups import Grouped
from covopt.terms.term import ConvexSet, Interior


class _Cones(ConvexSet):
    @abstractmethod
    def interior(self, size: int, scale: float) -> Interior:
        """A point inside the polar cone."""

    def conjugate(self, y: Vector, size: float) -> tuple[Vector, float]:
        """Zero on the polar cone, onto which Moreau's decomposition projects."""
        return y - self.project(y), 0.0


@dataclass(frozen=True, eq=False)
class SecondOrderCones(Grouped, _Cones):
    """Each group is (t, u) with ‖u‖ ≤ t."""

    name = "second-order cones"

    def project(self, z: Vector) -> Vector:
        heights, rest = z[self.starts], z.copy()
        rest[self.starts] = 0.0
        lengths = self.norms(rest)
        reached = np.clip((heights + lengths) / 2, 0, lengths)
        projected = self.scaled(rest, reached / np.maximum(lengths, 1e-300))
        projected[self.starts] = np.maximum(heights, reached)
        return projected

    def interior(self, size: int, scale: float) -> Interior:
        point = np.zeros(size)
        point[self.starts] = -scale
        return Interior(point, np.repeat(scale / (1 + np.sqrt(self.sizes)), self.sizes))


class ExponentialCones(_Cones):
    """Each three entries are (x, y, z) with y·exp(x/y) ≤ z and y > 0, or a limit of such."""

    name = "exponential cones"

    def project(self, z: Vector) -> Vector:
        from covopt.terms.cone_kernels import project_exponential

        points = z.reshape(-1, 3).copy()
        project_exponential(points)
        return points.ravel()

    def interior(self, size: int, scale: float) -> Interior:
        return Interior(np.tile([scale, -scale, -scale], size // 3), scale / 2)


@dataclass(frozen=True, eq=False)
class PowerCones(_Cones):
    """Each group is (w, z) with w ≥ 0 and |z| ≤ Π wᵢ^αᵢ. `exponents` has one row α a cone."""

    name = "power cones"

    exponents: Matrix

    def project(self, z: Vector) -> Vector:
        from covopt.terms.cone_kernels import project_power

        points = z.reshape(len(self.exponents), -1).copy()
        project_power(points, np.array(self.exponents, dtype=float, order="C"))
        return points.ravel()

    def interior(self, size: int, scale: float) -> Interior:
        count, width = self.exponents.shape
        return Interior(np.tile([*[-scale] * width, 0.0], count), scale / 2)
