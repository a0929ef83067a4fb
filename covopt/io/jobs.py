"""A problem with its data, built from plain values: a problem file's or the command line's."""

import contextlib
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for, listing
from covopt.core import registry
from covopt.core.parameters import REQUIRED, Parameter, parameters_of
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator
from covopt.core.table import Table
from covopt.io import sources
from covopt.io.cells import Dialect, read_cells
from covopt.io.sources import DataOptions
from covopt.io.tables import array_from, column_from, frame_from
from covopt.structures import Structure
from covopt.structures.trees import is_newick
from covopt.workflows.generators import generators
from covopt.workflows.solve import pilot_from

_SECTIONS = {
    "description": str,
    "problem": str,
    "parameters": dict,
    "data": dict,
    "pilot": dict,
    "constraints": dict,
    "expected": dict,
}
_ORIGINS = ("file", "dataset", "generator", "values")


@dataclass(frozen=True)
class Expected:
    """The objective that a problem file should reach, within `tolerance`·max(1, |objective|)."""

    objective: float
    tolerance: float = 1e-6

    def is_met_by(self, objective: float) -> bool:
        return abs(objective - self.objective) <= self.tolerance * max(1.0, abs(self.objective))


@dataclass(frozen=True)
class Job:
    """`inputs` are the files that were read, which no output may replace."""

    problem: Estimator
    pilot: Pilot
    inputs: tuple[Path, ...]
    expected: Expected | None = None


def read_job(path: Path) -> Job:
    """A problem file. The paths in it are relative to its folder."""
    try:
        job = build_job(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeError, InputError) as error:
        raise InputError(f"{path}: {error}") from error
    return replace(job, inputs=(path, *job.inputs))


def build_job(sections: Mapping[str, Any], folder: Path) -> Job:
    for key, value in sections.items():
        if key not in _SECTIONS:
            raise InputError(f"Unknown key {key!r}. {choices_for(key, _SECTIONS)}")
        if not isinstance(value, _SECTIONS[key]):
            raise InputError(f"{key} must be {'text' if _SECTIONS[key] is str else 'a table'}.")
    for key in ("problem", "data"):
        if key not in sections:
            raise InputError(f"The key {key!r} is missing.")
    builder = _Builder(folder)
    kind: Any = registry.problems[sections["problem"]]
    values = sections.get("parameters", {})
    data = builder.lift_columns(kind, values, sections["data"])
    pilot = builder.pilot(data, sections.get("pilot"), kind.reads_matrix)
    problem = builder.call(kind, values | builder.lifted, "parameters", p=pilot.p)
    for name, table in sections.get("constraints", {}).items():
        if not isinstance(table, dict):
            raise InputError(f"constraints.{name} must be a table.")
        rule = builder.named(registry.constraints, {"name": name, **table})
        problem = problem.subject_to(**{name: rule})
    expected = sections.get("expected")
    expectation = None if expected is None else builder.call(Expected, expected, "expected")
    return Job(problem, pilot, tuple(builder.inputs), expectation)


class _Builder:
    """Calls functions with checked arguments, reading the files that those name."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inputs: list[Path] = []
        self.dialect = Dialect()
        self.lifted: dict[str, list[str]] = {}

    def path(self, name: Any) -> Path:
        self.inputs.append(self.folder / Path(str(name)).expanduser())
        return self.inputs[-1]

    def call(
        self, source: Callable[..., Any], values: Mapping[str, Any], where: str, **context: Any
    ) -> Any:
        """`context` has the arguments that come from the data, for the sources that take them."""
        parameters = {parameter.name: parameter for parameter in parameters_of(source)}
        arguments = {name: value for name, value in context.items() if name in parameters}
        for name, value in values.items():
            if name not in parameters:
                known = [name for name in parameters if name not in context]
                hint = choices_for(name, known) if known else "It has none."
                raise InputError(f"Unknown option {name!r} in {where}. {hint}")
            arguments[name] = self._argument(parameters[name], value, context)
            parameters[name].check(arguments[name])
        absent = [n for n, p in parameters.items() if p.default is REQUIRED and n not in arguments]
        if absent:
            raise InputError(f"Missing in {where}: {listing(absent)}.")
        return source(**arguments)

    def named(self, entries: registry.Registry, value: Any, **context: Any) -> Any:
        """A registered function, given by its name alone or by a table with `name` and options."""
        options = dict(value) if isinstance(value, Mapping) else {"name": value}
        name = options.pop("name", None)
        if not isinstance(name, str):
            raise InputError(f"The {entries.kind} needs a name: one of {listing(entries, 30)}.")
        return self.call(entries[name], options, f"the {entries.kind} {name!r}", **context)

    def _argument(self, parameter: Parameter, value: Any, context: Mapping[str, Any]) -> Any:
        if Structure in parameter.kinds:
            return self.named(registry.structures, value, **context)
        if not isinstance(value, str) or value in parameter.choices:
            return value
        if Path in parameter.kinds:
            return value if is_newick(value) else self.path(value)
        if np.ndarray not in parameter.kinds:
            return value
        if list in parameter.kinds:
            with contextlib.suppress(ValueError):
                return [float(number) for number in value.split(",")]
        if not (file := self.path(value)).exists():
            forms = "a number or a file" if float in parameter.kinds else "a file"
            raise InputError(f"{parameter.name} takes {forms}, and there is no file {value!r}.")
        cells = read_cells(file, self.dialect)
        return frame_from(cells) if Mapping in parameter.kinds else array_from(cells)

    def lift_columns(
        self, kind: Any, values: Mapping[str, Any], data: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The data without the columns that parameters name, such as groups: those are `lifted`."""
        data = dict(data)
        for parameter in parameters_of(kind):
            column = values.get(parameter.name)
            if not ({str, np.ndarray} <= set(parameter.kinds) and isinstance(column, str)):
                continue
            if "file" not in data:
                raise InputError(f"{parameter.name} names a column, which needs a data file.")
            options = self.call(DataOptions, {k: v for k, v in data.items() if k != "file"}, "data")
            cells = sources.cells_of(self.path(data["file"]), options)
            self.lifted[parameter.name] = column_from(cells, column)
            data["drop"] = [*(options.drop or []), column]
        return data

    def pilot(self, data: Mapping[str, Any], recipe: Any, reads_matrix: bool) -> Pilot:
        origins = [key for key in _ORIGINS if key in data]
        if len(origins) != 1:
            raise InputError(f"data needs exactly one of {listing(_ORIGINS)}.")
        rest = {key: value for key, value in data.items() if key != origins[0]}
        is_matrix = reads_matrix and recipe is None and not rest.get("log_returns")
        options = self.call(DataOptions, {"matrix": is_matrix, **rest}, "data")
        self.dialect = replace(options, skip_rows=0)
        table = self._table(origins[0], data[origins[0]], options)
        if options.matrix:
            if recipe is not None or options.log_returns:
                raise InputError("A pilot or log returns need observations, not a matrix.")
            return Pilot(table, options.n, allow_unknown=reads_matrix)
        if options.n is not None:
            raise InputError("n is for a matrix (--matrix); a table has as many as it has rows.")
        table = sources.log_returns(table) if options.log_returns else table
        if recipe is None:
            return pilot_from(table)
        pilot: Pilot = self.named(registry.pilots, {"name": "sample", **recipe}, table=table)
        if recipe.get("missing") == "drop" and not options.log_returns:
            complete = np.logical_not(np.isnan(table.values).any(axis=1)).tolist()
            self.lifted = {name: [*compress(rows, complete)] for name, rows in self.lifted.items()}
        return pilot

    def _table(self, origin: str, value: Any, options: DataOptions) -> Table:
        if origin == "file":
            return sources.from_file(self.path(value), options)
        if origin == "dataset":
            return sources.from_dataset(str(value), options)
        values = self.named(generators, value) if origin == "generator" else value
        return sources.from_values(values, options)
