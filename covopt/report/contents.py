"""The sections of a report."""

import io
from collections.abc import Iterator
from typing import Any

from covopt._utils.phrases import listing
from covopt._utils.versions import versions
from covopt.core import registry
from covopt.core.calls import method_of
from covopt.core.parameters import formula, headline, parameters_of
from covopt.core.result import Result
from covopt.core.summary import brief, sample_in_brief
from covopt.report import plots, tables, verdict
from covopt.report.document import (
    Block,
    Bullets,
    Code,
    Document,
    Grid,
    Paragraph,
    Picture,
    Section,
)
from covopt.report.reproduction import definition, python_call

# Beyond this, a drawing of the graph takes long and shows nothing.
_MOST_NODES, _MOST_EDGES = 600, 6000


def document(result: Result, command: str | None, pictures: bool) -> Document:
    parts = {
        "Problem": _problem(result),
        "Data": _data(result),
        "Certificate": _certificate(result),
        "Estimate": _estimate(result, pictures),
        "Added constraints": _constraints(result),
        "Tuning": _tuning(result, pictures),
        "Reproducing this result": _reproduction(result, command),
    }
    sections = [
        Section(title, list(filter(_has_content, blocks))) for title, blocks in parts.items()
    ]
    return Document(
        f"A {result.problem.estimates} matrix by {result.problem.name}",
        verdict.headline(result.certificate),
        result.certificate.certified,
        [section for section in sections if section.blocks],
    )


def _has_content(block: Block) -> bool:
    return bool(block.rows if isinstance(block, Grid) else getattr(block, "items", True))


def formula_blocks(docstring: str) -> Iterator[Block]:
    """Its paragraphs, of which the indented ones are formulas."""
    for paragraph in docstring.rstrip().split("\n\n"):
        if paragraph.startswith(" "):
            yield Code(paragraph)
        elif paragraph:
            yield Paragraph(" ".join(paragraph.replace("`", "").split()))


def _problem(result: Result) -> Iterator[Block]:
    problem = result.problem
    yield from formula_blocks(formula(type(problem)))
    meanings = {p.name: p.help for p in parameters_of(type(problem))}
    rows = [[name, brief(v), meanings.get(name, "")] for name, v in problem.settings().items()]
    yield Grid(["parameter", "value", "meaning"], rows)
    added = [[name, definition(addition)] for name, addition in problem.constraints.items()]
    yield Grid(["added", "definition"], added)


def _data(result: Result) -> Iterator[Block]:
    pilot, method = result.pilot, method_of(result.pilot)
    facts = [("size", sample_in_brief(pilot)), ("variables", listing(pilot.labels, 40))]
    if method is None:
        facts.append(("pilot", "A matrix that was given as it is."))
    else:
        about = headline(registry.pilots[method.name]) if method.name in registry.pilots else ""
        options = ", ".join(f"{name}={brief(v)}" for name, v in method.arguments.items())
        facts.append(("pilot", f"{method.name}({options}). {about}"))
    yield Paragraph("The problem reads the data through a pilot: the matrix A, R or S above.")
    yield Grid(None, facts)
    yield Bullets(pilot.notes)


def _certificate(result: Result) -> Iterator[Block]:
    yield Paragraph("What is shown:")
    yield Bullets(verdict.shown(result))
    yield Paragraph("What is not:")
    yield Bullets(verdict.not_shown(result))
    yield tables.overview_table(result)
    yield tables.undecided_table(result)
    yield tables.stages_table(result)


def _estimate(result: Result, pictures: bool) -> Iterator[Block]:
    yield Bullets([note for note in result.notes if note not in result.pilot.notes])
    yield tables.details_table(result)
    if pictures:
        p, edges = result.pilot.p, result.edge_count
        yield _picture(plots.heatmap(result), "The estimate, entry by entry.")
        if p <= _MOST_NODES and 0 < edges <= min(_MOST_EDGES, p * (p - 1) // 2 - 1):
            yield _picture(plots.network(result), "The graph of the nonzero pairs.")
        yield _picture(plots.spectrum(result), "The eigenvalues.")
    yield from tables.estimate_tables(result)


def _constraints(result: Result) -> Iterator[Block]:
    if result.constraints:
        yield Paragraph(
            "A constraint is active if it holds with equality somewhere. Its multiplier is the "
            "rate at which the objective falls as it is relaxed, and its cost is how much lower "
            "the objective is without it."
        )
        yield tables.constraints_table(result)


def _tuning(result: Result, pictures: bool) -> Iterator[Block]:
    if "tuning" in result.details:
        record = result.details["tuning"]
        flags = f" Flagged: {listing(record['flags'])}." if record["flags"] else ""
        yield Paragraph(
            f"The rule is {record['rule']!r}. The certificate is for the value chosen.{flags}"
        )
        if pictures:
            yield _picture(plots.tuning(result), "The score at each value.")
        yield tables.tuning_table(result)


def _reproduction(result: Result, command: str | None) -> Iterator[Block]:
    yield Code(command or python_call(result))
    yield Paragraph(listing((f"{name} {number}" for name, number in versions().items()), 20) + ".")


def _picture(figure: Any, caption: str) -> Picture:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
    return Picture(png.getvalue(), caption)
