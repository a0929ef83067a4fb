"""The penalised likelihood: by splitting, and by Newton's method where that is slow."""

from dataclasses import replace
from itertools import islice

import numpy as np

from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.likelihood.penalized import PenalizedInstance, PenalizedMle
from covopt.solvers.dispatch import native
from covopt.solvers.native.delta2s_newton import maximise_likelihood
from covopt.solvers.native.penalized_splitting import penalized_iterates
from covopt.solvers.stopping import until_converged
from covopt.structures.entries import FreeEntries
from covopt.structures.whitened import WhitenedModel

# Splitting slows down as S nears singularity. Newton's method does not, but its system has p²/2
# rows, so splitting first gets about as much work as Newton's method would take.
_LARGEST_FOR_NEWTON = 80


@native(PenalizedMle, "Douglas-Rachford splitting")
def solve_penalized(problem: PenalizedMle, instance: PenalizedInstance, budget: Budget) -> Attempt:
    iterates = (
        (Point(solution, {"ceiling": multiplier}), residual)
        for solution, multiplier, residual in penalized_iterates(instance.matrix, instance.penalty)
    )
    if instance.p > _LARGEST_FOR_NEWTON:
        return until_converged(problem, instance, budget, iterates)
    first = until_converged(problem, instance, budget, islice(iterates, 300 + instance.p**3 // 50))
    if first.status != "stalled":
        return first
    second = _by_newton(instance, budget)

    def gap(attempt: Attempt) -> float:
        if attempt.point is None:
            return np.inf
        restored = problem.restore(instance, attempt.point.solution)
        return problem.objective(instance, restored) - problem.lower_bound(instance, attempt.point)

    best = min(second, first, key=gap)
    status = budget.status(best.status == "optimal")
    return replace(best, status=status, iterations=first.iterations + second.iterations)


def _by_newton(instance: PenalizedInstance, budget: Budget) -> Attempt:
    everything = np.ones(instance.matrix.shape, dtype=bool)
    entries = FreeEntries.marked("unstructured", everything, np.zeros(everything.shape))
    # The barriers of the penalty defeat the preconditioner of conjugate gradients.
    entries = replace(entries, most_for_gram=entries.size)
    model = WhitenedModel(entries, instance.matrix)
    fit = maximise_likelihood(model, budget.expired, entries.adjoint(instance.penalty))
    # The problem whitens by R^(−½), and the model by a Cholesky factor.
    turn = instance.whitener @ model.root
    solution = entries.matrix(np.where(fit.zeros, 0.0, fit.parameters))
    point = Point(solution, {"ceiling": turn @ fit.multiplier @ turn.T})
    return Attempt(point, budget.status(fit.converged), fit.steps)
