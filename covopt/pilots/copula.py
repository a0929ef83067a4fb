"""The latent Gaussian copula, for columns of mixed type."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from covopt._utils.arrays import Mask, Matrix
from covopt._utils.phrases import listing
from covopt.core.pilot import Pilot
from covopt.core.table import Labels
from covopt.pilots.bridges import LIMIT, latent_correlation
from covopt.pilots.column_types import MOST_LEVELS, Types, column_types, margin_of
from covopt.pilots.observations import MissingOrPairwise, observations, pilot
from covopt.pilots.pairs import pair_counts, paired_pilot, pairs_named, pairs_where
from covopt.pilots.ranks import tie_notes
from covopt.pilots.tau import ranking_of, tau_a, value_counts


@pilot("latent")
def latent(
    table: Any,
    *,
    types: Types = None,
    correct_empty_cells: bool = False,
    missing: MissingOrPairwise = "refuse",
) -> Pilot:
    """The correlation matrix of the Gaussian variables behind columns of any type.

    Each column is an increasing function of a latent normal variable. A pair's Kendall τ-a is then
    F(ρ), for a bridge F that depends on the two types and their cuts. F is inverted to 1e-8, within
    ±0.999. The matrix may be indefinite. `details` has the `types`, the `cuts`, `tau`, and the
    pairs with `empty_cells` or `at_limit`. Fan, Liu, Ning and Zou (2017); Quan, Booth and Wells
    (2018); Yoon, Carroll and Gaynanova (2020).

    Parameters
    ----------
    types
        Types that replace the inferred ones, as in 'smoker=binary,dose=truncated': continuous,
        binary, ternary, ordinal, or truncated (zero-inflated). Also a mapping by label, a list with
        one type a column, or one type for all.
    correct_empty_cells
        For two binary columns, move half a row into an empty cell and keep the totals. Otherwise
        their correlation is ±0.999.
    missing
        Refuse a table with missing values, drop its incomplete rows, or use the rows that each
        pair of columns shares.
    """
    rows = observations(table, missing)
    labels, counts, ranking = rows.labels, pair_counts(rows), ranking_of(rows.values)
    frequencies = value_counts(ranking, counts.diagonal())
    kinds = column_types(frequencies, labels, types)
    margins = [margin_of(*column) for column in zip(frequencies, kinds, strict=True)]
    tau, empty = tau_a(rows.values, ranking, counts), _empty_cells(rows.values, kinds)
    two_levels = np.array([len(m.cuts) == 1 and m.ramp == np.inf for m in margins])
    two_by_two = empty & np.outer(two_levels, two_levels)
    correction = correct_empty_cells * two_by_two * np.sign(tau) / (counts - 1)
    matrix = latent_correlation(tau - correction, margins)

    empty_cells, at_limit = pairs_where(empty, labels), pairs_where(abs(matrix) == LIMIT, labels)
    continuous = np.array(kinds) == "continuous"
    notes = [_types_note(kinds, labels)]
    notes += tie_notes(frequencies, labels, "Consider the type ordinal or truncated.", continuous)
    if empty_cells:
        notes.append(
            f"The cross-table has an empty cell for {pairs_named(empty_cells)}, so the "
            f"correlation may be far off.{_remedy(correct_empty_cells) if two_by_two.any() else ''}"
        )
    if at_limit:
        notes.append(
            f"The correlation is set to ±{LIMIT} for {pairs_named(at_limit)}: τ is beyond what a "
            "smaller one gives."
        )
    return paired_pilot(
        matrix,
        rows,
        counts,
        partial(latent, types=kinds, correct_empty_cells=correct_empty_cells, missing=missing),
        notes,
        types=dict(zip(labels, kinds, strict=True)),
        cuts={label: margin.cuts for label, margin in zip(labels, margins, strict=True)},
        tau=tau,
        empty_cells=empty_cells,
        at_limit=at_limit,
    )


def _remedy(corrected: bool) -> str:
    if corrected:
        return " Half a row was moved into it for binary pairs."
    return " For binary pairs, see correct_empty_cells (--correct-empty-cells)."


def _types_note(kinds: Sequence[str], labels: Labels) -> str:
    groups = {
        kind: [label for label, own in zip(labels, kinds, strict=True) if own == kind]
        for kind in MOST_LEVELS
    }
    named = (f"{kind}: {listing(group)}" for kind, group in groups.items() if group)
    return f"Column types are {'; '.join(named)}."


def _empty_cells(values: Matrix, kinds: Sequence[str]) -> Mask:
    """The pairs that lack some combination of levels. A truncated column has two: least or more."""
    empty = np.zeros((len(kinds), len(kinds)), dtype=bool)
    columns = [j for j, kind in enumerate(kinds) if kind != "continuous"]
    if columns:
        groups = [_indicators(values[:, j], kinds[j]) for j in columns]
        indicators = np.vstack(groups, dtype=np.float32)
        starts = np.cumsum([0, *map(len, groups[:-1])])
        cells = np.logical_or.reduceat(indicators @ indicators.T == 0, starts, axis=0)
        empty[np.ix_(columns, columns)] = np.logical_or.reduceat(cells, starts, axis=1)
        np.fill_diagonal(empty, False)
    return empty


def _indicators(column: Matrix, kind: str) -> Mask:
    levels = np.unique(column[~np.isnan(column)])
    if kind == "truncated":
        return np.array([column == levels[0], column > levels[0]])
    return np.array(column == levels[:, None])
