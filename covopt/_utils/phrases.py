"""Pieces of messages."""

import difflib
from collections.abc import Iterable
from decimal import ROUND_CEILING, Context


def printable(label: object) -> str:
    """The label with control characters spelled out, so that a terminal shows it as text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(label))


def listing(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [printable(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def columns_named(labels: Iterable[object]) -> str:
    """'column a' or 'columns a and b'."""
    labels = list(labels)
    return f"column{'' if len(labels) == 1 else 's'} {listing(labels)}"


def rounded_up(value: float) -> str:
    """A threshold to five digits, never below the true one by more than rounding noise."""
    digits = Context(prec=5, rounding=ROUND_CEILING).create_decimal(f"{value:.10g}")
    return f"{float(digits):g}"


def choices_for(name: str, known: Iterable[object]) -> str:
    """A hint for a name that is not among the known ones."""
    names = [str(item) for item in known]
    close = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"The choices are {listing(names, 30)}."
