"""Affine maps from x, which stacks all variables, to the argument of a term."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Vector, is_one


class Affine(NamedTuple):
    """matrix @ x + offset, for a sparse matrix."""

    matrix: Any
    offset: Vector

    @property
    def size(self) -> int:
        return len(self.offset)

    def at(self, x: Vector) -> Vector:
        return np.asarray(self.matrix @ x + self.offset)

    def add_adjoint(self, y: Vector, total: Vector) -> None:
        total += self.matrix.T @ y

    def row_squares(self) -> Vector:
        return np.asarray(self.matrix.power(2).sum(axis=1))

    def mapped(self, left: Any) -> "Affine":
        return Affine(scipy.sparse.csr_array(left @ self.matrix), left @ self.offset)

    def rows(self, chosen: Indices) -> "Affine":
        """The chosen entries; −1 stands for a zero."""
        picked = Affine(self.matrix[np.maximum(chosen, 0)], self.offset[np.maximum(chosen, 0)])
        return picked.scaled(1.0 * (chosen >= 0)) if chosen.min(initial=0) < 0 else picked

    def selected(self, chosen: Indices, width: int) -> "Affine":
        return self.rows(chosen)

    def scaled(self, factors: Vector | float) -> "Affine":
        """Each entry times its factor."""
        matrix = self.matrix.copy()
        matrix.data *= np.repeat(factors, np.diff(matrix.indptr)) if np.ndim(factors) else factors
        matrix.eliminate_zeros()
        return Affine(matrix, factors * self.offset)

    def sparse(self, width: int) -> "Affine":
        return self


class Entries(NamedTuple):
    """factors ∘ x[span] + offset: a whole variable, entry by entry. It needs no matrix."""

    span: slice
    factors: Vector | float = 1.0
    offset: Vector | float = 0.0

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)

    def at(self, x: Vector) -> Vector:
        scaled = x[self.span] if is_one(self.factors) else x[self.span] * self.factors
        return scaled + self.offset

    def add_adjoint(self, y: Vector, total: Vector) -> None:
        total[self.span] += y if is_one(self.factors) else y * self.factors

    def row_squares(self) -> Vector | float:
        return self.factors**2

    def scaled(self, factors: Vector | float) -> "Entries":
        """Each entry times its factor."""
        offset = self.offset * factors if np.any(self.offset) else 0.0
        return Entries(self.span, self.factors * factors, offset)

    def selected(self, chosen: Indices, width: int) -> Affine:
        """The chosen entries, for an x of that width."""
        factors, offset = (np.broadcast_to(part, self.size)[chosen] for part in self[1:])
        parts = factors, self.span.start + chosen, np.arange(len(chosen) + 1)
        matrix = scipy.sparse.csr_array(parts, (len(chosen), width))
        matrix.eliminate_zeros()
        return Affine(matrix, offset)

    def sparse(self, width: int) -> Affine:
        return self.selected(np.arange(self.size), width)


Map: TypeAlias = Affine | Entries


def stacked_maps(maps: Sequence[Affine], width: int) -> Affine:
    if len(maps) == 1:
        return maps[0]
    matrix = scipy.sparse.vstack([scipy.sparse.csr_array((0, width)), *(m.matrix for m in maps)])
    return Affine(matrix.tocsr(), np.concatenate([np.zeros(0), *(m.offset for m in maps)]))


def transposed(entries: Any) -> Any:
    """Of a flattened square matrix."""
    return entries.reshape(isqrt(entries.size), -1).T.ravel() if np.ndim(entries) else entries


@dataclass(frozen=True, eq=False)
class Layout:
    """The length of x, and the spans in it that hold symmetric matrices, both triangles of each."""

    width: int
    symmetric: tuple[slice, ...]

    def symmetrised(self, x: Vector) -> Vector:
        """With each pair at its mean, in place."""
        for span in self.symmetric:
            matrix = x[span].reshape(isqrt(span.stop - span.start), -1)
            np.multiply(matrix + matrix.T, 0.5, out=matrix)
        return x

    def mirrored(self, x: Any) -> Any:
        """With the two entries of each pair exchanged."""
        result = x.copy()
        for span in self.symmetric:
            result[span] = transposed(x[span])
        return result

    @cached_property
    def unknowns(self) -> Indices:
        """For each place in x, the number of its unknown, which a pair shares."""
        places = np.arange(self.width)
        first = np.minimum(places, self.mirrored(places))
        return np.asarray((np.cumsum(first == places) - 1)[first])

    def folded(self, matrix: Any) -> Any:
        """A sparse map of x as one of the unknowns."""
        parts = matrix.data.copy(), self.unknowns[matrix.indices], matrix.indptr.copy()
        result = scipy.sparse.csr_array(parts, (matrix.shape[0], int(self.unknowns.max()) + 1))
        result.sum_duplicates()
        return result
