"""Kendall's τ-a, and the ranks behind it."""

from typing import TYPE_CHECKING

import numpy as np

from covopt._utils.arrays import Indices, Matrix
from covopt._utils.threads import map_blocks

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


def value_counts(ranking: "Ranking", observed: Indices) -> list[Indices]:
    """For each column, with that many values observed: how often each occurs, from the least up."""
    n = len(ranking.level)
    columns = zip(np.ascontiguousarray(ranking.level.T), observed.tolist(), strict=True)
    return [np.bincount(levels)[int(count < n) :] for levels, count in columns]


def average_ranks(values: Matrix, ranking: "Ranking") -> Matrix:
    """Ranks from 1 among the observed values of each column; holes stay NaN."""
    ranks, holes = np.empty_like(values), np.isnan(values)
    for j, levels in enumerate(ranking.level.T):
        counts = np.bincount(levels)
        ranks[:, j] = (counts.cumsum() - (counts - 1) / 2)[levels]
    return np.where(holes, np.nan, ranks - holes.sum(axis=0))


def tau_a(values: Matrix, ranking: "Ranking", counts: Indices) -> Matrix:
    """The mean of sign(xₖ − xₗ) sign(yₖ − yₗ) over the pairs of shared rows; 1 on the diagonal."""
    sums = _concordance(ranking)
    observed = ~np.isnan(values)
    if not observed.all():
        # As the lowest level, holes add oₖ − oₗ to each sign, where o is 1 for what is observed.
        # Expanding the product leaves sums over single rows, which take that out again.
        ones, seen = observed.astype(float), counts.diagonal()
        balance = np.nan_to_num(2 * average_ranks(values, ranking) - 1 - seen)
        mixed = ones.T @ balance
        sums -= mixed + mixed.T + len(values) * counts - np.outer(seen, seen)
    tau: Matrix = sums / (counts * (counts - 1) / 2)
    np.fill_diagonal(tau, 1.0)
    return tau


def _concordance(ranking: "Ranking") -> Matrix:
    from covopt.pilots.kernels.concordance import add_concordance

    p, narrow = len(ranking.order), ranking.level.dtype
    lanes = p if p < 8 else (-(-p // 32) | 1) * 32  # whole vectors spare every loop its scalar tail
    bins = int(ranking.bin.max()) + 1
    totals = np.zeros((p, p), np.int64)

    def work(block: slice) -> None:
        for i in range(block.start, block.stop):
            add_concordance(ranking, i, bins, np.zeros(lanes, f"i{2 * narrow.itemsize}"), totals[i])

    map_blocks(work, p, 8)
    return (totals + totals.T).astype(float)
