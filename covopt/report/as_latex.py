"""A report's tables as LaTeX, to `\\input` in a document."""

from collections.abc import Sequence
from typing import Any

from pylatexenc.latexencode import unicode_to_latex

from covopt.report.document import Block, Document, Grid, cell

# Longer text gets a column of fixed width, in which it wraps.
_WIDEST = 45


def page(document: Document) -> str:
    return blocks([block for section in document.sections for block in section.blocks])


def blocks(content: Sequence[Block]) -> str:
    tables = [_table(block) for block in content if isinstance(block, Grid)]
    return (
        "\n\n".join(
            [r"% Needs \usepackage[T1]{fontenc} and \usepackage{amssymb,booktabs}", *tables]
        )
        + "\n"
    )


def _text(value: Any) -> str:
    if isinstance(value, float):
        mantissa, _, exponent = cell(value).replace("inf", r"\infty").partition("e")
        return rf"${mantissa} \times 10^{{{int(exponent)}}}$" if exponent else f"${mantissa}$"
    # The braces keep a leading [ or * from being read as part of the line break before it.
    return f"{{{unicode_to_latex(cell(value), unknown_char_warning=False)}}}"


def _row(values: Sequence[Any]) -> str:
    return " & ".join(map(_text, values)) + r" \\"


def _table(grid: Grid) -> str:
    widths = [max(len(cell(value)) for value in column) for column in zip(*grid.rows, strict=True)]
    columns = "".join(
        "r" if numeric else "l" if width <= _WIDEST else r"p{0.55\linewidth}"
        for numeric, width in zip(grid.numeric(), widths, strict=True)
    )
    lines = [
        r"\begin{table}[htbp]\centering\small",
        *([rf"\caption{_text(grid.caption)}"] if grid.caption else []),
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        *([_row(grid.header), r"\midrule"] if grid.header else []),
        *map(_row, grid.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)
