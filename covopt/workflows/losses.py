"""How badly an estimate fits a pilot V."""

from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, inner, semidefinite, times_sparse
from covopt.core.instance import Target
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator

Loss: TypeAlias = Literal["frobenius", "likelihood", "quadratic", "diagonal"]

# The losses that suit each kind of estimate, the usual one first.
LOSSES: dict[Target, tuple[Loss, ...]] = {
    "covariance": ("frobenius", "likelihood"),
    "precision": ("likelihood", "quadratic", "diagonal"),
}


def common_scale(problem: Estimator, pilot: Pilot) -> Matrix:
    """The products of the deviations, which free a loss of units; ones for a textbook problem."""
    deviations = pilot.deviations() if getattr(problem, "standardize", True) else np.ones(pilot.p)
    return np.outer(deviations, deviations)


class Judge:
    """Scores estimates against one pilot.

    frobenius   ‖C − V‖²
    likelihood  tr(VW) − log det W, infinite unless the estimate is positive definite
    quadratic   ½ tr(WVW) − tr W
    diagonal    Σⱼ ((VW)ⱼⱼ − 1)²

    A loss in W is unbounded below for an indefinite V, so there V's eigenvalues are clipped at 0.
    """

    def __init__(self, pilot: Pilot, scale: Matrix, kind: Target) -> None:
        self._scale, self._kind = scale, kind
        self._matrix = pilot.matrix / scale

    @cached_property
    def _clipped(self) -> Matrix:
        return semidefinite(self._matrix)

    def __call__(self, estimate: Matrix, loss: Loss) -> float:
        scaled = estimate * self._scale if self._kind == "precision" else estimate / self._scale
        if loss == "frobenius":
            return inner(scaled - self._matrix, scaled - self._matrix)
        if loss == "quadratic":
            return inner(scaled, times_sparse(self._clipped, scaled)) / 2 - float(scaled.trace())
        if loss == "diagonal":
            return float((((self._clipped * scaled).sum(axis=0) - 1) ** 2).sum())
        return self._likelihood(scaled)

    def _likelihood(self, estimate: Matrix) -> float:
        factor, failed_at = scipy.linalg.lapack.dpotrf(estimate, lower=True)
        if failed_at:
            return np.inf
        log_det = 2 * float(np.log(factor.diagonal()).sum())
        if self._kind == "precision":
            return inner(self._clipped, estimate) - log_det
        return float(scipy.linalg.cho_solve((factor, True), self._clipped).trace()) + log_det
