"""Lower bounds on the likelihood from a half-space ⟨Y, X⟩ ≥ c that contains the whole model.

Over a half-space, minimising F involves only eigenvalues: minimise Σ g(xᵢ) subject to Σ yᵢxᵢ ≥ c.
g is concave above 2, so the minimiser has at most one xᵢ = t above 2, beside the largest y₁. Hence
F is at least the smaller of

    inside:   max over μ ≥ 0 of  μc − Σ g*(μyᵢ)
    outside:  min over t ≥ 2 of  g(t) + max over μ ≥ 0 of [ μ(c − y₁t) − Σ_{i>1} g*(μyᵢ) ].

Each μ gives a line in t. Where one line is used, g plus the line is concave, so its two ends bound
it. Any set of μ therefore gives a true bound, and more of them only tighten it.
"""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Vector
from covopt.structures.likelihood import CEILING, g, g_conjugate

_FIRST_MULTIPLIERS = np.append(0.0, 2.0 ** np.arange(-12, 6.1, 0.5))
_REFINEMENTS = 8
_FARTHEST = 1e150


class HalfSpace(NamedTuple):
    """The eigenvalues of Y in ascending order, and c."""

    eigenvalues: Vector
    level: float

    def delta2s_bound(self) -> float:
        """The Fenchel bound c − Σ g*(yᵢ) on F within Δ2S."""
        return max(0.0, self.level - float(g_conjugate(self.eigenvalues).sum()))

    def misses_delta2s(self, margin: float) -> bool:
        """On Δ2S, ⟨Y, X⟩ ≤ 2 tr Y₊."""
        return self.level - CEILING * float(np.maximum(self.eigenvalues, 0).sum()) > margin

    def global_bound(self, goal: float = np.inf) -> float:
        """A bound on F over all positive definite X. Refinement stops once it reaches `goal`."""
        multipliers, best = _FIRST_MULTIPLIERS, 0.0
        for _ in range(_REFINEMENTS):
            bound, weakest = self._bound_from(multipliers)
            if bound >= goal or abs(bound - best) < 1e-10:
                return bound
            best = max(best, bound)
            around = multipliers[max(weakest - 2, 0) : weakest + 3]
            middles = around[:-1, None] + np.diff(around)[:, None] * np.arange(1, 5) / 5
            multipliers = np.union1d(multipliers, middles)
        return best

    def _bound_from(self, multipliers: Vector) -> tuple[float, int]:
        """The bound, and the position of the multiplier near which it is decided."""
        top = self.eigenvalues[-1]
        conjugates = g_conjugate(np.outer(multipliers, self.eigenvalues))
        heights = multipliers * self.level - conjugates[:, :-1].sum(axis=1)
        inside = heights - conjugates[:, -1]
        best_inside = float(inside.max()), int(inside.argmax())
        if top <= 0:  # raising t then helps nothing, so the minimiser is inside
            return best_inside
        # Line k serves from ends[k] up to ends[k − 1], where it crosses its neighbours.
        crossings = np.diff(heights) / np.maximum(np.diff(multipliers) * top, 1 / _FARTHEST)
        ends = np.minimum.accumulate(np.clip(np.append(crossings, 0.0), CEILING, _FARTHEST))
        outside = g(ends) + heights - multipliers * top * ends
        upper_ends = g(ends[:-1]) + heights[1:] - multipliers[1:] * top * ends[:-1]
        # The line of μ = 0 is zero, and g rises: its lower end alone bounds it.
        outside[1:] = np.where(ends[:-1] > CEILING, np.minimum(outside[1:], upper_ends), np.inf)
        return min(best_inside, (float(outside.min()), int(outside.argmin())))
