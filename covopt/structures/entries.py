"""Models in which each entry is a parameter of its own, or fixed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Mask, Matrix, Vector
from covopt.core import registry
from covopt.core.pilot import checked_symmetric
from covopt.core.table import Labels, Positions, as_square
from covopt.structures.patterns import checked_dimension
from covopt.structures.structure import Structure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FreeEntries(Structure):
    """Parameter k is the entry (rows[k], columns[k]) and its mirror image.

    With more than `most_for_gram` parameters, Newton systems are solved by conjugate gradients.
    """

    rows: Indices
    columns: Indices
    most_for_gram: int = 700

    @classmethod
    def marked(cls, name: str, free: Mask, offset: Matrix, labels: Labels | None = None) -> Self:
        """The free pairs become the parameters, in row order of the upper triangle."""
        rows, columns = np.nonzero(np.triu(free))
        return cls(
            name=name,
            offset=offset,
            nonnegative=np.zeros(len(rows), dtype=bool),
            labels=labels or Positions(range(len(free))),
            rows=rows,
            columns=columns,
        )

    @cached_property
    def _share(self) -> Vector:
        """A generator is share·(Eᵢⱼ + Eⱼᵢ)."""
        return np.where(self.rows == self.columns, 0.5, 1.0)

    @property
    def matrix_free(self) -> bool:
        return self.size > self.most_for_gram

    def parameter_names(self) -> list[str]:
        pairs = np.sort([self.rows, self.columns], axis=0).T.tolist()
        return [f"{self.labels[i]}, {self.labels[j]}" for i, j in pairs]

    def _permuted(self, order: Indices) -> Self:
        place = np.argsort(order)
        return replace(self, rows=place[self.rows], columns=place[self.columns])

    def combine(self, parameters: Vector) -> Matrix:
        matrix = np.zeros((self.p, self.p))
        matrix[self.rows, self.columns] = matrix[self.columns, self.rows] = parameters
        return matrix

    def adjoint(self, matrix: Matrix) -> Vector:
        both: Vector = matrix[self.rows, self.columns] + matrix[self.columns, self.rows]
        return self._share * both

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        i, j = self.rows, self.columns
        left_i, left_j, right_i, right_j = left[:, i], left[:, j], right[:, i], right[:, j]
        crossed = left_j[i] * right_i[j]
        total: Matrix = left_i[i] * right_j[j] + left_j[j] * right_i[i] + (crossed + crossed.T)
        total *= np.outer(self._share, self._share)
        return total

    def sandwich(self, left: Matrix, parameters: Vector, right: Matrix) -> Vector:
        if self.size > self.p**2 / 80:
            return super().sandwich(left, parameters, right)
        i, j = np.append(self.rows, self.columns), np.append(self.columns, self.rows)
        sparse = scipy.sparse.csr_array((np.tile(self._share * parameters, 2), (i, j)), left.shape)
        half = np.ascontiguousarray((sparse @ left).T)
        # In blocks, the gathered rows stay in the cache.
        blocks = (slice(k, k + 64) for k in range(0, len(i), 64))
        entries = np.concatenate([np.vecdot(half[i[b]], right[j[b]]) for b in blocks])
        products: Vector = self._share * (entries[: self.size] + entries[self.size :])
        return products

    def norms(self, metric: Matrix) -> Vector:
        i, j = self.rows, self.columns
        sizes: Vector = self._share * np.sqrt(2 * (metric[i, i] * metric[j, j] + metric[i, j] ** 2))
        return sizes

    def least_squares(self, weights: Vector) -> Callable[[Vector], Vector]:
        normal = 2 * self._share * weights[self.rows] * weights[self.columns]
        return lambda products: products / normal


@registry.structures.register("correlation")
def correlation(p: int) -> Structure:
    """Variances known to be 1, with every correlation free."""
    identity = np.eye(checked_dimension(p, least=2))
    return FreeEntries.marked("correlation", identity == 0, identity)


@registry.structures.register("diagonal")
def diagonal(p: int) -> Structure:
    """Independent variables, each with its own variance."""
    return FreeEntries.marked(
        "diagonal", np.eye(checked_dimension(p), dtype=bool), np.zeros((p, p))
    )


@registry.structures.register("unstructured")
def unstructured(p: int) -> Structure:
    """Every entry free: the alternative against which the others are tested."""
    return FreeEntries.marked(
        "unstructured", np.ones((checked_dimension(p), p), dtype=bool), np.zeros((p, p))
    )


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
    return FreeEntries.marked("graph", free, np.zeros((p, p)), square.labels)
