"""The derivative of a bridge function τ = F(ρ), for any two margins.

By Price's theorem F′ = 2 E[∂h ∂h′], where h = sign(f(z) − f(z′)) for each column's map f. The
derivative ∂h is a sum of point masses: one at each cut, and one along z = z′ above the ramp. So F′
needs only bivariate normal probabilities, where F itself needs up to four dimensions.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import scipy

from covopt._utils.arrays import Array, Indices, Matrix, Vector
from covopt.pilots.column_types import Margin

_ROOT2 = np.sqrt(2.0)


def steps_of(margin: Margin) -> Matrix:
    """Rows (cut, low, high): h jumps by 1 at z = cut for z′ between low and high."""
    edges = np.array([-np.inf, *margin.cuts, margin.ramp])
    return np.column_stack([margin.cuts, edges[:-2], edges[2:]])


class Slopes:
    """F′ for pairs of the given margins."""

    def __init__(self, margins: Sequence[Margin]) -> None:
        self.ramps = np.array([margin.ramp for margin in margins])
        self.steps = np.full((len(margins), max(len(m.cuts) for m in margins), 3), np.nan)
        for steps, margin in zip(self.steps, margins, strict=True):
            steps[: len(margin.cuts)] = steps_of(margin)

    def __call__(self, first: Indices, second: Indices, rho: Matrix) -> Matrix:
        """Row k is for the margins first[k] and second[k], at the values rho[k]."""
        total = np.zeros_like(rho)
        has_step, has_ramp = ~np.isnan(self.steps[:, :, 0]), self.ramps < np.inf

        def step(margin: Indices, number: Indices) -> Array:
            return self.steps[margin, number].T[:, :, None]

        k, a, b = np.nonzero(has_step[first, :, None] & has_step[second, None, :])
        np.add.at(total, k, _step_step(step(first[k], a), step(second[k], b), rho[k]))
        for one, other in ((first, second), (second, first)):
            k, a = np.nonzero(has_step[one] & has_ramp[other, None])
            np.add.at(total, k, _step_ramp(step(one[k], a), self.ramps[other[k], None], rho[k]))
        k = np.flatnonzero(has_ramp[first] & has_ramp[second])
        total[k] += _ramp_ramp(self.ramps[first[k], None], self.ramps[second[k], None], rho[k])
        return 2 * total


def _step_step(one: Array, other: Array, rho: Matrix) -> Matrix:
    return _density(one[0], other[0], rho) * _rectangle(one[1:], other[1:], rho)


def _step_ramp(step: Array, ramp: Matrix, rho: Matrix) -> Matrix:
    """Given z = cut and w = w′, the pair z′ and (w + w′)/√2 is normal with correlation ρ/√2."""
    cut, variance = step[0], 2 - rho**2
    deviation = np.sqrt(2 * (1 - rho**2) / variance)
    between = (step[1:] - cut * rho**2 / variance) / deviation
    above = _ROOT2 * (ramp - cut * rho / variance) / deviation
    probability = _cdf(between[1], -above, -rho / _ROOT2) - _cdf(between[0], -above, -rho / _ROOT2)
    result: Matrix = _ROOT2 * _density(cut, 0.0, rho / _ROOT2) * probability
    return result


def _ramp_ramp(one: Matrix, other: Matrix, rho: Matrix) -> Matrix:
    return 2 * _density(0.0, 0.0, rho) * _cdf(-_ROOT2 * one, -_ROOT2 * other, rho)


def _density(x: Array | float, y: Array | float, rho: Array) -> Array:
    rest = 1 - rho**2
    return np.exp(-(x * x - 2 * rho * x * y + y * y) / (2 * rest)) / (2 * np.pi * np.sqrt(rest))


def _rectangle(xs: Array, ys: Array, rho: Array) -> Array:
    a, b, c, d = (_cdf(x, y, rho) for x, y in product(xs, ys))
    return a - b - c + d


def _cdf(x: Array, y: Array, rho: Array) -> Array:
    """The bivariate normal distribution function, by Owen's T (1956)."""
    x, y, rho = np.broadcast_arrays(x, y, rho)
    result: Array = scipy.special.ndtr(np.minimum(x, y))  # right if either limit is infinite
    finite = np.isfinite(x) & np.isfinite(y)
    x, y = (np.where(limit[finite] == 0, 1e-100, limit[finite]) for limit in (x, y))
    result[finite] = _half(x, y, rho[finite]) + _half(y, x, rho[finite]) - (x * y < 0) / 2
    return result


def _half(x: Vector, y: Vector, rho: Vector) -> Vector:
    wedge = scipy.special.owens_t(x, (y - rho * x) / (x * np.sqrt(1 - rho**2)))
    half: Vector = scipy.special.ndtr(x) / 2 - wedge
    return half
