"""A file's cells, each as a number, a missing value or a word."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from covopt._utils.arrays import Indices, Mask, Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named
from covopt.io.readers import Dialect, read_grid

__all__ = ["Cells", "Dialect", "names", "read_cells"]

_MISSING = frozenset(
    ("", ".", "..", "?", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none")
)
_TRUTH = {"true": 1.0, "false": 0.0}
_TO_POINT = {".": str.maketrans("−", "-"), ",": str.maketrans("−,.", "-.,")}
# The apostrophe that keeps a spreadsheet from running a label as a formula.
_TEXT_MARK = re.compile(r"^'(?=[-=+@])")


@dataclass(frozen=True, eq=False)
class Cells:
    """The `content` of each cell as the file has it, its value or NaN, and where it stands."""

    path: Path
    content: Any
    values: Matrix
    # The cells that are neither numbers nor missing.
    words: Mask
    row_numbers: Indices
    column_numbers: Indices
    # Whether the first row holds labels, if the format settles that.
    header: bool | None = None
    # What the file calls a row and a column of this grid.
    axes: tuple[str, str] = ("row", "column")

    def part(self, rows: Any, columns: Any) -> "Cells":
        return replace(
            self,
            content=self.content[rows][:, columns],
            values=self.values[rows][:, columns],
            words=self.words[rows][:, columns],
            row_numbers=self.row_numbers[rows],
            column_numbers=self.column_numbers[columns],
        )

    def transposed(self) -> "Cells":
        arrays = self.content.T, self.values.T, self.words.T, self.column_numbers, self.row_numbers
        return Cells(self.path, *arrays, False if self.header is False else None, self.axes[::-1])

    def places(self) -> list[int]:
        """Labels for columns that have none: their positions from 0, blank columns counted."""
        return [int(number - self.column_numbers[0]) for number in self.column_numbers]

    def gap_notes(self) -> tuple[str, ...]:
        """A blank column among unlabelled ones may be a variable without values."""
        blank = sorted(set(range(self.places()[-1])) - set(self.places()))
        return (f"Left out as empty: {columns_named(blank)}.",) if blank else ()

    def row_named(self, i: int) -> str:
        return f"{self.axes[0]} {self.row_numbers[i]}"

    def numbers(self, labels: Sequence[Hashable], hint: str = "") -> Matrix:
        """The values; a stray word is an error that names its cell."""
        for i, j in np.argwhere(self.words)[:1]:
            word = names([self.content[i, j]])[0]
            column = int(self.column_numbers[j]) if labels[j] == "" else labels[j]
            marks = (
                " Numbers must be plain, without thousands marks or units, and --decimal must "
                "name their decimal mark."
            )
            raise InputError(
                f"{self.path}, {self.row_named(i)}, {self.axes[1]} {column!r}: {word[:60]!r} is "
                "not a number. Correct it, or leave that variable out with --drop."
                + (hint or (marks if re.search(r"\d", word) else ""))
            )
        return np.ascontiguousarray(self.values)

    def title_hint(self) -> str:
        """Advice for an error, if several rows of text stand above the numbers."""
        counts = (~np.isnan(self.values)).sum(axis=1)
        header = int(np.argmax(counts > counts.max() / 2))
        while header > 0 and (counts[header] or not self.words[header].any()):
            header -= 1
        if header == 0 or self.axes[0] != "row":
            return ""
        row = self.row_numbers[header]
        return f" If the header is row {row}, give --skip-rows {row - 1}."


def names(cells: Iterable[Any]) -> list[str]:
    """Cells as labels: trimmed, with accents in one form, and with 1.0 in a workbook as 1."""
    texts = (f"{c:.15g}" if isinstance(c, float) else "" if c is None else str(c) for c in cells)
    return [_TEXT_MARK.sub("", unicodedata.normalize("NFC", text.strip())) for text in texts]


def read_cells(path: Path, dialect: Dialect, sheet: str | None = None) -> Cells:
    """All rows and columns that are not blank."""
    content, header = read_grid(path, dialect, sheet)
    if content.dtype == object:
        values, words, filled = _parsed(content, dialect.decimal)
    else:
        values, words, filled = content, np.zeros(content.shape, bool), np.ones(content.shape, bool)
    if not filled.any():
        below = f" below row {dialect.skip_rows}" if dialect.skip_rows else ""
        raise InputError(f"{path} is empty{below}.")
    rows, columns = (np.arange(size) + 1 for size in content.shape)
    cells = Cells(path, content, values, words, rows + dialect.skip_rows, columns, header)
    return _with_truth_values(cells.part(filled.any(axis=1), filled.any(axis=0)))


def _parsed(content: Any, decimal: str) -> tuple[Matrix, Mask, Mask]:
    """The values, where the words are, and which cells are not blank."""
    values = np.full(content.size, np.nan)
    words, filled = np.zeros(content.size, bool), np.ones(content.size, bool)
    marks, is_point = _TO_POINT[decimal], decimal == "."
    for k, cell in enumerate(content.flat):
        if not isinstance(cell, str):
            values[k], filled[k] = cell, cell is not None
            continue
        plain = cell if is_point and cell.isascii() else cell.translate(marks)
        try:
            # float() would take the ID 3_1 for 31.
            values[k] = float(plain.replace("_", "x"))
        except ValueError:
            text = cell.strip().lower()
            words[k], filled[k] = text not in _MISSING, text != ""
    shape = content.shape
    return values.reshape(shape), words.reshape(shape), filled.reshape(shape)


def _with_truth_values(cells: Cells) -> Cells:
    """TRUE and FALSE as 1 and 0, in the columns that have nothing else below their first row."""
    values, words = cells.values.copy(), cells.words.copy()
    for j in np.flatnonzero(np.isnan(values[1:]).all(axis=0)):
        rows = np.flatnonzero(words[:, j])
        truth = np.array([_TRUTH.get(n.lower(), np.nan) for n in names(cells.content[rows, j])])
        if not np.isnan(truth[rows > 0]).any():
            values[rows, j], words[rows, j] = truth, np.isnan(truth)
    return replace(cells, values=values, words=words)
