"""Terms of a symmetric matrix, which z holds in full."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import (
    Matrix,
    Vector,
    gram_of,
    is_positive_definite,
    log_determinant,
    meets_floor,
    soft_threshold,
    symmetric_part,
)
from covopt._utils.phrases import listing
from covopt.terms.entrywise import positive_root
from covopt.terms.term import Interior, Term, step_of


def as_matrix(z: Vector) -> Matrix:
    return z.reshape(isqrt(len(z)), -1)


class Band(NamedTuple):
    """The eigenvalues lie between low·u and high·u, for a free number u that costs cost·u.

    A side that is None is open. A condition number is (1, κ, 0), λ_max is (None, 1, 1), and the
    spectral norm is (−1, 1, 1).
    """

    low: float | None
    high: float | None
    cost: float

    def limits(self, u: float) -> tuple[float, float]:
        low = -np.inf if self.low is None else self.low * u
        return low, np.inf if self.high is None else self.high * u

    def least(self, values: Vector) -> float:
        """The least u whose band holds these eigenvalues."""
        above = [] if self.high is None else [values.max() / self.high]
        below = [values.min() / self.low] if self.low is not None and self.low < 0 else []
        return float(max(above + below))


class Normals(NamedTuple):
    """The multipliers of the two limits and of the band's two sides, and the band's u."""

    lower: Matrix
    upper: Matrix
    low: Matrix
    high: Matrix
    u: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Spectral(Term):
    """Σ −log_weight·log λ + level·|λ| over the eigenvalues, within their limits and the band."""

    log_weight: float = 0.0
    level: float = 0.0
    lower: float = -np.inf
    upper: float = np.inf
    band: Band | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        parts = {
            "log det": self.log_weight,
            "nuclear norm": self.level,
            "eigenvalue bounds": self._has_bounds,
            "extreme eigenvalues": self.band and self.band.cost,
            "condition number": self.band and not self.band.cost,
        }
        return listing(part for part, is_there in parts.items() if is_there)

    @property
    def _has_bounds(self) -> bool:
        return self.lower > -np.inf or self.upper < np.inf

    @property
    def is_smooth(self) -> bool:
        """It is a log determinant alone."""
        return not (self.level or self._has_bounds or self.band)

    @property
    def is_floor(self) -> bool:
        """It is a lower limit alone."""
        is_set = not (self.log_weight or self.level or self.band)
        return is_set and self.lower > -np.inf and self.upper == np.inf

    def value(self, z: Vector) -> float:
        total = -self.log_weight * log_determinant(as_matrix(z)) if self.log_weight else 0.0
        if self.level or (self.band and self.band.cost):
            values = np.linalg.eigvalsh(as_matrix(z))
            total += self.level * float(np.abs(values).sum())
            total += self.band.cost * self.band.least(values) if self.band else 0.0
        return total

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        matrix = as_matrix(v)
        is_set = not (self.log_weight or self.level or self.band)
        if is_set and self._holds(matrix):
            return v
        values, vectors = np.linalg.eigh(matrix)
        moved = self._moved(values, step_of(step))[0]
        if np.count_nonzero(moved != values) < np.count_nonzero(moved) / 2 and _is_near(
            values, moved
        ):
            return (matrix + _assembled(moved - values, vectors)).ravel()
        return _assembled(moved, vectors).ravel()

    def _holds(self, matrix: Matrix) -> bool:
        if self.lower > -np.inf and not is_positive_definite(matrix, -self.lower):
            return False
        return self.upper == np.inf or is_positive_definite(-matrix, self.upper)

    def project(self, z: Vector) -> Vector:
        band = self.band if self.band and not self.band.cost else None
        return Spectral(lower=self.lower, upper=self.upper, band=band).prox(z, 1.0)

    def _slopes(self, values: Vector) -> Vector:
        logs = self.log_weight / np.maximum(values, 1e-150) if self.log_weight else 0.0
        return self.level * np.sign(values) - logs

    def _moved(self, values: Vector, step: float) -> tuple[Vector, float]:
        """The proximal map on the eigenvalues, and the band's u."""
        if self.log_weight:
            free = positive_root(values - step * self.level, step * self.log_weight)
        else:
            free = soft_threshold(values, step * self.level)
        free = np.clip(free, self.lower, self.upper)
        if self.band is None:
            return free, 0.0
        u = self._best_band(self.band, free, values, step)
        return np.clip(free, *self.band.limits(u)), u

    def _best_band(self, band: Band, free: Vector, values: Vector, step: float) -> float:
        """The root of the derivative in u, to which only the eigenvalues at the band's edge add."""

        def derivative(u: float) -> float:
            low, high = band.limits(u)
            moved = np.clip(free, low, high)
            slopes = self._slopes(moved) + (moved - values) / step
            pressed = (band.low or 0) * slopes[free < low].sum()
            return float(band.cost + pressed + (band.high or 0) * slopes[free > high].sum())

        least = self._least_band(band)
        most = max(band.least(free), least)
        if band.low is not None and band.low > 0:
            most = max(min(most, self.upper / band.low), least)
        if least == -np.inf:
            least = band.least(np.minimum(free, free.min()) if band.high else 0 * free + free.max())
            least -= 2 * step * (band.cost + self.level * len(free)) + np.abs(values).max()
        # Beside zero the slope of |λ| has its sign, and that of the logarithm is finite.
        least += 1e-30 * (most - least) + 1e-15 * abs(least)
        if most <= least or derivative(most) <= 0:
            return most
        if derivative(least) >= 0:
            return least
        return float(
            scipy.optimize.brentq(derivative, least, most, xtol=1e-300, maxiter=500, disp=False)
        )

    def _least_band(self, band: Band) -> float:
        """The least u at which the band meets the other limits."""
        lower = max(self.lower, 0.0) if self.log_weight else self.lower
        limits = [0.0] if band.low is not None and band.high is not None else []
        limits += [lower / band.high] if band.high else []
        limits += [self.upper / band.low] if band.low is not None and band.low < 0 else []
        return max(limits)

    def normals(self, v: Vector, step: float) -> Normals:
        """Of the proximal point of v."""
        values, vectors = np.linalg.eigh(as_matrix(v))
        moved, u = self._moved(values, step)
        rest = (values - moved) / step
        rest = np.where(moved == 0, soft_threshold(rest, self.level), rest - self._slopes(moved))
        low, high = self.band.limits(u) if self.band else (-np.inf, np.inf)
        at_lower, at_upper = moved == self.lower, moved == self.upper
        sides = (
            -1.0 * at_lower,
            at_upper,
            -1.0 * ((moved == low) & ~at_lower),
            (moved == high) & ~at_upper,
        )
        lower, upper, below, above = (gram_of(side * rest, vectors) for side in sides)
        return Normals(lower, upper, below, above, u)

    def conjugate(self, y: Vector, size: float) -> tuple[Vector, float]:
        y = symmetric_part(as_matrix(y)).ravel()
        if self.is_floor:
            # The value is in closed form: by the proximal map it would cancel on uneven scales.
            y = y if meets_floor(-as_matrix(y)) else super().conjugate(y, size)[0]
            return y, self.lower * float(np.trace(as_matrix(y)))
        if not self.is_smooth:
            return super().conjugate(y, size)
        matrix = as_matrix(y) / -self.log_weight
        return y, -self.log_weight * (len(matrix) + log_determinant(matrix, overwrite=True))

    def interior(self, size: int, scale: float) -> Interior:
        if self.band and self.band.cost:
            return Interior(0.0, 0.0)
        side = isqrt(size)
        below, above = self.log_weight > 0 or self.lower > -np.inf, self.upper < np.inf
        below = below or self.band is not None
        point = scale * (float(above) - below) * np.eye(side).ravel()
        if self.log_weight:
            return Interior(point, np.inf)
        return Interior(point, (self.level + scale * (below or above)) / np.sqrt(side))


def _is_near(values: Vector, moved: Vector) -> bool:
    """Whether adding the change to the matrix loses no digits."""
    return bool(np.abs(values).max() < 100 * np.abs(moved).max())


def _assembled(values: Vector, vectors: Matrix) -> Matrix:
    if values.min() >= 0:
        return gram_of(values, vectors)
    return gram_of(values, vectors) - gram_of(-values, vectors)


@dataclass(frozen=True, eq=False)
class MatrixSquare(Term):
    """½ tr(ZMZ) for a semidefinite M, whose proximal map is a division in M's eigenbasis."""

    name = "a squared matrix product"

    matrix: Matrix

    @cached_property
    def _spectrum(self) -> tuple[Matrix, Matrix]:
        values, vectors = np.linalg.eigh(self.matrix)
        return np.add.outer(*[np.maximum(values, 0)] * 2) / 2, vectors

    @property
    def is_smooth(self) -> bool:
        return True

    def value(self, z: Vector) -> float:
        return float(np.vdot(as_matrix(z), self.matrix @ as_matrix(z))) / 2

    def prox(self, v: Vector, step: Vector | float) -> Vector:
        curvatures, vectors = self._spectrum
        rotated = vectors.T @ as_matrix(v) @ vectors / (1 + step_of(step) * curvatures)
        return symmetric_part(vectors @ rotated @ vectors.T).ravel()

    def interior(self, size: int, scale: float) -> Interior:
        curvatures = self._spectrum[0]
        return Interior(0.0, np.inf if curvatures.min() > 1e-10 * curvatures.max() else 0.0)
