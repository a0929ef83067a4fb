"""Arrays and data frames as float64 values with column labels."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from covopt.core.arrays import Array, Matrix
from covopt.core.errors import InputError
from covopt.core.phrases import columns_named, listing

Labels: TypeAlias = tuple[Hashable, ...]


@dataclass(frozen=True, eq=False)
class Table:
    """Values with one label a column, and notes on what was done to them."""

    values: Matrix
    labels: Labels
    notes: tuple[str, ...] = ()
    # The row labels of a pandas frame.
    index: Any = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        return np.array(self.values, dtype=dtype, copy=copy)

    def labels_where(self, selected: Any) -> list[Hashable]:
        return [self.labels[j] for j in np.flatnonzero(selected)]


def as_table(data: Any, what: str = "The data") -> Table:
    """A private copy of a two-dimensional array or of a pandas or polars frame."""
    if isinstance(data, Table):
        return data
    values = _frame_values(data) if hasattr(data, "columns") else as_numbers(data, what)
    if values.ndim != 2 or values.size == 0:
        raise InputError(f"{what} must have rows and columns, but the shape is {values.shape}.")
    labels = checked_labels(getattr(data, "columns", None), values.shape[1])
    return Table(values, labels, index=data.index if hasattr(data, "loc") else None)


def as_square(data: Any, what: str) -> Table:
    """A square table. Rows that carry the column labels are put in the columns' order."""
    data, row_labels = _without_row_labels(data)
    table = as_table(data, what)
    rows, columns = table.values.shape
    if rows != columns:
        raise InputError(
            f"{what} must be square, but it has {rows} rows and {columns} columns. "
            "For a table of observations, pass pilots.sample(table)."
        )
    if sorted(map(str, row_labels)) == sorted(map(str, table.labels)):
        return Table(table.values[order_of(row_labels, table.labels, what)], table.labels)
    return table


def _without_row_labels(data: Any) -> tuple[Any, Labels]:
    """A frame's values and its row labels: a first column that names the others, or the index."""
    if hasattr(data, "columns") and len(data.columns) == len(data) + 1 > 1:
        first, *others = checked_labels(data.columns, len(data.columns))
        if sorted(map(str, data[first])) == sorted(map(str, others)):
            return data[others], tuple(data[first])
    return data, tuple(data.index) if hasattr(data, "loc") else ()


def as_numbers(data: Any, what: str) -> Array:
    try:
        if np.asarray(data).dtype.kind not in "biufO":
            raise TypeError(f"the type is {np.asarray(data).dtype}")
        if np.ma.isMaskedArray(data):
            data = np.ma.filled(data.astype(float), np.nan)
        return np.array(data, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be an array of real numbers: {error}.") from error


def _frame_values(frame: Any) -> Matrix:
    labels = checked_labels(frame.columns, len(frame.columns))
    # The types are asked first, because polars would turn dates into numbers.
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes):
        return np.array(frame, dtype=np.float64, order="C")
    columns, others = [], []
    for label in labels:
        try:
            columns.append(_column_values(frame[label]))
        except InputError:
            others.append(label)
    if others:
        stray = _stray_word(frame[others[0]], others[0])
        raise InputError(f"Not numeric: {columns_named(others)}.{stray} Drop or convert them.")
    return np.column_stack(columns)


def _column_values(column: Any) -> Array:
    if getattr(column.dtype, "kind", "O") in "biuf":
        # Nullable pandas types hold NA, which has to become NaN.
        column = column.to_numpy(dtype=float, na_value=np.nan)
    return as_numbers(column, "A column")


def _stray_word(column: Any, label: Hashable) -> str:
    for row, cell in enumerate(column):
        try:
            np.float64(cell)
        except (TypeError, ValueError):
            return f" Row {row} (counted from 0) of {label!r} holds {cell!r:.60}."
    return ""


def checked_labels(labels: Sequence[Hashable] | None, count: int) -> Labels:
    """Distinct labels, one a column; by default the positions 0, 1, …"""
    if labels is None:
        return tuple(range(count))
    result = tuple(labels.tolist() if hasattr(labels, "tolist") else labels)
    if len(result) != count:
        raise InputError(f"There are {len(result)} labels for {count} columns.")
    if len(set(result)) < count:
        repeated = [label for label, times in Counter(result).items() if times > 1]
        raise InputError(f"Column labels must be distinct; repeated: {listing(repeated)}.")
    return result


def is_unlabelled(labels: Labels) -> bool:
    """Whether the labels are just the positions, as numbers or as a file's text."""
    return all(str(label) == str(position) for position, label in enumerate(labels))


def order_of(own: Labels, wanted: Labels, what: str) -> list[int]:
    """Where each wanted label stands among `own`; by position if either side has no labels."""
    if len(own) != len(wanted):
        raise InputError(f"{what} is for {len(own)} variables, but the data have {len(wanted)}.")
    position = {str(label): j for j, label in enumerate(own)}
    missing = [label for label in wanted if str(label) not in position]
    if not missing:
        return [position[str(label)] for label in wanted]
    if is_unlabelled(own) or is_unlabelled(wanted):
        return list(range(len(own)))
    raise InputError(f"{what} is labelled, but lacks the data's {columns_named(missing)}.")
