"""Column-wise regressions: lassos by working sets, and the Dantzig selector by homotopy."""

from dataclasses import replace

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.threads import map_blocks
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.precision.clime import Clime
from covopt.formulations.precision.dantzig import DantzigInstance, DantzigSelector
from covopt.formulations.precision.infeasible import SINGULAR, is_regular
from covopt.formulations.precision.neighborhood import LassoProblem
from covopt.formulations.precision.regression import RegressionInstance
from covopt.solvers.adapters.alarm import alarm
from covopt.solvers.adapters.columns import solve_by_homotopy
from covopt.solvers.dispatch import native

_BLOCK = 64


@native(LassoProblem, "working-set coordinate descent")
def solve_lassos(problem: LassoProblem, instance: RegressionInstance, budget: Budget) -> Attempt:
    from covopt.solvers.native import lasso

    if not instance.penalty.max() and not is_regular(instance.matrix):
        return Attempt(None, "exact fit", ray=_exact_fits(instance.matrix))
    gram, root = np.require(instance.matrix, requirements=["C", "W"]), problem.degree == 1
    rows = np.zeros(gram.shape)
    if budget.start:
        np.negative(budget.start.solution.T, out=rows)
        np.fill_diagonal(rows, 0.0)

    def solve_block(block: slice) -> bool:
        if budget.expired():
            return False
        penalty = np.array(instance.penalty[:, block].T, order="C")
        work = lasso.workspace(len(gram), halt)
        return lasso.regress_columns(gram, block.start, penalty, root, 1e-12, rows[block], work)

    with alarm(budget) as halt:
        converged = all(map_blocks(solve_block, len(gram), _BLOCK))
    solution = _with_unit_diagonal(rows.T)
    ray = None if converged or halt[0] else solution
    return Attempt(Point(solution), budget.status(converged), 1, ray)


@native(DantzigSelector, "parametric simplex")
def solve_dantzig(problem: DantzigSelector, instance: DantzigInstance, budget: Budget) -> Attempt:
    attempt = solve_by_homotopy(Clime(), instance.programs, budget)
    point = attempt.point and replace(
        attempt.point,
        solution=_with_unit_diagonal(attempt.point.solution),
        duals={"residual": -attempt.point.duals["residual"]},
    )
    return replace(attempt, point=point, ray=None)


def _exact_fits(matrix: Matrix) -> Matrix:
    """A null vector with a 1 in place j, as column j, wherever there is one."""
    values, vectors = np.linalg.eigh(matrix)
    null = vectors[:, values < SINGULAR]
    projector = null @ null.T
    weights = projector.diagonal()
    return _with_unit_diagonal(-projector / np.where(weights > 1e-8, weights, np.inf))


def _with_unit_diagonal(coefficients: Matrix) -> Matrix:
    """I − B, in place."""
    solution: Matrix = np.subtract(0.0, coefficients, out=coefficients)
    np.fill_diagonal(solution, 1.0)
    return solution
