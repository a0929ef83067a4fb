"""A result as files: the labelled estimate, the edge list and the certificate."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import InputError
from covopt._utils.files import replacing
from covopt.core.plugins import loaded_files
from covopt.core.result import Result
from covopt.core.summary import Tabular, brief
from covopt.core.table import Labels
from covopt.io.folder import publishing
from covopt.io.output_names import ALL_FILES, EXTRA_FILES, FILES


def check_destination(
    folder: Path, inputs: Iterable[Path], names: Sequence[str] = ALL_FILES
) -> None:
    """Refuse, before any work is done, a folder whose files would replace an input."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise InputError(f"The output folder {folder} is, or lies in, a file.")
    if folders := [name for name in names if (folder / name).is_dir()]:
        raise InputError(f"Cannot write {folder / folders[0]}, which is a folder.")
    for path in (*inputs, *filter(Path.exists, loaded_files)):
        if any((folder / name).exists() and (folder / name).samefile(path) for name in names):
            raise InputError(f"Writing to {folder} would replace the input {path}.")


def write_result(result: Result, folder: Path) -> list[str]:
    """Write all the files or none, in place of those of an earlier run, and name them."""
    extras = [name for name, key in EXTRA_FILES.items() if key in result.details]
    with publishing(folder) as aside:
        estimate, solution, edges, certificate = (aside / name for name in FILES)
        write_csv(estimate, _matrix_rows(result.estimate, result.labels))
        write_csv(solution, _matrix_rows(result.solution, result.labels))
        write_csv(edges, _edge_rows(result))
        record = json.dumps(_plain(_record(result)), indent=2, ensure_ascii=False)
        certificate.write_text(record + "\n", encoding="utf-8")
        for name in extras:
            _write_detail(aside / name, result.details[EXTRA_FILES[name]])
    return [*FILES, *extras]


def _write_detail(path: Path, detail: Tabular | str) -> None:
    if isinstance(detail, str):
        path.write_text(detail + "\n", encoding="utf-8")
    else:
        write_csv(path, detail.rows())


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    """Write the whole file or nothing, with text that a spreadsheet shows as it is."""
    # Quoted, since some spreadsheets also start a new cell at a semicolon or a tab.
    writer = csv.writer(buffer := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to read accents, and some programs trip over it.
    encoding = "ascii" if text.isascii() else "utf-8-sig"
    with replacing(path) as draft:
        draft.write_text(text, encoding=encoding, newline="")


def as_text(label: object) -> str:
    """The label, behind an apostrophe if a spreadsheet would run it as a formula."""
    text = str(label)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _matrix_rows(matrix: Matrix, labels: Labels) -> Iterator[Sequence[Any]]:
    yield ["", *map(str, labels)]
    for label, row in zip(labels, matrix, strict=True):
        yield [str(label), *row.tolist()]


def _edge_rows(result: Result) -> Iterator[Sequence[Any]]:
    target = result.problem.estimates
    yield [
        "source",
        "target",
        target,
        "partial_correlation" if target == "precision" else "correlation",
    ]
    for edge in result.edges():
        strength = "" if math.isnan(edge.strength) else edge.strength
        yield [str(edge.source), str(edge.target), edge.value, strength]


def _record(result: Result) -> dict[str, Any]:
    undecided = result.network.undecided
    return {
        "problem": result.problem.name,
        "parameters": result.problem.settings(),
        "p": result.pilot.p,
        "n": result.pilot.n,
        **asdict(result.certificate),
        "undecided": undecided and [list(map(str, pair)) for pair in undecided],
        "solver": {"name": result.solver, "reason": result.solver_reason, **asdict(result.run)},
        "details": result.details,
        "notes": list(result.notes),
        "stages": [_record(stage) for stage in result.stages],
    }


def _plain(value: Any) -> Any:
    """Strict JSON: infinities become null, and arrays and other objects a short description."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, Tabular):
        return _plain(value.rows())
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else brief(value)
