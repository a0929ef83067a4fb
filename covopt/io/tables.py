"""Finding the labels and the numbers in a grid of cells."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix
from covopt.core.errors import InputError
from covopt.core.phrases import choices_for, columns_named, listing
from covopt.core.table import Table, checked_labels
from covopt.io.cells import Cells

# Such as 1,5 or $3 or 12%: meant as a number, so not to be left out as text.
_FORMATTED_NUMBER = re.compile(r"[-+−($€£\s]*\d[\d.,'’\s]*([eE][-+]?\d+)?[\s%€)]*")


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which columns to use.

    Parameters
    ----------
    columns
        Use only these columns, in this order. Without a header they are 0, 1, …
    drop
        Leave these columns out.
    """

    columns: list[str] | None = None
    drop: list[str] | None = None

    def positions(self, labels: Sequence[Hashable]) -> list[int]:
        names = [str(label) for label in labels]
        dropped = set(_find(self.drop or [], names))
        wanted = _find(self.columns, names) if self.columns else range(len(names))
        kept = [j for j in wanted if j not in dropped]
        if not kept:
            raise InputError("No columns are left to use.")
        return kept


def _find(wanted: list[str], names: list[str]) -> list[int]:
    """Positions by name. An entry that is no name may be a comma-separated list of them."""
    positions = []
    for entry in map(str, wanted):
        for name in [entry] if entry in names else map(str.strip, entry.split(",")):
            if name not in names:
                raise InputError(f"There is no column {name!r}. {choices_for(name, names)}")
            positions += [j for j, known in enumerate(names) if known == name]
    return positions


def table_from(cells: Cells, selection: Selection, header: bool | None) -> Table:
    """Observations in rows. Columns of text, such as names and dates, are left out and noted."""
    if header is None:
        header = _has_header(cells)
    labels = list(cells.text[0]) if header else list(range(cells.text.shape[1]))
    body = cells.part(slice(int(header), None), slice(None))
    if len(body.text) == 0:
        raise InputError(f"{cells.path} has a header but no rows.")
    positions, notes = selection.positions(labels), []
    if not selection.columns:
        if labels[0] == "" and positions[0] == 0:
            positions = positions[1:]
            notes.append("The first column has no name, and was taken as row labels.")
        text = _text_columns(body)
        if left_out := [labels[j] for j in positions if text[j]]:
            notes.append(f"Left out as text: {columns_named(left_out)}.")
        positions = [j for j in positions if not text[j]]
        if not positions:
            raise InputError(f"{cells.path} has no numeric columns. Is --separator right?")
        _refuse_row_numbers(body, positions[0], labels[positions[0]])
    kept = [labels[j] for j in positions]
    values = body.part(slice(None), positions).numbers(kept)
    _refuse_totals(values, body)
    if "" in kept:
        raise InputError(
            f"{cells.path}: column {labels.index('', 1) + 1} has no name. Give it one, or if there "
            "are lines above the header, give --skip-rows."
        )
    return Table(values, checked_labels(kept, len(kept)), tuple(notes))


def _has_header(cells: Cells) -> bool:
    """Yes if a word stands above numbers, or above nothing but row labels; else ask."""
    numeric_below = ~np.isnan(cells.values[1:]).all(axis=0)
    if (cells.words[0] & numeric_below).any() or cells.words[0].all() or cells.text[0, 0] == "":
        return True
    if np.isnan(cells.values[0]).all():
        raise InputError(f"{cells.path} starts with a title, not a header. Give --skip-rows.")
    raise InputError(
        f"The first row of {cells.path} is numeric, so it could be data or labels. Give "
        "--no-header or --header; if the file is a covariance or correlation matrix, --matrix."
    )


def _text_columns(body: Cells) -> list[bool]:
    words = body.words
    return [
        bool(np.isnan(body.values[:, j]).all() and words[:, j].any())
        and not any(map(_FORMATTED_NUMBER.fullmatch, body.text[:, j]))
        for j in range(words.shape[1])
    ]


def _refuse_row_numbers(body: Cells, position: int, label: Hashable) -> None:
    column = body.values[:, position]
    if len(column) > 4 and np.isfinite(column).all() and (np.diff(column) == 1).all():
        raise InputError(
            f"Column {label!r} counts up by one, like a row number or a year. Leave it out with "
            "--drop, or name the columns to use with --columns."
        )


def _refuse_totals(values: Matrix, body: Cells) -> None:
    """A last row of sums would swamp every covariance."""
    sums = np.nansum(values[:-1], axis=0)
    if len(values) > 3 and sums.all() and np.allclose(values[-1], sums, rtol=1e-3, atol=0):
        raise InputError(
            f"{body.path}, {body.axes[0]} {body.row_numbers[-1]} holds the totals of the "
            f"{body.axes[1]}s. Remove it."
        )


def matrix_from(cells: Cells, selection: Selection) -> Table:
    """A square matrix, with labels above it, beside it, both or neither."""
    height, width = cells.text.shape
    corner_is_label = bool(np.isnan(cells.values[0, 0]))
    labels_beside = corner_is_label and bool(np.isin(cells.text[1:, 0], cells.text[0, 1:]).all())
    if labels_beside and height > 1:
        above, beside = list(cells.text[0, 1:]), list(cells.text[1:, 0])
    elif height == width + 1:
        above = beside = list(cells.text[0])
    elif width == height + 1 and cells.words[:, 0].all():
        above = beside = list(cells.text[:, 0])
    elif height == width and not corner_is_label:
        above = beside = list(range(height))
    else:
        raise InputError(
            f"{cells.path} is not a square matrix with matching labels: it has {height} rows and "
            f"{width} columns. For a table of observations, give --pilot sample."
        )
    body = cells.part(slice(height - len(beside), None), slice(width - len(above), None))
    columns = selection.positions(above)
    labels = checked_labels([above[j] for j in columns], len(columns))
    row_of = {label: i for i, label in enumerate(checked_labels(beside, len(beside)))}
    if rowless := [label for label in labels if label not in row_of]:
        raise InputError(f"{cells.path} has no row for {listing(rowless)}. Use --drop for them.")
    return Table(body.part([row_of[label] for label in labels], columns).numbers(labels), labels)


def column_from(cells: Cells, name: str) -> list[str]:
    """The text below a label in the first row, with "" where it is missing."""
    body = np.where(cells.missing[1:], "", cells.text[1:])
    return list(body[:, _find([name], list(cells.text[0]))[0]])


def frame_from(cells: Cells) -> Any:
    """Named columns with one row a variable. A first column without a name holds their labels."""
    import pandas as pd

    values = np.where(cells.words | cells.missing, cells.text, cells.values.astype(object))
    if not (cells.words[0].any() or cells.text[0, 0] == ""):
        return values
    first = int(cells.text[0, 0].lower() in ("", "variable"))
    names = checked_labels(cells.text[0, first:], len(values.T) - first)
    return pd.DataFrame(values[1:, first:], cells.text[1:, 0] if first else None, list(names))


def array_from(cells: Cells) -> Table:
    """A parameter's values: a matrix, a list with or without labels, or plain numbers."""
    words = cells.words
    if words.shape[0] == 2 and words[0].all() and not words[1].any():
        return Table(cells.values[1:], tuple(cells.text[0]))
    if words.shape[1] == 2 and words[:, 0].all() and not words[:, 1].any():
        return Table(cells.values[:, 1:].T, tuple(cells.text[:, 0]))
    if words.any() or cells.text[0, 0] == "" or words.shape[0] == words.shape[1] + 1 > 2:
        return matrix_from(cells, Selection())
    return Table(cells.values, tuple(range(words.shape[1])))
