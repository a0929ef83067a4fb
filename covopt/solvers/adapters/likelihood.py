"""The restricted likelihood, by Newton's method."""

from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.likelihood.mle_delta2s import LikelihoodInstance, MleDelta2S
from covopt.solvers.dispatch import native
from covopt.solvers.native.delta2s_newton import maximise_likelihood


@native(MleDelta2S, "primal-dual Newton")
def solve_by_newton(problem: MleDelta2S, instance: LikelihoodInstance, budget: Budget) -> Attempt:
    fit = maximise_likelihood(instance.model, budget.expired)
    solution = instance.model.structure.matrix(fit.parameters) / instance.units.solution
    point = Point(solution, {"ceiling": fit.multiplier})
    return Attempt(point, budget.status(fit.converged), fit.steps, fit.ray)
