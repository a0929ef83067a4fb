"""Linear covariance models: the likelihood by Newton's method or scoring, and least squares."""

from typing import Any

import numpy as np

from covopt.core import registry
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.formulations.likelihood.least_squares import LeastSquares, ProjectionInstance
from covopt.formulations.likelihood.mle import Mle, Summit
from covopt.formulations.likelihood.mle_delta2s import MleDelta2S, whitened_model
from covopt.solvers.dispatch import native, own_algorithm
from covopt.solvers.multistart import search
from covopt.solvers.native.ascent import climb
from covopt.solvers.native.delta2s_newton import maximise_likelihood
from covopt.structures.hessian import Hessian
from covopt.structures.surface import Position


@native(MleDelta2S, "primal-dual Newton")
def solve_by_newton(problem: MleDelta2S, instance: LikelihoodInstance, budget: Budget) -> Attempt:
    fit = maximise_likelihood(whitened_model(instance), budget.expired)
    solution = instance.structure.matrix(fit.parameters) / instance.units.solution
    point = Point(solution, {"ceiling": fit.multiplier})
    return Attempt(point, budget.status(fit.converged), fit.steps, fit.ray)


@native(Mle, "Newton's method")
def solve_by_climbing(
    problem: Mle, instance: LikelihoodInstance, budget: Budget, newton: bool = True
) -> Attempt:
    def ascend(start: Position) -> Attempt:
        end, path, converged = climb(instance.surface, start, budget.expired, newton=newton)
        solution = end.covariance / instance.units.solution
        escaping = instance.model is None and not converged and end.least_variance() < 1e-9
        point = Summit(solution, path=tuple(path))
        return Attempt(
            point, budget.status(converged), len(path) - 1, solution if escaping else None
        )

    return search(problem, instance, budget, ascend)


@registry.solvers.register("scoring")
class Scoring(Solver):
    """Anderson's (1973) scoring method for mle, with a line search."""

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        if not isinstance(problem, Mle):
            return "scoring is a method for mle only"
        return None if own_algorithm(problem) else "it takes no added or overridden declaration"

    def solve(self, problem: Any, instance: Any, budget: Budget) -> Attempt:
        return solve_by_climbing(problem, instance, budget, newton=False)


@native(LeastSquares, "orthogonal projection")
def solve_by_projection(
    problem: LeastSquares, instance: ProjectionInstance, budget: Budget
) -> Attempt:
    projection, size = instance.projection, instance.units.solution
    structure, identity = projection.structure, np.eye(instance.p)
    unbounded = projection.parameters_of(instance.matrix * size)
    parameters = structure.clipped(unbounded)
    if (parameters != unbounded).any():
        normal = Hessian(projection, [(identity, identity)], identity)
        parameters += normal.minimise(normal.times(parameters - unbounded), parameters)
    return Attempt(Point(structure.matrix(parameters) / size), "optimal", 1)
