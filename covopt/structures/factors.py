"""Small tables that describe the variables or the rows: factors, groups and designs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covopt.core.arrays import Indices
from covopt.core.errors import InputError
from covopt.core.phrases import listing
from covopt.core.table import Labels, checked_labels


def named_columns(table: Any, noun: str, what: str) -> tuple[dict[str, Any], Labels]:
    """The columns of a frame, mapping or array by name, and the labels of its rows."""
    if isinstance(table, Mapping) or hasattr(table, "columns"):
        columns = {str(name): table[name] for name in getattr(table, "columns", table)}
    else:
        cells = np.array(table, dtype=object, ndmin=1)
        stack = cells[None] if cells.ndim == 1 else cells.T
        columns = {f"{noun} {k}": column for k, column in enumerate(stack)}
    shapes = {np.shape(np.array(column, dtype=object)) for column in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or not shape[0]:
        raise InputError(f"{what} must have one column a {noun}, and one row a variable.")
    return columns, checked_labels(table.index if hasattr(table, "loc") else None, shape[0])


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
