"""A linear covariance model in the coordinates where the pilot is the identity."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from covopt.core.arrays import Matrix, Vector, semidefinite_solver, symmetric_part
from covopt.structures.structure import Structure


class WhitenedModel:
    """X = L⁻¹ΣL⁻ᵀ = X₀ + Σ vᵢHᵢ, where S = LLᵀ. The Hᵢ are never formed."""

    def __init__(self, structure: Structure, covariance: Matrix) -> None:
        self.structure = structure
        self.root = np.linalg.cholesky(covariance)
        self.inverse_root: Matrix = scipy.linalg.lapack.dtrtri(self.root, lower=True)[0]
        self.offset = self.whiten(structure.offset)
        self._weights = 1 / np.outer(covariance.diagonal(), covariance.diagonal())
        self._least_squares = structure.least_squares(self._weights)

    def whiten(self, covariance: Matrix) -> Matrix:
        return symmetric_part(self.inverse_root @ covariance @ self.inverse_root.T)

    def _pull_back(self, dual: Matrix) -> Matrix:
        """L⁻ᵀYL⁻¹, which pairs with Σ as Y pairs with X."""
        return self.inverse_root.T @ dual @ self.inverse_root

    def matrix(self, parameters: Vector) -> Matrix:
        return self.whiten(self.structure.matrix(parameters))

    def combine(self, parameters: Vector) -> Matrix:
        return self.whiten(self.structure.combine(parameters))

    def adjoint(self, dual: Matrix) -> Vector:
        """⟨Hᵢ, Y⟩ for each i."""
        return self.structure.adjoint(self._pull_back(dual))

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        """tr(Hᵢ P Hⱼ Q)."""
        return self.structure.gram(self._pull_back(left), self._pull_back(right))

    def parameters_of(self, covariance: Matrix) -> Vector:
        """The parameters of the model's nearest matrix, on the correlation scale."""
        parameters = np.zeros(self.structure.size)
        for _ in range(2):  # the second pass recovers what the normal equations round away
            error = covariance - self.structure.matrix(parameters)
            parameters += self._least_squares(self.structure.adjoint(self._weights * error))
        return parameters

    def orthogonalize(self, dual: Matrix) -> Matrix:
        """A nearby Y with ⟨Y, Hᵢ⟩ = 0 for every i."""
        dual = dual - self.combine(self._project(self.adjoint(dual)))
        # That projection is the shortest but squares S's condition number; this one is exact.
        rest = self._weights * self.structure.combine(self._least_squares(self.adjoint(dual)))
        return symmetric_part(dual - self.root.T @ rest @ self.root)

    @cached_property
    def _project(self) -> Callable[[Vector], Vector]:
        identity = np.eye(self.structure.p)
        return semidefinite_solver(self.gram(identity, identity))
