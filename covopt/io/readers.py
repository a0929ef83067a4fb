"""Each file format as a grid of text and numbers. The file's extension decides the format."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for, listing
from covopt.core.parameters import require_count

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = {"tab": "\t", r"\t": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a file is written.

    Parameters
    ----------
    separator
        The character between cells, "tab" or "space". Default: a tab for .tsv files, else a comma.
    decimal
        The decimal mark.
    skip_rows
        Rows to skip above the header, empty ones included.
    encoding
        The text encoding, such as cp1252 or utf-16.
    """

    separator: str | None = None
    decimal: Literal[".", ","] = "."
    skip_rows: int = 0
    encoding: str = "utf-8-sig"


class Grid(NamedTuple):
    """Text and numbers, with None beyond the end of a short row.

    `header` says whether the first row holds labels, if the format settles that.
    """

    content: Any
    header: bool | None = None


def read_grid(path: Path, dialect: Dialect, sheet: str | None = None) -> Grid:
    require_count(0, skip_rows=dialect.skip_rows)
    suffix = path.suffix.lower()
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    if suffix in _WORKBOOKS:
        return Grid(_padded(_sheet_rows(path, sheet)[dialect.skip_rows :]))
    if sheet is not None:
        raise InputError(f"--sheet is for workbooks ({listing(_WORKBOOKS)}), not for {path}.")
    if suffix not in (".npy", ".parquet"):
        return Grid(_padded(_text_rows(path, dialect)))
    if dialect.skip_rows:
        raise InputError(f"--skip-rows is for text files and workbooks, not for {path}.")
    return Grid(_array(path), False) if suffix == ".npy" else Grid(_parquet(path), True)


def _padded(rows: Sequence[Sequence[Any]]) -> Any:
    content = np.full((len(rows), max(map(len, rows), default=0)), None, dtype=object)
    for line, row in zip(content, rows, strict=True):
        line[: len(row)] = row
    return content


def _text_rows(path: Path, dialect: Dialect) -> list[list[str]]:
    name = dialect.separator or ("tab" if path.suffix.lower() == ".tsv" else ",")
    separator = _SEPARATORS.get(name, name)
    if len(separator) != 1 or separator in '"\r\n':
        raise InputError(f"The separator must be one character, 'tab' or 'space', not {name!r}.")
    try:
        with path.open(encoding=dialect.encoding, newline="") as file:
            lines = islice(file, dialect.skip_rows, None)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            rows = list(reader)
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {dialect.encoding.removesuffix('-sig')} text. Save it as CSV in UTF-8, "
            "or give --encoding (cp1252 for Windows, utf-16 for Unicode text). Other formats are "
            "known by their extension: .xlsx, .npy or .parquet."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no text encoding named {dialect.encoding!r}.") from error
    except csv.Error as error:
        raise InputError(
            f"{path}, line {reader.line_num + dialect.skip_rows}: {error}. Either a quotation mark "
            f"is not closed, or the separator is not {name!r}: give --separator."
        ) from error
    if dialect.separator is None:
        _refuse_other_separator(path, rows, separator)
    return rows


def _refuse_other_separator(path: Path, rows: list[list[str]], separator: str) -> None:
    """Split at its commas, 1,5;2,5 would pass for two numbers with a word between them."""
    lines = ["\n".join(row) for row in rows[-9:] if any(row)]
    for mark, option in {";": "';'", "\t": "tab"}.items():
        if sum(bool(re.search(rf"\d *{mark}", line)) for line in lines) > len(lines) / 2:
            raise InputError(
                f"{path} has {mark!r} between its numbers. Give --separator {option}, and "
                f"--decimal , for decimal commas; or --separator {separator!r} if that is right."
            )


def _sheet_rows(path: Path, sheet: str | None) -> list[list[Any]]:
    import python_calamine as calamine

    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                hint = choices_for(sheet, book.sheet_names)
                raise InputError(f"{path} has no sheet {sheet!r}. {hint}")
            wanted = book.sheet_names if sheet is None else [sheet]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
            filled = [found for found in sheets if found.height]
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}.") from error
    if len(filled) > 1:
        raise InputError(
            f"{path} has the sheets {listing(found.name for found in filled)}. Choose the data's "
            "with --sheet. A parameter needs a workbook with one sheet."
        )
    rows = filled[0].to_python(skip_empty_area=False, preserve_errors=True) if filled else []
    return [
        [cell.value if isinstance(cell, calamine.CellError) else _plain(cell) for cell in row]
        for row in rows
    ]


def _plain(cell: Any) -> Any:
    """Dates, truth values and the like become text, as they would in a CSV file."""
    return cell if type(cell) in (float, int) else str(cell)


def _array(path: Path) -> Any:
    try:
        # Mapping the file checks its size against its header, and cannot unpickle anything.
        array = np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(
            f"Cannot read {path} as a plain array of numbers: {str(error).rstrip('.')}. "
            "Save it with numpy.save(path, array.astype(float))."
        ) from error
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2):
        raise InputError(
            f"{path} must hold real numbers in one or two dimensions, but its type is "
            f"{array.dtype} and its shape {array.shape}."
        )
    return np.array(array[:, None] if array.ndim == 1 else array, dtype=np.float64)


def _parquet(path: Path) -> Any:
    """The labels above the values, and a stored index as a first column without a name."""
    import pandas as pd
    import pyarrow as pa

    try:
        frame = pd.read_parquet(path, engine="pyarrow")
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from error
    cells = frame.astype(object).where(frame.notna(), "NA").to_numpy()
    rows = [list(map(str, frame.columns)), *([_plain(cell) for cell in row] for row in cells)]
    if not isinstance(frame.index, pd.RangeIndex):
        rows = [[str(label), *row] for label, row in zip(["", *frame.index], rows, strict=True)]
    return _padded(rows)
