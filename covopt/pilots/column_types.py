"""The types of column in a latent Gaussian copula: inferred, overridden, and turned into cuts."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for, columns_named, printable
from covopt.core.table import Labels

Types: TypeAlias = Mapping[Any, str] | Sequence[str] | str | None

MOST_LEVELS = {"continuous": np.inf, "truncated": np.inf, "binary": 2, "ternary": 3, "ordinal": 30}


class Margin(NamedTuple):
    """How a column shows its latent normal z: it jumps at the `cuts`, and rises above `ramp`."""

    cuts: Vector
    ramp: float


def infer_type(counts: Indices) -> str:
    """The type of a column whose distinct values, in increasing order, occur `counts` times."""
    levels, n = len(counts), counts.sum()
    if levels == n:
        return "continuous"
    if levels <= 3:
        return "binary" if levels == 2 else "ternary"
    if levels <= 10 and n >= 10 * levels:
        return "ordinal"
    piled_up = counts[0] > max(2, 0.05 * n, counts[1:].max())
    return "truncated" if piled_up else "continuous"


def column_types(counts: Sequence[Indices], labels: Labels, given: Types) -> list[str]:
    chosen = _by_position(given, labels)
    for j, kind in chosen.items():
        column = columns_named([labels[j]])
        if not isinstance(kind, str) or kind not in MOST_LEVELS:
            hint = choices_for(str(kind), MOST_LEVELS)
            raise InputError(f"There is no type {kind!r}, as given for {column}. {hint}")
        if len(counts[j]) > MOST_LEVELS[kind]:
            raise InputError(
                f"The type {kind} allows {MOST_LEVELS[kind]} distinct values, but {column} has "
                f"{len(counts[j])}."
            )
    return [chosen.get(j) or infer_type(counts[j]) for j in range(len(labels))]


def margin_of(counts: Indices, kind: str) -> Margin:
    if kind == "continuous":
        return Margin(np.empty(0), -np.inf)
    below = counts[:1] if kind == "truncated" else counts[:-1].cumsum()
    cuts = scipy.special.ndtri(below / counts.sum())
    return Margin(cuts, cuts[0] if kind == "truncated" else np.inf)


def _by_position(given: Types, labels: Labels) -> dict[int, str]:
    if given is None:
        return {}
    if isinstance(given, str):
        given = _parsed(given, len(labels))
    if not isinstance(given, Mapping):
        if len(given) != len(labels):
            raise InputError(f"types has {len(given)} entries for {len(labels)} columns.")
        return dict(enumerate(given))
    position = {str(label): j for j, label in enumerate(labels)}
    for label in map(str, given):
        if label not in position:
            hint = choices_for(label, position)
            raise InputError(f"types names {printable(label)}, which is not a column. {hint}")
    return {position[str(label)]: kind for label, kind in given.items()}


def _parsed(text: str, p: int) -> Mapping[str, str] | Sequence[str]:
    """'a=binary,b=ternary', or 'binary,ternary' in column order, or one type for all."""
    items = [item.strip() for item in text.split(",")]
    if "=" not in text:
        return items * p if len(items) == 1 else items
    if not all("=" in item for item in items):
        raise InputError(f"types must read like 'a=binary,b=ternary', not {text!r}.")
    split = (item.rpartition("=") for item in items)
    return {label.strip(): kind.strip() for label, _, kind in split}
