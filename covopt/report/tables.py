"""A result's tables."""

from typing import Any

import numpy as np

from covopt._utils.errors import InputError, SolverError
from covopt._utils.phrases import counted
from covopt.core.effects import Effect
from covopt.core.result import Result
from covopt.core.summary import Tabular, brief, describe, overview
from covopt.report.document import Grid

_WIDEST_MATRIX = 12
_MOST_EDGES = 25
_MOST_ROWS = 200


def overview_table(result: Result) -> Grid:
    return Grid(None, overview(result))


def estimate_tables(result: Result) -> list[Grid]:
    """The matrix if it is small, or else its strongest pairs; and the estimator's own tables."""
    own = {name: v.rows() for name, v in result.details.items() if isinstance(v, Tabular)}
    first = _matrix(result) if result.pilot.p <= _WIDEST_MATRIX else _edges(result)
    tables = [
        first,
        *(_cut(rows, name.replace("_", " ").capitalize()) for name, rows in own.items()),
    ]
    return [table for table in tables if table.rows]


def _matrix(result: Result) -> Grid:
    rows = [[name, *row] for name, row in zip(result.labels, result.estimate.tolist(), strict=True)]
    return Grid(["", *result.labels], rows, f"The {result.problem.estimates} matrix")


def _edges(result: Result) -> Grid:
    network = result.network
    rows = [[str(e.source), str(e.target), *e[2:]] for e in network.strongest(_MOST_EDGES).edges()]
    header = ["variable", "variable", network.kind, network.measure.replace("_", " ")]
    total = counted(network.edge_count, "nonzero pair")
    return Grid(header, rows, f"The {len(rows)} strongest of {total}")


def _cut(rows: list[list[Any]], caption: str) -> Grid:
    header, *body = rows
    more = f" (the first {_MOST_ROWS} of {len(body)} rows)" if len(body) > _MOST_ROWS else ""
    return Grid(header, body[:_MOST_ROWS], caption + more)


def details_table(result: Result) -> Grid:
    scalars = {name: value for name, value in result.details.items() if np.isscalar(value)}
    return Grid(None, [(name.replace("_", " "), brief(value)) for name, value in scalars.items()])


def undecided_table(result: Result) -> Grid:
    pairs = [[str(one), str(other)] for one, other in result.network.undecided or ()]
    return _cut([["variable", "variable"], *pairs], "The undecided pairs")


def stages_table(result: Result) -> Grid:
    rows = [
        [
            describe(stage.problem),
            stage.solver,
            "yes" if stage.certificate.certified else "NO",
            stage.objective,
            stage.certificate.relative_gap,
            stage.certificate.infeasibility,
        ]
        for stage in result.stages
    ]
    header = ["stage", "solver", "certified", "objective", "relative gap", "infeasibility"]
    return Grid(header, rows, "The stages, in order")


def constraints_table(result: Result) -> Grid:
    rows = [[name, *_state(effect), _cost(effect)] for name, effect in result.constraints.items()]
    return Grid(["name", "state", "multiplier", "cost"], rows)


def _state(effect: Effect) -> tuple[str, str]:
    if effect.dual is None:
        return "penalty", ""
    return ("active", effect.dual_in_brief()) if effect.active else ("not active", "0")


def _cost(effect: Effect) -> float | str:
    try:
        return effect.cost
    except (InputError, SolverError):  # a loaded result without its functions, or a failed solve
        return "unknown"


def tuning_table(result: Result) -> Grid:
    columns = dict(result.details["tuning"]["table"])
    columns["chosen"] = ["chosen" if chosen else "" for chosen in columns["chosen"]]
    rows = [["" if v != v else v for v in row] for row in zip(*columns.values(), strict=True)]
    return Grid([name.replace("_", " ") for name in columns], rows)
