"""A result as a few lines of text."""

import textwrap
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from covopt.core.parameters import parameters_of
from covopt.core.phrases import counted, listing, printable
from covopt.core.problem import Estimator

if TYPE_CHECKING:
    from covopt.core.result import Result


def summary(result: "Result") -> str:
    pilot, certificate = result.pilot, result.certificate
    sample = "" if pilot.n is None else f", {pilot.n} observations"
    rows = [
        ("problem", describe(result.problem)),
        ("data", counted(pilot.p, "variable") + sample),
        ("solver", f"{result.solver} ({result.solver_reason}), {result.run.seconds:.3g} s"),
        ("objective", f"{certificate.objective:.10g} (lower bound {certificate.lower_bound:.10g})"),
        ("certificate", str(certificate)),
        (
            "estimate",
            f"{result.problem.estimates} matrix, {result.edge_count} of "
            f"{counted(pilot.p * (pilot.p - 1) // 2, 'pair')} nonzero",
        ),
    ]
    for number, stage in enumerate(result.stages, start=1):
        rows.append(
            (f"stage {number}", f"{stage.problem.name} by {stage.solver}, {stage.certificate}")
        )
    scalars = {name: value for name, value in result.details.items() if np.isscalar(value)}
    rows += [(name.replace("_", " "), brief(value)) for name, value in scalars.items()]
    rows += [("note", note) for note in result.notes]
    return aligned(rows)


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


def settings(problem: Estimator) -> dict[str, Any]:
    """The parameters that have a value."""
    values = {p.name: getattr(problem, p.name) for p in parameters_of(type(problem))}
    return {name: value for name, value in values.items() if value is not None}


def describe(problem: Estimator) -> str:
    values = ", ".join(f"{name}={brief(value)}" for name, value in settings(problem).items())
    added = f" subject to {listing(problem.constraints)}" if problem.constraints else ""
    return f"{problem.name}({values}){added}"


def brief(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, int):
        return f"{float(value):.8g}"
    if isinstance(value, list | tuple) or (hasattr(value, "__array__") and np.ndim(value)):
        return f"<{' × '.join(map(str, np.shape(value)))} array>"
    return str(value)
