"""The cones of a conic program, as operations on vectors.

An object stands for several cones of one kind and size. Its methods take and return one row a cone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import (
    Array,
    Indices,
    Matrix,
    Vector,
    largest,
    semidefinite,
    soft_threshold,
)
from covopt._utils.errors import InputError
from covopt.core.declaration import Constraint, Expression


class Cone(ABC):
    @abstractmethod
    def violation(self, s: Matrix, scales: Matrix) -> float:
        """The least share of its scale by which each entry must move for s to lie in the cone."""

    @abstractmethod
    def into_dual(self, y: Matrix) -> Matrix:
        """A point of the dual cone near y."""

    def magnitudes(self, y: Matrix) -> Matrix:
        """The sizes against which the entries of a point of the cone, or its dual, are measured."""
        return np.abs(y)

    def inward(self, scales: Matrix) -> Matrix:
        """A direction into the cone, with entries of these scales."""
        return scales

    def product(self, s: Matrix, y: Matrix) -> Array:
        """What vanishes if s and y are complementary."""
        return np.asarray((s * y).sum(axis=1))


class ZeroCone(Cone):
    def violation(self, s: Matrix, scales: Matrix) -> float:
        return largest(share(s, scales))

    def into_dual(self, y: Matrix) -> Matrix:
        return y


class NonnegativeCone(Cone):
    def violation(self, s: Matrix, scales: Matrix) -> float:
        return largest(share(np.minimum(s, 0), scales))

    def into_dual(self, y: Matrix) -> Matrix:
        return np.maximum(y, 0)


class SecondOrderCone(Cone):
    """(t, x) with ‖x‖ ≤ t."""

    def violation(self, s: Matrix, scales: Matrix) -> float:
        def holds(move: float) -> Any:
            length = np.linalg.norm(soft_threshold(s[:, 1:], move * scales[:, 1:]), axis=1)
            return length <= s[:, 0] + move * scales[:, 0]

        return least_move(holds)

    def into_dual(self, y: Matrix) -> Matrix:
        return np.column_stack([np.maximum(y[:, 0], np.linalg.norm(y[:, 1:], axis=1)), y[:, 1:]])

    def magnitudes(self, y: Matrix) -> Matrix:
        return np.broadcast_to(np.abs(y).max(axis=1, keepdims=True), y.shape)

    def inward(self, scales: Matrix) -> Matrix:
        return np.column_stack([np.linalg.norm(scales, axis=1), 0 * scales[:, 1:]])

    def product(self, s: Matrix, y: Matrix) -> Array:
        return np.column_stack([super().product(s, y), s[:, :1] * y[:, 1:] + y[:, :1] * s[:, 1:]])


class SemidefiniteCone(Cone):
    """Symmetric matrices, packed by `svec`."""

    def violation(self, s: Matrix, scales: Matrix) -> float:
        if not np.isfinite(s).all():
            return np.inf
        root = np.sqrt(np.diagonal(smat(scales), axis1=1, axis2=2))
        equilibrated = share(smat(s), root[:, :, None] * root[:, None, :])
        return max(0.0, -float(np.linalg.eigvalsh(equilibrated).min()))

    def into_dual(self, y: Matrix) -> Matrix:
        return svec(np.array([semidefinite(matrix) for matrix in smat(y)]))

    def magnitudes(self, y: Matrix) -> Matrix:
        root = np.sqrt(np.abs(np.diagonal(smat(y), axis1=1, axis2=2)))
        return np.maximum(svec(root[:, :, None] * root[:, None, :]), np.abs(y))

    def inward(self, scales: Matrix) -> Matrix:
        return svec(smat(scales) * np.eye(isqrt(2 * scales.shape[1])))

    def product(self, s: Matrix, y: Matrix) -> Array:
        """The diagonal of SY. Its sum would hide the small variables behind the large."""
        return np.asarray((smat(s) * smat(y)).sum(axis=2))


class ExponentialCone(Cone):
    """(x, y, z) with y·exp(x/y) ≤ z."""

    def violation(self, s: Matrix, scales: Matrix) -> float:
        def holds(move: float) -> Any:
            (x, y, z), (dx, dy, dz) = s.T, move * scales.T
            entropy = scipy.special.rel_entr(np.maximum(y, 0), z + dz)
            return (y + dy >= 0) & (x - dx + entropy <= 0)

        return least_move(holds)

    def inward(self, scales: Matrix) -> Matrix:
        return scales * [-1, 0, 1]

    def into_dual(self, y: Matrix) -> Matrix:
        """The dual cone is v ≥ u + |u| log(|u|/w), for u ≤ 0 ≤ w."""
        w = np.maximum(y[:, 2], 0)
        u = np.minimum(y[:, 0], 0) * (w > 0)
        return np.column_stack([u, np.maximum(y[:, 1], u + scipy.special.rel_entr(-u, w)), w])


@dataclass(frozen=True, eq=False)
class PowerCone(Cone):
    """(w, z) with w ≥ 0 and |z| ≤ Π wᵢ^αᵢ."""

    alpha: Matrix

    def _mean(self, bases: Matrix) -> Vector:
        return np.asarray(np.prod(np.maximum(bases, 0) ** self.alpha, axis=1))

    def violation(self, s: Matrix, scales: Matrix) -> float:
        def holds(move: float) -> Any:
            bases, height = (s + move * scales)[:, :-1], np.abs(s[:, -1]) - move * scales[:, -1]
            return (bases >= 0).all(axis=1) & (height <= self._mean(bases))

        return least_move(holds)

    def inward(self, scales: Matrix) -> Matrix:
        return np.column_stack([scales[:, :-1], 0 * scales[:, -1]])

    def into_dual(self, y: Matrix) -> Matrix:
        limit = self._mean(y[:, :-1] / self.alpha)
        return np.column_stack([np.maximum(y[:, :-1], 0), np.clip(y[:, -1], -limit, limit)])


def share(values: Array, scales: Array) -> Array:
    """values / scales, where 0/0 is 0."""
    return values / np.maximum(scales, np.maximum(1e-100 * np.abs(values), 1e-300))


def least_move(holds: Callable[[float], Any]) -> float:
    """The least δ in [0, 1] at which a condition holds everywhere, from above and to 0.1%."""
    if np.all(holds(0.0)):
        return 0.0
    low, high = 1e-17, 1.0
    for _ in range(16):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if np.all(holds(middle)) else (middle, high)
    return high


def svec(matrices: Array) -> Array:
    """The lower triangles by rows, with √2 off the diagonal, which keeps inner products."""
    rows, columns = np.tril_indices(matrices.shape[-1])
    return matrices[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))


def smat(packed: Array) -> Array:
    """The inverse of `svec`."""
    side = isqrt(2 * packed.shape[-1])
    rows, columns = np.tril_indices(side)
    matrices = np.empty((*packed.shape[:-1], side, side))
    entries = packed / np.where(rows == columns, 1, np.sqrt(2))
    matrices[..., rows, columns] = matrices[..., columns, rows] = entries
    return matrices


class Membership(NamedTuple):
    """An affine cvxpy constraint as: weights ∘ (v[places] + v[mirrors]) / 2 lies in the cone.

    v stacks the `parts`, each flattened by columns. The multipliers are packed alike.
    """

    cone: Cone
    parts: list[Expression]
    places: Indices
    mirrors: Indices
    weights: Array

    def packed(self, values: list[Array]) -> Matrix:
        stacked = np.concatenate([np.ravel(value, order="F") for value in values])
        return np.asarray(self.weights * (stacked[self.places] + stacked[self.mirrors]) / 2)

    def unpacked(self, packed: Matrix) -> list[Array]:
        ends = np.cumsum([part.size for part in self.parts])
        stacked = np.empty(ends[-1])
        stacked[self.places] = stacked[self.mirrors] = packed / self.weights
        pieces = zip(np.split(stacked, ends[:-1]), self.parts, strict=True)
        return [piece.reshape(part.shape, order="F") for piece, part in pieces]


def membership(constraint: Constraint) -> Membership:
    """The cone of a constraint, such that cvxpy's multiplier lies in its dual."""
    import cvxpy as cp

    cone: Cone
    parts = list(constraint.args)
    if isinstance(constraint, cp.PSD):
        return _semidefinite_membership(constraint.expr)
    if isinstance(constraint, cp.constraints.Equality | cp.Zero):
        cone, parts = ZeroCone(), [-constraint.expr]
    elif isinstance(constraint, cp.constraints.Inequality | cp.NonPos):
        cone, parts = NonnegativeCone(), [-constraint.expr]
    elif isinstance(constraint, cp.NonNeg):
        cone = NonnegativeCone()
    elif isinstance(constraint, cp.SOC):
        cone = SecondOrderCone()
    elif isinstance(constraint, cp.ExpCone):
        cone = ExponentialCone()
    elif isinstance(constraint, cp.PowCone3D):
        alpha = np.ravel(constraint.alpha.value, order="F")
        cone = PowerCone(np.column_stack([alpha, 1 - alpha]))
    elif isinstance(constraint, cp.PowConeND):
        cone = PowerCone(_by_cone(constraint.alpha.value, parts[1].size, constraint.axis))
    else:
        raise InputError(f"covopt cannot check a {type(constraint).__name__} constraint.")
    count, start, columns = min(part.size for part in parts), 0, []
    for part in parts:
        places = start + np.arange(part.size).reshape(part.shape, order="F")
        columns.append(_by_cone(places, count, getattr(constraint, "axis", 0)))
        start += part.size
    places = np.hstack(columns)
    return Membership(cone, parts, places, places, np.ones(1))


def _by_cone(entries: Any, count: int, axis: int) -> Any:
    """One row a cone, from an array in which each cone's entries run along the axis."""
    if entries.size == count:
        return np.reshape(entries, (count, 1), order="F")
    return np.moveaxis(entries, axis if entries.ndim > 1 else 0, -1).reshape(count, -1)


def _semidefinite_membership(matrix: Expression) -> Membership:
    side = matrix.shape[-1]
    places = np.arange(matrix.size).reshape(matrix.shape, order="F").reshape(-1, side, side)
    rows, columns = np.tril_indices(side)
    lower, upper = places[:, rows, columns], places[:, columns, rows]
    return Membership(SemidefiniteCone(), [matrix], lower, upper, svec(np.ones((side, side))))
