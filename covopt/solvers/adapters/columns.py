"""Column-wise linear programs, by homotopy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from covopt._utils.threads import map_blocks
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.precision.columns import ColumnInstance, ColumnProblem
from covopt.solvers.adapters.alarm import alarm
from covopt.solvers.dispatch import native

_BLOCK = 32


@dataclass(frozen=True, eq=False, kw_only=True)
class _Vertex(Point):
    """An optimum of `instance`, with the signs from which the homotopy goes on to a smaller λ."""

    instance: ColumnInstance
    signs: NDArray[np.int8]

    def leads_to(self, other: ColumnInstance) -> bool:
        return other.lam <= self.instance.lam and all(
            np.array_equal(getattr(self.instance, name), getattr(other, name))
            for name in ("columns", "matrix", "target", "cost", "radius", "slope")
        )


@native(ColumnProblem, "parametric simplex")
def solve_by_homotopy(problem: ColumnProblem, instance: ColumnInstance, budget: Budget) -> Attempt:
    from covopt.solvers.native import homotopy

    # The kernel wants a program a row, and writable arrays so that one compilation serves all.
    matrix = np.array(instance.matrix)
    solution, dual, ray = (np.zeros(instance.target.shape[::-1]) for _ in range(3))
    outcomes = np.full(len(instance.columns), homotopy.STALLED)
    if isinstance(budget.start, _Vertex) and budget.start.leads_to(instance):
        reached, signs = budget.start.instance.lam, budget.start.signs.copy()
    else:
        reached, signs = np.inf, np.zeros((len(outcomes), 2, instance.p), np.int8)

    def solve_block(block: slice) -> int:
        if budget.expired():
            return 0
        target, cost, radius, slope = (
            np.array(part[:, block].T, order="C")
            for part in (instance.target, instance.cost, instance.radius, instance.slope)
        )
        outcomes[block], pivots = homotopy.solve_columns(
            matrix,
            (reached, instance.lam),
            instance.columns[block],
            (target, cost, radius, slope),
            signs[block],
            (solution[block], dual[block], ray[block]),
            halt,
        )
        return pivots

    with alarm(budget) as halt:
        pivots = sum(map_blocks(solve_block, len(outcomes), _BLOCK))
    point = Point(solution.T, {"residual": np.negative(dual, out=dual).T})
    # The least λ is known only if no column was cut short.
    if (outcomes == homotopy.INFEASIBLE).any() and not halt[0]:
        return Attempt(point, "infeasible", pivots, ray=ray.T)
    if (outcomes != homotopy.SOLVED).any():
        return Attempt(point, budget.status(converged=False), pivots)
    vertex = _Vertex(point.solution, point.duals, instance=instance, signs=signs)
    return Attempt(vertex, "optimal", pivots)
