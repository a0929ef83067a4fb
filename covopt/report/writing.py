"""A result as a report file, or as tables, in the format that a suffix names."""

from pathlib import Path
from types import ModuleType

from covopt._utils.errors import InputError
from covopt._utils.files import File, replacing
from covopt.core.result import Result
from covopt.report import as_html, as_latex, as_markdown
from covopt.report.contents import document
from covopt.report.document import Block, Bullets
from covopt.report.tables import details_table, estimate_tables, overview_table

_FORMATS = {".html": as_html, ".htm": as_html, ".md": as_markdown, ".tex": as_latex}


def format_of(file: File) -> ModuleType:
    if (suffix := Path(file).suffix.lower()) not in _FORMATS:
        raise InputError(f"A report's name must end in .html, .md or .tex, which {file} does not.")
    return _FORMATS[suffix]


def write_report(result: Result, file: File, command: str | None = None) -> None:
    style = format_of(file)
    text = style.page(document(result, command, pictures=style is as_html))
    with replacing(file) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")


def tables(result: Result, suffix: str) -> str:
    """The overview, the estimate and the notes."""
    grids = [overview_table(result), details_table(result), *estimate_tables(result)]
    content: list[Block] = [grid for grid in grids if grid.rows]
    text: str = _FORMATS[suffix].blocks(content + ([Bullets(result.notes)] if result.notes else []))
    return text
