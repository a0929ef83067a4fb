"""CLIME with a symmetric matrix as the variable."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covopt._utils.arrays import (
    Array,
    Matrix,
    largest,
    relative_asymmetry,
    shifted,
    symmetric_part,
    times_sparse,
)
from covopt.core import registry
from covopt.core.declaration import Declaration, Within
from covopt.core.instance import Instance, Target, correlation_scale, given_scale
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.precision.columns import precision_notes
from covopt.formulations.precision.infeasible import (
    SINGULAR,
    involved_in,
    is_regular,
    lam_too_small,
)
from covopt.formulations.precision.levels import default_lam


@dataclass(frozen=True, eq=False, kw_only=True)
class LyapunovInstance(Instance):
    lam: float

    def apply(self, symmetric: Matrix) -> Matrix:
        """(AW + WA)/2, which is its own adjoint."""
        return symmetric_part(times_sparse(self.matrix, symmetric))


@registry.problems.register("symmetric-clime")
@dataclass(frozen=True, eq=False)
class SymmetricClime(BoundedProblem[LyapunovInstance]):
    """CLIME as one linear program over symmetric matrices, so the estimate itself is certified.

        minimise    Σ |Wᵢⱼ|
        subject to  |(AW + WA)/2 − I|ᵢⱼ ≤ λ,   W = Wᵀ,   with ridge·I added to A

    Fan, Li, Zhang and Zou (2020), Statistical Foundations of Data Science, chapter 9.

    Parameters
    ----------
    lam
        The bound λ, which has no units. Default: √(log p / n), at most 0.5.
    ridge
        Added to the diagonal. With a positive ridge, a singular pilot is feasible at every lam.
    standardize
        Solve on the correlation scale and map back.
    """

    estimates: ClassVar[Target] = "precision"
    takes_tilt: ClassVar[bool] = True
    arrays: ClassVar[int] = 20

    lam: float | None = None
    ridge: float = 0.0
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, ridge=self.ridge)

    def prepare(self, pilot: Pilot) -> LyapunovInstance:
        base, size = correlation_scale(pilot, "precision"), 1.0
        if not self.standardize:
            base, size = given_scale(pilot, "precision", degree=1)
        lam, chosen = default_lam(self.lam, pilot)
        matrix = shifted(base.matrix, self.ridge / size)
        return base.extended(LyapunovInstance, matrix=matrix, lam=lam, chosen=chosen)

    def declare(self, instance: LyapunovInstance) -> Declaration:
        import cvxpy as cp

        p, upper = instance.p, np.triu_indices(instance.p)
        W = cp.Variable((p, p), symmetric=True)
        residual = (instance.matrix @ W + W @ instance.matrix) / 2 - np.eye(p)
        times_counted = (2 - np.eye(p))[upper]
        constraints = {"residual": Within.radius(residual[upper], instance.lam)}
        return Declaration(W, times_counted @ cp.abs(W[upper]), constraints)

    def objective(self, instance: LyapunovInstance, solution: Matrix) -> float:
        return float(np.abs(solution).sum())

    def infeasibility(self, instance: LyapunovInstance, solution: Matrix) -> float:
        excess = largest(shifted(instance.apply(solution), -1.0)) - instance.lam
        return max(excess, relative_asymmetry(solution, self.variable_scales(instance, solution)))

    def lower_bound(self, instance: LyapunovInstance, point: Point) -> float:
        """tr U − λ Σ|Uᵢⱼ| for U = −(the multiplier), scaled so that |(AU + UA)/2| ≤ 1."""
        dual = np.zeros_like(instance.matrix)
        dual[np.triu_indices(instance.p)] = -point.duals.get("residual", 0.0)
        dual = symmetric_part(dual)
        gain = float(np.trace(dual) - instance.lam * np.abs(dual).sum()) + point.tilt.constant
        return max(gain, 0.0) / max(largest(instance.apply(dual) - point.tilt.matrix), 1.0)

    def refute(self, instance: LyapunovInstance, ray: Array) -> None:
        """A symmetric U with AU + UA = 0 shows that no W exists for λ below tr U / Σ|Uᵢⱼ|."""
        if is_regular(instance.matrix):
            return
        size = float(np.abs(ray).sum())
        if largest(instance.apply(ray)) < SINGULAR * size and np.trace(ray) > instance.lam * size:
            least = float(np.trace(ray)) / size
            raise lam_too_small(instance, instance.lam, least, involved_in(ray))

    def interpret(self, instance: LyapunovInstance, solution: Matrix, point: Point) -> Reading:
        return Reading(solution, precision_notes(solution))
