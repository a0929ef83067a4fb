"""The operations on a linear covariance model that fitting it needs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isqrt
from typing import Any, Self

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Mask, Matrix, Vector, symmetric_part
from covopt.core.registry import Call
from covopt.core.table import Labels, Positions, order_of


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Structure(ABC):
    """The matrices G₀ + Σ vᵢGᵢ, for linearly independent symmetric generators Gᵢ.

    `nonnegative` has one entry a parameter, and marks those that must be at least zero.
    """

    name: str
    offset: Matrix
    nonnegative: Mask
    labels: Labels
    # The call that made it, by which it is saved. A changed copy has none.
    recipe: Call | None = field(default=None, init=False)

    def __repr__(self) -> str:
        return f"{self.name}[p={self.p}, parameters={self.size}]"

    def made_by(self, call: Call) -> Self:
        recorded = replace(self)
        object.__setattr__(recorded, "recipe", call)
        return recorded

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
    def _permuted(self, order: Indices) -> Self:
        """With the generators rebound, so that variable j is the former variable order[j]."""

    def free_entries(self) -> Mask:
        """Those that some generator moves."""
        # Unequal parameters, so that no two generators cancel.
        return np.asarray(self.combine(np.exp(np.sin(1.0 + np.arange(self.size)))) != 0)

    def matched(self, labels: Labels) -> "Structure":
        """The same model with its variables in the order of the data's labels."""
        if labels == self.labels:
            return self
        order = np.array(self._order_for(labels))
        if (order == np.arange(self.p)).all():
            return replace(self, labels=labels)
        offset = self.offset[np.ix_(order, order)]
        return replace(self._permuted(order), offset=offset, labels=labels)

    def _order_for(self, labels: Labels) -> list[int]:
        return order_of(self.labels, labels, "The structure")

    def lifted(self, amount: Matrix) -> Self:
        """The model with G₀ + amount for its offset."""
        return replace(self, offset=self.offset + amount)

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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SparseStructure(Structure):
    """A model that stores its generators' nonzero `values`, with their flat `positions`.

    Those of generator k stand from `bounds[k]` up to `bounds[k + 1]`.
    """

    names: tuple[str, ...]
    values: Vector
    positions: Indices
    bounds: Indices

    @classmethod
    def from_rows(
        cls,
        name: str,
        rows: Any,
        names: list[str],
        *,
        offset: Matrix | None = None,
        labels: Labels | None = None,
        nonnegative: Mask | bool = False,
    ) -> Self:
        """From a dense or sparse matrix with one flattened generator a row."""
        basis = scipy.sparse.csr_array(rows)
        p = isqrt(basis.shape[1])
        return cls(
            name=name,
            offset=np.zeros((p, p)) if offset is None else offset,
            nonnegative=np.full(len(names), nonnegative),
            labels=labels or Positions(range(p)),
            names=tuple(names),
            values=basis.data,
            positions=basis.indices,
            bounds=basis.indptr,
        )

    @cached_property
    def basis(self) -> Any:
        shape = (self.size, self.p**2)
        return scipy.sparse.csr_array((self.values, self.positions, self.bounds), shape)

    def parameter_names(self) -> list[str]:
        return list(self.names)

    def _permuted(self, order: Indices) -> Self:
        basis = self.basis[:, (order[:, None] * self.p + order).ravel()].sorted_indices()
        return replace(self, values=basis.data, positions=basis.indices, bounds=basis.indptr)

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
        return _NormalSolver(normal)


class _NormalSolver:
    """Solves sparse normal equations. It is pickled as the matrix, since the factors cannot be."""

    def __init__(self, normal: Any) -> None:
        self._normal, self._unit = normal, 1 / np.sqrt(normal.diagonal())
        self._factor = scipy.sparse.linalg.splu((normal * self._unit * self._unit[:, None]).tocsc())

    def __call__(self, products: Vector) -> Vector:
        return np.asarray(self._unit * self._factor.solve(self._unit * products))

    def __reduce__(self) -> tuple[Any, ...]:
        return _NormalSolver, (self._normal,)
