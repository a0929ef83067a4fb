"""A delimited text file as a grid of cells, and cells as numbers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from covopt.core.arrays import Mask, Matrix
from covopt.core.errors import InputError

_MISSING = ["", ".", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"]
_LAYOUT_HINT = (
    "If the separator is not a comma, give --separator (and --decimal , for decimal commas); "
    "if there are lines above the header, give --skip-rows."
)


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a text file is written.

    Parameters
    ----------
    separator
        The character between cells, or "tab". Default: a tab for .tsv files, else a comma.
    decimal
        The decimal mark.
    skip_rows
        Lines to skip above the header.
    encoding
        The text encoding, such as cp1252 or utf-16.
    """

    separator: str | None = None
    decimal: Literal[".", ","] = "."
    skip_rows: int = 0
    encoding: str = "utf-8-sig"


@dataclass(frozen=True, eq=False)
class Cells:
    """The stripped `text` of each cell, its value or NaN, and the file's row numbers."""

    path: Path
    text: Any
    values: Matrix
    missing: Mask
    row_numbers: Any
    # What the file calls a row and a column of this grid.
    axes: tuple[str, str] = ("row", "column")

    @property
    def words(self) -> Mask:
        """The cells that are neither numbers nor missing."""
        return np.isnan(self.values) & ~self.missing

    def part(self, rows: Any, columns: Any) -> "Cells":
        text, values, missing = (
            a[rows][:, columns] for a in (self.text, self.values, self.missing)
        )
        return Cells(self.path, text, values, missing, self.row_numbers[rows], self.axes)

    def transposed(self) -> "Cells":
        numbers = np.arange(self.text.shape[1]) + 1
        return Cells(
            self.path, self.text.T, self.values.T, self.missing.T, numbers, self.axes[::-1]
        )

    def numbers(self, labels: Any) -> Matrix:
        """The values; a stray word is an error that names its cell."""
        for i, j in np.argwhere(self.words)[:1]:
            raise InputError(
                f"{self.path}, {self.axes[0]} {self.row_numbers[i]}, {self.axes[1]} {labels[j]!r}: "
                f"{self.text[i, j]!r} is not a number. Correct it, or drop the column (--drop). "
                "For decimal commas give --decimal , and for lines above the header --skip-rows."
            )
        return np.ascontiguousarray(self.values)


def read_cells(path: Path, dialect: Dialect) -> Cells:
    """All rows and columns that are not blank."""
    import pandas as pd

    separator = dialect.separator or ("tab" if path.suffix.lower() == ".tsv" else ",")
    try:
        frame = pd.read_csv(
            path,
            sep="\t" if separator in ("tab", r"\t") else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skiprows=dialect.skip_rows,
            skipinitialspace=True,
            encoding=dialect.encoding,
        )
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {dialect.encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, "
            "or give --encoding (cp1252 for Windows, utf-16 for Unicode text)."
        ) from error
    except pd.errors.EmptyDataError as error:
        raise InputError(f"{path} is empty.") from error
    except (ValueError, LookupError) as error:
        raise InputError(f"Cannot read {path}: {str(error).strip()}. {_LAYOUT_HINT}") from error

    flat = pd.Series(frame.to_numpy().ravel(), dtype=object).str.strip()
    spelled = flat if dialect.decimal == "." else flat.str.translate(str.maketrans(",.", ".,"))
    is_number = pd.to_numeric(spelled, errors="coerce").notna().to_numpy()
    values, missing = np.full(len(flat), np.nan), np.zeros(len(flat), dtype=bool)
    # to_numeric says what is a number, but may be off in the last digit; float() is not.
    values[is_number] = spelled[is_number].to_numpy().astype(float)
    missing[~is_number] = flat[~is_number].str.lower().isin(_MISSING)
    text, values, missing = (np.reshape(a, frame.shape) for a in (flat.to_numpy(), values, missing))
    filled = text != ""
    if not filled.any():
        raise InputError(f"{path} is empty.")
    if any(mark in cell for cell in text[-1] for mark in ";\t") and text.shape[1] == 1:
        raise InputError(f"{path} reads as a single column. {_LAYOUT_HINT}")
    cells = Cells(path, text, values, missing, np.arange(len(text)) + 1 + dialect.skip_rows)
    return cells.part(filled.any(axis=1), filled.any(axis=0))
