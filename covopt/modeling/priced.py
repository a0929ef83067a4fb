"""Affine constraints on the matrix, each with a multiplier in its dual cone.

Throughout, `sizes` holds √(XᵢᵢXⱼⱼ), and to move a constraint by δ is to change each of its rows by
at most δ times the sum of its absolute terms.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from covopt._utils.arrays import (
    Array,
    Mask,
    Matrix,
    Vector,
    is_positive_definite,
    shifted,
    symmetric_part,
)
from covopt.modeling.complementarity import semidefinite_gap
from covopt.modeling.cones import share, smat, svec


@dataclass(frozen=True, eq=False)
class Priced(ABC):
    """The constraint slack(X) ≥ 0, = 0 or ⪰ 0. The Lagrangian has −⟨multiplier, slack(X)⟩."""

    multiplier: Array

    @abstractmethod
    def slack(self, solution: Matrix) -> Array: ...

    @abstractmethod
    def force(self) -> Matrix:
        """The gradient of ⟨multiplier, slack(X)⟩."""

    @abstractmethod
    def force_terms(self) -> Matrix:
        """The sum of the absolute terms in each entry of the force."""

    @abstractmethod
    def violation(self, solution: Matrix, sizes: Matrix) -> float: ...

    @abstractmethod
    def overshoot(self, solution: Matrix, sizes: Matrix) -> float:
        """Multiplier times violation: what the objective may have gained by it."""

    @abstractmethod
    def complementarity(self, solution: Matrix, sizes: Matrix, move: float) -> float:
        """⟨multiplier, |slack|⟩, once the constraint has moved by up to so much to lower that."""

    @abstractmethod
    def active_part(self, solution: Matrix, sizes: Matrix, level: float) -> Self:
        """With a zero multiplier wherever the relative slack is above the level."""

    @abstractmethod
    def reach(self, solution: Matrix, sizes: Matrix, radius: float) -> Mask:
        """The entries in the rows that may bind within radius·sizes of the solution."""


@dataclass(frozen=True, eq=False)
class Rows(Priced):
    """G·vec(X) + h ≥ 0, or = 0."""

    G: Any
    h: Vector
    is_equation: bool
    side: int

    def slack(self, solution: Matrix) -> Vector:
        return np.asarray(self.G @ solution.ravel("F") + self.h)

    def scales(self, sizes: Matrix) -> Vector:
        return np.asarray(abs(self.G) @ sizes.ravel("F") + np.abs(self.h))

    def as_matrix(self, entries: Array) -> Matrix:
        return entries.reshape((self.side, self.side), order="F")

    def force(self) -> Matrix:
        return self.as_matrix(self.G.T @ self.multiplier)

    def force_terms(self) -> Matrix:
        return self.as_matrix(abs(self.G).T @ np.abs(self.multiplier))

    def _excess(self, solution: Matrix) -> Vector:
        slack = self.slack(solution)
        return np.abs(slack) if self.is_equation else np.maximum(-slack, 0)

    def violation(self, solution: Matrix, sizes: Matrix) -> float:
        return float(share(self._excess(solution), self.scales(sizes)).max(initial=0.0))

    def overshoot(self, solution: Matrix, sizes: Matrix) -> float:
        return float(np.abs(self.multiplier) @ self._excess(solution))

    def complementarity(self, solution: Matrix, sizes: Matrix, move: float) -> float:
        left = np.abs(self.slack(solution)) - move * self.scales(sizes)
        return float(np.abs(self.multiplier) @ np.maximum(left, 0))

    def _within(self, solution: Matrix, sizes: Matrix, level: float) -> Mask:
        return np.asarray(self.is_equation | (self.slack(solution) <= level * self.scales(sizes)))

    def active_part(self, solution: Matrix, sizes: Matrix, level: float) -> Self:
        return replace(self, multiplier=self.multiplier * self._within(solution, sizes, level))

    def reach(self, solution: Matrix, sizes: Matrix, radius: float) -> Mask:
        return self.as_matrix(abs(self.G).T @ self._within(solution, sizes, radius)) > 0

    def only(self, rows: Mask) -> Self:
        return replace(self, multiplier=self.multiplier[rows], G=self.G[rows], h=self.h[rows])

    def on_one_entry(self) -> Mask:
        """Which rows are limits on a single entry."""
        return np.asarray(np.diff(self.G.indptr) <= 1)

    def limits(self) -> tuple[Matrix, Matrix]:
        """The lower and upper limit on each entry, from the rows on a single one."""
        lower, upper = np.full(self.side**2, -np.inf), np.full(self.side**2, np.inf)
        single = self.only(np.diff(self.G.indptr) == 1)
        places, levels = single.G.indices, -single.h / single.G.data
        below, above = (self.is_equation | (sign * single.G.data > 0) for sign in (1, -1))
        np.maximum.at(lower, places[below], levels[below])
        np.minimum.at(upper, places[above], levels[above])
        return self.as_matrix(lower), self.as_matrix(upper)


@dataclass(frozen=True, eq=False)
class MatrixInequality(Priced):
    """It is measured after equilibration: S̃ = S / ddᵀ and Z̃ = Z ∘ ddᵀ."""

    @abstractmethod
    def _deviations(self, sizes: Matrix) -> Vector:
        """d, the roots of the scales of the slack's diagonal."""

    @abstractmethod
    def _entries(self) -> Mask:
        """Those that the slack depends on."""

    def _equilibrated(self, solution: Matrix, sizes: Matrix) -> tuple[Matrix, Matrix]:
        """S̃ and ddᵀ."""
        deviations = self._deviations(sizes)
        scale = np.outer(deviations, deviations)
        return share(self.slack(solution), scale), scale

    def violation(self, solution: Matrix, sizes: Matrix) -> float:
        slack = self._equilibrated(solution, sizes)[0]
        if is_positive_definite(slack):
            return 0.0
        return max(0.0, -float(np.linalg.eigvalsh(slack)[0]))

    def overshoot(self, solution: Matrix, sizes: Matrix) -> float:
        trace = self.multiplier.diagonal() @ self._deviations(sizes) ** 2
        return float(trace) * self.violation(solution, sizes)

    def complementarity(self, solution: Matrix, sizes: Matrix, move: float) -> float:
        slack, scale = self._equilibrated(solution, sizes)
        return semidefinite_gap(slack, self.multiplier * scale, move)

    def active_part(self, solution: Matrix, sizes: Matrix, level: float) -> Self:
        slack, scale = self._equilibrated(solution, sizes)
        values, vectors = np.linalg.eigh(slack)
        null = vectors[:, values <= level]
        kept = null @ (null.T @ (self.multiplier * scale) @ null) @ null.T
        return replace(self, multiplier=share(symmetric_part(kept), scale))

    def reach(self, solution: Matrix, sizes: Matrix, radius: float) -> Mask:
        slack = self._equilibrated(solution, sizes)[0]
        return self._entries() & (not is_positive_definite(slack, -radius * len(slack)))


@dataclass(frozen=True, eq=False)
class Floor(MatrixInequality):
    """X ⪰ εI."""

    level: float

    def slack(self, solution: Matrix) -> Matrix:
        return shifted(solution, -self.level)

    def force(self) -> Matrix:
        return self.multiplier

    def force_terms(self) -> Matrix:
        return _entry_bounds(self.multiplier)

    def _deviations(self, sizes: Matrix) -> Vector:
        return np.sqrt(np.maximum(sizes.diagonal(), self.level))

    def _entries(self) -> Mask:
        return np.ones(self.multiplier.shape, dtype=bool)


@dataclass(frozen=True, eq=False)
class LinearMatrix(MatrixInequality):
    """The matrix whose packed triangle `rows` gives is semidefinite."""

    rows: Rows

    def slack(self, solution: Matrix) -> Matrix:
        return smat(self.rows.slack(solution))

    def force(self) -> Matrix:
        return replace(self.rows, multiplier=svec(self.multiplier)).force()

    def force_terms(self) -> Matrix:
        return replace(self.rows, multiplier=svec(_entry_bounds(self.multiplier))).force_terms()

    def _deviations(self, sizes: Matrix) -> Vector:
        return np.sqrt(smat(self.rows.scales(sizes)).diagonal())

    def _entries(self) -> Mask:
        return self.rows.as_matrix(abs(self.rows.G).sum(axis=0)) > 0


def _entry_bounds(semidefinite: Matrix) -> Matrix:
    root = np.sqrt(np.abs(semidefinite.diagonal()))
    return np.outer(root, root)
