"""The Gaussian likelihood with a penalty on the covariances."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from covopt import theory
from covopt._utils.arrays import Matrix, asymmetry_of, inner, largest, symmetric_part
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance, correlation_scale
from covopt.core.parameters import entrywise, require_count, require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Point, Reading, SmoothProblem, StagedProblem
from covopt.core.result import Result
from covopt.formulations.likelihood.definite import require_definite
from covopt.formulations.likelihood.mle_delta2s import BOUNDARY_NOTE, BOUNDARY_WIDTH
from covopt.formulations.penalties import Concave, slope
from covopt.structures import likelihood
from covopt.structures.likelihood import CEILING


@dataclass(frozen=True, eq=False, kw_only=True)
class PenalizedInstance(Instance):
    """`whitener` is R^(−½), and `centre` the point at which `declare` expands F."""

    penalty: Matrix
    whitener: Matrix
    centre: Matrix

    def whiten(self, matrix: Matrix) -> Matrix:
        return symmetric_part(self.whitener @ matrix @ self.whitener)


@registry.problems.register("penalized-mle")
@dataclass(frozen=True, eq=False)
class PenalizedMle(SmoothProblem[PenalizedInstance]):
    """A sparse covariance matrix by ℓ1-penalised likelihood, restricted to Σ ⪯ 2S.

        minimise    log det Σ + tr(Σ⁻¹S) − log det S − p + Σ λᵢⱼ|Σᵢⱼ|   over i ≠ j, both triangles
        subject to  0 ≺ Σ ⪯ 2S

    Lam and Fan (2009); Bien and Tibshirani (2011). The problem is convex on that region, and the
    certificate's scope is "delta2s". On strongly correlated data the region also holds the
    variances down, and a note says that its boundary is active.

    Parameters
    ----------
    lam
        The penalty: a number, or a symmetric matrix whose diagonal is ignored. Default:
        √(log p / n) on the correlation scale.
    standardize
        Solve on the correlation scale and map back, so that lam has no units.
    """

    lam: float | Matrix | None = None
    standardize: bool = True

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        return _penalty_grid(pilot, size, self.standardize)

    def prepare(self, pilot: Pilot) -> PenalizedInstance:
        # F ignores the units of each variable, so given units only change the penalty.
        base = correlation_scale(pilot, "covariance")
        require_definite(base.matrix, pilot)
        factor = 1.0 if self.standardize else base.units.solution
        lam = pilot.rate("The default lam") / factor if self.lam is None else self.lam
        penalty = entrywise(lam, pilot.labels, "lam") * factor
        np.fill_diagonal(penalty, 0.0)
        values, vectors = np.linalg.eigh(base.matrix)
        return base.extended(
            PenalizedInstance,
            penalty=penalty,
            whitener=symmetric_part((vectors / np.sqrt(values)) @ vectors.T),
            centre=base.matrix,
            chosen={"lam": lam} if self.lam is None else {},
            notes=base.notes if self.standardize else (),
        )

    def start(self, instance: PenalizedInstance) -> Matrix:
        return instance.centre

    def expanded_at(self, instance: PenalizedInstance, solution: Matrix) -> PenalizedInstance:
        return replace(instance, centre=solution)

    def declare(self, instance: PenalizedInstance) -> Declaration:
        """F's second-order model at `instance.centre`, with the penalty as it is."""
        import cvxpy as cp

        p, (values, vectors) = instance.p, np.linalg.eigh(instance.whiten(instance.centre))
        covariance = cp.Variable((p, p), symmetric=True)
        whitened = instance.whitener @ covariance @ instance.whitener
        frame = instance.whitener @ vectors
        step = frame.T @ covariance @ frame - np.diag(values)
        weights = np.sqrt(np.maximum(likelihood.curvature(values), 0))
        objective = (
            likelihood.value(values)
            + (1 / values - 1 / values**2) @ step[np.diag_indices(p)]
            + cp.sum_squares(cp.multiply(weights, step)) / 2
            + cp.sum(cp.abs(cp.multiply(instance.penalty, covariance)))
        )
        constraints = {"ceiling": whitened << CEILING * np.eye(p), "definite": whitened >> 0}
        return Declaration(covariance, objective, constraints)

    def restore(self, instance: PenalizedInstance, solution: Matrix) -> Matrix:
        """Scale down to meet the ceiling, which keeps every zero."""
        top = float(np.linalg.eigvalsh(instance.whiten(solution))[-1])
        return solution * (CEILING / max(top, CEILING))

    def objective(self, instance: PenalizedInstance, solution: Matrix) -> float:
        fit = likelihood.value(np.linalg.eigvalsh(instance.whiten(solution)))
        return fit + inner(instance.penalty, np.abs(solution))

    def infeasibility(self, instance: PenalizedInstance, solution: Matrix) -> float:
        above = float(np.linalg.eigvalsh(instance.whiten(solution))[-1]) - CEILING
        return max(above, asymmetry_of(solution))

    def lower_bound(self, instance: PenalizedInstance, point: Point) -> float:
        """−Σ g*(eigenvalues of R^½ U R^½) for |U| ≤ λ, at U = R^(−½)(∇F + Z)R^(−½) clipped."""
        if not np.isfinite(self.objective(instance, point.solution)):
            return 0.0
        gradient = likelihood.gradient(np.linalg.inv(instance.whiten(point.solution)))
        dual = instance.whiten(gradient + point.duals.get("ceiling", 0.0))
        # On the support the optimal value is known, which spares the bound a first-order error.
        known = -instance.penalty * np.sign(symmetric_part(point.solution))
        clipped = np.clip(dual, -instance.penalty, instance.penalty)
        root = instance.matrix @ instance.whitener
        return max(
            -float(likelihood.g_conjugate(np.linalg.eigvalsh(root.T @ candidate @ root)).sum())
            for candidate in (clipped, np.where(known != 0, known, clipped))
        )

    def qualify(
        self, instance: PenalizedInstance, point: Point, certificate: Certificate
    ) -> Certificate:
        return replace(certificate, scope="delta2s")

    def interpret(self, instance: PenalizedInstance, solution: Matrix, point: Point) -> Reading:
        top, n = np.linalg.eigvalsh(instance.whiten(point.solution))[-1], instance.pilot.n
        active = bool(top > CEILING - BOUNDARY_WIDTH)
        chance = {"delta2s_probability": theory.delta2s_probability(n, instance.p)} if n else {}
        return Reading(
            solution, (BOUNDARY_NOTE,) if active else (), {"boundary_active": active, **chance}
        )


@registry.problems.register("reweighted-mle")
@dataclass(frozen=True, eq=False)
class ReweightedMle(StagedProblem):
    """The likelihood with a SCAD or MCP penalty on the correlation scale, by reweighting the lasso.

    The first stage is `PenalizedMle(lam)`. Each further one penalises an entry by the concave
    penalty's slope at its last value (Zou and Li 2008). Every stage is certified; the concave
    objective itself falls from stage to stage, but is not proved minimal.

    Parameters
    ----------
    lam
        The penalty. Default: √(log p / n).
    penalty
        SCAD with a = 3.7, or MCP with γ = 3.
    steps
        How often to reweight.
    """

    lam: float | None = None
    penalty: Concave = "scad"
    steps: int = 2

    def validate(self) -> None:
        require_nonnegative(lam=self.lam)
        require_count(steps=self.steps)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        return _penalty_grid(pilot, size, standardize=True)

    def run(self, pilot: Pilot, solve: Callable[[Estimator, Pilot], Result]) -> Sequence[str]:
        lam = pilot.rate("The default lam") if self.lam is None else self.lam
        stage = solve(PenalizedMle(lam).subject_to(**self.constraints), pilot)
        for _ in range(self.steps):
            weights = slope(self.penalty, stage.scaled.point.solution, lam)
            stage = solve(PenalizedMle(weights).subject_to(**self.constraints), pilot)
        return [f"The certificate is for the last weighted lasso, at lam = {lam:.4g}."]


def _penalty_grid(pilot: Pilot, size: int, standardize: bool) -> Sequence[float]:
    """Down from the largest slope of F off the diagonal, at Σ = Diag(S)."""
    scale = np.outer(pilot.deviations(), pilot.deviations())
    top = largest(np.triu(pilot.matrix / scale ** (1 if standardize else 2), 1))
    return [float(top * share) for share in np.geomspace(1, 0.01, size)]
