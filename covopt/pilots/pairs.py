"""Pairs of columns, and the rows in which both are observed."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import Indices, Mask, Matrix, floor_deficit, symmetric_part
from covopt._utils.errors import InputError
from covopt._utils.phrases import counted, listing
from covopt.core.pilot import Pilot
from covopt.core.table import Labels, Table

_ROUNDING = 1e-13


def pairs_where(selected: Mask, labels: Labels) -> list[tuple[Hashable, Hashable]]:
    return [(labels[i], labels[j]) for i, j in np.argwhere(np.triu(selected, 1)).tolist()]


def pairs_named(pairs: Sequence[tuple[Hashable, Hashable]]) -> str:
    """'2 pairs, (a, b) and (a, c)'."""
    return f"{counted(len(pairs), 'pair')}, {listing((f'({a}, {b})' for a, b in pairs), 4)}"


def pair_counts(rows: Table) -> Indices:
    """How many rows each pair of columns shares, which must be two or more."""
    n, p = rows.values.shape
    observed = ~np.isnan(rows.values)
    if observed.all():
        return np.full((p, p), n)
    ones = observed.astype(float)
    counts: Indices = (ones.T @ ones).astype(np.int64)
    if apart := pairs_where(counts < 2, rows.labels):
        raise InputError(
            f"Fewer than 2 rows are shared by {pairs_named(apart)}. Drop one column of each pair."
        )
    return counts


def shared_moments(values: Matrix, counts: Indices) -> tuple[Matrix, Matrix]:
    """Over the rows that columns i and j share: their covariance, and the variance of i."""
    observed = ~np.isnan(values)
    centred = np.where(observed, values - np.nanmean(values, axis=0), 0.0)
    if observed.all():
        covariance = centred.T @ centred / counts
        return covariance, np.broadcast_to(covariance.diagonal()[:, None], counts.shape)
    ones = observed.astype(float)
    means, squares = centred.T @ ones / counts, (centred**2).T @ ones / counts
    variances = squares - means**2
    variances[variances <= _ROUNDING * squares] = 0.0
    return symmetric_part(centred.T @ centred / counts - means * means.T), variances


def correlation_from(
    covariance: Matrix, variances: Matrix, labels: Labels
) -> tuple[Matrix, list[str]]:
    """The correlations for `shared_moments`, and a note on those that are undefined."""
    deviations = np.sqrt(variances)
    scale = deviations * deviations.T
    correlation = np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)
    np.fill_diagonal(correlation, 1.0)
    notes = []
    if flat := pairs_where(scale == 0, labels):
        notes.append(
            f"The correlation is set to 0 for {pairs_named(flat)}: one column is constant on the "
            "shared rows."
        )
    return np.clip(correlation, -1.0, 1.0), notes


def _of_pairs(counts: Indices) -> Indices:
    return counts[~np.tri(len(counts), dtype=bool)] if len(counts) > 1 else counts


def mean_count(counts: Indices) -> int:
    """The mean number of rows that a pair of columns shares."""
    return round(float(_of_pairs(counts).mean()))


def paired_pilot(
    matrix: Matrix,
    rows: Table,
    counts: Indices,
    recipe: Callable[[Any], Pilot],
    notes: Iterable[str] = (),
    **details: Any,
) -> Pilot:
    """A pilot whose entries rest on `counts` rows each. Its n is their mean over the pairs."""
    shared, n = _of_pairs(counts), mean_count(counts)
    notes = [*rows.notes, *notes]
    if shared.min() < len(rows.values):
        notes.append(
            f"Each pair uses the rows that it shares, {shared.min()} to {shared.max()} of "
            f"{len(rows.values)}; n is their mean, {n}."
        )
        notes += _indefiniteness(matrix)
    details["pair_counts"] = counts
    return Pilot(matrix, n, rows.labels, notes=notes, details=details, table=rows, recipe=recipe)


def _indefiniteness(matrix: Matrix) -> list[str]:
    deviations = np.sqrt(matrix.diagonal())
    deficit = floor_deficit(matrix / np.outer(deviations, deviations))
    note = (
        "The pairwise matrix is indefinite: its least eigenvalue is "
        f"{-deficit:.3g} on the correlation scale. NearestCorrelation repairs that."
    )
    return [note] if deficit else []
