"""An infeasible-start primal-dual interior-point method, in multiple precision.

    minimise    ½ xᵀPx + qᵀx − Σ weightₖ·log det sₖ
    subject to  sₖ = hₖ + Gₖx ∈ Kₖ

It takes Mehrotra's (1992) predictor and corrector in the direction of Helmberg, Rendl, Vanderbei
and Wolkowicz (1996). Log determinants enter as in Toh, Todd and Tütüncü's SDPT3.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from flint import arb

from stress_reference.cones import Cone
from stress_reference.numbers import max_abs, midpoints, precise, to_flint, to_numpy, zeros

MOST_STEPS = 200


class Point(NamedTuple):
    """The variables, and for each cone its slack and its multiplier. Also a step in them."""

    x: np.ndarray
    s: list[np.ndarray]
    z: list[np.ndarray]

    def moved(self, step: "Point", length: float) -> "Point":
        def along(value, change):
            return midpoints(value + change * arb(length))

        slacks, multipliers = map(along, self.s, step.s), map(along, self.z, step.z)
        return Point(along(self.x, step.x), list(slacks), list(multipliers))


class Newton:
    """The optimality conditions, linearised at a point.

    Px + q = Σ Gₖᵀzₖ,   sₖ = hₖ + Gₖx,   zₖ = (μ + weightₖ)·sₖ⁻¹
    """

    def __init__(self, P: np.ndarray, q: np.ndarray, cones: list[Cone], point: Point) -> None:
        self.cones, self.point = cones, point
        self.mu = complementarity(cones, point)
        self.dual_residual, hessian = P @ point.x + q, P.copy()
        self.primal_residuals, self.inverses, self.slopes = [], [], []
        for cone, s, z in zip(cones, point.s, point.z, strict=True):
            self.dual_residual[cone.columns] -= cone.adjoint(z)
            self.primal_residuals.append(cone.h + cone.apply(point.x) - s)
            self.inverses.append(midpoints(cone.inverse(s)))
            self.slopes.append((cone.slope_at(s), cone.slope_at(z)))
            hessian[np.ix_(cone.columns, cone.columns)] += cone.hessian(self.inverses[-1], z)
        self.hessian = to_flint(hessian)

    def infeasibility(self) -> float:
        return max(map(max_abs, self.primal_residuals))

    def gap(self) -> float:
        """The duality gap, to second order in the log determinants, and the dual residual."""
        degree = sum(cone.degree for cone in self.cones)
        return degree * self.mu + self.off_centre() + max_abs(self.dual_residual)

    def off_centre(self) -> float:
        """Σ tr (SZ/(μ + weight) − I)² over the log determinants."""
        total = 0.0
        for cone, s, z in zip(self.cones, self.point.s, self.point.z, strict=True):
            if cone.weight:
                ratio = cone.square(s) @ cone.square(z) / (arb(self.mu) + cone.weight)
                error = ratio - cone.square(cone.identity)
                total += float((error * error.T).sum())
        return total

    def step(self, share: float, predicted: Point | None = None) -> Point:
        """The step that leaves this share of μ and of the residuals."""
        removed = 1 - arb(share)
        right, parts = -self.dual_residual * removed, []
        for k, cone in enumerate(self.cones):
            inverse, z = self.inverses[k], self.point.z[k]
            aim = inverse * (arb(share * self.mu) + cone.weight) - z
            if predicted:
                aim -= cone.triple(inverse, predicted.s[k], predicted.z[k])
            residual = self.primal_residuals[k] * removed
            right[cone.columns] += cone.adjoint(aim - cone.triple(inverse, residual, z))
            parts.append((cone, inverse, z, aim, residual))
        dx = to_numpy(self.hessian.solve(to_flint(right[:, None]), algorithm="approx")).ravel()
        step = Point(dx, [], [])
        for cone, inverse, z, aim, residual in parts:
            step.s.append(midpoints(residual + cone.apply(dx)))
            step.z.append(midpoints(aim - cone.triple(inverse, step.s[-1], z)))
        return step

    def room(self, step: Point) -> float:
        """The length at which a step leaves the cones."""
        triples = zip(self.slopes, step.s, step.z, strict=True)
        least = min(min(primal(ds), dual(dz)) for (primal, dual), ds, dz in triples)
        return 1 / max(-least, 1e-9)

    def next_point(self) -> Point:
        predicted = self.step(0.0)
        reach = min(self.room(predicted), 1.0)
        # No cone's boundary holds a log determinant back, so μ must wait for it.
        share = max((1 - reach) ** 2, min(self.off_centre(), 0.5), 1e-4)
        step = self.step(share, predicted if reach > 0.1 else None)
        return self.point.moved(step, min((0.9 + 0.09 * reach) * self.room(step), 1.0))


def complementarity(cones: list[Cone], point: Point) -> float:
    """μ: the mean of s∘z over the cones that are only constraints."""
    plain = [k for k, cone in enumerate(cones) if not cone.weight]
    total = sum(point.s[k] @ point.z[k] for k in plain)
    return float(total) / sum(cones[k].degree for k in plain)


def iterates(P: np.ndarray, q: np.ndarray, cones: list[Cone], size: float) -> Iterator[Newton]:
    """The iterates from slacks of this size, which should exceed those of the optimum."""
    slack = size * max(1.0, *(max_abs(cone.h) for cone in cones))
    pulls = [slack * max_abs(P), size * max_abs(q), *(size * cone.weight for cone in cones)]
    multiplier = max(pulls) or 1.0
    point = Point(
        zeros(len(q)),
        [precise(slack * cone.identity) for cone in cones],
        [precise(multiplier * cone.identity) for cone in cones],
    )
    for _ in range(MOST_STEPS):
        try:
            newton = Newton(P, q, cones, point)
            yield newton
            point = newton.next_point()
        except (ZeroDivisionError, np.linalg.LinAlgError):  # the iterates diverge
            return
        if not newton.mu < 1e100:
            return
