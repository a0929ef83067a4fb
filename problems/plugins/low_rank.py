"""An example problem."""

from dataclasses import dataclass

import cvxpy as cp

import covopt


@covopt.registry.problems.register("low-rank")
@dataclass(frozen=True)
class LowRank(covopt.Problem):
    """A covariance matrix of low rank: minimise ½‖X − R‖² + λ trace X subject to X ⪰ 0."""

    lam: float = 0.5

    def declare(self, instance):
        X = cp.Variable((instance.p, instance.p), symmetric=True)
        objective = cp.sum_squares(X - instance.matrix) / 2 + self.lam * cp.trace(X)
        return covopt.Declaration(X, objective, {"definite": X >> 0})
