"""Column-wise regressions: lassos by working sets, and the Dantzig selector by homotopy."""

from dataclasses import replace

import numpy as np

from covopt.core.arrays import Matrix
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.core.threads import map_blocks
from covopt.formulations.precision.clime import Clime
from covopt.formulations.precision.dantzig import DantzigInstance, DantzigSelector
from covopt.formulations.precision.neighborhood import LassoProblem
from covopt.formulations.precision.regression import RegressionInstance
from covopt.solvers.adapters.columns import solve_by_homotopy
from covopt.solvers.dispatch import native

_BLOCK = 64


@native(LassoProblem, "working-set coordinate descent")
def solve_lassos(problem: LassoProblem, instance: RegressionInstance, budget: Budget) -> Attempt:
    from covopt.solvers.native import lasso

    gram, root = np.require(instance.matrix, requirements=["C", "W"]), problem.degree == 1
    rows = np.zeros(gram.shape)
    if budget.start:
        np.negative(budget.start.solution.T, out=rows)
        np.fill_diagonal(rows, 0.0)

    def solve_block(block: slice) -> bool:
        if budget.expired():
            return False
        penalty, work = (
            np.array(instance.penalty[:, block].T, order="C"),
            lasso.workspace(len(gram)),
        )
        return lasso.regress_columns(gram, block.start, penalty, root, 1e-12, rows[block], work)

    converged = all(map_blocks(solve_block, len(gram), _BLOCK))
    solution = _with_unit_diagonal(rows.T)
    return Attempt(Point(solution), budget.status(converged), 1, None if converged else solution)


@native(DantzigSelector, "parametric simplex")
def solve_dantzig(problem: DantzigSelector, instance: DantzigInstance, budget: Budget) -> Attempt:
    attempt = solve_by_homotopy(Clime(), instance.programs, budget)
    point = attempt.point and replace(
        attempt.point,
        solution=_with_unit_diagonal(attempt.point.solution),
        duals={"residual": -attempt.point.duals["residual"]},
    )
    return replace(attempt, point=point, ray=None)


def _with_unit_diagonal(coefficients: Matrix) -> Matrix:
    """I − B."""
    solution: Matrix = np.subtract(0.0, coefficients, order="C")
    np.fill_diagonal(solution, 1.0)
    return solution
