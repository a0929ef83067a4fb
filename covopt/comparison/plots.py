"""Pictures of a comparison: time against accuracy, and the performance profile."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from covopt._utils.arrays import Vector
from covopt._utils.phrases import counted, printable
from covopt.comparison.trial import Outcome, Trial
from covopt.report.plots.canvas import (
    MUTED,
    Axes,
    Figure,
    add_legend,
    axes_for,
    finished,
    plain_ticks,
    short,
)

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX<"
_DASHES = ("-", "--", "-.", ":")
_INCHES = (7.5, 4.2)
_LEAST_ERROR = 1e-16


def time_ratios(trials: Sequence[Trial]) -> dict[str, Vector]:
    """For each solver and problem, its time over the least time to a certified answer.

    Without a certified answer it is infinite. Dolan and Moré (2002).
    """
    problems = list(dict.fromkeys(trial.problem for trial in trials))
    times = {trial.solver: np.full(len(problems), np.inf) for trial in trials}
    for trial in trials:
        if trial.certified:
            times[trial.solver][problems.index(trial.problem)] = trial.seconds
    least = np.min(list(times.values()), axis=0)
    return {solver: own / np.where(np.isfinite(least), least, 1) for solver, own in times.items()}


def performance_profile(trials: Sequence[Trial]) -> Figure:
    """The share of the problems that each solver certifies within a factor of the fastest."""
    ratios, axes, legend = time_ratios(_of_entrants(trials)), axes_for(None, _INCHES), {}
    every = np.array(list(ratios.values()))
    count, end = every.shape[1], 2 * every[np.isfinite(every)].max(initial=5.0)
    for (solver, own), colour, dashes in zip(ratios.items(), cycle(_COLOURS), cycle(_DASHES)):
        steps = np.unique([1.0, *own[np.isfinite(own)], end])
        shares = (own <= steps[:, None]).mean(axis=1)
        (line,) = axes.step(steps, shares, where="post", color=colour, ls=dashes, lw=2)
        legend[f"{solver} ({np.isfinite(own).sum()} certified)"] = line
    axes.set(xscale="log", xlim=(1, end), ylim=(-0.02, 1.02))
    plain_ticks(axes.xaxis)
    _add_key(axes, legend)
    return finished(
        axes,
        f"Performance profile on {counted(count, 'problem')}",
        "time, as a multiple of the fastest solver's",
        "share of problems certified",
    )


def time_against_accuracy(trials: Sequence[Trial], tol: float) -> Figure:
    """One marker a trial, hollow if it is not certified, with a line through its checkpoints."""
    axes, legend = axes_for(None, _INCHES), {}
    solvers = dict.fromkeys(trial.solver for trial in _of_entrants(trials))
    for solver, colour, marker in zip(solvers, cycle(_COLOURS), cycle(_MARKERS)):
        own = [trial for trial in trials if trial.solver == solver]
        for trial in own:
            if np.isfinite(trial.error):
                _draw_trial(axes, trial, colour, marker)
        (legend[_with_absences(own)],) = axes.plot([], [], color=colour, marker=marker, ls="")
    legend[f"tolerance {tol:g}"] = axes.axhline(tol, color=MUTED, ls="--", lw=1)
    if not any(np.isfinite(trial.error) for trial in trials):
        axes.set_xlim(1e-3, 1)
    axes.set(xscale="log", yscale="log")
    plain_ticks(axes.xaxis)
    _add_key(axes, legend)
    problems = list(dict.fromkeys(trial.problem for trial in trials))
    subject = short(problems[0]) if len(problems) == 1 else counted(len(problems), "problem")
    return finished(
        axes,
        f"Time against accuracy on {subject}",
        "seconds, set-up and solve",
        "measured error: relative gap or infeasibility",
    )


def _draw_trial(axes: Axes, trial: Trial, colour: str, marker: str) -> None:
    points = np.array([*trial.curve, (trial.seconds, trial.error)])
    points[:, 1] = np.maximum(points[:, 1], _LEAST_ERROR)
    axes.plot(*points.T, color=colour, marker=".", markevery=slice(0, -1), lw=1)
    face = colour if trial.certified else "white"
    axes.plot(*points[-1], color=colour, marker=marker, markerfacecolor=face, ms=7)


def _of_entrants(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Without the solvers that declined every problem, unless all did."""
    entrants = {trial.solver for trial in trials if trial.outcome is not Outcome.DECLINED}
    return [trial for trial in trials if trial.solver in entrants] or trials


def _with_absences(own: Sequence[Trial]) -> str:
    """A solver's name, with what became of its trials that have no marker."""
    absent = Counter(trial.outcome for trial in own if not np.isfinite(trial.error))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in absent.items())
    return f"{own[0].solver} ({counts})" if absent else own[0].solver


def _add_key(axes: Axes, legend: Mapping[str, Any]) -> None:
    names = [textwrap.fill(printable(name), 30) for name in legend]
    add_legend(axes, list(legend.values()), names, loc="upper left", bbox_to_anchor=(1, 1))
    axes.grid(alpha=0.25)
