"""Choosing a penalty or a bandwidth from the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import covopt.workflows.tuning.resampled_rules  # noqa: F401  # registers "cv" and "stars"
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for, counted, listing
from covopt.core.network import Network
from covopt.core.parameters import REQUIRED, parameters_of
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.core.summary import aligned
from covopt.workflows.definiteness import RepairChoice
from covopt.workflows.solve import as_pilot
from covopt.workflows.tuning.continuation import Effort
from covopt.workflows.tuning.family import Family
from covopt.workflows.tuning.parallel import Workers
from covopt.workflows.tuning.path import warn_if_uncertified
from covopt.workflows.tuning.rules import Rule, Scores, Survey, rules


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning(Scores):
    """The chosen fit on all the data, as `result`, with every score behind the choice.

    `flags` maps each reason for caution to a sentence: "failed fits", "not positive definite",
    "empty graph" and "end of grid". The result's notes repeat them, and its `details["tuning"]`
    holds the scores.
    """

    rule: Rule
    parameter: str
    result: Result
    flags: Mapping[str, str]

    def __repr__(self) -> str:
        flagged = f"; flagged: {listing(self.flags)}" if self.flags else ""
        return (
            f"<Tuning of {self.result.problem.name} by {self.rule.name}: {self.parameter} = "
            f"{self.value:.4g}, {counted(self.result.edge_count, 'edge')}{flagged}>"
        )

    @property
    def value(self) -> float:
        return self.values[self.best]

    @property
    def network(self) -> Network:
        """The result's graph, cut to the number of edges if one was requested."""
        return self.rule.network(self.result)

    def columns(self) -> dict[str, list[Any]]:
        """The table of scores, one entry a value."""
        errors = {} if self.errors is None else {"standard_error": self.errors.tolist()}
        return {
            self.parameter: list(self.values),
            "score": self.scores.tolist(),
            **errors,
            "edges": [np.nan if np.isnan(count) else int(count) for count in self.edge_counts],
            "failed_fits": [sum(f.value == value for f in self.failures) for value in self.values],
            "chosen": [value == self.value for value in self.values],
        }

    def to_frame(self) -> Any:
        """The table of scores as a pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.columns()).set_index(self.parameter)

    def summary(self) -> str:
        """The table of scores, then the result's summary."""
        rows = [(self.parameter, f"{'edges':>7}  {self.criterion}")]
        for value, edges, score in zip(self.values, self.edge_counts, self.scores, strict=True):
            count = "" if np.isnan(edges) else f"{edges:.0f}"
            text = "failed" if np.isnan(score) else f"{score:.6g}"
            mark = "  <- chosen" if value == self.value else ""
            rows.append((f"{value:.6g}", f"{count:>7}  {text}{mark}"))
        return f"{aligned(rows)}\n\n{self.result.summary()}"


def tune(
    problem: Estimator,
    data: Any,
    rule: str | Rule = "cv",
    *,
    values: Sequence[float] | None = None,
    size: int = 20,
    jobs: int | None = None,
    solver: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    repair: RepairChoice = False,
    progress: bool = True,
    **options: Any,
) -> Tuning:
    """Choose the value of a problem's tuned field. Only certified fits are scored.

    The other arguments are those of `path`.

    Parameters
    ----------
    rule
        "cv", "ebic", "stars" or "edges", or a `Rule`.
    values
        The penalties or bandwidths to try. Default: a grid from the empty graph downward.
    size
        The number of values in the default grid.
    jobs
        The number of processes for folds and subsamples, or -1 for all cores.
    options
        The rule's own: `folds`, `loss` and `seed` for "cv"; `gamma` for "ebic"; `subsamples`,
        `instability` and `seed` for "stars"; `edges` for "edges".
    """
    rule = _as_rule(rule, options)
    family = Family(problem, as_pilot(problem, data), Effort(solver, tol, time_limit, repair))
    survey = Survey(family, Workers(jobs, progress))
    scores = rule.score(survey, values, size)
    scores = replace(scores, failures=tuple(survey.failures))
    value = scores.values[scores.best]
    result = family.fit(value).result()
    warn_if_uncertified(family.parameter, {value: result})
    flags = _flags(rule, scores, result, family.parameter)
    settings = ", ".join(f"{name}={setting}" for name, setting in vars(rule).items())
    choice = (
        f"{family.parameter} = {value:.6g} was chosen by {rule.name}({settings}) "
        f"among {counted(len(scores.values), 'value')}."
    )
    tuning = Tuning(
        **vars(scores), rule=rule, parameter=family.parameter, result=result, flags=flags
    )
    record = {"rule": rule.name, **vars(rule), "criterion": scores.criterion, "level": scores.level}
    record |= {"flags": list(flags), "table": tuning.columns()}
    notes = (*result.notes, choice, *scores.notes, *flags.values())
    annotated = replace(result, notes=notes, details={**result.details, "tuning": record})
    return replace(tuning, result=annotated)


def _as_rule(rule: str | Rule, options: Mapping[str, Any]) -> Rule:
    if not isinstance(rule, str | Rule):
        raise InputError(f"rule must be a Rule or one of {listing(rules)}, not {rule!r:.60}.")
    kind = rules[rule] if isinstance(rule, str) else type(rule)
    name, own = rules.name_of(kind), {p.name: p for p in parameters_of(kind)}
    for option in options:
        if option not in own:
            owners = [repr(r) for r in rules if option in (p.name for p in parameters_of(rules[r]))]
            hint = f"It belongs to {listing(owners)}." if owners else choices_for(option, own)
            raise InputError(f"The tuning rule {name!r} has no option {option!r}. {hint}")
    if isinstance(rule, Rule):
        return replace(rule, **options)
    if absent := [n for n, p in own.items() if p.default is REQUIRED and n not in options]:
        raise InputError(f"The tuning rule {name!r} needs the option {listing(map(repr, absent))}.")
    made: Rule = kind(**options)
    return made


def _flags(rule: Rule, scores: Scores, result: Result, parameter: str) -> dict[str, str]:
    flags = {}
    if scores.failures:
        first = scores.failures[0]
        at = "" if first.value is None else f" at {parameter} = {first.value:.4g}"
        flags["failed fits"] = (
            f"{counted(len(scores.failures), 'fit')} failed and could not be scored. "
            f"The first, on {first.where}{at}: {first.reason}"
        )
    if indefinite := int(np.isinf(scores.scores).sum()):
        flags["not positive definite"] = (
            f"At {counted(indefinite, 'value')} an estimate is not positive definite, "
            "so the likelihood rules it out."
        )
    if not result.edge_count:
        flags["empty graph"] = "The chosen graph has no edges."
    if warning := rule.end_of_grid(scores):
        flags["end of grid"] = warning
    return flags
