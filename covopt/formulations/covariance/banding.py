"""Banding and tapering, with the bandwidth by Stein's unbiased risk estimate (SURE)."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from covopt._utils.arrays import Array, Indices, Matrix, Vector, inner
from covopt._utils.errors import InputError
from covopt.core import registry
from covopt.core.declaration import Expression, Variable
from covopt.core.parameters import require_count
from covopt.core.pilot import Pilot
from covopt.formulations.covariance.optional_floor import OptionalFloor, PatternInstance, lags


@dataclass(frozen=True, eq=False, kw_only=True)
class TaperInstance(PatternInstance):
    """`ridge` is 1/w − 1, where the weight w is positive."""

    ridge: Matrix


@dataclass(frozen=True, eq=False)
class LagWeighted(OptionalFloor[TaperInstance]):
    """The pilot times a weight that depends on |i − j|.

    Parameters
    ----------
    bandwidth
        The width k; 0 leaves the diagonal alone. Default: the k that minimises SURE.
    criterion
        Which SURE: "risk" aims at the least Frobenius error (c = 2), and "consistent" at the true
        bandwidth (c = log n). Both assume a sample covariance of Gaussian data.
    min_eigenvalue
        If given, the constraint X ⪰ εI is added.
    standardize
        Work on the correlation scale, so that SURE and the floor do not depend on units. The
        published SURE is for the covariance as given.
    """

    tuned: ClassVar[str] = "bandwidth"

    bandwidth: int | None = None
    criterion: Literal["risk", "consistent"] = "risk"
    min_eigenvalue: float | None = None
    standardize: bool = True

    @abstractmethod
    def bandwidths(self, p: int) -> Indices:
        """All that give different estimates, from 0 upwards."""

    @abstractmethod
    def weights(self, lag: Indices, bandwidth: Indices | int) -> Array:
        """The weight w at these distances from the diagonal."""

    def validate(self) -> None:
        super().validate()
        require_count(0, bandwidth=self.bandwidth or 0)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        places = np.geomspace(1, pilot.p, size).round().astype(int) - 1
        kept = np.unique(places) if size < pilot.p else slice(None)
        return [int(k) for k in self.bandwidths(pilot.p)[kept]]

    def sure(self, matrix: Matrix, n: int) -> Vector:
        """SURE at each of `bandwidths`, for a sample covariance S with divisor n.

            Σᵢⱼ (g − wᵢⱼ)² Sᵢⱼ² + (c wᵢⱼ − g)(a Sᵢⱼ² + b SᵢᵢSⱼⱼ),   g = n/(n − 1)

        with a = n(n − 3)/((n − 1)(n − 2)(n + 1)) and b = n/((n + 1)(n − 2)). Li and Zou (2016).
        """
        if n < 3:
            raise InputError(f"SURE needs 3 or more observations, not {n}. Give a bandwidth.")
        p, diagonal = len(matrix), matrix.diagonal()
        g, c = n / (n - 1), 2.0 if self.criterion == "risk" else np.log(n)
        a, b = n * (n - 3) / ((n - 1) * (n - 2) * (n + 1)), n / ((n + 1) * (n - 2))
        squares, products = (
            np.bincount(lags(p).ravel(), terms.ravel())
            for terms in (matrix**2, np.outer(diagonal, diagonal))
        )
        w = self.weights(np.arange(p), self.bandwidths(p)[:, None])
        return np.asarray((g - w) ** 2 @ squares + (c * w - g) @ (a * squares + b * products))

    def prepare(self, pilot: Pilot) -> TaperInstance:
        base, _, floor = self.scaled(pilot)
        bandwidth, chosen = self.bandwidth, {}
        if bandwidth is None:
            risks = self.sure(base.matrix, pilot.sample_size("Choosing the bandwidth"))
            bandwidth = chosen["bandwidth"] = int(self.bandwidths(pilot.p)[risks.argmin()])
        weights = self.weights(lags(pilot.p), bandwidth)
        ridge = 1 / np.where(weights > 0, weights, 1.0) - 1
        return base.extended(
            TaperInstance, floor=floor, zeros=weights == 0, ridge=ridge, chosen=chosen
        )

    def penalty(self, instance: TaperInstance, solution: Matrix) -> float:
        return inner(instance.ridge * solution, solution) / 2

    def declare_penalty(self, instance: TaperInstance, X: Variable) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        pairs = np.nonzero(np.triu(instance.ridge))
        if not pairs[0].size:
            return 0.0, []
        return cp.sum_squares(cp.multiply(np.sqrt(instance.ridge[pairs]), X[pairs])), []

    def shrink(self, instance: TaperInstance, target: Matrix, step: float) -> Matrix:
        return np.where(instance.zeros, 0.0, target / (1 + step * instance.ridge))


@registry.problems.register("banding")
@dataclass(frozen=True, eq=False)
class Banding(LagWeighted):
    """A banded covariance matrix, for ordered variables: entries far from the diagonal are zeroed.

        minimise    ½‖X − A‖²
        subject to  Xᵢⱼ = 0 for |i − j| > k

    Bickel and Levina (2008); the bandwidth by Li and Zou (2016).
    """

    def bandwidths(self, p: int) -> Indices:
        return np.arange(p)

    def weights(self, lag: Indices, bandwidth: Indices | int) -> Array:
        return (lag <= bandwidth).astype(float)


@registry.problems.register("tapering")
@dataclass(frozen=True, eq=False)
class Tapering(LagWeighted):
    """A tapered covariance matrix, for ordered variables: entries fade away from the diagonal.

        Xᵢⱼ = wᵢⱼAᵢⱼ,   wᵢⱼ = min(1, (2 − 2|i − j|/k)₊),   k even

    That minimises ½‖X − A‖² + ½ Σ (1/wᵢⱼ − 1)Xᵢⱼ², with Xᵢⱼ = 0 where wᵢⱼ = 0. Cai, Zhang and Zhou
    (2010); the bandwidth by Yi and Zou (2013).
    """

    def validate(self) -> None:
        super().validate()
        if self.bandwidth and self.bandwidth % 2:
            raise InputError(f"The bandwidth of a taper must be even, not {self.bandwidth}.")

    def bandwidths(self, p: int) -> Indices:
        return 2 * np.arange(p)

    def weights(self, lag: Indices, bandwidth: Indices | int) -> Array:
        return np.asarray(np.clip(2 - 2 * lag / np.maximum(bandwidth, 1), 0, 1))
