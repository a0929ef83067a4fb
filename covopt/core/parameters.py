"""Parameters, read from a signature and its docstring, and checks on their values."""

import inspect
import re
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core.pilot import checked_symmetric
from covopt.core.table import (
    Labels,
    Positions,
    Table,
    as_numbers,
    as_square,
    as_table,
    order_of,
    row_labels,
)

REQUIRED = inspect.Parameter.empty

_SCALARS: dict[type, tuple[str, tuple[type, ...]]] = {
    bool: ("True or False", (bool, np.bool_)),
    int: ("a whole number", (Integral,)),
    float: ("a number", (Real,)),
    str: ("text", (str,)),
    list: ("a list", (list, tuple)),
    types.NoneType: ("None", (types.NoneType,)),
}


@dataclass(frozen=True)
class Parameter:
    """One argument of a problem, pilot or structure.

    `kinds` are the classes in its annotation (`np.ndarray` stands for any array or frame), and
    `choices` the literal values.
    """

    name: str
    kinds: tuple[type, ...]
    choices: tuple[Any, ...]
    default: Any
    help: str

    def check(self, value: Any) -> None:
        if self._accepts(value):
            return
        wanted = [repr(choice) for choice in self.choices] + [
            _SCALARS[kind][0] if kind in _SCALARS else f"of type {kind.__name__}"
            for kind in self.kinds
        ]
        given = repr(value) if np.isscalar(value) or value is None else type(value).__name__
        raise InputError(f"{self.name} must be {' or '.join(wanted)}, not {given}.")

    def _accepts(self, value: Any) -> bool:
        if isinstance(value, str | Integral) and value in self.choices:
            return True
        return any(_is_of_kind(value, kind) for kind in self.kinds)


class Checked:
    """For dataclasses: the fields are checked against their annotations on construction."""

    def __post_init__(self) -> None:
        for parameter in parameters_of(type(self)):
            parameter.check(getattr(self, parameter.name))
        self.validate()

    def validate(self) -> None:
        """Raise `InputError` for values that have the right type but make no sense."""


def _is_of_kind(value: Any, kind: type) -> bool:
    if kind is np.ndarray:
        return hasattr(value, "__array__") or isinstance(value, list | tuple)
    if kind in (int, float) and isinstance(value, bool):
        return False
    return isinstance(value, _SCALARS[kind][1] if kind in _SCALARS else kind)


def parameters_of(source: Callable[..., Any]) -> tuple[Parameter, ...]:
    """The arguments of a dataclass or function, with help from its 'Parameters' section."""
    return _read_parameters(source)


def arguments_of(made: Any) -> dict[str, Any]:
    """The values that a dataclass was made with."""
    return {p.name: getattr(made, p.name) for p in parameters_of(type(made))}


@cache
def _read_parameters(source: Any) -> tuple[Parameter, ...]:
    try:
        hints = typing.get_type_hints(source)
    except NameError:  # a plug-in whose annotations name types that only a type checker imports
        hints = {}
    described = _descriptions(source)
    return tuple(
        Parameter(
            name,
            *_kinds_and_choices(hints.get(name, Any)),
            argument.default,
            described.get(name, ""),
        )
        for name, argument in inspect.signature(source).parameters.items()
        if name != "constraints"
    )


def _kinds_and_choices(hint: Any) -> tuple[tuple[type, ...], tuple[Any, ...]]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    kinds: list[type] = []
    choices: list[Any] = []
    for member in typing.get_args(hint) if is_union else (hint,):
        origin = typing.get_origin(member) or member
        if origin is Literal:
            choices += typing.get_args(member)
        else:
            kinds.append(origin if isinstance(origin, type) and origin is not Any else object)
    return tuple(kinds), tuple(choices)


def _descriptions(source: Callable[..., Any]) -> dict[str, str]:
    described = {}
    for owner in reversed(getattr(source, "__mro__", (source,))):
        section = inspect.cleandoc(owner.__doc__ or "").partition("Parameters\n----------\n")[2]
        for name, text in re.findall(r"^(\w+).*\n((?: +.+\n?)+)", section, re.MULTILINE):
            described[name] = " ".join(text.split())
    return described


def headline(source: object) -> str:
    """The first line of the docstring."""
    return inspect.cleandoc(source.__doc__ or "").partition("\n")[0]


def formula(source: object) -> str:
    """The docstring, up to its parameters."""
    return inspect.cleandoc(source.__doc__ or "").partition("Parameters\n---")[0]


def require_nonnegative(**values: Any) -> None:
    """Each value, if given, is a finite number ≥ 0 or an array of them."""
    for name, value in values.items():
        numbers = as_numbers(0.0 if value is None else value, name)
        wrong = numbers[~(np.isfinite(numbers) & (numbers >= 0))]
        if wrong.size:
            raise InputError(f"{name} must be finite and not negative, not {listing(wrong, 3)}.")


def require_count(least: int = 1, **values: Any) -> None:
    """Each value is a whole number of at least `least`."""
    for name, value in values.items():
        if not _is_of_kind(value, int) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


def multiplied(value: Any, factor: float) -> Any:
    """An array, table or frame times a number, with the labels that it has."""
    # NumPy hands a pandas object back with its labels, and any other as a bare array.
    if isinstance(value, Table) or (hasattr(value, "columns") and not hasattr(value, "loc")):
        table = as_table(value)
        return Table(table.values * factor, table.labels)
    return np.multiply(value, factor)


def entrywise(value: Any, labels: Labels, name: str) -> Matrix:
    """A number or a symmetric matrix as one value an entry, matched to the data by label."""
    if np.ndim(value) == 0:
        return np.full((len(labels), len(labels)), float(value))
    square = checked_symmetric(as_square(value, name), name)
    order = order_of(square.labels, labels, name)
    return square.values[np.ix_(order, order)]


def columnwise(value: Any, labels: Labels, name: str) -> Vector:
    """A parameter with one value a variable; a series or a one-row table is matched by label."""
    values = as_numbers(value, name).ravel()
    own: Labels = Positions(range(len(values)))
    if hasattr(value, "iloc") and len(value) == len(values):
        own = row_labels(value)
    elif np.shape(value) == (1, len(values)):
        own = as_table(value, name).labels
    return values[order_of(own, labels, name)]
