"""Newton systems in the parameters of a model, solved by Cholesky or by conjugate gradients."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import scipy

from covopt._utils.arrays import Mask, Matrix, Vector, semidefinite_solver, shifted
from covopt.structures.projection import Projection

_MOST_PRODUCTS = 1000


def never() -> bool:
    """The `expired` of work without a deadline."""
    return False


class IndefiniteError(Exception):
    """The quadratic model has no minimum: it curves down along `direction`."""

    def __init__(self, hessian: "Hessian", free: Mask, direction: Vector | None = None) -> None:
        self._hessian, self._free, self._direction = hessian, free, direction

    @property
    def direction(self) -> Vector:
        if self._direction is not None:
            return self._direction
        block, direction = self._hessian.block(self._free), np.zeros(len(self._free))
        unit = 1 / np.sqrt(np.maximum(np.abs(block.diagonal()), 1e-300))
        direction[self._free] = unit * np.linalg.eigh(block * np.outer(unit, unit))[1][:, 0]
        return direction


class Hessian:
    """H = Σ gram(P, Q) + Diag(diagonal), over the pairs (P, Q) in `terms`.

    H should resemble gram(Σ⁻¹, Σ⁻¹) for the given `covariance`: on a matrix-free model, the inverse
    of that map on all symmetric matrices, D ↦ ΣDΣ, is the preconditioner. Once `expired`,
    conjugate gradients return what they have, which is still a direction of descent.
    """

    def __init__(
        self,
        projection: Projection,
        terms: Sequence[tuple[Matrix, Matrix]],
        covariance: Matrix,
        diagonal: Vector | float = 0.0,
        expired: Callable[[], bool] = never,
    ) -> None:
        self.expired = expired
        self.projection, self.structure = projection, projection.structure
        self.terms, self.covariance, self.diagonal = terms, covariance, diagonal

    @cached_property
    def matrix(self) -> Matrix:
        first, *others = (self.structure.gram(*term) for term in self.terms)
        total: Matrix = sum(others, first)
        return shifted(total, self.diagonal) if np.any(self.diagonal) else total

    def block(self, free: Mask) -> Matrix:
        return self.matrix if free.all() else self.matrix[free][:, free]

    def times(self, vector: Vector) -> Vector:
        if not self.structure.matrix_free:
            return self.matrix @ vector
        products = (self.structure.sandwich(left, vector, right) for left, right in self.terms)
        return sum(products, self.diagonal * vector)

    def solve(self, right: Vector, free: Mask, accuracy: float) -> Vector:
        """The d that is zero outside `free`, with Hd = right inside."""
        if self.structure.matrix_free:
            return self._conjugate_gradients(right * free, free, accuracy)
        solution = np.zeros(len(right))
        if free.any():
            block = self.block(free)
            # The ridge is of the size of Cholesky's own rounding.
            damped = shifted(block, 1e-14 * block.diagonal()).T
            factor, failed_at = scipy.linalg.lapack.dpotrf(damped, 1, 0, 1)
            if failed_at:
                raise IndefiniteError(self, free)
            solution[free] = scipy.linalg.lapack.dpotrs(factor, right[free], lower=True)[0]
        return solution

    def solve_convex(self, right: Vector, accuracy: float) -> Vector:
        """`solve` for all parameters, where only rounding could make H indefinite."""
        if not self.structure.matrix_free:
            return semidefinite_solver(self.matrix)(right)
        try:
            return self._conjugate_gradients(right, np.ones(len(right), dtype=bool), accuracy)
        except IndefiniteError:
            return np.zeros(len(right))

    def _precondition(self, residual: Vector) -> Vector:
        dual = self.projection.normal_solve(residual)
        weighted = self._weighted_covariance
        return self.projection.normal_solve(self.structure.sandwich(weighted, dual, weighted))

    @cached_property
    def _weighted_covariance(self) -> Matrix:
        return self.covariance * np.outer(self.projection.weights, self.projection.weights)

    def _conjugate_gradients(self, residual: Vector, free: Mask, accuracy: float) -> Vector:
        """Written out, because it has to stop and report where it meets negative curvature."""
        solution = np.zeros(len(residual))
        direction = free * self._precondition(residual)
        size = first = residual @ direction
        for _ in range(_MOST_PRODUCTS):
            if size <= accuracy**2 * first:
                break
            product = free * self.times(direction)
            if (curvature := direction @ product) <= 0:
                raise IndefiniteError(self, free, direction)
            solution += size / curvature * direction
            if self.expired():
                break
            residual = residual - size / curvature * product
            descent = free * self._precondition(residual)
            size, previous = residual @ descent, size
            direction = descent + size / previous * direction
        return solution

    def minimise(
        self, gradient: Vector, parameters: Vector, accuracy: float = 1e-10, rounds: int = 1000
    ) -> Vector:
        """The step d that minimises g·d + ½ d·Hd and keeps the non-negative parameters so.

        Block principal pivoting (Júdice and Pires 1994): swap all wrong guesses about the bounds
        while their number falls, else only the last. After `rounds` guesses, the step is clipped.
        """
        bounded = self.structure.nonnegative
        held = bounded & (parameters == 0) & (gradient > 0)
        fewest, patience = len(held) + 1, 0
        for _ in range(rounds):
            step = np.where(held, -parameters, 0.0)
            slope = gradient + self.times(step) if step.any() else gradient
            step -= self.solve(slope, ~held, accuracy)
            if not bounded.any():
                return step
            released = gradient + self.times(step) < -1e-12 * np.abs(gradient)
            wrong = np.flatnonzero(bounded & np.where(held, released, parameters + step < 0))
            if not len(wrong):
                break
            fewest, patience = (len(wrong), 3) if len(wrong) < fewest else (fewest, patience - 1)
            held[wrong if patience >= 0 else wrong[-1]] ^= True
        return np.where(bounded, np.maximum(step, -parameters), step)
