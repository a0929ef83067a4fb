"""Small tables that describe the variables or the rows: factors, groups and designs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Indices
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core.table import Labels, checked_labels, is_unlabelled, order_of, row_labels


class Column(NamedTuple):
    """One value a variable, with the labels of those variables."""

    values: Any
    labels: Labels


def named_columns(table: Any, noun: str, what: str) -> dict[str, Column]:
    """The columns of a frame, mapping or array by name. Each series keeps its own labels."""
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        columns = {str(name): table[name] for name in getattr(table, "columns", table)}
    elif hasattr(table, "loc"):
        columns = {f"{noun} 0": table}
    else:
        cells = np.array(table, dtype=object, ndmin=1)
        stack = cells[None] if cells.ndim == 1 else cells.T
        columns = {f"{noun} {k}": column for k, column in enumerate(stack)}
    shapes = {np.shape(np.array(column, dtype=object)) for column in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        raise InputError(f"{what} must have one column a {noun}, and one row a variable.")
    named = {name: Column(column, row_labels(column)) for name, column in columns.items()}
    for column in named.values():
        checked_labels(column.labels, shape[0])
    return _aligned(named, noun)


def _aligned(columns: dict[str, Column], noun: str) -> dict[str, Column]:
    """The labelled columns in the order of the first, which data without labels will take."""
    labelled = {
        name: column for name, column in columns.items() if not is_unlabelled(column.labels)
    }
    if not labelled:
        return columns
    first = next(iter(labelled.values())).labels
    aligned = dict(columns)
    for name, (values, labels) in labelled.items():
        order = order_of(labels, first, f"The {noun} {name!r}")
        aligned[name] = Column(values.iloc[order], first)
    return aligned


def level_codes(levels: Any, what: str) -> tuple[Indices, list[str]]:
    """The number of each entry's level, and the levels in order of appearance."""
    values = np.asarray(levels, dtype=object)
    if values.ndim != 1 or not values.size:
        raise InputError(f"{what} must be a list of levels; its shape is {values.shape}.")
    words = [str(value) for value in values]
    if absent := [i for i, word in enumerate(words) if word in ("", "nan", "None", "<NA>", "NaT")]:
        raise InputError(f"{what} has no level in position {listing(absent)} (counted from 0).")
    number = {word: k for k, word in enumerate(dict.fromkeys(words))}
    return np.array([number[word] for word in words]), list(number)
