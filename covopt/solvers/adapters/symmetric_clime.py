"""Symmetric CLIME, by working sets."""

import numpy as np

from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.precision.infeasible import SINGULAR, is_regular
from covopt.formulations.precision.symmetric_clime import LyapunovInstance, SymmetricClime
from covopt.solvers.dispatch import native
from covopt.solvers.native import lyapunov


@native(SymmetricClime, "a working-set method")
def solve_symmetric(problem: SymmetricClime, instance: LyapunovInstance, budget: Budget) -> Attempt:
    matrix, lam = instance.matrix, instance.lam
    ray = None
    if not is_regular(matrix):
        ray = lyapunov.infeasibility_ray(matrix, lam, SINGULAR, budget.expired)
    # A ray that was cut short would understate the least λ.
    if ray is not None and not budget.expired() and np.trace(ray) > lam * np.abs(ray).sum():
        return Attempt(None, "infeasible", ray=ray)
    solution, dual, steps, converged = lyapunov.solve_by_working_set(matrix, lam, budget.expired)
    multipliers = -(dual * (2 - np.eye(instance.p)))[np.triu_indices(instance.p)]
    return Attempt(Point(solution, {"residual": multipliers}), budget.status(converged), steps)
