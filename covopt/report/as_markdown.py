"""A report as Markdown, without its pictures."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from covopt.report.document import Block, Bullets, Code, Document, Grid, Paragraph, cell


def page(document: Document) -> str:
    sections = (f"## {_text(s.title)}\n\n{blocks(s.blocks)}" for s in document.sections)
    return "\n".join([f"# {_text(document.title)}\n\n**{_text(document.verdict)}**\n", *sections])


def blocks(content: Sequence[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, content))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Paragraph(text):
            return _text(text)
        case Bullets(items):
            return "\n".join(f"- {_text(item)}" for item in items)
        case Code(text):
            fence = "```" + max(re.findall("`+", text), key=len, default="")
            return f"{fence}\n{textwrap.dedent(text)}\n{fence}"
        case Grid():
            return _table(block)
    return ""


def _text(value: Any) -> str:
    return re.sub(r"[\\`*_\[\]<>|$~&#!]", r"\\\g<0>", cell(value))


def _table(grid: Grid) -> str:
    rule = ["---:" if numeric else "---" for numeric in grid.numeric()]
    header, *body = (list(map(_text, row)) for row in (grid.header or [""] * len(rule), *grid.rows))
    table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))
    return f"{_text(grid.caption)}:\n\n{table}" if grid.caption else table
