"""Searching for the best maximum of the likelihood, whichever method does the climbing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, Vector, largest
from covopt._utils.errors import InputError, NoSolutionError
from covopt.certification.judging import certify, has_closed_form
from covopt.core.parameters import entrywise
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.formulations.likelihood.mle import Mle, Optimum, Summit
from covopt.formulations.likelihood.scope import global_bound, reaches
from covopt.solvers.native.ascent import interior_point
from covopt.solvers.native.delta2s_newton import maximise_likelihood
from covopt.structures import starts
from covopt.structures.surface import Position

# Two optima are the same if no entry differs by more than this, on their correlation scale.
_SAME = 1e-3


def search(
    problem: Mle, instance: LikelihoodInstance, budget: Budget, climb: Callable[[Position], Attempt]
) -> Attempt:
    """Climb from one start after another, until the best point is proved global or they run out."""
    state = _Search(problem, instance, budget)
    count, iterations = 0, 0
    for start in islice(state.starts(), problem.starts):
        attempt = climb(start)
        count, iterations = count + 1, iterations + attempt.iterations
        # Constraints that defeat the solver from one start are unlikely to yield from another.
        is_stuck = attempt.point is None and state.best is None and attempt.status == "stalled"
        if attempt.ray is not None or attempt.unsolved is not None or is_stuck:
            return attempt
        improved = state.record(attempt)
        if count == problem.starts or budget.expired() or (improved and state.is_proved()):
            break
    attempt = state.best.attempt if state.best else attempt
    if attempt.point is None:
        return attempt
    optima = tuple(sorted(state.optima, key=lambda optimum: optimum.objective))
    hints = {**attempt.point.hints, **({"witness": state.witness} if state.witness else {})}
    summit = replace(Summit(**vars(attempt.point)), optima=optima, starts=count, hints=hints)
    return replace(attempt, point=summit, iterations=iterations)


class _End(NamedTuple):
    """Where a climb ended. `value` includes the user's penalties."""

    attempt: Attempt
    point: Point
    position: Position
    value: float
    converged: bool


@dataclass
class _Search:
    problem: Mle
    instance: LikelihoodInstance
    budget: Budget
    best: _End | None = None
    optima: list[Optimum] = field(default_factory=list)
    witness: tuple[Matrix, Matrix] | None = None

    def starts(self) -> Iterator[Position]:
        """The user's start, the shrinkage start, the optimum on Δ2S, the centre, then others."""
        surface, projection = self.instance.surface, self.instance.surface.projection
        if self.problem.initial is not None:
            matrix = entrywise(self.problem.initial, self.instance.pilot.labels, "initial")
            if not (given := surface.at(projection.read(matrix))):
                raise InputError("The model's nearest matrix to initial is not positive definite.")
            yield given
        yield from filter(None, map(surface.at, self._own_starts()))

    def _own_starts(self) -> Iterator[Vector]:
        instance, projection = self.instance, self.instance.surface.projection
        yield starts.shrinkage(projection, instance.mean.within, self.centre, bool(instance.model))
        # A climb that ended inside Δ2S has found its optimum, for F is convex there.
        if instance.model and not (self.best and self.best.position.inside_delta2s):
            fit = maximise_likelihood(instance.model, self.budget.expired)
            if fit.ray is None:
                matrix = instance.structure.matrix(fit.parameters) / instance.units.solution
                self.witness = matrix, fit.multiplier
                yield fit.parameters
        yield self.centre
        yield from starts.scattered(projection, self.centre)

    @cached_property
    def centre(self) -> Vector:
        if (parameters := interior_point(self.instance.surface.projection)) is None:
            raise NoSolutionError(
                f"No matrix of the {self.instance.structure.name} model is positive definite, to "
                "working precision, so it has no likelihood. Check its generators and offset."
            )
        return parameters

    def record(self, attempt: Attempt) -> bool:
        """Note where a climb ended, and say whether that is the best point so far."""
        converged = attempt.status.startswith("optimal")
        # An unfinished climb may still violate added constraints, so its height means nothing.
        if attempt.point is None or (self.problem.constraints and not converged):
            return False
        restored = self.problem.restore(self.instance, attempt.point.solution)
        if not (position := self.instance.position(restored)):
            return False
        value = self.problem.full_objective(self.instance, restored)
        end = _End(attempt, replace(attempt.point, solution=restored), position, value, converged)
        if converged:
            self._count(position, value)
        if self.best:
            # Between two that are level, a finished climb is better, and else the earlier.
            margin = self.budget.tol / 10 * max(1.0, abs(value))
            if value >= self.best.value + (margin if converged > self.best.converged else -margin):
                return False
        self.best = end
        return True

    def _count(self, position: Position, value: float) -> None:
        root = np.sqrt(position.covariance.diagonal())
        for k, known in enumerate(self.optima):
            if abs(known.objective - value) > 1e-5 * max(1.0, abs(value)):
                continue
            apart = self.instance.structure.combine(known.parameters - position.parameters)
            if largest(apart / np.outer(root, root)) <= _SAME:
                self.optima[k] = replace(known, starts=known.starts + 1)
                return
        self.optima.append(Optimum(value, position.parameters, 1))

    def is_proved(self) -> bool:
        """A proof for one fitted mean says nothing of the others, so with a design go on."""
        best, tol = self.best, self.budget.tol
        if best is None or self.instance.mean.design is not None:
            return False
        if has_closed_form(self.problem):
            return reaches(global_bound(self.instance, best.position), best.value, tol)
        certificate = certify(self.problem, self.instance, best.point, tol)
        return certificate.certified and certificate.scope == "global"
