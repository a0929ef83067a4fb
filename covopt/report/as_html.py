"""A report as one HTML page that loads nothing and runs nothing."""

import base64
import textwrap
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

from covopt.report.document import Block, Bullets, Code, Document, Grid, Paragraph, Picture, cell

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(document: Document) -> str:
    style = files("covopt.report").joinpath("page.css").read_text(encoding="utf-8")
    sections = "\n".join(
        f"<section>\n<h2>{escape(section.title)}</h2>\n{blocks(section.blocks)}\n</section>"
        for section in document.sections
    )
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(document.title)}</title>
<style>
{style}</style>
</head>
<body>
<h1>{escape(document.title)}</h1>
<p class="verdict {"good" if document.certified else "bad"}">{escape(document.verdict)}</p>
{sections}
</body>
</html>
"""


def blocks(content: Sequence[Block]) -> str:
    return "\n".join(map(_block, content))


def _block(block: Block) -> str:
    match block:
        case Paragraph(text):
            return f"<p>{escape(text)}</p>"
        case Bullets(items):
            return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"
        case Code(text):
            return f"<pre>{escape(textwrap.dedent(text))}</pre>"
        case Picture(png, caption):
            source, text = (
                f"data:image/png;base64,{base64.b64encode(png).decode()}",
                escape(caption),
            )
            return (
                f'<figure><img src="{source}" alt="{text}"><figcaption>{text}</figcaption></figure>'
            )
        case Grid():
            return _table(block)


def _table(grid: Grid) -> str:
    sides = ["right" if numeric else "left" for numeric in grid.numeric()]

    def row(values: Sequence[Any], tags: Sequence[str]) -> str:
        cells = (
            f'<{tag} style="text-align:{side}">{escape(cell(value))}</{tag}>'
            for value, tag, side in zip(values, tags, sides, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>\n"

    caption = f"<caption>{escape(grid.caption)}</caption>" if grid.caption else ""
    head = f"<thead>{row(grid.header, ['th'] * len(sides))}</thead>" if grid.header else ""
    body = "".join(row(values, ["th", *["td"] * (len(sides) - 1)]) for values in grid.rows)
    # The classes keep a notebook from reading dollar signs in labels as mathematics.
    return (
        f'<div class="table tex2jax_ignore mathjax_ignore"><table>{caption}{head}'
        f"<tbody>\n{body}</tbody></table></div>"
    )
