"""Least squares onto a linear covariance model, and onto the cone of its dual points."""

import numpy as np

from covopt._utils.arrays import Mask, Matrix, Vector
from covopt.structures.structure import Structure

# A non-negative parameter is zero if it moves Σ by less than this, on Σ's correlation scale.
_ZERO = 1e-9


class Projection:
    """Projections in the norm Σ wₐwᵦMₐᵦ². With wₐ = 1/Sₐₐ that is the correlation scale."""

    def __init__(self, structure: Structure, weights: Vector) -> None:
        self.structure = structure
        self.weights = weights
        self._squares = np.outer(weights, weights)
        self.normal_solve = structure.least_squares(weights)

    def parameters_of(self, covariance: Matrix) -> Vector:
        """The parameters of the nearest matrix of the model, whatever their signs."""
        parameters = self.coordinates(covariance - self.structure.offset)
        # The second pass recovers what the normal equations round away.
        return parameters + self.coordinates(covariance - self.structure.matrix(parameters))

    def coordinates(self, direction: Matrix) -> Vector:
        """The v for which Σ vᵢGᵢ is nearest to the direction."""
        return self.normal_solve(self.structure.adjoint(self._squares * direction))

    def read(self, covariance: Matrix, zero: float = _ZERO) -> Vector:
        """The parameters of a matrix nearly in the model, with exact zeros on their bounds."""
        parameters, structure = self.parameters_of(covariance), self.structure
        if structure.nonnegative.any():
            variances = np.abs(covariance.diagonal())
            metric = np.where(variances * self.weights > 1e-13, variances, 1 / self.weights)
            sizes = parameters * structure.norms(np.diag(1 / metric))
            parameters[structure.nonnegative & (sizes < zero)] = 0.0
        return parameters

    def onto_model(self, scaled: Matrix, scale: Matrix | float) -> Matrix:
        """The model's matrix for Σ = scaled·scale, over scale, with exact zeros and equalities."""
        return self.structure.matrix(self.read(scaled * scale)) / scale

    def on_bounds(self, covariance: Matrix) -> Mask:
        """The non-negative parameters that are zero in this matrix, or nearly so."""
        bounded = self.structure.nonnegative
        return bounded & (self.read(covariance, 100 * _ZERO) == 0) if bounded.any() else bounded

    def dual_with(self, products: Vector) -> Matrix:
        """The least Y with ⟨Y, Gᵢ⟩ = productsᵢ."""
        return self._squares * self.structure.combine(self.normal_solve(products))

    def dual_excess(self, products: Vector, slack: Mask | None = None) -> Vector:
        """What the products ⟨Y, Gᵢ⟩ must lose, for ⟨Y, Σ − G₀⟩ ≥ 0 to hold on the whole model.

        That of a non-negative parameter may stay positive, and does where `slack` (default: all).
        """
        bounded = self.structure.nonnegative
        return np.where(
            bounded if slack is None else bounded & slack, np.minimum(products, 0), products
        )
