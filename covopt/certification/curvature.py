"""Strongly convex objectives, whose gap bounds the error of every entry.

Each is a smooth part plus Σ levelsᵢⱼ|Xᵢⱼ|, where an infinite level fixes a zero. A `force` F stands
for the constraints: the Lagrangian is the objective less ⟨F, X⟩.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Mask, Matrix, Vector, inner, times_sparse
from covopt.modeling.priced import Floor


class Minimiser(NamedTuple):
    """A matrix at which the Lagrangian is at most `gap` above its minimum.

    `zeros` are proved zeros of the exact minimiser, where the penalty is not entrywise.
    """

    matrix: Matrix
    gap: float = 0.0
    zeros: Mask | bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class Curvature(ABC):
    """`floor` has the solver's multiplier. The problem's other constraints are in `minimiser`."""

    levels: Matrix | float = 0.0
    floor: Floor | None = None

    @property
    def is_entrywise(self) -> bool:
        """Whether the levels are the whole penalty."""
        return True

    @abstractmethod
    def radius(self, gap: float, solution: Matrix) -> Matrix | float:
        """A bound on each |Xᵢⱼ − X*ᵢⱼ|."""

    @abstractmethod
    def error_bound(self, gap: float, deviations: Vector) -> float:
        """A bound on the radius over √(XᵢᵢXⱼⱼ)."""

    @abstractmethod
    def objective_terms(self, deviations: Vector) -> float:
        """The size of the terms that cancel in the objective and its bound, for their rounding."""

    @abstractmethod
    def minimiser(self, force: Matrix, solution: Matrix) -> Minimiser: ...

    @abstractmethod
    def minimiser_terms(self, force_terms: Matrix) -> Matrix | float:
        """The size of the terms that each entry of the minimiser is computed from."""

    @abstractmethod
    def stiffness(self) -> Matrix | float:
        """How much more than `pull_at_zero` says a pull changes, as its entry does by one."""

    @abstractmethod
    def pull_at_zero(self, force: Matrix, gap: float) -> tuple[Matrix, Matrix | float]:
        """Minus the smooth part's gradient where the optimum is zero, and a bound on its error.

        The force is that of all the constraints, which the result leaves out.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class SquaredDistance(Curvature):
    """½ Σ wᵢⱼ(Xᵢⱼ − targetᵢⱼ)² plus a convex penalty, so that |Xᵢⱼ − X*ᵢⱼ| ≤ √(2·gap / wᵢⱼ).

    `minimise(force, solution)` gives the Lagrangian's minimiser. A held entry's weight is infinite.
    A concave penalty leaves only the share `modulus` of each weight.
    """

    target: Matrix
    minimise: Callable[[Matrix, Matrix], Minimiser]
    weights: Matrix | float = 1.0
    modulus: float = 1.0
    entrywise: bool = True

    @property
    def is_entrywise(self) -> bool:
        return self.entrywise

    def radius(self, gap: float, solution: Matrix) -> Matrix | float:
        return np.asarray(np.sqrt(2 * gap / self.modulus / self.weights))

    def error_bound(self, gap: float, deviations: Vector) -> float:
        sizes = np.outer(deviations, deviations) if np.ndim(self.weights) else deviations.min() ** 2
        return float(np.max(self.radius(gap, self.target) / sizes))

    def objective_terms(self, deviations: Vector) -> float:
        trace = np.abs(self.floor.multiplier.diagonal()) @ deviations**2 if self.floor else 0.0
        return float(trace * np.sqrt(len(deviations)))

    def minimiser(self, force: Matrix, solution: Matrix) -> Minimiser:
        return self.minimise(force, solution)

    def minimiser_terms(self, force_terms: Matrix) -> Matrix:
        return np.asarray(np.abs(self.target) + force_terms / self.weights)

    def stiffness(self) -> Matrix:
        return np.where(np.isfinite(self.weights), self.weights, 1.0)

    def pull_at_zero(self, force: Matrix, gap: float) -> tuple[Matrix, float]:
        return self.stiffness() * self.target, 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class LogDeterminant(Curvature):
    """⟨matrix, W⟩ − log det W, which is self-concordant (Nesterov 2004, section 4.1).

    With r − log(1 + r) = gap and r < 1, |Wᵢⱼ − W*ᵢⱼ| ≤ r/(1 − r) · √((WᵢᵢWⱼⱼ + Wᵢⱼ²)/2).
    So too for the dual matrix C = matrix + subgradient − force, which is W⁻¹ at the optimum.
    """

    matrix: Matrix
    subgradient: Callable[[], Matrix]

    def radius(self, gap: float, solution: Matrix) -> Matrix:
        return log_det_radius(gap, solution)

    def error_bound(self, gap: float, deviations: Vector) -> float:
        return _local_distance(gap)

    def objective_terms(self, deviations: Vector) -> float:
        return float(np.abs(self.matrix.diagonal()) @ deviations**2) + len(deviations)

    def minimiser(self, force: Matrix, solution: Matrix) -> Minimiser:
        """The solution itself. Its gap is summed from parts that are not negative.

        For the eigenvalues x of CW and d² = Σ(x − 1)² < 1, Σ(x − 1 − log x) ≤ −d − log(1 − d).
        """
        subgradient, support = self.subgradient(), solution != 0
        levels = np.broadcast_to(self.levels, solution.shape)[support]
        if np.isinf(levels).any():
            return Minimiser(solution, np.inf)
        slack = levels - np.sign(solution[support]) * subgradient[support]
        excess = times_sparse(self.matrix + subgradient - force, solution)
        np.fill_diagonal(excess, excess.diagonal() - 1)
        length = np.sqrt(abs(inner(excess, excess.T)))
        curved = length**2 / (2 * (1 - length)) if length < 1 else np.inf
        return Minimiser(solution, float(curved + slack @ np.abs(solution[support])))

    def minimiser_terms(self, force_terms: Matrix) -> float:
        return 0.0

    def stiffness(self) -> float:
        return 0.0

    def pull_at_zero(self, force: Matrix, gap: float) -> tuple[Matrix, Matrix]:
        pull = self.subgradient() - force
        return pull, self.radius(gap + 64 * EPS**2, self.matrix + pull)


def log_det_radius(gap: float, matrix: Matrix) -> Matrix:
    diagonal = np.abs(matrix.diagonal())
    squares = (np.outer(diagonal, diagonal) + matrix**2) / 2
    return np.asarray(_local_distance(gap) * np.sqrt(squares + 1e-300))


def _local_distance(gap: float) -> float:
    """r/(1 − r) from above, by r − log(1 + r) ≥ r² / (2 + 4r/3), which is tight for a small gap."""
    root = 2 * gap / 3 + np.sqrt((2 * gap / 3) ** 2 + 2 * gap) if gap < 1 else 1.0
    return float(root / (1 - root)) if root < 1 else np.inf
