"""The D-trace loss: by proximal gradient, inside a splitting if the floor binds."""

from collections.abc import Iterator

import numpy as np

from covopt._utils.arrays import Matrix, floor_deficit, shifted, shortfall
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.precision.d_trace import DTrace, TraceInstance
from covopt.formulations.precision.infeasible import SINGULAR, is_regular
from covopt.solvers.dispatch import native
from covopt.solvers.native import trace_descent
from covopt.solvers.native.splitting import douglas_rachford
from covopt.solvers.stopping import until_converged


@native(DTrace, "accelerated proximal gradient")
def solve_by_gradient(problem: DTrace, instance: TraceInstance, budget: Budget) -> Attempt:
    matrix, lam = instance.matrix, instance.lam
    if not is_regular(matrix):
        ray = trace_descent.steepest_ray(matrix, lam, SINGULAR, budget.expired)
        if budget.expired():  # a ray that was cut short would understate the least λ
            return Attempt(None, "time limit")
        if ray is not None and lam * (np.abs(ray).sum() - 1) < 1 - SINGULAR:
            return Attempt(None, "unbounded", ray=ray)
    start = budget.start.solution if budget.start else np.diag(1 / matrix.diagonal())
    curvature, accuracy = trace_descent.curvatures(matrix), min(budget.tol, 1e-6) / 100
    solution, steps, converged = trace_descent.minimise(
        matrix, np.eye(instance.p), lam, curvature, start, accuracy, budget.expired
    )
    if floor_deficit(solution, instance.floor) and not budget.expired():
        iterates = _splitting(instance, curvature, solution, budget)
        return until_converged(problem, instance, budget, iterates)
    point = Point(solution, {"floor": np.zeros_like(matrix)})
    return Attempt(point, budget.status(converged), steps)


def _splitting(
    instance: TraceInstance, curvature: Matrix, solution: Matrix, budget: Budget
) -> Iterator[tuple[Point, float]]:
    accuracy = 1e-4

    def prox(target: Matrix, pull: float) -> Matrix:
        matrix, linear = shifted(instance.matrix, pull), shifted(pull * target, 1.0)
        return trace_descent.minimise(
            matrix, linear, instance.lam, curvature + pull, solution, accuracy, budget.expired
        )[0]

    iterates = douglas_rachford(prox, lambda state: shortfall(state, instance.floor), solution, 1.0)
    for iterate in iterates:
        solution, accuracy = iterate.solution, min(accuracy, max(1e-4 * iterate.residual, 1e-13))
        yield Point(solution, {"floor": iterate.multiplier}), iterate.residual
