"""Pictures of a comparison: time against accuracy, and the performance profile."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np

from covopt.comparison.trial import Outcome, Trial
from covopt.core.arrays import Vector
from covopt.core.phrases import counted, printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "os^DvPX<"
_DASHES = ("-", "--", "-.", ":")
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


def performance_profile(trials: Sequence[Trial]) -> Any:
    """The share of the problems that each solver certifies within a factor of the fastest."""
    ratios, (figure, axes) = time_ratios(_of_entrants(trials)), _canvas()
    every = np.array(list(ratios.values()))
    count, end = every.shape[1], 2 * every[np.isfinite(every)].max(initial=5.0)
    for (solver, own), colour, dashes in zip(ratios.items(), cycle(_COLOURS), cycle(_DASHES)):
        steps = np.unique([1.0, *own[np.isfinite(own)], end])
        shares = (own <= steps[:, None]).mean(axis=1)
        label = f"{solver} ({np.isfinite(own).sum()} certified)"
        axes.step(steps, shares, where="post", color=colour, ls=dashes, lw=2, label=label)
    axes.set(
        xscale="log",
        xlim=(1, end),
        ylim=(-0.02, 1.02),
        xlabel="time, as a multiple of the fastest solver's",
        ylabel="share of problems certified",
        title=f"Performance profile on {counted(count, 'problem')}",
    )
    axes.xaxis.set_major_formatter("{x:g}")
    return _with_legend(figure, axes)


def time_against_accuracy(trials: Sequence[Trial], tol: float) -> Any:
    """One marker a trial, hollow if it is not certified, with a line through its checkpoints."""
    figure, axes = _canvas()
    solvers = dict.fromkeys(trial.solver for trial in _of_entrants(trials))
    for solver, colour, marker in zip(solvers, cycle(_COLOURS), cycle(_MARKERS)):
        own = [trial for trial in trials if trial.solver == solver]
        shown = [trial for trial in own if np.isfinite(trial.error)]
        for trial in shown:
            points = np.array([*trial.curve, (trial.seconds, trial.error)])
            points[:, 1] = np.maximum(points[:, 1], _LEAST_ERROR)
            axes.plot(*points.T, color=colour, marker=".", markevery=slice(0, -1), lw=1)
            face = colour if trial.certified else "white"
            axes.plot(*points[-1], color=colour, marker=marker, markerfacecolor=face, ms=7)
        axes.plot([], [], color=colour, marker=marker, ls="", label=_with_absences(own))
    axes.axhline(tol, color="grey", ls="--", lw=1, label=f"tolerance {tol:g}")
    problems = list(dict.fromkeys(trial.problem for trial in trials))
    subject = problems[0] if len(problems) == 1 else counted(len(problems), "problem")
    if not any(np.isfinite(trial.error) for trial in trials):
        axes.set_xlim(1e-3, 1)
    axes.set(
        xscale="log",
        yscale="log",
        xlabel="seconds, set-up and solve",
        ylabel="measured error: relative gap or infeasibility",
    )
    axes.set_title(f"Time against accuracy on {printable(subject)}", parse_math=False)
    return _with_legend(figure, axes)


def _of_entrants(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Without the solvers that declined every problem, unless all did."""
    entrants = {trial.solver for trial in trials if trial.outcome is not Outcome.DECLINED}
    return [trial for trial in trials if trial.solver in entrants] or trials


def _with_absences(own: Sequence[Trial]) -> str:
    """A solver's name, with what became of its trials that have no marker."""
    absent = Counter(trial.outcome for trial in own if not np.isfinite(trial.error))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in absent.items())
    return f"{own[0].solver} ({counts})" if absent else own[0].solver


def _canvas() -> tuple[Any, Any]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.add_subplot()
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _with_legend(figure: Any, axes: Any) -> Any:
    legend = axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
