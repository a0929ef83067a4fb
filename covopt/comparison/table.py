"""The trials of a comparison as text, and as records for a CSV file or a frame."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

from covopt._utils.phrases import printable
from covopt.comparison.trial import Trial


def _number(value: float | None, form: str) -> str:
    return "-" if value is None or math.isnan(value) else format(value, form)


_WORDS: dict[str, Callable[[Trial], str]] = {
    "solver": lambda t: t.solver,
    "outcome": lambda t: t.outcome,
    "claimed": lambda t: textwrap.shorten(t.claimed, 24, placeholder="…") or "-",
}
_NUMBERS: dict[str, Callable[[Trial], str]] = {
    "objective": lambda t: _number(t.objective, ".9g"),
    "gap": lambda t: _number(t.relative_gap, ".1e"),
    "infeas.": lambda t: _number(t.infeasibility, ".1e"),
    "set-up s": lambda t: _number(t.setup_seconds, ".4f"),
    "solve s": lambda t: _number(t.solve_seconds, ".4f"),
    "iter.": lambda t: _number(t.iterations, "d"),
    "peak MB": lambda t: _number(t.peak_bytes / 1e6, ".1f"),
}


def text(trials: Sequence[Trial]) -> str:
    """One block a problem, with the messages of its trials below it."""
    columns = {**_WORDS, **_NUMBERS}
    rows = [[printable(cell(trial)) for cell in columns.values()] for trial in trials]
    widths = [max(map(len, column)) for column in zip(columns, *rows, strict=True)]

    def line(cells: Sequence[str]) -> str:
        sides = (str.ljust if name in _WORDS else str.rjust for name in columns)
        return "  ".join(side(c, w) for side, c, w in zip(sides, cells, widths, strict=True))

    blocks = []
    for problem in dict.fromkeys(trial.problem for trial in trials):
        own = [i for i, trial in enumerate(trials) if trial.problem == problem]
        heading = _heading(problem, {trials[i].kind for i in own} - {""})
        lines = [heading, line(list(columns)), *(line(rows[i]) for i in own)]
        blocks.append("\n".join(lines + [_remark(trials[i]) for i in own if trials[i].message]))
    return "\n\n".join(blocks)


def _heading(problem: str, kinds: set[str]) -> str:
    return printable(problem) + (f" (certificate: {' or '.join(sorted(kinds))})" if kinds else "")


def _remark(trial: Trial) -> str:
    remark = printable(f"{trial.solver}: {' '.join(trial.message.split())}")
    return textwrap.fill(remark, 100, initial_indent="  ", subsequent_indent="    ")


def records(trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Each trial's scalar fields by name."""
    plain = ({**asdict(trial), "outcome": trial.outcome.value} for trial in trials)
    return [{k: v for k, v in record.items() if k not in ("curve", "log")} for record in plain]
