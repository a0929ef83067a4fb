"""From Kendall's τ to the latent correlation ρ, by inverting each pair's bridge τ = F(ρ).

F is increasing, and is represented piecewise by polynomials. Up to |ρ| = 0.8 that is its power
series, whose coefficients are matrix products for all pairs at once. The few pairs beyond go on by
integrating F′ in θ = asin ρ, over panels that narrow towards the singularity at |ρ| = 1.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt._utils.threads import map_blocks
from covopt.pilots.bridge_slopes import Slopes, steps_of
from covopt.pilots.column_types import Margin

LIMIT = 0.999

_SERIES_REACH, _SERIES_DEGREE = 0.8, 128  # 0.8¹²⁹ is 3e-13
_PANELS, _NODES = 4, 18
_BLOCK = 64


def latent_correlation(tau: Matrix, margins: Sequence[Margin]) -> Matrix:
    """The ρ with F(ρ) = τ for every pair, or ±LIMIT where τ lies beyond F's range."""
    rho: Matrix = np.sin(np.pi / 2 * tau)  # right for two continuous columns
    order = np.argsort([not len(margin.cuts) for margin in margins], kind="stable")
    if with_cuts := sum(len(margin.cuts) > 0 for margin in margins):
        ordered, grid = [margins[j] for j in order], np.ix_(order, order)
        upper = np.triu(rho[grid], 1)
        upper[:with_cuts], misses = _by_series(tau[grid][:with_cuts], ordered)
        first, second = np.nonzero(misses)
        upper[first, second] = _by_panels(Slopes(ordered), first, second, misses[first, second])
        rho[grid] = upper + upper.T
    np.clip(rho, -LIMIT, LIMIT, out=rho)
    np.fill_diagonal(rho, 1.0)
    return rho


def _by_series(tau: Matrix, margins: Sequence[Margin]) -> tuple[Matrix, Matrix]:
    """Above the diagonal: ρ within the series' reach, and F(ρ) − τ where that was too short."""
    from covopt.pilots.kernels.series import hermite_coefficients, increasing_roots

    terms = np.array([hermite_coefficients(steps_of(m), m.ramp, _SERIES_DEGREE) for m in margins])
    of_degree = [terms[:, d**2 // 4 : (d + 1) ** 2 // 4] for d in range(1, _SERIES_DEGREE + 1)]
    rho, misses = np.zeros_like(tau), np.zeros_like(tau)

    def work(rows: slice) -> None:
        for start in range(rows.start, len(margins), _BLOCK):
            columns = slice(start, start + _BLOCK)
            shape = tau[rows, columns].shape
            series = np.empty((_SERIES_DEGREE + 1, *shape))
            series[0] = -tau[rows, columns]
            for coefficient, part in zip(series[1:], of_degree, strict=True):
                np.matmul(part[rows], part[columns].T, out=coefficient)
            found = increasing_roots(series.reshape(len(series), -1), -_SERIES_REACH, _SERIES_REACH)
            rho[rows, columns], misses[rows, columns] = (each.reshape(shape) for each in found)

    map_blocks(work, len(tau), _BLOCK)
    return np.triu(rho, 1), np.triu(misses, 1)


def _by_panels(slopes: Slopes, first: Indices, second: Indices, misses: Vector) -> Vector:
    """ρ for the pairs whose F, at the end of the series' reach, is off τ by `misses`."""
    from covopt.pilots.kernels.series import increasing_roots

    edges = np.pi / 2 - np.geomspace(np.arccos(_SERIES_REACH), np.arccos(LIMIT), _PANELS + 1)
    nodes = chebyshev.chebpts1(_NODES)
    signs, remaining = -np.sign(misses), np.abs(misses)
    sizes = np.full(len(misses), LIMIT)

    def work(block: slice) -> None:
        pairs = np.arange(block.start, block.stop)
        for low, high in pairwise(edges):
            middle, half = (low + high) / 2, (high - low) / 2
            theta = middle + half * nodes
            rates = slopes(first[pairs], second[pairs], np.outer(signs[pairs], np.sin(theta)))
            gain = _integral(nodes, (rates * np.cos(theta) * half).T)
            gain[0] -= remaining[pairs]
            roots, short = increasing_roots(gain, -1.0, 1.0)
            found = short >= 0
            sizes[pairs[found]] = np.sin(middle + half * roots[found])
            remaining[pairs] = -short
            pairs = pairs[~found]
            if not len(pairs):
                break

    map_blocks(work, len(misses), max(1, 4096 // slopes.steps.shape[1] ** 2))
    return np.asarray(signs * sizes)


def _integral(nodes: Vector, values: Matrix) -> Matrix:
    """For each column, the integral from −1 of its interpolating polynomial, in powers of x."""
    powers = np.linalg.solve(polynomial.polyvander(nodes, len(nodes) - 1), values)
    return np.ascontiguousarray(polynomial.polyint(powers, lbnd=-1), dtype=float)
