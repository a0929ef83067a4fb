"""One estimator on one pilot, at any value of its tuned field."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.errors import InputError, NoSolutionError, SolverError
from covopt._utils.phrases import listing
from covopt.core.parameters import multiplied, parameters_of
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Problem
from covopt.core.result import Result
from covopt.core.solver import Budget
from covopt.workflows.definiteness import repair_problem, repaired
from covopt.workflows.solve import solve_within
from covopt.workflows.tuning.continuation import Continuation, Effort


class Fit(NamedTuple):
    """The result at one value, or the error that stands in its place."""

    value: float
    outcome: Result | Exception

    @property
    def certified(self) -> Result | None:
        """The result, if it may be relied on."""
        outcome = self.outcome
        return outcome if isinstance(outcome, Result) and outcome.certificate.certified else None

    @property
    def failure(self) -> str | None:
        if isinstance(self.outcome, Result):
            return None if self.certified else "The fit is not certified."
        return str(self.outcome)

    def result(self) -> Result:
        if isinstance(self.outcome, Result):
            return self.outcome
        raise self.outcome


class Family:
    """The problems that differ only in `problem.tuned`. Each fit starts from the one before.

    If that field holds an array, such as per-entry penalties, the values multiply it.
    """

    def __init__(self, problem: Estimator, pilot: Pilot, effort: Effort) -> None:
        parameters = {parameter.name: parameter for parameter in parameters_of(type(problem))}
        if problem.tuned not in parameters:
            raise InputError(
                f"{problem.name} has no field {problem.tuned!r} to vary. To vary another "
                f"({listing(parameters) or 'it has none'}), name it in a subclass as `tuned`."
            )
        self.problem, self.pilot, self.effort = problem, pilot, effort
        self.given: Any = getattr(problem, problem.tuned)
        self.scales = np.ndim(self.given) > 0
        kinds = parameters[problem.tuned].kinds
        # A whole number is a bandwidth, which adds entries as it grows; a penalty removes them.
        self.is_bandwidth = int in kinds and float not in kinds
        self._repair = repair_problem(effort.repair, problem.estimates)
        self._continuation = Continuation()
        self._refusal: NoSolutionError | None = None

    @property
    def parameter(self) -> str:
        """What the values are values of."""
        return f"factor on {self.problem.tuned}" if self.scales else self.problem.tuned

    @property
    def least(self) -> float:
        """The value below which a fit has proved that there is no solution, or else 0."""
        return (self._refusal.least_lam or 0.0) if self._refusal else 0.0

    def at(self, value: float) -> Estimator:
        changed = multiplied(self.given, value) if self.scales else value
        field: dict[str, Any] = {self.problem.tuned: changed}
        return replace(self.problem, **field)

    def fit(self, value: float) -> Fit:
        """The fit at a value, with the repair that was asked for."""
        budget = self.effort.budget()
        fit = self.unrepaired(value, budget)
        if self._repair is None or not isinstance(fit.outcome, Result):
            return fit
        solve = partial(solve_within, solver="auto", budget=budget)
        try:
            return Fit(value, repaired(fit.outcome, self._repair, solve))
        except (InputError, NoSolutionError, SolverError) as error:
            return Fit(value, error)

    def unrepaired(self, value: float, budget: Budget | None = None) -> Fit:
        if self._refusal and value < self.least:
            return Fit(value, self._refusal)
        solver, budget = self.effort.solver, budget or self.effort.budget()
        try:
            return Fit(value, self._continuation.solve(self.at(value), self.pilot, solver, budget))
        except SolverError as error:
            return Fit(value, error)
        except NoSolutionError as error:
            # In a staged problem `least_lam` may belong to the penalty of another stage.
            if self.parameter == "lam" and isinstance(self.problem, Problem) and error.least_lam:
                self._refusal = error
            return Fit(value, error)

    def walk(self, values: Sequence[float]) -> Iterator[Fit]:
        return map(self.fit, values)
