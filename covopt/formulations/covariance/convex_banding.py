"""Convex banding: a taper that the data choose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt.certification.curvature import Minimiser
from covopt.core import registry
from covopt.core.declaration import Expression, Variable
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading
from covopt.formulations.covariance.group_penalty import GroupInstance, GroupPenalized
from covopt.formulations.covariance.nested import NestedNorm
from covopt.formulations.covariance.optional_floor import lags


@dataclass(frozen=True, eq=False, kw_only=True)
class BandInstance(GroupInstance):
    lags: Indices
    norm: NestedNorm

    def sizes(self, matrix: Matrix) -> Matrix:
        """One row with the norm of each pair of subdiagonals, from the corners inwards."""
        return np.sqrt(np.bincount(self.lags.ravel(), matrix.ravel() ** 2))[None, :0:-1]

    def resized(self, matrix: Matrix, sizes: Matrix, diagonal: Vector | float) -> Matrix:
        """The matrix with its subdiagonals scaled to these norms."""
        factors = sizes / np.maximum(self.sizes(matrix), 1e-300)
        result: Matrix = matrix * np.append(0.0, factors[0, ::-1])[self.lags] + 0.0
        np.fill_diagonal(result, diagonal)
        return result


@registry.problems.register("convex-banding")
@dataclass(frozen=True, eq=False)
class ConvexBanding(GroupPenalized[BandInstance]):
    """A banded covariance matrix for ordered variables, whose bandwidth and taper adapt.

        minimise    ½‖X − A‖² + λ Σₗ √(Σ_{m ≤ l} wₗₘ² ‖X[sₘ]‖²),   wₗₘ = √(2l)/(l − m + 1)

    sₘ holds the 2m entries with |i − j| = p − m, and l runs from 1 to p − 1. Bien, Bunea and Xiao
    (2016).
    """

    lam: float | None = None
    min_eigenvalue: float | None = None
    standardize: bool = True

    def prepare(self, pilot: Pilot) -> BandInstance:
        p = pilot.p
        weights = np.tril(np.sqrt(2 * np.arange(1, p))[:, None] / (lags(p - 1) + 1))
        base = self.group_instance(pilot, zeros=np.zeros((p, p), dtype=bool))
        least = max(float(np.min(base.units.spreads)) ** 2, 1e-30)
        norm = NestedNorm(np.ones((1, p - 1), dtype=bool), weights, least)
        return base.extended(BandInstance, lags=lags(p), norm=norm)

    def emptying(self, instance: BandInstance) -> float:
        """At this λ each subdiagonal is absorbed by the first group that holds it."""
        rms = instance.sizes(instance.matrix) / np.sqrt(2 * np.arange(1, instance.p))
        return float(rms.max(initial=0.0))

    def penalty(self, instance: BandInstance, solution: Matrix) -> float:
        return instance.lam * instance.norm.value(instance.sizes(solution))

    def declare_penalty(
        self, instance: BandInstance, X: Variable
    ) -> tuple[Expression, Sequence[Any]]:
        import cvxpy as cp

        p = instance.p
        if p == 1 or instance.lam == 0:
            return 0.0, []
        sizes = cp.Variable(p - 1)
        subdiagonals = [X[np.arange(m), np.arange(p - m, p)] for m in range(1, p)]
        cones = [cp.SOC(sizes[m], np.sqrt(2) * part) for m, part in enumerate(subdiagonals)]
        return instance.lam * instance.norm.declare(sizes), cones

    def shrink(self, instance: BandInstance, target: Matrix, step: float) -> Matrix:
        shrunk = instance.norm.shrink(instance.sizes(target), step * instance.lam)
        return instance.resized(target, shrunk.point, target.diagonal())

    def dual_part(self, instance: BandInstance, target: Matrix) -> Matrix:
        shrunk = instance.norm.shrink(instance.sizes(target), instance.lam)
        return instance.resized(target, shrunk.dual, 0.0)

    def proximal_point(self, instance: BandInstance, target: Matrix) -> Minimiser:
        given = instance.sizes(target)
        sizes, gap = instance.norm.proximal_gap(given, instance.lam)
        absorbed = np.append(False, instance.norm.absorbed(given, instance.lam)[0, ::-1])
        matrix = instance.resized(target, sizes, target.diagonal())
        return Minimiser(matrix, gap, absorbed[instance.lags])

    def interpret(self, instance: BandInstance, solution: Matrix, point: Point) -> Reading:
        bandwidth = int(instance.lags[solution != 0].max(initial=0))
        return Reading(solution, details={"bandwidth": bandwidth})
