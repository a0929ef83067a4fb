"""A result as a few lines of text."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from covopt._utils.phrases import counted, listing, printable
from covopt.core.additions import Penalty
from covopt.core.certificate import Certificate
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator

if TYPE_CHECKING:
    from covopt.core.result import Result


_MOST_ROWS = 30


class Tabular(ABC):
    """A detail that is a table. Summaries show its first rows, and `--out` writes all."""

    @abstractmethod
    def rows(self) -> list[list[Any]]:
        """The header, then the rows."""


def sample_in_brief(pilot: Pilot) -> str:
    return counted(pilot.p, "variable") + ("" if pilot.n is None else f", {pilot.n} observations")


def objective_in_brief(certificate: Certificate) -> str:
    other = "lower bound" if certificate.kind == "bound" else "estimated optimum"
    return f"{certificate.objective:.10g} ({other} {certificate.lower_bound:.10g})"


def overview(result: "Result") -> list[tuple[str, str]]:
    """The facts that every result has, each with its title."""
    certificate, pairs = result.certificate, result.pilot.p * (result.pilot.p - 1) // 2
    nonzero = f"{result.edge_count} of {counted(pairs, 'pair')} nonzero"
    rows = [
        ("problem", describe(result.problem)),
        ("data", sample_in_brief(result.pilot)),
        ("solver", f"{result.solver} ({result.solver_reason}), {result.run.seconds:.3g} s"),
        ("objective", objective_in_brief(certificate)),
        ("certificate", str(certificate)),
    ]
    if certificate.scope != "global" and certificate.global_lower_bound is not None:
        rows.append(("global bound", brief(certificate.global_lower_bound)))
    rows.append(("estimate", f"{result.problem.estimates} matrix, {nonzero}"))
    if (undecided := result.network.undecided) is not None:
        rows.append(("undecided", undecided_in_brief(undecided)))
    return rows


def undecided_in_brief(pairs: Sequence[tuple[Hashable, Hashable]]) -> str:
    if not pairs:
        return "none: every pair is proved zero or nonzero"
    named = listing((f"({one}, {other})" for one, other in pairs), 3)
    return f"{counted(len(pairs), 'pair')} proved neither zero nor nonzero: {named}"


def summary(result: "Result") -> str:
    rows = overview(result)
    for number, stage in enumerate(result.stages, start=1):
        rows.append(
            (f"stage {number}", f"{stage.problem.name} by {stage.solver}, {stage.certificate}")
        )
    rows += [("constraint", f"{name}: {effect}") for name, effect in result.constraints.items()]
    scalars = {name: value for name, value in result.details.items() if np.isscalar(value)}
    rows += [(name.replace("_", " "), _clipped(brief(value))) for name, value in scalars.items()]
    rows += [("note", note) for note in result.notes]
    tables = [value.rows() for value in result.details.values() if isinstance(value, Tabular)]
    return "\n\n".join([aligned(rows), *map(tabulated, tables)])


def _clipped(text: str, most: int = 240) -> str:
    return text if len(text) <= most else f"{text[:most]}…"


def tabulated(rows: list[list[Any]]) -> str:
    """A header and the first rows, with text to the left and numbers to the right."""
    shown = rows[: _MOST_ROWS + 1]
    columns = []
    for column in zip(*shown, strict=True):
        cells = [f"{v:.6g}" if isinstance(v, float) else printable(v) for v in column]
        justify = str.ljust if all(isinstance(v, str) for v in column) else str.rjust
        columns.append([justify(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
    more = [f"… and {len(rows) - len(shown)} more"] if len(rows) > len(shown) else []
    return "\n".join(lines + more)


def aligned(rows: list[tuple[str, str]]) -> str:
    """Two columns, the second wrapped."""
    width = max(len(title) for title, _ in rows) + 2
    return "\n".join(
        textwrap.fill(
            printable(text),
            width=100,
            initial_indent=title.ljust(width),
            subsequent_indent=" " * width,
            break_on_hyphens=False,
        )
        for title, text in rows
    )


def describe(problem: Estimator) -> str:
    values = ", ".join(f"{name}={brief(value)}" for name, value in problem.settings().items())
    penalties = [name for name, added in problem.constraints.items() if isinstance(added, Penalty)]
    limits = [name for name in problem.constraints if name not in penalties]
    kinds = {"subject to": limits, "penalized by": penalties}
    added = "".join(f" {words} {listing(names)}" for words, names in kinds.items() if names)
    return f"{problem.name}({values}){added}"


def brief(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, int):
        return f"{float(value):.8g}"
    if isinstance(value, Mapping):
        return f"<{listing(value, 4)}>"
    if isinstance(value, list | tuple) or (hasattr(value, "__array__") and np.ndim(value)):
        return f"<{' × '.join(map(str, np.shape(value)))} array>"
    return str(value)
