"""Models in which entries share parameters by their distance from the diagonal."""

from typing import Any, Self

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Matrix, symmetric_part
from covopt._utils.errors import InputError
from covopt.core import registry
from covopt.core.parameters import require_count
from covopt.core.table import Labels, Positions, order_of
from covopt.structures.structure import SparseStructure, Structure


class Pattern(SparseStructure):
    """A model in which each entry equals one parameter, or zero."""

    @classmethod
    def numbered(cls, name: str, pattern: Indices, names: list[str]) -> Self:
        """`pattern` holds each entry's parameter number. Numbers without a name stand for zero."""
        free = np.flatnonzero(pattern < len(names))
        ones = (np.ones(len(free)), (pattern.ravel()[free], free))
        return cls.from_rows(name, scipy.sparse.csr_array(ones, (len(names), pattern.size)), names)

    def _order_for(self, labels: Labels) -> list[int]:
        """Distances count columns as they stand, even if their labels are numbers."""
        return order_of(Positions(range(self.p)), labels, "The structure")


class Toeplitz(Pattern):
    """One parameter for each distance from the diagonal."""

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        """With shift matrices for Gᵢ and Gⱼ, the trace is a cross-correlation of P and Q."""
        if self.size <= 4:
            return super().gram(left, right)
        shape = (scipy.fft.next_fast_len(self.p + self.size - 1, real=True),) * 2
        spectrum = scipy.fft.rfft2(left, shape) * scipy.fft.rfft2(right, shape).conj()
        shifts = scipy.fft.irfft2(spectrum, shape)
        ahead, behind = np.arange(self.size), -np.arange(self.size)
        rows = shifts[ahead] + shifts[behind]
        once = np.where(np.arange(self.size) == 0, 0.5, 1.0)
        return symmetric_part((rows[:, ahead] + rows[:, behind]) * np.outer(once, once))


def checked_dimension(p: Any, least: int = 1) -> int:
    require_count(least, p=p)
    return int(p)


def _lags(p: int) -> Indices:
    lags: Indices = scipy.linalg.toeplitz(np.arange(p))
    return lags


def _lag_names(bandwidth: int, most: int) -> list[str]:
    require_count(0, bandwidth=bandwidth)
    if bandwidth > most:
        raise InputError(f"bandwidth is {bandwidth}, but the largest lag is {most}.")
    return [f"lag {lag}" for lag in range(bandwidth + 1)]


@registry.structures.register("toeplitz")
def toeplitz(p: int, bandwidth: int | None = None) -> Structure:
    """A stationary series: Σᵢⱼ depends only on |i − j|.

    Parameters
    ----------
    bandwidth
        The largest lag with a nonzero covariance. Default: every lag for toeplitz, 1 for circular.
    """
    lags = _lags(checked_dimension(p))
    names = _lag_names(p - 1 if bandwidth is None else bandwidth, p - 1)
    return Toeplitz.numbered("toeplitz", lags, names)


@registry.structures.register("circular")
def circular(p: int, bandwidth: int | None = None) -> Structure:
    """Circular serial correlation: Σᵢⱼ depends only on the distance of i and j around a ring.

    The default is Anderson's (1970) model: one variance, and one covariance between neighbours.

    Parameters
    ----------
    bandwidth
        The largest lag with a nonzero covariance. Default: every lag for toeplitz, 1 for circular.
    """
    lags = _lags(checked_dimension(p, least=2))
    names = _lag_names(1 if bandwidth is None else bandwidth, p // 2)
    return Pattern.numbered("circular", np.minimum(lags, p - lags), names)


@registry.structures.register("compound-symmetry")
def compound_symmetry(p: int) -> Structure:
    """Exchangeable variables: one variance, and one covariance of either sign."""
    lags = _lags(checked_dimension(p, least=2))
    return Pattern.numbered("compound-symmetry", np.minimum(lags, 1), ["variance", "covariance"])


@registry.structures.register("spherical")
def spherical(p: int) -> Structure:
    """Independent variables with one variance: Σ = σ²I."""
    return Pattern.numbered("spherical", _lags(checked_dimension(p)), ["variance"])
