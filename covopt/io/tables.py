"""Matrices, and the values of parameters, in a grid of cells."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import counted, listing
from covopt.core.table import Table, checked_labels, frame_of
from covopt.io.cells import Cells, names
from covopt.io.selection import Selection, positions_of


def matrix_from(cells: Cells, selection: Selection) -> Table:
    """A square matrix or one triangle of it, with labels above it, beside it, both or neither."""
    above, beside = _matrix_labels(cells)
    body = cells.part(slice(-len(beside), None), slice(-len(above), None))
    columns = selection.positions(above)
    labels = checked_labels([above[j] for j in columns], len(columns))
    row_of = {label: i for i, label in enumerate(checked_labels(beside, len(beside)))}
    if rowless := [label for label in labels if label not in row_of]:
        raise InputError(f"{cells.path} has no row for {listing(rowless)}. Use --drop for them.")
    square = body.part([row_of[label] for label in labels], columns)
    values = square.numbers(labels, cells.title_hint())
    notes = cells.gap_notes() if above == cells.places() else ()
    given = ~np.isnan(values) & ~np.eye(len(values), dtype=bool)
    if not given.any() or (given & given.T).any():
        return Table(values, labels, notes)
    note = "The file has one triangle of the matrix; the other is its mirror image."
    return Table(np.where(given, values, values.T), labels, (*notes, note))


def _matrix_labels(cells: Cells) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
    """The labels of the columns and of the rows."""
    height, width = cells.values.shape
    top, left = names(cells.content[0]), names(cells.content[:, 0])
    corner_is_label = cells.header is not False and bool(np.isnan(cells.values[0, 0]))
    named = set(top[1:]) - {""}
    strangers = [label for label in left[1:] if label not in named]
    if corner_is_label and height > 1 and not strangers:
        return top[1:], left[1:]
    if height > 1 and top == [*left[1:], ""]:  # R's write.table leaves out the corner
        return top[:-1], left[1:]
    if corner_is_label and height == width > 1 and _is_numbering(left[1:]):
        return top[1:], top[1:]
    may_have_header = cells.header is not False and "" not in top
    if height == width + 1 and may_have_header and not cells.words[1:, 0].all():
        return top, top
    if width == height + 1 and np.isnan(cells.values[:, 0]).all() and "" not in left:
        return left, left
    if height == width and not corner_is_label:
        return cells.places(), cells.places()
    advice = cells.title_hint()
    if (
        not advice
        and corner_is_label
        and strangers
        and (len(strangers) < height - 1 or height == width)
    ):
        advice = f" The first column has {listing(map(repr, strangers), 3)}, unlike the first row."
    raise InputError(
        f"{cells.path} is not a square matrix with matching labels: it has "
        f"{counted(height, 'row')} and {counted(width, 'column')}."
        + (
            advice
            or " Is --separator right? A triangle needs its diagonal. For a table of observations, "
            "give --pilot sample and not --matrix."
        )
    )


def _is_numbering(labels: list[str]) -> bool:
    """Whether these are the row numbers that pandas or R write where rows have no names."""
    return any(labels == [str(first + i) for i in range(len(labels))] for first in (0, 1))


def column_from(cells: Cells, name: str) -> list[str]:
    """The text below a label in the first row, with "" where it is missing."""
    j = positions_of([name], cells.content[0])[0]
    missing = np.isnan(cells.values[1:, j]) & ~cells.words[1:, j]
    return list(np.where(missing, "", np.array(names(cells.content[1:, j]), dtype=object)))


def frame_from(cells: Cells) -> Any:
    """Named columns with one row a variable. A first column without a name holds their labels."""
    text = np.array([names(row) for row in cells.content], dtype=object)
    values = np.where(np.isnan(cells.values), text, cells.values.astype(object))
    if not (cells.header or cells.words[0].any() or text[0, 0] == ""):
        return values
    first = int(text[0, 0].lower() in ("", "variable"))
    labels = checked_labels(list(text[0, first:]), len(values.T) - first)
    return frame_of(values[1:, first:], text[1:, 0] if first else None, labels)


def array_from(cells: Cells) -> Table | Matrix:
    """A parameter's values: a matrix, a list with or without labels, or plain numbers."""
    height, width = cells.values.shape
    has_header = cells.header or (height > 1 and bool(np.isnan(cells.values[0]).all()))
    # As pandas writes a series, whose name and labels may be numbers.
    is_series = width == 2 and height > 2 and names(cells.content[0])[0] == ""
    body = cells.part(slice(int(has_header or is_series), None), slice(None))
    if is_series or (width == 2 and height > 1 and body.words[:, 0].all()):
        labels = checked_labels(names(body.content[:, 0]), len(body.values))
        return Table(body.part(slice(None), [1]).numbers([""]).T, labels)
    if has_header and (height == 2 or width == 1):
        labels = checked_labels(names(cells.content[0]), width)
        return Table(body.numbers(labels), labels)
    if height == width or cells.words.any() or has_header or _has_numeric_labels(cells):
        matrix = matrix_from(cells, Selection())
        # Labels that are read from a file are text.
        return matrix if isinstance(matrix.labels[0], str) else matrix.values
    return cells.values


def _has_numeric_labels(cells: Cells) -> bool:
    """Whether a row of numbers stands above a symmetric matrix."""
    below = cells.values[1:]
    is_square = cells.header is None and len(below) == len(below.T) > 1
    return is_square and np.allclose(below, below.T, equal_nan=True)
