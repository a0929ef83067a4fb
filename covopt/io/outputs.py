"""A result as files: the labelled estimate, the edge list and the certificate."""

import csv
import json
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix
from covopt.core.errors import InputError
from covopt.core.result import Result
from covopt.core.summary import Tabular, brief, settings
from covopt.core.table import Labels

FILES = ("estimate.csv", "solution.csv", "edges.csv", "certificate.json")
# Further files, and the details of a result that they hold where it has them.
_EXTRA_FILES = {"parameters.csv": "parameter_table", "mean.csv": "mean_table", "tree.nwk": "newick"}


def check_destination(
    folder: Path, inputs: Iterable[Path], names: Sequence[str] = (*FILES, *_EXTRA_FILES)
) -> None:
    """Refuse, before any work is done, a folder whose files would replace an input."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise InputError(f"The output folder {folder} is, or lies in, a file.")
    for path in inputs:
        if any((folder / name).exists() and (folder / name).samefile(path) for name in names):
            raise InputError(f"Writing to {folder} would replace the input {path}.")


def write_result(result: Result, folder: Path) -> list[str]:
    """Write all files aside first, so that a failure leaves the earlier ones whole; name them."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as aside:
        estimate, solution, edges, certificate = (Path(aside) / name for name in FILES)
        write_csv(estimate, _matrix_rows(result.estimate, result.labels))
        write_csv(solution, _matrix_rows(result.solution, result.labels))
        write_csv(edges, _edge_rows(result))
        record = json.dumps(_plain(_record(result)), indent=2, ensure_ascii=False)
        certificate.write_text(record + "\n", encoding="utf-8")
        extras = [name for name, key in _EXTRA_FILES.items() if key in result.details]
        for name in extras:
            _write_detail(Path(aside) / name, result.details[_EXTRA_FILES[name]])
        for name in (*FILES, *extras):
            (Path(aside) / name).replace(folder / name)
    return [*FILES, *extras]


def _write_detail(path: Path, detail: Tabular | str) -> None:
    if isinstance(detail, str):
        path.write_text(detail + "\n", encoding="utf-8")
    else:
        write_csv(path, ([as_text(name), *rest] for name, *rest in detail.rows()))


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def as_text(label: object) -> str:
    """The label, behind an apostrophe if a spreadsheet would run it as a formula."""
    text = str(label)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _matrix_rows(matrix: Matrix, labels: Labels) -> Iterator[Sequence[Any]]:
    yield ["", *map(as_text, labels)]
    for label, row in zip(labels, matrix, strict=True):
        yield [as_text(label), *row.tolist()]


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
        yield [as_text(edge.source), as_text(edge.target), edge.value, strength]


def _record(result: Result) -> dict[str, Any]:
    return {
        "problem": result.problem.name,
        "parameters": settings(result.problem),
        "p": result.pilot.p,
        "n": result.pilot.n,
        **asdict(result.certificate),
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
