"""A sum of norms over nested groups: the penalty of convex banding and of varying banding.

    P(x) = Σₗ ‖Wₗx‖₂,   (Wₗx)ₘ = wₗₘxₘ for m ≤ l

Early entries are in more groups, so they vanish first. Jenatton, Mairal, Obozinski and Bach (2011).
"""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Mask, Matrix
from covopt.core.declaration import Expression
from covopt.formulations.covariance.effort import most_iterations

# Keeps the reweighting finite where a group vanishes.
_SMOOTHING = 1e-13
# Under unequal weights the entries fade geometrically, and never quite reach zero.
_FADED = 1e-7


class Shrunk(NamedTuple):
    """The proximal point, and a `dual` point u with ⟨u, x⟩ ≤ level·P(x) for every x."""

    point: Matrix
    dual: Matrix


class NestedNorm:
    """P of each row of a matrix, over the leading entries that `used` marks.

    `weights` is the lower triangular matrix wₗₘ, or None if all are 1. The last answer of `shrink`
    is kept as the start of the next, which changes its speed and not its meaning. All
    tolerances are relative to `least`, the size of the least entries that matter.
    """

    def __init__(self, used: Mask, weights: Matrix | None, least: float = 1.0) -> None:
        self._least, self._smoothing = least, _SMOOTHING * least**2
        self.used = used
        self.weights = weights
        self._squares = None if weights is None else weights**2
        self._last: Matrix | None = None

    def value(self, rows: Matrix) -> float:
        squares = rows**2
        sums = squares.cumsum(axis=1) if self._squares is None else squares @ self._squares.T
        return float(np.sqrt(sums[self.used]).sum())

    def declare(self, entries: Expression) -> Expression:
        """P of the used entries of one row, in cvxpy."""
        import cvxpy as cp

        count = entries.size
        weights = np.tri(count) if self.weights is None else np.tril(self.weights[:count, :count])
        copies = np.ones((count, 1)) @ cp.reshape(entries, (1, count), order="C")
        return cp.sum(cp.norm(cp.multiply(weights, copies), axis=1))

    def shrink(self, rows: Matrix, level: float, accuracy: float = 1e-9) -> Shrunk:
        """argmin ½‖x − y‖² + level·P(x) for each row y."""
        sizes = np.abs(rows) * self.used
        if self._squares is None or level == 0:
            point = _one_sweep(sizes, self.used, level)
            dual = sizes - point
        else:
            active = ~self.absorbed(rows, level)
            tolerances = accuracy * self._least, self._smoothing
            self._last, dual = _reweight(
                sizes * active, self.used & active, self._squares, level, self._last, *tolerances
            )
            dual = np.where(active, dual, sizes)
            point = self._last * np.logical_or.accumulate(self._last > _FADED * self._least, axis=1)
        signs = np.sign(rows)
        return Shrunk(np.where(self.used, signs * point + 0.0, rows), signs * dual)

    def absorbed(self, rows: Matrix, level: float) -> Mask:
        """The leading entries that their own groups absorb. Iterating only nears these zeros."""
        own = 1.0 if self.weights is None else self.weights.diagonal()
        return ~np.logical_or.accumulate(np.abs(rows) * self.used > level * own, axis=1)

    def proximal_gap(self, rows: Matrix, level: float) -> tuple[Matrix, float]:
        """The proximal point of rows ≥ 0 before it is rounded, and its duality gap.

        That is ½‖x + u − y‖² and what the smoothing costs, with no difference of large numbers.
        """
        point = self.shrink(rows, level).point
        if self._squares is None or self._last is None or level == 0:
            return point, 0.0
        active = self.used & ~self.absorbed(rows, level)
        x = self._last * active
        norms = np.sqrt(x**2 @ self._squares.T)
        smoothed = np.hypot(norms, self._smoothing)
        residual = (x + x * level * ((active / smoothed) @ self._squares) - rows) * active
        smoothing = norms * self._smoothing**2 / (smoothed * (smoothed + norms))
        return x, float((residual**2).sum() / 2 + level * smoothing.sum())


def _one_sweep(sizes: Matrix, used: Mask, level: float) -> Matrix:
    """With equal weights it is exact to shrink each group in turn, from the smallest."""
    before, after = sizes.T.copy(), np.zeros(len(sizes))
    for norms in before:
        np.hypot(after, norms, out=norms)
        after = np.maximum(norms - level, 0)
    factors = np.where(used, 1 - level / np.maximum(before.T, max(level, 1e-300)), 1.0)
    return np.asarray(sizes * factors[:, ::-1].cumprod(axis=1)[:, ::-1])


def _reweight(
    sizes: Matrix,
    used: Mask,
    squares: Matrix,
    level: float,
    start: Matrix | None,
    accuracy: float,
    smoothing: float,
) -> tuple[Matrix, Matrix]:
    """Iterate x ← y/(1 + c), cₘ = level·Σₗ wₗₘ²/‖Wₗx‖, with momentum on the scale of log x.

    At any x, x∘c = level·Σ Wₗ(Wₗx/‖Wₗx‖) is dual feasible, and stays so if entries are lowered.
    One sweep over the groups is not exact under unequal weights, and repeated sweeps crawl.
    """
    tiny = 1e-3 * smoothing
    x = previous = sizes + tiny if start is None else np.minimum(start, sizes + tiny)
    run = np.zeros((len(sizes), 1))
    for iteration in range(most_iterations(sizes.size + squares.size)):
        pulls = level * (used / np.sqrt(x**2 @ squares.T + smoothing**2)) @ squares
        dual = np.minimum(x * pulls, sizes)
        if iteration and (np.abs(x + dual - sizes) <= accuracy + 4 * EPS * sizes).all():
            break
        new = sizes / (1 + pulls) + tiny
        turned = ((new - x) * (new - previous) / x).sum(axis=1, keepdims=True) < 0
        run = np.where(turned, 0, run + 1)
        x, previous = np.minimum(new * (new / previous) ** (run / (run + 3)), sizes + tiny), new
    return x, dual
