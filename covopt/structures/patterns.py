"""Models in which each entry is one parameter or fixed."""

from typing import Any

import numpy as np
import scipy

from covopt.core import registry
from covopt.core.arrays import Indices, Mask, Matrix, symmetric_part
from covopt.core.errors import InputError
from covopt.core.pilot import checked_symmetric
from covopt.core.table import Labels, as_square
from covopt.structures.structure import Structure

FIXED = -1


def pattern_basis(pattern: Indices) -> Any:
    """The 0/1 generators of a matrix that holds each entry's parameter number, or FIXED."""
    free = np.flatnonzero(pattern != FIXED)
    shape = (pattern.max() + 1, pattern.size)
    return scipy.sparse.csr_array((np.ones(len(free)), (pattern.ravel()[free], free)), shape)


class FreeEntries(Structure):
    """Each free pair is a parameter of its own, in row order of the upper triangle."""

    def __init__(self, name: str, free: Mask, offset: Matrix, labels: Labels | None = None) -> None:
        rows, columns = np.nonzero(np.triu(free))
        pattern = np.full(free.shape, FIXED)
        pattern[rows, columns] = pattern[columns, rows] = np.arange(len(rows))
        super().__init__(name, pattern_basis(pattern), offset, labels)

    def _pairs(self) -> tuple[Indices, Indices]:
        first = np.minimum.reduceat(self.basis.indices, self.basis.indptr[:-1])
        return np.divmod(first, self.p)

    def parameter_names(self) -> list[str]:
        return [f"{self.labels[i]}, {self.labels[j]}" for i, j in zip(*self._pairs(), strict=True)]

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        i, j = self._pairs()
        total: Any = sum(
            left[a][:, c] * right[b][:, d] for a, b in ((i, j), (j, i)) for c, d in ((i, j), (j, i))
        )
        once = np.where(i == j, 0.5, 1.0)
        return symmetric_part(total * np.outer(once, once))


class Toeplitz(Structure):
    """One parameter for each distance from the diagonal."""

    def parameter_names(self) -> list[str]:
        return [f"lag {lag}" for lag in range(self.size)]

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        """With shift matrices for Gᵢ and Gⱼ, the trace is a cross-correlation of P and Q."""
        shape = (scipy.fft.next_fast_len(2 * self.p - 1, real=True),) * 2
        spectrum = scipy.fft.rfft2(left, shape) * scipy.fft.rfft2(right, shape).conj()
        shifts = scipy.fft.irfft2(spectrum, shape)
        ahead, behind = np.arange(self.size), -np.arange(self.size)
        rows = shifts[ahead] + shifts[behind]
        once = np.where(np.arange(self.size) == 0, 0.5, 1.0)
        return symmetric_part((rows[:, ahead] + rows[:, behind]) * np.outer(once, once))


def checked_dimension(p: Any, least: int = 1) -> int:
    if isinstance(p, bool) or not isinstance(p, int | np.integer) or p < least:
        raise InputError(f"p must be a whole number, {least} or more, not {p!r}.")
    return int(p)


@registry.structures.register("toeplitz")
def toeplitz(p: int) -> Structure:
    """A stationary series: Σᵢⱼ depends only on |i − j|."""
    lags = scipy.linalg.toeplitz(np.arange(checked_dimension(p)))
    return Toeplitz("toeplitz", pattern_basis(lags), np.zeros((p, p)))


@registry.structures.register("correlation")
def correlation(p: int) -> Structure:
    """Variances known to be 1, with every correlation free."""
    identity = np.eye(checked_dimension(p, least=2))
    return FreeEntries("correlation", identity == 0, identity)


@registry.structures.register("graph")
def graph(adjacency: Matrix) -> Structure:
    """Marginal independence: Σᵢⱼ = 0 where the graph has no edge.

    Parameters
    ----------
    adjacency
        A symmetric matrix that is nonzero on the edges. Its diagonal is ignored. If it has labels,
        they are matched to the columns of the data.
    """
    square = checked_symmetric(as_square(adjacency, "adjacency"), "adjacency")
    p = len(square.labels)
    free = (square.values != 0) | np.eye(p, dtype=bool)
    return FreeEntries("graph", free, np.zeros((p, p)), square.labels)
