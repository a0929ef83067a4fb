"""The penalised likelihood, by splitting."""

from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.likelihood.penalized import PenalizedInstance, PenalizedMle
from covopt.solvers.dispatch import native
from covopt.solvers.native.penalized_splitting import penalized_iterates
from covopt.solvers.stopping import until_converged


@native(PenalizedMle, "Douglas-Rachford splitting")
def solve_penalized(problem: PenalizedMle, instance: PenalizedInstance, budget: Budget) -> Attempt:
    iterates = (
        (Point(solution, {"ceiling": multiplier}), residual)
        for solution, multiplier, residual in penalized_iterates(instance.matrix, instance.penalty)
    )
    return until_converged(problem, instance, budget, iterates)
