"""The picture of a network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.phrases import counted
from covopt.core.network import Groups, Network, as_network
from covopt.core.parameters import require_count
from covopt.report.plots.canvas import (
    LITERAL,
    MUTED,
    NEGATIVE,
    POSITIVE,
    Axes,
    Figure,
    add_legend,
    axes_for,
    finished,
    short,
)
from covopt.report.plots.layout import Layout, lay_out

_MOST_LABELS, _MOST_NAMED_GROUPS = 600, 24
# Lengths are in points.
_LEAST_FONT, _TITLE, _LEGEND_ROW, _LEAST_WIDTH = 4.0, 28.0, 16.0, 400.0
# Light enough for black text, and apart from each other.
_FILLS = (
    "#8FC7F0", "#FFB870", "#9ADB8F", "#F79A9A", "#C7AEEA", "#F5EB70",
    "#C9A58B", "#FBC4E6", "#CCCCCC", "#7FE3DA", "#B9BD5C", "#8F9FE8",
)  # fmt: skip


def network(
    result: Any, groups: Any = None, *, edges: int | None = None, ax: Axes | None = None
) -> Figure:
    """The graph of a result, a tuning or a `Network`, with labels that never overlap.

    An edge's width is its strength, and its colour its sign. Above 600 nodes, or on axes too small
    for legible text, the nodes are dots.

    Parameters
    ----------
    groups
        Colours the nodes: a mapping or a series from label to group, or a list in column order.
    edges
        How many edges to draw, strongest first. Default: three a node, or 120 if that is more.
        The title says if some were left out.
    ax
        Axes to draw on. By default the figure is as large as its labels need.
    """
    whole = as_network(result)
    require_count(0, edges=0 if edges is None else edges)
    p = len(whole.labels)
    shown = _measurable(whole.strongest(max(3 * p, 120) if edges is None else edges))
    grouping = Groups((), np.zeros(p, np.int64)) if groups is None else whole.grouped(groups)
    names = [short(label) for label in whole.labels]
    font = 9.0 if p <= 45 else 8.0 if p <= 150 else 6.5
    # Few nodes can afford more room for the edges between them.
    room = font * (2.0 if p <= 45 else 1.3)
    cell = (_widest(names, font) + room, 2.1 * room) if p <= _MOST_LABELS else (9.0, 9.0)
    layout = lay_out(shown.to_sparse(), grouping.codes, cell)

    fills = _fills(len(grouping.names))
    handles, keys = _legend(shown, grouping, fills)
    across = max(1, int(max(layout.width, _LEAST_WIDTH) // (_widest(keys, 9) + 50)))
    ax = _axes(ax, layout, below=_LEGEND_ROW * (1 + len(keys) // across) + 8)
    zoom = _zoom(ax, layout)
    _draw_edges(ax, shown, layout.places, zoom * font / 9)
    if p <= _MOST_LABELS and zoom * font >= _LEAST_FONT:
        _draw_labels(ax, names, layout.places, fills[grouping.codes], zoom * font)
    else:
        size = (0.6 * zoom * cell[1]) ** 2
        ax.scatter(*layout.places.T, size, fills[grouping.codes], edgecolors=MUTED, linewidths=0.3)
    if layout.shelf and shown.edge_count:
        ax.axhline(layout.shelf + cell[1] / 2, color=MUTED, lw=0.5, ls=":")
    add_legend(ax, handles, keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=across)
    count = counted(whole.edge_count, "edge")
    if shown.edge_count < whole.edge_count:
        count = f"the strongest {shown.edge_count} of {count}"
    return finished(ax, f"{counted(p, 'variable')}, {count}")


def _measurable(graph: Network) -> Network:
    """Without the edges that have no strength, as a diagonal entry is not positive."""
    positive = graph.matrix.diagonal() > 0
    return replace(graph, matrix=graph.matrix * np.outer(positive, positive))


def _widest(texts: Sequence[str], font: float) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    measure, style = text_to_path.get_text_width_height_descent, FontProperties(size=font)
    # Hinting can widen text by a few per cent.
    return 1.06 * max((float(measure(text, style, False)[0]) for text in texts), default=0.0)


def _axes(ax: Axes | None, layout: Layout, below: float) -> Axes:
    """Axes in the layout's units, which on a figure of our own are points."""
    if ax is None:
        width, height = max(layout.width + 16, _LEAST_WIDTH), layout.height + _TITLE + below
        ax = axes_for(None, (width / 72, height / 72))
        ax.figure.set_layout_engine("none")
        ax.set_position((8 / width, below / height, 1 - 16 / width, layout.height / height))
    ax.set(xlim=(0, layout.width), ylim=(0, layout.height))
    ax.set_axis_off()
    return ax


def _zoom(ax: Axes, layout: Layout) -> float:
    """How much the text must shrink to fit these axes."""
    width, height = ax.bbox.size * 72 / ax.figure.dpi
    return float(min(width / layout.width, height / layout.height, 1.0))


def _fills(count: int) -> Matrix:
    from matplotlib.colors import hsv_to_rgb, to_rgba_array

    if count <= len(_FILLS):
        return np.asarray(to_rgba_array(_FILLS if count else ["#E8E8E8"]))
    return np.asarray(hsv_to_rgb([(k / count, 0.25 + k % 2 / 4, 0.95) for k in range(count)]))


def _draw_edges(ax: Axes, graph: Network, places: Matrix, weight: float) -> None:
    """Arcs, since a straight line would run through the other nodes of its row."""
    from matplotlib.collections import LineCollection

    rows, columns, strengths = graph.pairs()
    if not strengths.size:
        return
    # The strongest go last, so that they lie on top.
    rows, columns, strengths = rows[::-1], columns[::-1], strengths[::-1]
    start, chord = places[rows, None], places[columns, None] - places[rows, None]
    along = np.linspace(0, 1, 13)[:, None]
    arcs = start + along * chord + 0.3 * along * (1 - along) * chord[..., ::-1] * (1, -1)
    shares = np.abs(strengths) / np.abs(strengths).max()
    lines = LineCollection(
        arcs,
        colors=np.where(strengths > 0, POSITIVE, NEGATIVE),
        linewidths=weight * (0.5 + 3 * shares),
        alpha=0.35 + 0.6 * np.sqrt(shares),
        zorder=0.5,
    )
    ax.add_collection(lines, autolim=False)


def _draw_labels(
    ax: Axes, names: Sequence[str], places: Matrix, fills: Matrix, font: float
) -> None:
    for name, place, fill in zip(names, places, fills, strict=True):
        box = {"boxstyle": "round,pad=0.22", "facecolor": fill, "edgecolor": MUTED, "lw": 0.3}
        ax.text(*place, name, size=font, ha="center", va="center", bbox=box, **LITERAL)


def _legend(graph: Network, groups: Groups, fills: Matrix) -> tuple[list[Any], list[str]]:
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    named = groups.names if len(groups.names) <= _MOST_NAMED_GROUPS else ()
    handles = [Patch(facecolor=fill, edgecolor=MUTED, lw=0.3) for fill in fills[: len(named)]]
    keys, strengths = [short(name) for name in named], graph.pairs()[2]
    for sign, colour in ((1, POSITIVE), (-1, NEGATIVE)):
        if (most := (sign * strengths).max(initial=0.0)) > 0:
            handles.append(Line2D([], [], color=colour, lw=2.5))
            keys.append(f"{graph.measure.replace('_', ' ')} 0 to {sign * most:+.2g}")
    return handles, keys
