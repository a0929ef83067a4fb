"""Bounds v ≥ 0 and penalties λ|v| on parameters, for a primal-dual interior-point method.

A bounded parameter is one positive part. A penalised one is a difference a − b of two, which cost
λ each. Every part has the barrier −μ log(size), and a multiplier called its price. The parts are
eliminated from the Newton system, where they leave a slope and a diagonal.
"""

from typing import NamedTuple, Self

import numpy as np

from covopt._utils.arrays import Indices, Mask, Vector


class Parts(NamedTuple):
    """Part k adds signs[k]·sizes[k] to parameter owners[k], of `total` parameters in all."""

    total: int
    owners: Indices
    signs: Vector
    costs: Vector
    sizes: Vector
    prices: Vector

    @classmethod
    def of(cls, parameters: Vector, bounded: Mask, penalties: Vector, mu: float) -> Self:
        """For bounded parameters that are positive, and have no penalty."""
        single, split = np.flatnonzero(bounded), np.flatnonzero(penalties)
        owners = np.concatenate([single, split, split])
        signs = np.repeat([1.0, -1.0], [len(single) + len(split), len(split)])
        costs = penalties[owners]
        spare = np.divide(mu, costs, out=np.zeros(len(owners)), where=costs > 0)
        sizes = np.maximum(signs * parameters[owners], 0) + spare
        return cls(len(parameters), owners, signs, costs, sizes, mu / sizes)

    def _by_owner(self, values: Vector) -> Vector:
        return np.bincount(self.owners, values, self.total).astype(float)

    def _shares(self) -> Vector:
        """How a change of each parameter is divided between its parts."""
        compliance = self.sizes / self.prices
        return compliance / self._by_owner(compliance)[self.owners]

    def slopes(self, mu: float) -> Vector:
        """The derivative of cost and barrier in each part."""
        return self.costs - mu / self.sizes

    def newton_terms(self, mu: float) -> tuple[Vector, Vector]:
        """What the parts add to the gradient, and to the diagonal of the Hessian."""
        shares = self._shares()
        slope = self._by_owner(self.signs * shares * self.slopes(mu))
        return slope, self._by_owner(shares**2 * self.prices / self.sizes)

    def growth(self, change: Vector, mu: float) -> Vector:
        """The relative change of each part, in a Newton step that changes the parameters so."""
        # Two parts of one parameter can also move together.
        together = self._by_owner(self.slopes(mu))[self.owners] * (self.costs > 0)
        stiffness = self._by_owner(self.prices / self.sizes)[self.owners]
        moves: Vector = self.signs * self._shares() * change[self.owners] - together / stiffness
        return moves / self.sizes

    def barrier_change(self, growth: Vector, mu: float) -> float:
        return float(self.costs @ (self.sizes * growth) - mu * np.log1p(growth).sum())

    def zeros(self) -> Mask:
        """The parameters all of whose parts tend to zero with μ: they are below their prices."""
        unit = np.maximum(self.costs, 1.0)  # a high cost makes all sizes small and all prices large
        large = self._by_owner((self.sizes * unit > self.prices / unit).astype(float))
        zeros: Mask = np.isin(np.arange(self.total), self.owners) & (large == 0)
        return zeros
