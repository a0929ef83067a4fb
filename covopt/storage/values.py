"""Python values as JSON, with their arrays set aside. Nothing here can name code to run."""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from covopt.core.summary import Tabular, brief
from covopt.core.table import Positions, Table, frame_of, row_labels


@dataclass(frozen=True)
class Unstored:
    """Stands for an object that a file cannot hold, such as a function."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Rows(Tabular):
    content: list[list[Any]]

    def rows(self) -> list[list[Any]]:
        return self.content


class Encoder:
    """Whatever JSON lacks becomes an object with one key, a tag that starts with $."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def __call__(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.number | np.bool_) else value
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": str(value)}
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, Mapping) and all(map(_is_plain_key, value)):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            name = self._names.setdefault(id(value), f"{len(self._names)}.npy")
            self.arrays[name] = value
            return {"$array": name}
        tag, content = _taken_apart(value)
        return {tag: self(content)}


def _is_plain_key(key: Any) -> bool:
    return isinstance(key, str) and not key.startswith("$")


def _taken_apart(value: Any) -> tuple[str, Any]:
    if isinstance(value, tuple | range):
        return "$tuple", list(value)
    if isinstance(value, Mapping):
        return "$mapping", [list(pair) for pair in value.items()]
    if isinstance(value, datetime.date | np.datetime64):
        return "$date" if type(value) is datetime.date else "$time", str(value)
    if isinstance(value, Tabular):
        return "$rows", value.rows()
    if isinstance(value, Table):
        return "$table", [value.values, value.labels, value.notes]
    if scipy.sparse.issparse(value):
        entries = value.tocoo()
        return "$sparse", [entries.data, entries.row, entries.col, entries.shape]
    if hasattr(value, "columns"):
        index = None if isinstance(row_labels(value), Positions) else list(value.index)
        return "$frame", [np.asarray(value), index, list(value.columns)]
    if hasattr(value, "loc"):
        return "$series", [np.asarray(value), list(value.index)]
    if hasattr(value, "__array__"):
        return "$items", np.asarray(value).tolist()
    return "$unstored", brief(value)


def decoded(value: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [decoded(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    parts = {key: decoded(item, arrays) for key, item in value.items()}
    if all(map(_is_plain_key, parts)):
        return parts
    ((tag, content),) = parts.items()
    return arrays[content] if tag == "$array" else _BUILDERS[tag](content)


def _pandas() -> Any:
    import pandas

    return pandas


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    "$float": float,
    "$tuple": tuple,
    "$mapping": dict,
    "$date": datetime.date.fromisoformat,
    "$time": lambda text: _pandas().Timestamp(text),
    "$rows": Rows,
    "$table": lambda parts: Table(*parts),
    "$sparse": lambda parts: scipy.sparse.coo_array((parts[0], tuple(parts[1:3])), parts[3]),
    "$frame": lambda parts: frame_of(*parts).infer_objects(),
    "$series": lambda parts: _pandas().Series(*parts),
    "$items": lambda items: np.array(items, dtype=object if _has_text(items) else None),
    "$unstored": Unstored,
}


def _has_text(items: Any) -> bool:
    return any(isinstance(item, str) for item in np.array(items, dtype=object).flat)
