"""A linear covariance model in the coordinates where the pilot is the identity."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from covopt._utils.arrays import Mask, Matrix, Vector, inner, symmetric_part
from covopt.core.tilt import NO_TILT, Tilt
from covopt.structures.halfspace import HalfSpace
from covopt.structures.hessian import Hessian, never
from covopt.structures.projection import Projection
from covopt.structures.structure import Structure

# A longer correction than the shortest costs a bound only about its square.
_NEGLIGIBLE = 1e-7


class WhitenedModel:
    """X = L⁻¹ΣL⁻ᵀ = X₀ + Σ vᵢHᵢ, where S = LLᵀ. The Hᵢ are never formed."""

    def __init__(self, structure: Structure, covariance: Matrix) -> None:
        self.structure = structure
        self.root = np.linalg.cholesky(covariance)
        self.inverse_root: Matrix = scipy.linalg.lapack.dtrtri(self.root, lower=True)[0]
        self.offset = self.whiten(structure.offset) if structure.offset.any() else structure.offset
        self.log_det = 2 * float(np.log(self.root.diagonal()).sum())
        self.projection = Projection(structure, 1 / covariance.diagonal())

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

    def hessian(
        self,
        terms: Sequence[tuple[Matrix, Matrix]],
        point: Matrix,
        diagonal: Vector | float = 0.0,
        expired: Callable[[], bool] = never,
    ) -> Hessian:
        """The sum of tr(Hᵢ P Hⱼ Q) over the terms, as a system to solve at the whitened point."""
        pairs = [(self._pull_back(left), self._pull_back(right)) for left, right in terms]
        return Hessian(self.projection, pairs, self.root @ point @ self.root.T, diagonal, expired)

    def orthogonalize(self, dual: Matrix, slack: Mask | None = None) -> Matrix:
        """A nearby Y with ⟨Y, Hᵢ⟩ = 0, or ≥ 0 for the non-negative parameters in `slack`."""
        products = self.adjoint(dual)
        excess = self.projection.dual_excess(products, slack)
        correction = self._dual_with(excess)
        if np.linalg.norm(correction) > _NEGLIGIBLE:
            # This projection is the shortest, but squares S's condition number; the other is exact.
            identity = np.eye(len(dual))
            system = self.hessian([(identity, identity)], identity)
            dual = dual - self.combine(system.solve_convex(excess, accuracy=1e-6))
            correction = self._dual_with(self.adjoint(dual) - (products - excess))
        return symmetric_part(dual - correction)

    def _dual_with(self, products: Vector) -> Matrix:
        dual: Matrix = self.root.T @ self.projection.dual_with(products) @ self.root
        return dual

    def half_space(
        self, dual: Matrix, slack: Mask | None = None, tilt: Tilt = NO_TILT
    ) -> HalfSpace:
        """A half-space that contains the model, with about the given normal, whatever that is.

        With a tilt, in the units of Σ, it contains the part of the model where that is ≤ 0.
        """
        pull = symmetric_part(self.root.T @ tilt.matrix @ self.root) if tilt else 0.0
        normal = self.orthogonalize(dual + pull, slack)
        level = inner(normal, self.offset) + tilt.constant
        return HalfSpace(np.linalg.eigvalsh(normal - pull), level)

    def is_separated_by(self, dual: Matrix) -> bool:
        """Whether Y proves that the model misses Δ2S."""
        return self.half_space(dual).misses_delta2s(1e-10 * float(np.linalg.norm(dual)))
