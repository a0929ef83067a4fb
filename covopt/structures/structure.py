"""The operations on a linear covariance model that fitting it needs."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy

from covopt.core.arrays import Matrix, Vector, symmetric_part
from covopt.core.table import Labels, order_of


class Structure:
    """The matrices G₀ + Σ vᵢGᵢ, for linearly independent symmetric generators Gᵢ.

    `basis` is sparse, with one flattened generator a row. A subclass overrides `gram` where its
    generators allow a faster formula.
    """

    def __init__(self, name: str, basis: Any, offset: Matrix, labels: Labels | None = None) -> None:
        self.name = name
        self.basis = scipy.sparse.csr_array(basis)
        self.offset = offset
        self.labels = tuple(range(len(offset))) if labels is None else labels

    def __repr__(self) -> str:
        return f"{self.name}[p={self.p}, parameters={self.size}]"

    @property
    def p(self) -> int:
        return len(self.offset)

    @property
    def size(self) -> int:
        """The number of parameters."""
        return int(self.basis.shape[0])

    def parameter_names(self) -> list[str]:
        return [f"v{i}" for i in range(self.size)]

    def matched(self, labels: Labels) -> Self:
        """The same model with its variables in the order of the data's labels."""
        order = np.array(order_of(self.labels, labels, "The structure"))
        result = copy.copy(self)
        result.labels = labels
        if (order != np.arange(self.p)).any():
            result.offset = self.offset[np.ix_(order, order)]
            result.basis = self.basis[:, (order[:, None] * self.p + order).ravel()]
        return result

    def combine(self, parameters: Vector) -> Matrix:
        """Σ vᵢGᵢ."""
        flat: Vector = self.basis.T @ parameters
        return flat.reshape(self.p, self.p)

    def matrix(self, parameters: Vector) -> Matrix:
        """G₀ + Σ vᵢGᵢ."""
        return self.offset + self.combine(parameters)

    def adjoint(self, matrix: Matrix) -> Vector:
        """⟨Gᵢ, M⟩ for each i."""
        products: Vector = self.basis @ matrix.ravel()
        return products

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        """tr(Gᵢ P Gⱼ Q) for symmetric P and Q. Every Hessian of the likelihood has this form."""
        generators = (self.basis[[i]].reshape(self.p, self.p) for i in range(self.size))
        columns = [self.adjoint(left @ (generator @ right)) for generator in generators]
        return symmetric_part(np.reshape(columns, (self.size, self.size)))

    def least_squares(self, weights: Matrix) -> Callable[[Vector], Vector]:
        """Solves the normal equations of Σ wₐᵦ (Σ vᵢGᵢ − M)ₐᵦ², given adjoint(w ∘ M)."""
        normal = (self.basis * weights.ravel()) @ self.basis.T
        unit = 1 / np.sqrt(normal.diagonal())
        factor = scipy.sparse.linalg.splu((normal * unit * unit[:, None]).tocsc())
        return lambda products: unit * factor.solve(unit * products)
