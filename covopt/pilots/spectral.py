"""Pilots that shrink whole rows, or their differences. They are positive semidefinite."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, symmetric_part
from covopt.core.pilot import Pilot
from covopt.pilots.observations import Missing, observations, pilot
from covopt.pilots.self_tuning import checked_strength, huber_centred, robust_pilot

_DISTANCES_AT_ONCE = 2**20


@pilot("fourth-moment")
def fourth_moment(
    table: Any,
    *,
    row_norm: Literal["l4", "l2"] = "l4",
    strength: float | None = None,
    missing: Missing = "refuse",
) -> Pilot:
    """The covariance matrix of rows that are shrunk to a greatest length.

        A = (1/n) Σₖ min(1, τ/uₖ) xₖxₖᵀ,   uₖ = ‖xₖ‖²,   Σₖ min(uₖ²/τ², 1) = t

    The columns are first centred at their Huber means. Without a root, nothing is shrunk. τ is in
    `details["level"]`. The columns should be on comparable scales.

    Parameters
    ----------
    row_norm
        The ℓ4 norm of Fan, Wang and Zhu (2021), or the Euclidean norm of Minsker (2018).
    strength
        The t of the self-tuning rule; a larger one clips more. By default log 2p + log n, but log n
        for the huber and truncated pilots.
    missing
        Refuse a table with missing values, or drop its incomplete rows. The sample, rank and latent
        pilots can also use the rows that each pair of columns shares.
    """
    from covopt.pilots.kernels.clipping import clipped_means

    rows = observations(table, missing)
    n, p = rows.values.shape
    t = checked_strength(strength, np.log(2 * p * n))
    series, _ = huber_centred(rows.values)
    sizes = np.linalg.norm(series**2, {"l4": 2, "l2": 1}[row_norm], axis=0)
    level = float(clipped_means(sizes[None], t, False)[1][0]) if t < n else np.inf
    series *= np.sqrt(_weights(sizes, level))
    recipe = partial(fourth_moment, row_norm=row_norm, strength=strength, missing=missing)
    return robust_pilot(series @ series.T / n, rows, recipe, level=level)


@pilot("u-covariance")
def u_covariance(
    table: Any, *, strength: float | None = None, missing: Missing = "refuse"
) -> Pilot:
    """The spectrum-wise truncated U-statistic, which needs no estimate of the mean.

        A = mean of min(1, τ/h) yyᵀ/2,   y = xₖ − xₗ,   h = ‖y‖²/2,   over the pairs k < l

    τ, in `details["level"]`, solves mean min(h²/τ², 1) = t/⌊n/2⌋. Without a root, nothing is
    truncated and A is the sample covariance with divisor n − 1. The columns should be on comparable
    scales. Fan, Ke, Sun and Zhou (2019).

    Parameters
    ----------
    strength
        The t of the self-tuning rule; a larger one clips more. By default log 2p + log n.
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    rows = observations(table, missing)
    n, p = rows.values.shape
    t = checked_strength(strength, np.log(2 * p * n))
    differences = _Differences(rows.values)
    level = differences.level(t / (n // 2))
    recipe = partial(u_covariance, strength=strength, missing=missing)
    return robust_pilot(differences.scatter(level) / (n * (n - 1)), rows, recipe, level=level)


def _weights(sizes: Matrix, level: float) -> Matrix:
    return np.divide(level, sizes, out=np.ones_like(sizes), where=sizes > level)


class _Differences:
    """Sums over all pairs of rows, without visiting most of them.

    Two rows within √(τ/2) of the centre have h ≤ τ, so the sums over that core follow from its
    moments. Only the few rows outside it are compared with the others.
    """

    def __init__(self, values: Matrix) -> None:
        centred = values - np.median(values, axis=0)
        sizes = np.einsum("ij,ij->i", centred, centred)
        farthest_first = np.argsort(-sizes)
        self.rows, self.sizes = centred[farthest_first], sizes[farthest_first]

    def level(self, share: float) -> float:
        """The τ with mean min(h²/τ², 1) = share, by Newton's method in 1/τ², which is finite."""
        if share >= 1:
            return np.inf
        budget = share * len(self.rows) * (len(self.rows) - 1) / 2
        level, solved_for = np.inf, -1
        while True:
            truncated, squares = self._tally(level)
            if truncated <= solved_for or truncated >= budget:
                return level
            if squares == 0:
                return np.inf
            level, solved_for = float(np.sqrt(squares / (budget - truncated))), truncated

    def scatter(self, level: float) -> Matrix:
        """Σ min(1, τ/h) yyᵀ."""
        core = self._core(level)
        total = len(core) * (core.T @ core)
        degrees = np.zeros(len(self.rows))
        for block, halves in self._outer_pairs(level):
            weights = _weights(halves, level) * (halves > 0)
            # Expanding yyᵀ would cancel for two far rows that are close to each other.
            close = (halves > 0) & (halves < 1e-6 * self.sizes[block, None])
            for k in np.flatnonzero(close.any(axis=1)):
                y = self.rows[close[k]] - self.rows[block][k]
                total += (y.T * weights[k, close[k]]) @ y
            weights[close] = 0.0
            degrees += weights.sum(axis=0)
            degrees[block] += weights.sum(axis=1)
            total -= 2 * self.rows[block].T @ (weights @ self.rows)
        return symmetric_part(total + (self.rows.T * degrees) @ self.rows)

    def _tally(self, level: float) -> tuple[int, float]:
        """How many pairs have h > τ, and Σ h² over the others."""
        core = self._core(level)
        sizes = np.einsum("ij,ij->i", core, core)
        gram = core.T @ core if len(core) > core.shape[1] else core @ core.T
        squares = (len(core) * sizes @ sizes + sizes.sum() ** 2 + 2 * np.vdot(gram, gram)) / 4
        truncated = 0
        for _, halves in self._outer_pairs(level):
            kept = halves[halves <= level]
            truncated += halves.size - kept.size
            squares += kept @ kept
        return truncated, float(squares)

    def _outside(self, level: float) -> int:
        return int(np.count_nonzero(self.sizes > level / 2))

    def _core(self, level: float) -> Matrix:
        """The rows of the core, about their own mean; exactly zero if they are all equal."""
        core = self.rows[self._outside(level) :]
        core = core - core[:1]
        return core - core.mean(axis=0) if len(core) else core

    def _outer_pairs(self, level: float) -> Iterator[tuple[slice, Matrix]]:
        """Blocks of rows outside the core, with their h to each later row and 0 to the rest."""
        outside, step = self._outside(level), max(1, _DISTANCES_AT_ONCE // len(self.rows))
        for start in range(0, outside, step):
            block = slice(start, min(start + step, outside))
            squares = scipy.spatial.distance.cdist(self.rows[block], self.rows, "sqeuclidean")
            yield block, np.triu(squares, start + 1) / 2
