"""Pictures against the penalty: the path of the edges, and the score that tuning went by."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.phrases import listing
from covopt.core.result import Result
from covopt.report.plots.canvas import (
    MUTED,
    NEGATIVE,
    POSITIVE,
    Axes,
    Figure,
    add_legend,
    axes_for,
    finished,
    plain_ticks,
    required,
)
from covopt.workflows.tuning.path import Path
from covopt.workflows.tuning.tune import Tuning

_MOST_CURVES = 300


def path(path: Path, *, ax: Axes | None = None) -> Figure:
    """Each pair's strength along a path, sparsest on the left; the 300 strongest if more."""
    path, ax = required(Path, path, "covopt.path"), axes_for(ax)
    curves, pairs = _strongest_curves(path)
    for curve in curves[::-1]:
        colour = POSITIVE if curve[np.abs(curve).argmax()] > 0 else NEGATIVE
        ax.plot(path.values, curve, color=colour, lw=0.9, alpha=0.6, marker="." * (len(path) == 1))
    ax.axhline(0, color="black", lw=0.6)
    missed = [not result.certificate.certified for result in path]
    if marks := _mark(ax, np.compress(missed, path.values)):
        add_legend(ax, marks, ["not certified"])
    _value_axis(ax, path.values, path.edge_counts)
    title = f"Path of {path[0].problem.name}"
    if pairs > len(curves):
        title += f": the strongest {len(curves)} of {pairs} pairs"
    return finished(ax, title, path.parameter, path[0].network.measure.replace("_", " "))


def _strongest_curves(path: Path) -> tuple[Matrix, int]:
    """One row a pair, strongest first, and the number of pairs that are ever nonzero."""
    graphs = [result.network.to_sparse() for result in path]
    peaks = abs(graphs[0])
    for graph in graphs[1:]:
        peaks = peaks.maximum(abs(graph))
    peaks = np.triu(np.nan_to_num(peaks.toarray()))
    pairs = int(np.count_nonzero(peaks))
    strongest = np.argsort(-peaks, axis=None)[: min(pairs, _MOST_CURVES)]
    return np.column_stack([graph.toarray().take(strongest) for graph in graphs]), pairs


def tuning(tuning: Tuning | Result, *, ax: Axes | None = None) -> Figure:
    """The score at each value, sparsest on the left, with the choice and the values without one.

    It takes a tuning, or the result of one.
    """
    is_tuned = isinstance(tuning, Result) and "tuning" in tuning.details
    result: Any = tuning if is_tuned else required(Tuning, tuning, "covopt.tune").result
    record, ax = result.details["tuning"], axes_for(ax)
    table = {name: np.array(column) for name, column in record["table"].items()}
    parameter, values = next(iter(table.items()))
    scored, best = np.isfinite(table["score"]), table["chosen"].argmax()
    scores = np.where(scored, table["score"], np.nan)
    ax.plot(values, scores, "o-", color=NEGATIVE, ms=4)
    chosen = ax.plot(values[best], scores[best], "o", color=POSITIVE, ms=9)
    keys = {f"chosen: {values[best]:.4g}": chosen[0]}
    if (errors := table.get("standard_error")) is not None:
        band = scores - errors, scores + errors
        keys["± one standard error"] = ax.fill_between(values, *band, color=NEGATIVE, alpha=0.15)
    if (level := record["level"]) is not None:
        keys[f"target: {level:g}"] = ax.axhline(level, color=MUTED, ls="--", lw=1)
    for mark in _mark(ax, values[~scored]):
        keys["no score"] = mark
    ax.grid(alpha=0.25)
    add_legend(ax, list(keys.values()), list(keys))
    _value_axis(ax, values.tolist(), table["edges"].tolist())
    flagged = f" (flagged: {listing(record['flags'])})" if record["flags"] else ""
    title = f"{result.problem.name} by {record['rule']}{flagged}"
    return finished(ax, title, parameter, record["criterion"])


def _mark(ax: Axes, values: Any) -> list[Any]:
    """Crosses along the bottom, if there are any values."""
    if not len(values):
        return []
    return list(ax.plot(values, [0.03] * len(values), "kx", transform=ax.get_xaxis_transform()))


def _value_axis(ax: Axes, values: Sequence[float], edges: Sequence[float]) -> None:
    """Sparsest first, logarithmic for penalties, with some edge counts along the top."""
    is_log = min(values) > 0 and values[0] > 3 * values[-1]
    if is_log:
        ax.set_xscale("log")
        plain_ticks(ax.xaxis)
    ax.xaxis.set_inverted(values[0] > values[-1])
    places = np.log(values) if is_log else np.array(values)
    ticks = [0]
    for k in range(1, len(values)):
        if abs(places[k] - places[ticks[-1]]) > np.ptp(places) / 9:
            ticks.append(k)
    top = ax.secondary_xaxis("top")
    counts = ["" if np.isnan(edges[k]) else f"{edges[k]:.0f}" for k in ticks]
    top.set_xticks([values[k] for k in ticks], counts)
    top.set_xticks([], minor=True)
    top.set_xlabel("edges")
