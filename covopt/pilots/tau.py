"""Kendall's τ-a, and the ranks behind it."""

from typing import TYPE_CHECKING

import numpy as np

from covopt.core.arrays import Indices, Matrix, Vector
from covopt.core.threads import map_blocks

if TYPE_CHECKING:
    from covopt.pilots.kernels.concordance import Ranking


def ranking_of(values: Matrix) -> "Ranking":
    """The order, levels and bins of every column. Its holes, if it has any, are level 0."""
    from covopt.pilots.kernels.concordance import Ranking, fill_ranking

    n = len(values)
    series = np.ascontiguousarray(np.fmax(values, -np.inf).T)
    level, bins = np.empty((2, *values.shape), np.int16 if n < 2**15 else np.int32)
    ranking = Ranking(np.argsort(series), level, bins, round(2.4 * n ** (1 / 3)))
    fill_ranking(series, ranking)
    return ranking


def level_counts(ranking: "Ranking") -> list[Indices]:
    """For each column, how many rows each level has."""
    return [np.bincount(column) for column in ranking.level.T]


def average_ranks(values: Matrix) -> Matrix:
    """Ranks from 1 among the observed values of each column; holes stay NaN."""
    ranking, holes = ranking_of(values), np.isnan(values)
    ranks = np.empty_like(values)
    for j, counts in enumerate(level_counts(ranking)):
        ranks[:, j] = (counts.cumsum() - (counts - 1) / 2)[ranking.level[:, j]]
    return np.where(holes, np.nan, ranks - holes.sum(axis=0))


def tied_share(values: Matrix) -> Vector:
    """The share of each column's pairs of observed values that are tied."""
    series = np.sort(values.T)
    repeats = series[:, 1:] == series[:, :-1]
    shares = np.zeros(len(series))
    for j in np.flatnonzero(repeats.any(axis=1)):
        counts = np.unique_counts(series[j][~np.isnan(series[j])]).counts
        shares[j] = counts @ (counts - 1) / (counts.sum() * (counts.sum() - 1))
    return shares


def tau_a(values: Matrix, counts: Indices) -> Matrix:
    """The mean of sign(xₖ − xₗ) sign(yₖ − yₗ) over the pairs of shared rows; 1 on the diagonal."""
    sums = _concordance(ranking_of(values))
    observed = ~np.isnan(values)
    if not observed.all():
        # As the lowest level, holes add oₖ − oₗ to each sign, where o is 1 for what is observed.
        # Expanding the product leaves sums over single rows, which take that out again.
        ones, seen = observed.astype(float), counts.diagonal()
        balance = np.nan_to_num(2 * average_ranks(values) - 1 - seen)
        mixed = ones.T @ balance
        sums -= mixed + mixed.T + len(values) * counts - np.outer(seen, seen)
    tau: Matrix = sums / (counts * (counts - 1) / 2)
    np.fill_diagonal(tau, 1.0)
    return tau


def _concordance(ranking: "Ranking") -> Matrix:
    from covopt.pilots.kernels.concordance import Scratch, add_concordance

    p, narrow = len(ranking.order), ranking.level.dtype
    lanes = p if p < 8 else -(-p // 32) * 32  # whole vectors spare every loop its scalar tail
    bins = int(ranking.bin.max()) + 1
    totals = np.zeros((p, p), np.int64)

    def work(block: slice) -> None:
        for i in range(block.start, block.stop):
            scratch = Scratch(
                keys=np.zeros((ranking.size, lanes), narrow),
                counts=np.zeros((bins, lanes), narrow),
                scores=np.zeros((bins, lanes), narrow),
                narrow=np.zeros(lanes, narrow),
                wide=np.zeros(lanes, f"i{2 * narrow.itemsize}"),
            )
            add_concordance(ranking, i, scratch, totals[i])

    map_blocks(work, p, 8)
    return (totals + totals.T).astype(float)
