"""Command-line options derived from signatures and docstrings."""

import argparse
import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from covopt.core.parameters import REQUIRED, Parameter, parameters_of
from covopt.core.registry import Registry

# What the data supply to pilots and structures.
_FROM_DATA = ("table", "p")


class Section:
    """A group of options, whose values come back as one mapping without those left out."""

    def __init__(self, parser: argparse.ArgumentParser, title: str) -> None:
        self._group = parser.add_argument_group(title)
        self._prefix = f"{title}."

    def add(self, parameters: Iterable[Parameter]) -> None:
        for parameter in parameters:
            self._add(parameter, _help(parameter), required=parameter.default is REQUIRED)

    def add_registry(self, entries: Registry, required: bool = False, option: str = "") -> None:
        """An option that names an entry, and the options of all entries."""
        option = option or entries.kind
        self._group.add_argument(
            f"--{option}",
            dest=f"{self._prefix}name",
            choices=list(entries),
            required=required,
            default=argparse.SUPPRESS,
        )
        shared: dict[str, dict[str, Parameter]] = {}
        for name in entries:
            for parameter in parameters_of(entries[name]):
                if parameter.name not in _FROM_DATA:
                    shared.setdefault(parameter.name, {})[name] = parameter
        for owners in shared.values():
            first = next(iter(owners.values()))
            choices = dict.fromkeys(choice for p in owners.values() for choice in p.choices)
            scope = "" if len(owners) == len(list(entries)) else f"For {', '.join(owners)}: "
            merged = Parameter(first.name, first.kinds, tuple(choices), first.default, first.help)
            self._add(merged, scope + _help(first), required=False, kind=option)

    def _add(self, parameter: Parameter, help: str, required: bool, kind: str = "data") -> None:
        name = parameter.name.replace("_", "-")
        settings = {
            "dest": self._prefix + parameter.name,
            "default": argparse.SUPPRESS,
            "help": help.replace("%", "%%"),
            "required": required,
            **_syntax(parameter),
        }
        try:
            self._group.add_argument(f"--{name}", **settings)
        except argparse.ArgumentError:  # the problem has an option of that name
            self._group.add_argument(f"--{kind}-{name}", **settings)

    def add_option(self, name: str, **settings: Any) -> None:
        """An option that no signature describes, in argparse's terms."""
        flag = name.replace("_", "-")
        self._group.add_argument(
            f"--{flag}", dest=self._prefix + name, default=argparse.SUPPRESS, **settings
        )

    def values(self, parsed: argparse.Namespace) -> dict[str, Any]:
        return {
            name.removeprefix(self._prefix): value
            for name, value in vars(parsed).items()
            if name.startswith(self._prefix)
        }


def _help(parameter: Parameter) -> str:
    unspoken = (
        parameter.default is REQUIRED or parameter.default is None or parameter.default is False
    )
    return parameter.help if unspoken else f"{parameter.help} Default: {parameter.default!r}."


def _syntax(parameter: Parameter) -> dict[str, Any]:
    kinds = set(parameter.kinds) - {type(None)}
    if kinds == {bool} and not parameter.choices:
        plain = parameter.default is False
        return {"action": "store_true" if plain else argparse.BooleanOptionalAction}
    if kinds == {list}:
        return {"action": "extend", "nargs": "+", "metavar": "NAME"}
    words = {float: "NUMBER", int: "N", bool: "yes|no", np.ndarray: "FILE", str: "TEXT"}
    forms = [*map(str, parameter.choices), *(words[k] for k in words if k in kinds)]
    return {"type": _converter(parameter), "metavar": "|".join(forms) or "VALUE"}


def _converter(parameter: Parameter) -> Callable[[str], Any]:
    """Text to a value where it reads as one. The parameter's own check reports what does not."""

    def convert(text: str) -> Any:
        answers = {"yes": True, "true": True, "no": False, "false": False}
        if bool in parameter.kinds and text.lower() in answers:
            return answers[text.lower()]
        for kind in (int, float):
            if kind in parameter.kinds or object in parameter.kinds:
                with contextlib.suppress(ValueError):
                    return kind(text)
        return next((choice for choice in parameter.choices if str(choice) == text), text)

    return convert
