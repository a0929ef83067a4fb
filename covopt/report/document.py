"""What a report is made of, in no particular format. All text in it is plain."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

from covopt._utils.phrases import printable


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str


@dataclass(frozen=True)
class Grid:
    """A table whose first column names the rows. Without a header it is a list of facts."""

    header: Sequence[Any] | None
    rows: Sequence[Sequence[Any]]
    caption: str = ""

    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers, which stand to the right."""
        columns = list(zip(*self.rows, strict=True))
        return [False, *(any(isinstance(v, Real) for v in column) for column in columns[1:])]


Block: TypeAlias = Paragraph | Bullets | Code | Picture | Grid


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    title: str
    verdict: str
    certified: bool
    sections: Sequence[Section]


def cell(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value) + 0.0:.4g}"
    return printable(value)
