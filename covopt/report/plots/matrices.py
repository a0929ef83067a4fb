"""Pictures of an estimate as a matrix: its entries and its eigenvalues."""

from typing import Any

import numpy as np

from covopt._utils.arrays import Vector, symmetric_part
from covopt._utils.phrases import counted
from covopt.core.network import as_network
from covopt.core.result import Result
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
    plain_ticks,
    required,
    short,
)

_MOST_LABELS = 80
# An eigenvalue below this share of the largest is zero but for rounding.
_ROUNDING = 1e-12


def heatmap(result: Any, *, ax: Axes | None = None) -> Figure:
    """The correlations or partial correlations of a result, a tuning or a `Network`.

    Zeros are white and the diagonal grey. Up to 80 variables are named.
    """
    from matplotlib.colors import AsinhNorm, LinearSegmentedColormap

    graph = as_network(result)
    p, strengths = len(graph.labels), graph.to_sparse().toarray()
    limit = float(np.nanmax(np.abs(strengths))) or 1.0
    np.fill_diagonal(strengths, np.nan)
    side = float(np.clip(3.5 + p / 12, 5, 9))
    ax = axes_for(ax, (side + 1, side))
    colours = LinearSegmentedColormap.from_list("signs", [NEGATIVE, "white", POSITIVE], 255)
    # Stretched near zero, so that a weak edge differs from none.
    stretch = AsinhNorm(limit / 8, -limit, limit)
    image = ax.imshow(strengths, cmap=colours.with_extremes(bad="#BBBBBB"), norm=stretch)
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.7, label=graph.measure.replace("_", " "))
    ticks = limit * np.array([-1, -0.4, -0.1, 0, 0.1, 0.4, 1])
    bar.set_ticks(ticks, labels=[f"{tick:.2g}" for tick in ticks])
    bar.minorticks_off()
    ax.spines[:].set(visible=True, color=MUTED)
    if p <= _MOST_LABELS:
        names = [short(label) for label in graph.labels]
        font = min(9.0, 0.85 * min(ax.bbox.size) * 72 / ax.figure.dpi / p)
        ax.set_xticks(range(p), names, rotation=90, size=font, **LITERAL)
        ax.set_yticks(range(p), names, size=font, **LITERAL)
        ax.tick_params(length=0)
    return finished(ax, f"{counted(p, 'variable')}, {counted(graph.edge_count, 'nonzero pair')}")


def spectrum(result: Any, *, ax: Axes | None = None) -> Figure:
    """The eigenvalues of a result's or a tuning's estimate, beside those of the pilot.

    Both are on the pilot's correlation scale. Beside a precision matrix stand the reciprocals of
    the pilot's positive eigenvalues.
    """
    fit = required(Result, getattr(result, "result", result), "covopt.solve")
    variances, is_precision = fit.pilot.matrix.diagonal(), fit.problem.estimates == "precision"
    deviations = np.sqrt(np.where(variances > 0, variances, 1.0))
    scale = np.outer(deviations, deviations)
    pilot = _descending(fit.pilot.matrix / scale)
    estimate = _descending(fit.estimate * scale if is_precision else fit.estimate / scale)
    if is_precision:
        pilot = 1 / np.where(pilot > 0, pilot, np.nan)[::-1]

    ax, ranks = axes_for(ax), np.arange(1, len(estimate) + 1)
    marks = {"ms": 4 if len(ranks) <= 100 else 0, "lw": 1.5}
    lines = ax.plot(ranks, pilot, "o--", color=MUTED, mfc="white", **marks)
    lines += ax.plot(ranks, estimate, "o-", color=NEGATIVE, **marks)
    both = np.concatenate([estimate, pilot[~np.isnan(pilot)]])
    if both.min() > 0:
        ax.set_yscale("log")
    else:
        ax.set_yscale("symlog", linthresh=0.1)
        ax.axhline(0, color="black", lw=0.6)
    plain_ticks(ax.yaxis)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.grid(alpha=0.25)
    add_legend(ax, lines, ["inverse of the pilot" if is_precision else "pilot", "estimate"])
    title = f"Eigenvalues of the estimate: {estimate[-1]:.3g} to {estimate[0]:.3g}"
    return finished(ax, title, "rank", "eigenvalue on the correlation scale")


def _descending(matrix: Any) -> Vector:
    values = np.linalg.eigvalsh(symmetric_part(matrix))[::-1]
    return np.where(np.abs(values) > _ROUNDING * np.abs(values).max(), values, 0.0)
