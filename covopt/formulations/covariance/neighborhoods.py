"""The latent group norm over growing neighbourhoods in a graph: graph-guided banding's penalty.

Write X = V + Vᵀ off the diagonal. The entries of V lie in shells of equal distance, and the shells
in chains: one for each row if the groups are local, else one in all. Along a chain the norm has a
closed form: with t the decreasing fit to each shell's root mean square, it is 2 Σ count·t. The
norm of X is the least such sum over all V. Yan and Bien (2017).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import EPS, Indices, Matrix, inner, largest
from covopt.core.declaration import Expression, Variable
from covopt.formulations.covariance.effort import most_iterations

_MOST_SPLITS = 30


class NeighborhoodNorm:
    """`distances` is zero for the pairs that are in no group.

    The last V, `half`, and the last dual point are kept as the next start. `least` is the size
    of the least entries that matter.
    """

    def __init__(self, distances: Indices, local: bool, least: float = 1.0) -> None:
        self._accuracy = 1e-10 * least**2
        p, depth = len(distances), max(int(distances.max()), 1)
        chains = p if local else 1
        self.grouped = distances > 0
        # Entries in no group share one last shell, which is ignored.
        shells = depth * (np.arange(p)[:, None] % chains) + distances - 1
        self._shells: Indices = np.where(self.grouped, shells, chains * depth)
        self._shape = (chains, depth)
        self._counts = self._totals(np.ones((p, p)))
        self.half, self._dual = np.zeros((p, p)), np.zeros((p, p))

    def _totals(self, values: Matrix) -> Matrix:
        size = self._shape[0] * self._shape[1]
        totals = np.bincount(self._shells.ravel(), values.ravel(), size + 1)
        return np.asarray(totals[:-1].reshape(self._shape), dtype=float)

    def _pooled(self, matrix: Matrix) -> Matrix:
        from covopt.formulations.covariance.pooling import pooled_rms

        return pooled_rms(self._totals(matrix**2), self._counts)

    def _kept(self, matrix: Matrix, level: float) -> Matrix:
        """The share of each entry that the proximal map along the chains keeps."""
        shares = 1 - level / np.maximum(self._pooled(matrix), max(level, 1e-300))
        return np.asarray(np.append(shares, 0.0)[self._shells])

    def dual_norm(self, matrix: Matrix) -> float:
        """The largest root mean square of any group."""
        return largest(self._pooled(matrix))

    def within(self, matrix: Matrix, level: float) -> Matrix:
        """A symmetric matrix, scaled so that no group's root mean square exceeds the level."""
        factors = level / np.maximum(self._pooled(matrix)[:, :1], max(level, 1e-300))
        return np.asarray(matrix * np.minimum(factors, factors.T) * self.grouped)

    def shrink(self, target: Matrix, level: float) -> Matrix:
        """argmin ½‖X − target‖² + level·norm(X), by accelerated proximal gradient steps on V."""
        ahead = half = self.half
        run = 0
        for _ in range(most_iterations(target.size)):
            moved = (target + (ahead - ahead.T)) / 2
            new = moved * self._kept(moved, level / 2)
            step, advance, half = new - ahead, new - half, new
            if largest(step) <= max(self._accuracy, 2 * EPS * largest(new)):
                break
            run = 0 if inner(step, advance) < 0 else run + 1
            ahead = new + run / (run + 3) * advance
        result = half + half.T + 0.0
        self.half, self._dual = half, (target - result) / (level or np.inf)
        return result

    def cost(self, half: Matrix | None = None) -> float:
        """What the split X = V + Vᵀ costs; by default the last one that `shrink` found."""
        return 2 * inner(self._counts, self._pooled(self.half if half is None else half))

    def value(self, matrix: Matrix, level: float) -> float:
        """The norm of a matrix, from above: the cost of the best split X = V + Vᵀ that is found.

        The method of multipliers improves the split until a dual point confirms it.
        """
        matrix, least = matrix * self.grouped, np.inf
        symmetric = (matrix + matrix.T) / 2
        for _ in range(_MOST_SPLITS):
            sizes = np.abs(self.half) + 1e-300
            split = symmetric * (sizes / (sizes + sizes.T))
            least = min(least, self.cost(split))
            if least - inner(self.within(self._dual, 1.0), symmetric) <= 1e-8 * max(least, 1):
                break
            self.shrink(symmetric + level * self._dual, level)
        return least

    def declare(self, X: Variable) -> tuple[Expression, Sequence[Any]]:
        """The least ½ Σ Xᵢⱼ²/(mᵢⱼ + mⱼᵢ) + Σ mᵢⱼ, over m ≥ 0 that fall from shell to shell."""
        import cvxpy as cp

        rows, columns = np.nonzero(np.triu(self.grouped))
        filled = np.flatnonzero(self._counts)
        m, cost = cp.Variable(len(filled)), cp.Variable(len(rows))
        own, mirrored = np.searchsorted(filled, self._shells[[rows, columns], [columns, rows]])
        shared = m[own] + m[mirrored]
        cones = cp.SOC(cost + shared, cp.vstack([2 * X[rows, columns], cost - shared]))
        # Each shell is at least the next in its chain, and the last at least zero.
        followed = np.append(filled[1:] % self._shape[1] > 0, False)
        falling = m >= cp.multiply(followed, m[np.roll(np.arange(len(filled)), -1)])
        return cp.sum(cost) + self._counts.ravel()[filled] @ m, [cones, falling]
