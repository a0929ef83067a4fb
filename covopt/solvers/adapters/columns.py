"""Column-wise linear programs, by homotopy."""

import numpy as np

from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.core.threads import map_blocks
from covopt.formulations.precision.columns import ColumnInstance, ColumnProblem
from covopt.solvers.dispatch import native

_BLOCK = 32


@native(ColumnProblem, "parametric simplex")
def solve_by_homotopy(problem: ColumnProblem, instance: ColumnInstance, budget: Budget) -> Attempt:
    from covopt.solvers.native import homotopy

    # The kernel wants a program a row, and writable arrays so that one compilation serves all.
    matrix = np.array(instance.matrix)
    solution, dual, ray = (np.zeros(instance.target.shape[::-1]) for _ in range(3))
    outcomes = np.full(len(instance.columns), homotopy.STALLED)

    def solve_block(block: slice) -> int:
        if budget.expired():
            return 0
        target, cost, radius, slope = (
            np.array(part[:, block].T, order="C")
            for part in (instance.target, instance.cost, instance.radius, instance.slope)
        )
        outcomes[block], pivots = homotopy.solve_columns(
            matrix,
            instance.lam,
            instance.columns[block],
            (target, cost, radius, slope),
            (solution[block], dual[block], ray[block]),
        )
        return pivots

    pivots = sum(map_blocks(solve_block, len(outcomes), _BLOCK))
    point = Point(np.ascontiguousarray(solution.T), {"residual": np.negative(dual.T, order="C")})
    if (outcomes == homotopy.INFEASIBLE).any():
        return Attempt(point, "infeasible", pivots, ray=ray.T)
    return Attempt(point, budget.status(bool((outcomes == homotopy.SOLVED).all())), pivots)
