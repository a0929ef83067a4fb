"""Recognising covopt's files by their content, in an output folder that has no list of them.

The first release wrote no list, and a copy of a folder may leave hidden files behind.
"""

import csv
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from covopt.io.output_names import CERTIFICATE, COMPARISON, COMPARISON_FILES, EXTRA_FILES

_CERTIFICATE_KEYS = {"problem", "parameters", "p", "certified", "solver", "details", "stages"}
_COMPARISON_HEADER = ["problem", "solver", "outcome", "claimed", "objective", "relative_gap"]
# The most seconds between the files of one run.
_ONE_RUN = 60.0


def recognised_files(folder: Path) -> Iterator[str]:
    """The certificate or the comparison, and the files that evidently go with it."""
    checks: dict[str, Callable[[Path], bool]] = {}
    if _passes(_is_certificate, folder / CERTIFICATE):
        yield CERTIFICATE
        checks |= _checks_for(json.loads((folder / CERTIFICATE).read_bytes()))
    if _passes(_is_comparison, folder / COMPARISON):
        yield COMPARISON
        checks |= dict.fromkeys(COMPARISON_FILES[1:], _is_plot)
    yield from (name for name, check in checks.items() if _passes(check, folder / name))


def _checks_for(record: dict[str, Any]) -> dict[str, Callable[[Path], bool]]:
    is_matrix = partial(_is_matrix, record["p"])
    checks: dict[str, Callable[[Path], bool]] = {
        "estimate.csv": is_matrix,
        "solution.csv": is_matrix,
        "edges.csv": _is_edge_list,
    }
    for name, key in EXTRA_FILES.items():
        if key in record["details"]:
            checks[name] = partial(_holds, record["details"][key])
    return checks


def _passes(check: Callable[[Path], bool], path: Path) -> bool:
    try:
        return path.is_file() and check(path)
    except (OSError, ValueError, LookupError, TypeError, csv.Error):
        return False


def _rows(path: Path) -> list[list[str]]:
    """The cells of a file that starts with a quoted one, as covopt's do and few others."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(file)
    return list(csv.reader(lines)) if lines[0].startswith('"') else []


def _is_certificate(path: Path) -> bool:
    record = json.loads(path.read_bytes())
    has_keys = isinstance(record, dict) and record.keys() >= _CERTIFICATE_KEYS
    return has_keys and isinstance(record["details"], dict)


def _is_comparison(path: Path) -> bool:
    return _rows(path)[0][: len(_COMPARISON_HEADER)] == _COMPARISON_HEADER


def _is_as_old(path: Path, anchor: str) -> bool:
    return abs(path.stat().st_mtime - path.with_name(anchor).stat().st_mtime) <= _ONE_RUN


def _is_plot(path: Path) -> bool:
    return _is_as_old(path, COMPARISON) and b"Software\0Matplotlib" in path.read_bytes()


def _is_matrix(p: int, path: Path) -> bool:
    rows = _rows(path)
    is_labelled = rows[0] == [row[0] for row in rows] and len(rows) == p + 1
    return is_labelled and _is_as_old(path, CERTIFICATE)


def _is_edge_list(path: Path) -> bool:
    return _rows(path)[0][:2] == ["source", "target"] and _is_as_old(path, CERTIFICATE)


def _holds(detail: Any, path: Path) -> bool:
    """Whether the file is the text or the table that the certificate repeats."""
    if isinstance(detail, str):
        return path.read_text(encoding="utf-8") == detail + "\n"
    return all(
        # JSON has null for what is not finite, and a label may have gained an apostrophe.
        wanted is None or cell in (str(wanted), f"'{wanted}")
        for row, wanted_row in zip(_rows(path), detail, strict=True)
        for cell, wanted in zip(row, wanted_row, strict=True)
    )
