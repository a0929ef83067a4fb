"""The tuning rules that refit on parts of the data: cross-validation and StARS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import sqrt
from typing import Any, Literal, NamedTuple

import numpy as np

from covopt._utils.arrays import Indices, Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core.parameters import require_count
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.workflows.losses import LOSSES, Judge, Loss, common_scale
from covopt.workflows.tuning.continuation import Effort
from covopt.workflows.tuning.family import Family
from covopt.workflows.tuning.grid import grid_of
from covopt.workflows.tuning.parallel import taking_turns
from covopt.workflows.tuning.resampling import Rows
from covopt.workflows.tuning.rules import Failure, Rule, Scores, Survey, rules

Measure = Callable[[Result], Any]


class _Part(NamedTuple):
    """The rows to fit on, and how to make the function that measures each fit."""

    name: str
    rows: Indices
    measure: Callable[[Rows], Measure]


def _walk_part(
    problem: Estimator, rows: Rows, values: Sequence[float], effort: Effort, part: _Part
) -> tuple[list[Any], list[Failure]]:
    """A worker's task: the measure at each value, or None where the fit failed."""
    measures, failures = [], []
    try:
        measure = part.measure(rows)
        for fit in Family(problem, rows.pilot(part.rows), effort).walk(values):
            measures.append(measure(fit.certified) if fit.certified else None)
            failures += [Failure(part.name, fit.value, fit.failure)] if fit.failure else []
    except InputError as error:  # such as a column that is constant in these rows
        return [], [Failure(part.name, None, str(error))]
    return measures, failures


def _measure_parts(
    survey: Survey, rows: Rows, values: Sequence[float], parts: Sequence[_Part], title: str
) -> list[list[Any]]:
    """The measures on each part that can be used. Failures go to the survey."""
    problem, effort = survey.family.problem, survey.family.effort
    work = taking_turns(problem, partial(_walk_part, problem, rows, values, effort))
    usable = []
    for measures, failures in survey.workers.map(work, parts, title):
        usable += [measures] if measures else []
        survey.failures += failures
    if len(usable) < 2:
        lost = next(failure for failure in survey.failures if failure.value is None)
        raise InputError(f"Fewer than two {title} can be used. In {lost.where}: {lost.reason}")
    return usable


@rules.register("cv")
@dataclass(frozen=True)
class CrossValidation(Rule):
    """K-fold cross-validation, with the pilot recomputed on the training and the held-out rows.

    Parameters
    ----------
    folds
        The number K of folds.
    loss
        "auto" is frobenius for a covariance. For a precision matrix it is likelihood, or quadratic
        if some estimate is not positive definite.
    seed
        The seed from which the rows are drawn.
    """

    folds: int = 5
    loss: Literal["auto", "frobenius", "likelihood", "quadratic", "diagonal"] = "auto"
    seed: int = 0

    def validate(self) -> None:
        require_count(2, folds=self.folds)
        require_count(0, seed=self.seed)

    def held_out(self, n: int) -> list[Indices]:
        """The rows of each fold."""
        if n < 2 * self.folds:
            raise InputError(f"{self.folds} folds need at least {2 * self.folds} rows, not {n}.")
        shuffled = np.random.default_rng(self.seed).permutation(n)
        return [np.sort(fold) for fold in np.array_split(shuffled, self.folds)]

    def score(self, survey: Survey, values: Sequence[float] | None, size: int) -> Scores:
        problem, pilot = survey.family.problem, survey.family.pilot
        rows, losses = Rows.of(pilot, "Cross-validation"), self._candidates(problem)
        scale, everything = common_scale(problem, pilot), np.arange(len(rows))
        parts = [
            _Part(
                f"fold {number}",
                np.delete(everything, fold),
                partial(_held_out_losses, fold, scale, problem, losses),
            )
            for number, fold in enumerate(self.held_out(len(rows)), start=1)
        ]
        grid = grid_of(survey.family, values, size)
        edges = survey.edge_counts(grid)
        measured = _measure_parts(survey, rows, grid, parts, "folds")
        table = np.array([[m or [np.nan] * len(losses) for m in fold] for fold in measured])
        used = len(losses) - 1 if np.isinf(table[..., 0]).any() else 0
        fold_scores = table[..., used]
        scores = np.where(np.isnan(edges), np.nan, fold_scores.mean(axis=0))
        with np.errstate(invalid="ignore"):
            errors = fold_scores.std(axis=0, ddof=1) / sqrt(len(fold_scores))
        note = "Some estimates are not positive definite, so the loss is quadratic, not likelihood."
        return Scores(
            criterion=f"held-out {losses[used]} loss",
            values=grid,
            scores=scores,
            edge_counts=edges,
            best=survey.least(scores, "The estimates are not positive definite: use loss='auto'."),
            errors=errors,
            fold_scores=fold_scores,
            notes=(note,) if used else (),
        )

    def _candidates(self, problem: Estimator) -> tuple[Loss, ...]:
        """The loss, and after it the one to fall back on, if any."""
        suitable = LOSSES[problem.estimates]
        if self.loss == "auto":
            return suitable[: 2 if problem.estimates == "precision" else 1]
        if self.loss not in suitable:
            raise InputError(
                f"The losses for a {problem.estimates} matrix are {listing(suitable)}, "
                f"not {self.loss}."
            )
        return (self.loss,)


def _held_out_losses(
    fold: Indices, scale: Matrix, problem: Estimator, losses: Sequence[Loss], rows: Rows
) -> Measure:
    judge = Judge(rows.pilot(fold), scale, problem.estimates)
    return lambda result: [judge(result.estimate, loss) for loss in losses]


@rules.register("stars")
@dataclass(frozen=True)
class Stars(Rule):
    """StARS: the densest graph that is stable across subsamples. Liu, Roeder and Wasserman (2010).

    With fᵢⱼ the share of subsamples that have an edge, the instability is the mean of 2f(1 − f)
    over all pairs. The choice is the last value before it first reaches the threshold.

    Parameters
    ----------
    subsamples
        The number of subsamples, each of 10√n rows, or of 0.8n up to n = 144.
    instability
        The threshold.
    seed
        The seed from which the rows are drawn.
    """

    subsamples: int = 20
    instability: float = 0.05
    seed: int = 0

    def validate(self) -> None:
        require_count(2, subsamples=self.subsamples)
        require_count(0, seed=self.seed)
        if not 0 < self.instability < 0.5:
            raise InputError(f"instability must be between 0 and 0.5, not {self.instability}.")

    def drawn(self, n: int) -> list[Indices]:
        """The rows of each subsample."""
        size, rng = int(10 * sqrt(n) if n > 144 else 0.8 * n), np.random.default_rng(self.seed)
        return [np.sort(rng.choice(n, size, replace=False)) for _ in range(self.subsamples)]

    def score(self, survey: Survey, values: Sequence[float] | None, size: int) -> Scores:
        rows = Rows.of(survey.family.pilot, "StARS")
        parts = [
            _Part(f"subsample {number}", drawn, _edge_positions)
            for number, drawn in enumerate(self.drawn(len(rows)), start=1)
        ]
        grid = grid_of(survey.family, values, size)
        edges = survey.edge_counts(grid)
        measured = _measure_parts(survey, rows, grid, parts, "subsamples")
        p = survey.family.pilot.p
        scores = np.array([_instability(graphs, p) for graphs in zip(*measured, strict=True)])
        scores[np.isnan(edges)] = np.nan
        least, scored = survey.least(scores, ""), np.flatnonzero(~np.isnan(scores))
        stable = scored[np.maximum.accumulate(scores[scored]) < self.instability]
        note = f"Even the sparsest graph is unstable; the least instability is {scores[least]:.3g}."
        return Scores(
            criterion="instability",
            values=grid,
            scores=scores,
            edge_counts=edges,
            best=int(stable[-1] if stable.size else scored[0]),
            level=self.instability,
            notes=() if stable.size else (note,),
        )


def _edge_positions(rows: Rows) -> Measure:
    return lambda result: np.flatnonzero(np.triu(result.estimate, 1))


def _instability(graphs: Sequence[Indices | None], p: int) -> float:
    fitted = [graph for graph in graphs if graph is not None]
    if len(fitted) < len(graphs):
        return np.nan
    shares = np.unique(np.concatenate(fitted), return_counts=True)[1] / len(fitted)
    return float((2 * shares * (1 - shares)).sum() / max(p * (p - 1) / 2, 1))
