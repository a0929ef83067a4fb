"""Constraints s = h + Gx ∈ K, with what an interior-point method needs of each cone K.

Each cone has an identity e, an inverse and a triple product {a, u, b}, which for matrices is the
symmetric part of AUB. Points are flat vectors. Faraut and Korányi (1994).
"""

from collections.abc import Callable
from math import isqrt

import numpy as np
from flint import arb

from stress_reference.numbers import inverse_cholesky, precise, to_flint, to_numpy, zeros

# Given a direction d from an interior point v: the least eigenvalue of d relative to v.
Slope = Callable[[np.ndarray], float]


class Cone:
    """`rows` is [h, G]. The central path has s∘z = (μ + weight)·e.

    A positive `weight` therefore adds −weight·log det s to the objective.
    """

    identity: np.ndarray

    def __init__(self, rows: np.ndarray, weight: int = 0) -> None:
        self.h, self.weight = rows[:, 0], weight
        used = rows[:, 1:].astype(float) != 0
        self.columns = np.flatnonzero(used.any(axis=0))
        self.G = rows[:, 1 + self.columns]
        self.nonzero = np.nonzero(used[:, self.columns])
        self.coefficients = self.G[self.nonzero]
        self.dense = to_flint(self.G)

    @property
    def degree(self) -> int:
        return int(self.identity @ self.identity)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Gx."""
        (rows, columns), result = self.nonzero, zeros(len(self.h))
        np.add.at(result, rows, self.coefficients * x[self.columns[columns]])
        return result

    def adjoint(self, z: np.ndarray) -> np.ndarray:
        """Gᵀz, on the cone's columns."""
        (rows, columns), result = self.nonzero, zeros(len(self.columns))
        np.add.at(result, columns, self.coefficients * z[rows])
        return result


class Orthant(Cone):
    """s ≥ 0."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__(rows)
        self.identity = np.ones(len(rows), dtype=int)
        self.pairs = np.nonzero(np.equal.outer(self.nonzero[0], self.nonzero[0]))

    def inverse(self, s):
        return 1 / s

    def triple(self, a, u, b):
        return a * u * b

    def hessian(self, a, b):
        """The matrix of x ↦ Gᵀ{a, Gx, b}, on the cone's columns."""
        (rows, columns), (one, other) = self.nonzero, self.pairs
        result = zeros(len(self.columns), len(self.columns))
        terms = (a * b)[rows[one]] * self.coefficients[one] * self.coefficients[other]
        np.add.at(result, (columns[one], columns[other]), terms)
        return result

    def slope_at(self, v) -> Slope:
        return lambda d: (d / v).astype(float).min()


class SecondOrder(Cone):
    """s₀ ≥ ‖s₁‖. With J = Diag(1, −1, …, −1), the determinant of s is sᵀJs."""

    def __init__(self, rows: np.ndarray) -> None:
        super().__init__(rows)
        self.identity = np.eye(len(rows), dtype=int)[0]
        self.J = precise(2.0 * self.identity - 1)
        self.gram = to_numpy(self.dense.transpose() * to_flint(self.J[:, None] * self.G))

    def inverse(self, s):
        return self.J * s / (s @ (self.J * s))

    def triple(self, a, u, b):
        return a * (b @ u) + b * (a @ u) - self.J * u * (a @ (self.J * b))

    def hessian(self, a, b):
        outer = np.outer(self.adjoint(a), self.adjoint(b))
        return outer + outer.T - self.gram * (a @ (self.J * b))

    def slope_at(self, v) -> Slope:
        def slope(d):
            """The lesser root of det(d − λv) = 0."""
            a, b, c = v @ (self.J * v), v @ (self.J * d), d @ (self.J * d)
            return float((b - abs((b * b - a * c).mid()).sqrt()) / a)

        return slope


class Semidefinite(Cone):
    """S ⪰ 0, with all p² entries as rows."""

    def __init__(self, rows: np.ndarray, weight: int = 0) -> None:
        super().__init__(rows, weight)
        self.p = isqrt(len(rows))
        self.identity = np.eye(self.p, dtype=int).ravel()

    def square(self, v):
        return v.reshape(self.p, self.p)

    def inverse(self, s):
        root = inverse_cholesky(self.square(s))
        return to_numpy(root.transpose() * root).ravel()

    def triple(self, a, u, b):
        A, U, B = (to_flint(self.square(v)) for v in (a, u, b))
        whole = A * U * B
        return to_numpy((whole + whole.transpose()) * arb(0.5)).ravel()

    def hessian(self, a, b):
        kronecker = to_flint(np.kron(self.square(a), self.square(b)))
        return to_numpy(self.dense.transpose() * (kronecker * self.dense))

    def slope_at(self, v) -> Slope:
        root = inverse_cholesky(self.square(v))

        def slope(d):
            whitened = root * to_flint(self.square(d)) * root.transpose()
            return np.linalg.eigvalsh(to_numpy(whitened).astype(float))[0]

        return slope
