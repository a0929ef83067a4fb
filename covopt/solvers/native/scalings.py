"""Nesterov-Todd scalings of the symmetric cones, kept in factored form.

The slack and its multiplier are s = Tλ and y = T⁻ᵀλ, with T = basis · Diag(stretch) · rotation.
Neither is ever stored: near the optimum their eigenvalues lie thirty orders of magnitude apart, and
only the factors keep the small ones. Steps are taken from λ, where all is well conditioned.
Vandenberghe (2010), The CVXOPT linear and quadratic cone program solvers.
"""

from abc import ABC, abstractmethod
from math import isqrt
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, Vector, symmetric_part
from covopt.modeling.cones import smat, svec


class Scaling(ABC):
    """`identity` is that of the cone's Jordan algebra, and `point` is λ."""

    identity: Vector
    point: Vector
    stretch: Vector

    @abstractmethod
    def basis(self) -> Any:
        """An orthogonal matrix, dense or sparse."""

    @abstractmethod
    def rotated(self, v: Vector, back: bool = False) -> Vector: ...

    @abstractmethod
    def product(self, u: Vector, v: Vector) -> Vector:
        """u ∘ v."""

    @abstractmethod
    def divided(self, v: Vector) -> Vector:
        """The u with λ ∘ u = v."""

    @abstractmethod
    def approach(self, step: Vector) -> float:
        """1/α for the α at which λ + α·step leaves the cone; not positive if it never does."""

    @abstractmethod
    def move_to(self, s: Vector, y: Vector) -> None:
        """Become the scaling of Ts and T⁻ᵀy."""


class NonnegativeScaling(Scaling):
    def __init__(self, size: int) -> None:
        self.identity = self.point = self.stretch = np.ones(size)

    def basis(self) -> Any:
        return scipy.sparse.eye_array(len(self.point))

    def rotated(self, v: Vector, back: bool = False) -> Vector:
        return v

    def product(self, u: Vector, v: Vector) -> Vector:
        return u * v

    def divided(self, v: Vector) -> Vector:
        return v / self.point

    def approach(self, step: Vector) -> float:
        return float((-step / self.point).max(initial=0.0))

    def move_to(self, s: Vector, y: Vector) -> None:
        self.point, self.stretch = np.sqrt(s * y), self.stretch * np.sqrt(s / y)


class SecondOrderScaling(Scaling):
    def __init__(self, size: int) -> None:
        self._basis: Matrix = np.eye(size)
        self._rotation: Matrix = np.eye(size)
        self.identity = self.point = self._basis[0]
        self.stretch = np.ones(size)

    def basis(self) -> Matrix:
        return self._basis

    def rotated(self, v: Vector, back: bool = False) -> Vector:
        return v @ self._rotation if back else self._rotation @ v

    def product(self, u: Vector, v: Vector) -> Vector:
        return np.append(u @ v, u[0] * v[1:] + v[0] * u[1:])

    def divided(self, v: Vector) -> Vector:
        point = self.point
        first = (point[0] * v[0] - point[1:] @ v[1:]) / _hyperbolic_norm(point) ** 2
        return np.append(first, (v[1:] - first * point[1:]) / point[0])

    def approach(self, step: Vector) -> float:
        norm = _hyperbolic_norm(self.point)
        seen = _boost(_reflected(self.point) / norm) @ step / norm
        return float(np.linalg.norm(seen[1:]) - seen[0])

    def move_to(self, s: Vector, y: Vector) -> None:
        s_norm, y_norm = _hyperbolic_norm(s), _hyperbolic_norm(y)
        middle = (s / s_norm + _reflected(y) / y_norm) / np.sqrt(2 + 2 * s @ y / (s_norm * y_norm))
        update = np.sqrt(s_norm / y_norm) * _boost(middle)
        turn, self.stretch, self._rotation = graded_svd(self.stretch, self._rotation @ update)
        self._basis, self.point = self._basis @ turn, update @ y


def _hyperbolic_norm(v: Vector) -> float:
    length = np.linalg.norm(v[1:])
    return float(np.sqrt((v[0] - length) * (v[0] + length)))


def _reflected(v: Vector) -> Vector:
    return np.append(v[0], -v[1:])


def _boost(w: Vector) -> Matrix:
    """The hyperbolic rotation that takes the cone's identity to w."""
    boost = np.eye(len(w)) + np.outer(w, w) / (1 + w[0])
    boost[0] = boost[:, 0] = w
    return np.asarray(boost)


class SemidefiniteScaling(Scaling):
    """S = RΛRᵀ and Y = R⁻ᵀΛR⁻¹, with Λ diagonal and R = left · Diag(values) · right."""

    def __init__(self, size: int) -> None:
        side = isqrt(2 * size)
        self._left: Matrix = np.eye(side)
        self._right: Matrix = np.eye(side)
        self._values: Vector = np.ones(side)
        self._diagonal: Vector = np.ones(side)
        self._pairs = np.tril_indices(side)
        self.identity = self.point = svec(np.eye(side))
        self.stretch = np.ones(size)

    def basis(self) -> Matrix:
        (i, j), left = self._pairs, self._left
        halves = np.where(i == j, np.sqrt(0.5), 1.0)
        products = left[i][:, i] * left[j][:, j] + left[i][:, j] * left[j][:, i]
        return np.asarray(products * np.outer(halves, halves))

    def rotated(self, v: Vector, back: bool = False) -> Vector:
        right = self._right.T if back else self._right
        return svec(right @ smat(v) @ right.T)

    def product(self, u: Vector, v: Vector) -> Vector:
        return svec(symmetric_part(smat(u) @ smat(v)))

    def divided(self, v: Vector) -> Vector:
        return np.asarray(2 * v / np.add.outer(self._diagonal, self._diagonal)[self._pairs])

    def approach(self, step: Vector) -> float:
        root = np.sqrt(self._diagonal)
        return -float(np.linalg.eigvalsh(smat(step) / np.outer(root, root))[0])

    def move_to(self, s: Vector, y: Vector) -> None:
        s_root, y_root = np.linalg.cholesky(smat(s)), np.linalg.cholesky(smat(y))
        _, self._diagonal, vectors = np.linalg.svd(y_root.T @ s_root)
        update = s_root @ vectors.T / np.sqrt(self._diagonal)
        turn, self._values, self._right = graded_svd(self._values, self._right @ update)
        self._left = self._left @ turn
        self.point = svec(np.diag(self._diagonal))
        self.stretch = np.outer(self._values, self._values)[self._pairs]


def graded_svd(scales: Vector, matrix: Matrix) -> tuple[Matrix, Vector, Matrix]:
    """U, σ and Vᵀ of Diag(scales)·matrix, to high relative accuracy (Drmač and Veselić 2008)."""
    if not np.isfinite(graded := matrix.T * scales).all():  # LAPACK would print a complaint
        raise np.linalg.LinAlgError("The scaling overflowed.")
    options = {"joba": 0, "jobu": 0, "jobv": 0, "jobr": 0, "jobt": 0, "jobp": 0}
    values, right, left, work, _, failed = scipy.linalg.lapack.dgejsv(graded, **options)
    if failed or not values.all():
        raise np.linalg.LinAlgError("The Jacobi method did not converge.")
    return left, values * work[0] / work[1], right.T
