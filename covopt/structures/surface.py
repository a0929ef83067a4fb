"""The Gaussian likelihood as a function of a model's parameters, inside Δ2S or not.

With K = Σ⁻¹ and W = KSK,

    F = log det Σ + ⟨K, S⟩ − p − baseline,   ∇F = adjoint(K − W),   ∇²F = gram(K, 2W − K).

S may be singular. Where it is not, the baseline log det S makes F the deviance over n.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, Vector, inner, is_positive_definite, symmetric_part
from covopt.structures.hessian import Hessian, IndefiniteError, never
from covopt.structures.likelihood import CEILING
from covopt.structures.projection import Projection


@dataclass(frozen=True, eq=False)
class Surface:
    """`scatter` gives S from Σ⁻¹, on which it depends only if a mean is fitted by GLS."""

    projection: Projection
    scatter: Callable[[Matrix], Matrix]
    baseline: float

    def at(self, parameters: Vector) -> "Position | None":
        """None unless Σ is positive definite."""
        return self.of(self.projection.structure.matrix(parameters), parameters)

    def of(self, covariance: Matrix, parameters: Vector | None = None) -> "Position | None":
        root, failed_at = scipy.linalg.lapack.dpotrf(covariance.T, lower=True)
        if failed_at or not np.isfinite(root.diagonal()).all():
            return None
        inverse_root = scipy.linalg.lapack.dtrtri(root, lower=True)[0]
        precision = inverse_root.T @ inverse_root
        scatter = self.scatter(precision)
        log_det = 2 * float(np.log(root.diagonal()).sum())
        value = log_det + inner(precision, scatter) - len(root) - self.baseline
        return Position(self.projection, covariance, precision, scatter, value, parameters)


@dataclass(frozen=True, eq=False)
class Position:
    """A positive definite Σ, with F there and its derivatives along the model."""

    projection: Projection
    covariance: Matrix
    precision: Matrix
    scatter: Matrix
    value: float
    known_parameters: Vector | None

    @cached_property
    def parameters(self) -> Vector:
        known = self.known_parameters
        return self.projection.read(self.covariance) if known is None else known

    @cached_property
    def slope(self) -> Matrix:
        """K − W, formed so that it loses no digits where Σ is close to S."""
        return symmetric_part(self.precision @ (self.covariance - self.scatter) @ self.precision)

    @cached_property
    def gradient(self) -> Vector:
        return self.projection.structure.adjoint(self.slope)

    def hessian(self, observed: float = 1.0, expired: Callable[[], bool] = never) -> Hessian:
        """A blend of ∇²F and its expectation gram(K, K); positive definite if `observed` < ½."""
        right = self.precision - 2 * observed * self.slope if observed else self.precision
        return Hessian(self.projection, [(self.precision, right)], self.covariance, expired=expired)

    @cached_property
    def inside_delta2s(self) -> bool:
        return is_positive_definite(CEILING * self.scatter - self.covariance)

    def downward_bend(self) -> Vector | None:
        """A direction of negative curvature that moves no parameter on its bound, if any."""
        if self.inside_delta2s:
            return None
        structure = self.projection.structure
        free = ~structure.nonnegative | (self.parameters > 0)
        # Conjugate gradients see only the directions that the right side has a part in.
        probe = np.random.default_rng(0).standard_normal(structure.size)
        try:
            self.hessian().solve(probe * structure.norms(self.precision), free, accuracy=1e-3)
        except IndefiniteError as error:
            return error.direction
        return None

    def newton_decrease(self) -> float:
        """How far F's second-order model can still fall; without limit at a saddle point."""
        if self.projection.structure.matrix_free and self.downward_bend() is not None:
            return np.inf
        hessian = self.hessian()
        try:
            step = hessian.minimise(self.gradient, self.parameters, accuracy=1e-2, rounds=50)
        except IndefiniteError:
            return np.inf
        return abs(float(step @ (self.gradient + hessian.times(step) / 2)))

    def least_variance(self) -> float:
        """About the least eigenvalue of Σ, on the correlation scale of S."""
        return float(1 / (self.precision.diagonal() / self.projection.weights).max())
