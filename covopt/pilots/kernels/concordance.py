"""Σ sign(xₖ − xₗ) sign(yₖ − yₗ) over k < l, for all pairs of columns, in O(n^(4/3)) each.

Each column's sorted rows are cut into bins of about n^(1/3), never within a tie. Two rows then

- share a bin of x: they are compared directly, by the levels of y;
- share a bin of y only: they are compared directly, by the bins of x;
- share no bin: the table of bin against bin counts them.

Unlike a merge sort, all three run on many columns at once, in the processor's vector lanes.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covopt._utils.arrays import Indices
from covopt._utils.jit import kernel, part

Integers: TypeAlias = NDArray[np.signedinteger[Any]]


class Ranking(NamedTuple):
    """`order[j]` sorts column j; `level[k, j]` numbers its distinct values, `bin[k, j]` its bins.

    A bin has at most `size` rows, unless all of them are tied.
    """

    order: Indices
    level: Integers
    bin: Integers
    size: int


class Scratch(NamedTuple):
    """One lane a column. Only `wide` can hold n²; all else has the type of the levels."""

    keys: Integers
    counts: Integers
    scores: Integers
    narrow: Integers
    wide: Integers
    earlier: Integers


@kernel
def fill_ranking(series: Any, ranking: Ranking) -> None:
    """Number the levels and bins of each row of `series`, given its order."""
    n = series.shape[1]
    for j in range(len(series)):
        order, values = ranking.order[j], series[j]
        start, level, current, opened = 0, 0, 0, 0
        while start < n:
            stop = start + 1
            while stop < n and values[order[stop]] == values[order[start]]:
                stop += 1
            if stop - opened > ranking.size and start > opened:
                current, opened = current + 1, start
            for k in range(start, stop):
                ranking.level[order[k], j], ranking.bin[order[k], j] = level, current
            start, level = stop, level + 1


@part
def _flush(partial: Integers, totals: Indices) -> None:
    for j in range(len(totals)):
        totals[j] += partial[j]
        partial[j] = 0


@part
def _compare_within(ranking: Ranking, i: int, rows: Indices, scratch: Scratch) -> None:
    """Add the signs among the rows of one bin of column i to `narrow`."""
    keys, signs = scratch.keys, scratch.narrow
    narrow, smaller = keys.dtype.type, 0
    for k in range(len(rows)):
        x, bins, levels = keys[k], ranking.bin[rows[k]], ranking.level[rows[k]]
        for j in range(len(bins)):
            x[j] = (bins[j] & scratch.earlier[j]) | (levels[j] & ~scratch.earlier[j])
        if x[i] != keys[smaller, i]:
            smaller = k
        # Four rows a pass. Those past `smaller` are replaced by the row itself, which adds 0.
        for first in range(0, smaller, 4):
            a = keys[first]
            b = keys[first + 1 if first + 1 < smaller else k]
            c = keys[first + 2 if first + 2 < smaller else k]
            d = keys[first + 3 if first + 3 < smaller else k]
            for j in range(len(signs)):
                # sign(x − y) = x − clip(y, x − 1, x + 1). The casts keep the lanes narrow.
                low, high = narrow(x[j] - 1), narrow(x[j] + 1)
                clipped = min(max(a[j], low), high) + min(max(b[j], low), high)
                clipped += min(max(c[j], low), high) + min(max(d[j], low), high)
                signs[j] += 4 * x[j] - clipped


@part
def _tabulate(bins: Integers, first: int, rows: Indices, counts: Integers) -> None:
    """counts[c, j − first] = how many of the rows are in bin c of column j."""
    whole = len(rows) // 4 * 4
    for k in range(0, whole, 4):
        a, b = bins[rows[k], first:], bins[rows[k + 1], first:]
        c, d = bins[rows[k + 2], first:], bins[rows[k + 3], first:]
        for j in range(len(a)):
            counts[np.uintp(a[j]), j] += 1
            counts[np.uintp(b[j]), j] += 1
            counts[np.uintp(c[j]), j] += 1
            counts[np.uintp(d[j]), j] += 1
    for row in rows[whole:]:
        a = bins[row, first:]
        for j in range(len(a)):
            counts[np.uintp(a[j]), j] += 1


@part
def _compare_across(size: int, later: int, scratch: Scratch) -> None:
    """Add to `wide` the signs between the `size` tabulated rows and those of earlier bins.

    scores[c, j] is the sum of sign(c − bin in column j) over the rows so far.
    """
    lanes = min((later + 15) // 16 * 16, len(scratch.narrow))
    balance, signs = scratch.narrow, scratch.wide
    wide = signs.dtype.type  # run uncompiled, a product keeps the type of its factors
    for j in range(lanes):
        balance[j] = -size
    for c in range(len(scratch.counts)):
        counts, scores = scratch.counts[c], scratch.scores[c]
        for j in range(lanes):
            count, score, before = counts[j], scores[j], balance[j]
            signs[j] += wide(count) * score
            scores[j], balance[j], counts[j] = score + before + count, before + 2 * count, 0
    for j in range(lanes):
        balance[j] = 0


@kernel
def add_concordance(ranking: Ranking, i: int, bins: int, wide: Integers, totals: Indices) -> None:
    """Column i's share of the sums: the whole is the matrix of `totals` plus its transpose."""
    lanes, narrow = len(wide), ranking.level.dtype
    scratch = Scratch(
        np.zeros((ranking.size, lanes), narrow),
        np.zeros((bins, lanes), narrow),
        np.zeros((bins, lanes), narrow),
        np.zeros(lanes, narrow),
        np.zeros(lanes, wide.dtype),
        np.zeros(lanes, narrow),
    )
    scratch.earlier[:i] = -1
    order, start = ranking.order[i], 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and ranking.bin[order[stop], i] == ranking.bin[order[start], i]:
            continue
        rows, start = order[start:stop], stop
        if ranking.level[rows[0], i] != ranking.level[rows[-1], i]:
            _compare_within(ranking, i, rows, scratch)
            _flush(scratch.narrow, totals)
        _tabulate(ranking.bin, i + 1, rows, scratch.counts)
        _compare_across(len(rows), len(totals) - i - 1, scratch)
        _flush(scratch.wide, totals[i + 1 :])
