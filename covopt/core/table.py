"""Arrays and data frames as float64 values with column labels."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from covopt._utils.arrays import Array, Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named, listing

Labels: TypeAlias = tuple[Hashable, ...]

# The name of an index that a frame has only because pandas needs one.
_NO_INDEX = "covopt: no labels"


class Positions(tuple[Hashable, ...]):
    """0, 1, … in place of the labels of something that has none. It is matched by position."""


class DefaultIndex(tuple[Hashable, ...]):
    """0, 1, … from a pandas `RangeIndex`, which its owner may or may not mean as labels."""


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
    """A square table. Rows that carry the column labels are put in the columns' order.

    If only the rows have names, the columns take them.
    """
    data, beside = _without_row_labels(data)
    table = as_table(data, what)
    rows, columns = table.values.shape
    if rows != columns:
        raise InputError(
            f"{what} must be square, but it has {rows} rows and {columns} columns. "
            "For a table of observations, pass pilots.sample(table)."
        )
    if same_labels(beside, table.labels):
        return Table(table.values[order_of(beside, table.labels, what)], table.labels)
    if is_unlabelled(table.labels) and len({n for n in beside if isinstance(n, str)}) == rows:
        return Table(table.values, beside)
    return table


def _without_row_labels(data: Any) -> tuple[Any, Labels]:
    """A frame's values and its row labels: a first column that names the others, or the index."""
    if hasattr(data, "columns") and len(data.columns) == len(data) + 1 > 1:
        first, *others = checked_labels(data.columns, len(data.columns))
        if same_labels(data[first], others):
            return data[others], tuple(data[first])
    return data, row_labels(data) if hasattr(data, "loc") else ()


def row_labels(data: Any) -> Labels:
    """The index of a pandas series or frame. Anything else has only positions."""
    if not hasattr(data, "loc") or data.index.name == _NO_INDEX:
        return Positions(range(len(data)))
    return _as_labels(data.index)


def is_lookup(values: Any, count: int) -> TypeGuard[Mapping[Hashable, Any]]:
    """Whether this is a mapping, or a series other than one numbered 0, 1, …, count − 1."""
    if hasattr(values, "loc") and values.ndim == 1:
        return len(values) != count or not is_unlabelled(row_labels(values))
    return isinstance(values, Mapping)


def frame_of(values: Any, index: Any, columns: Sequence[Hashable]) -> Any:
    """A pandas frame. Without an index, its rows are matched by position."""
    import pandas as pd

    frame = pd.DataFrame(values, index, list(columns))
    return frame.rename_axis(_NO_INDEX) if index is None else frame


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
        return Positions(range(count))
    result = _as_labels(labels)
    if len(result) != count:
        raise InputError(f"There are {len(result)} labels for {count} columns.")
    if len(set(result)) < count:
        repeated = [label for label, times in Counter(result).items() if times > 1]
        raise InputError(f"Column labels must be distinct; repeated: {listing(repeated)}.")
    return result


def _as_labels(given: Any) -> Labels:
    labels = tuple(given.tolist() if hasattr(given, "tolist") else given)
    is_default = type(given).__name__ == "RangeIndex" and is_unlabelled(labels)
    return DefaultIndex(labels) if is_default else labels


def same_labels(one: Iterable[Hashable], other: Iterable[Hashable]) -> bool:
    """Whether the two differ at most in their order. Labels are compared as text."""
    return sorted(map(str, one)) == sorted(map(str, other))


def is_unlabelled(labels: Labels) -> bool:
    """Whether the labels are just the positions, as numbers or as a file's text."""
    return all(str(label) == str(position) for position, label in enumerate(labels))


def order_of(own: Labels, wanted: Labels, what: str) -> list[int]:
    """Where each wanted label stands among `own`; by position if either side has no labels."""
    if len(own) != len(wanted):
        raise InputError(f"{what} is for {len(own)} variables, but the data have {len(wanted)}.")
    if isinstance(own, Positions) or isinstance(wanted, Positions):
        return list(range(len(own)))
    if isinstance(own, DefaultIndex) and same_labels(own, wanted) and not is_unlabelled(wanted):
        raise InputError(
            f"{what} has pandas' default index 0, 1, …, and the columns have those numbers as "
            "labels in another order, so it could be meant by position or by label. Use "
            ".to_numpy() for the first, or .rename(str) on each axis for the second."
        )
    position = {str(label): j for j, label in enumerate(own)}
    missing = [label for label in wanted if str(label) not in position]
    if not missing:
        return [position[str(label)] for label in wanted]
    if is_unlabelled(own) or is_unlabelled(wanted):
        return list(range(len(own)))
    raise InputError(f"{what} is labelled, but lacks the data's {columns_named(missing)}.")
