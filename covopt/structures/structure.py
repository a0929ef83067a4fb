"""The operations on a linear covariance model that fitting it needs."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy

from covopt.core.arrays import Indices, Mask, Matrix, Vector, symmetric_part
from covopt.core.table import Labels, order_of


class Structure(ABC):
    """The matrices G₀ + Σ vᵢGᵢ, for linearly independent symmetric generators Gᵢ.

    `nonnegative` has one entry a parameter, and marks those that must be at least zero.
    """

    def __init__(
        self, name: str, offset: Matrix, nonnegative: Mask, labels: Labels | None = None
    ) -> None:
        self.name = name
        self.offset = offset
        self.nonnegative = nonnegative
        self.labels = tuple(range(len(offset))) if labels is None else labels

    def __repr__(self) -> str:
        return f"{self.name}[p={self.p}, parameters={self.size}]"

    @property
    def p(self) -> int:
        return len(self.offset)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.nonnegative)

    @property
    def matrix_free(self) -> bool:
        """Whether there are so many parameters that `sandwich` should stand in for `gram`."""
        return False

    @abstractmethod
    def parameter_names(self) -> list[str]:
        """Distinct names, one a parameter."""

    @abstractmethod
    def combine(self, parameters: Vector) -> Matrix:
        """Σ vᵢGᵢ."""

    @abstractmethod
    def adjoint(self, matrix: Matrix) -> Vector:
        """⟨Gᵢ, M⟩ for each i."""

    @abstractmethod
    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        """tr(Gᵢ P Gⱼ Q) for symmetric P and Q. Every Hessian of the likelihood has this form."""

    @abstractmethod
    def least_squares(self, weights: Vector) -> Callable[[Vector], Vector]:
        """Solves systems with gram(W, W), for W = Diag(weights)."""

    @abstractmethod
    def _permute(self, order: Indices) -> None:
        """Rebind the generators, so that variable j is the former variable order[j]."""

    def matched(self, labels: Labels) -> Self:
        """The same model with its variables in the order of the data's labels."""
        order = np.array(order_of(self.labels, labels, "The structure"))
        result = copy.copy(self)
        result.labels = labels
        if (order != np.arange(self.p)).any():
            result.offset = self.offset[np.ix_(order, order)]
            result._permute(order)
        return result

    def lifted(self, amount: Matrix) -> Self:
        """The model with G₀ + amount for its offset."""
        result = copy.copy(self)
        result.offset = self.offset + amount
        return result

    def matrix(self, parameters: Vector) -> Matrix:
        """G₀ + Σ vᵢGᵢ."""
        return self.offset + self.combine(parameters)

    def clipped(self, parameters: Vector) -> Vector:
        """The parameters, with zero for those that are negative and may not be."""
        return np.where(self.nonnegative, np.maximum(parameters, 0.0), parameters)

    def sandwich(self, left: Matrix, parameters: Vector, right: Matrix) -> Vector:
        """gram(P, Q) @ v, without the Gram matrix."""
        return self.adjoint(left @ self.combine(parameters) @ right)

    def norms(self, metric: Matrix) -> Vector:
        """√tr(Gᵢ P Gᵢ P): the size of each generator, where P⁻¹ counts as the identity."""
        return np.sqrt(self.gram(metric, metric).diagonal())

    def describe(self, parameters: Vector) -> Mapping[str, Any]:
        """Further forms of a fit, for `Result.details`."""
        return {}


class SparseStructure(Structure):
    """A model whose `basis` is a sparse matrix, with one flattened generator a row."""

    def __init__(
        self,
        name: str,
        basis: Any,
        offset: Matrix,
        labels: Labels | None = None,
        *,
        names: Sequence[str] = (),
        nonnegative: Mask | bool = False,
    ) -> None:
        self.basis = scipy.sparse.csr_array(basis)
        self._names = list(names)
        super().__init__(name, offset, np.full(self.basis.shape[0], nonnegative), labels)

    def parameter_names(self) -> list[str]:
        return self._names or [f"v{i}" for i in range(self.size)]

    def _permute(self, order: Indices) -> None:
        self.basis = self.basis[:, (order[:, None] * self.p + order).ravel()]

    def combine(self, parameters: Vector) -> Matrix:
        flat: Vector = self.basis.T @ parameters
        return flat.reshape(self.p, self.p)

    def adjoint(self, matrix: Matrix) -> Vector:
        products: Vector = self.basis @ matrix.ravel()
        return products

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        return symmetric_part(np.array([self.sandwich(left, v, right) for v in np.eye(self.size)]))

    def least_squares(self, weights: Vector) -> Callable[[Vector], Vector]:
        normal = (self.basis * np.outer(weights, weights).ravel()) @ self.basis.T
        unit = 1 / np.sqrt(normal.diagonal())
        factor = scipy.sparse.linalg.splu((normal * unit * unit[:, None]).tocsc())
        return lambda products: unit * factor.solve(unit * products)
