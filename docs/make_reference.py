"""Write reference.md from the registry: python docs/make_reference.py."""

from pathlib import Path

from covopt.core import registry
from covopt.core.parameters import REQUIRED, formula, parameters_of
from covopt.report import as_markdown
from covopt.report.contents import formula_blocks
from covopt.report.document import Grid
from covopt.workflows.tuning.rules import rules

PAGE = Path(__file__).with_name("reference.md")

_INTRODUCTION = """# Reference

This page is generated from the registry by `python docs/make_reference.py`. Each heading gives the
name for commands and problem files, and then the name in Python.
"""
_PARTS = {
    "Estimators": (registry.problems, "covopt."),
    "Pilots": (registry.pilots, "covopt.pilots."),
    "Structures": (registry.structures, "covopt.structures."),
    "Constraints": (registry.constraints, "covopt.constraints."),
    "Tuning rules": (rules, "covopt."),
    "Solvers": (registry.solvers, None),
}


def _entry(name, source, prefix):
    blocks = list(formula_blocks(formula(source)))
    rows = [
        [p.name, "" if p.default is REQUIRED else repr(p.default), p.help]
        for p in (parameters_of(source) if prefix else ())
        if p.name != "table"
    ]
    if rows:
        blocks.append(Grid(["parameter", "default", "meaning"], rows))
    python = f": `{prefix}{source.__name__}`" if prefix else ""
    return f"### {name}{python}\n\n{as_markdown.blocks(blocks)}"


def reference():
    sections = [_INTRODUCTION]
    for title, (entries, prefix) in _PARTS.items():
        own = [name for name in entries if entries[name].__module__.startswith("covopt.")]
        sections += [f"## {title}\n", *(_entry(name, entries[name], prefix) for name in own)]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
