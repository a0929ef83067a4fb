"""Mehrotra's predictor-corrector method for: minimise c·|x| subject to |Bx − b| ≤ λ.

B is sparse, but the normal equations fill in, so they are factored densely. Every array of the
iteration has two rows: the positive and negative part of x, or the upper and lower bound.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Array, Vector, inner, largest, semidefinite_solver
from covopt._utils.memory import require_memory

_SIGNS = np.array([[1.0], [-1.0]])
_ACCURACY = 1e-11


class Iterate(NamedTuple):
    """Two complementary pairs: x's parts with their reduced costs, slacks with multipliers."""

    parts: Array
    slacks: Array
    reduced_costs: Array
    multipliers: Array

    @property
    def x(self) -> Vector:
        return np.asarray(self.parts[0] - self.parts[1])

    @property
    def u(self) -> Vector:
        return np.asarray(self.multipliers[1] - self.multipliers[0])

    def gap(self) -> float:
        return inner(self.parts, self.reduced_costs) + inner(self.slacks, self.multipliers)

    def moved(self, change: "Iterate", share: float) -> "Iterate":
        """Along `change`, at most `share` of the way to the boundary, primal and dual apart."""
        shrink = [-float((delta / value).min()) for value, delta in zip(self, change, strict=True)]
        primal, dual = (share / max(share, *pair) for pair in (shrink[:2], shrink[2:]))
        lengths = (primal, primal, dual, dual)
        return Iterate(*(v + t * d for v, t, d in zip(self, lengths, change, strict=True)))


def least_l1(
    matrix: Any, target: Vector, cost: Vector, lam: float, expired: Callable[[], bool]
) -> tuple[Vector, Vector, int]:
    """x with exact zeros, a dual u with |Bᵀu| ≤ c, and the number of steps."""
    what = f"A linear program with {len(target):,} active constraints"
    require_memory(32 * len(target) ** 2, what, "Raise lam, or use Clime.")
    rows, columns = np.ones((2, len(target))), np.ones((2, len(cost)))
    point = best = Iterate(columns, rows, columns, rows)
    least_error, steps = np.inf, 0
    while steps < 100 and not expired():
        primal_error = lam - _SIGNS * (matrix @ point.x - target) - point.slacks
        dual_error = cost - _SIGNS * (matrix.T @ point.u) - point.reduced_costs
        gap = point.gap() / max(1.0, inner(cost, np.abs(point.x)))
        error = max(gap, largest(primal_error), largest(dual_error))
        if error < least_error:
            best, least_error = point, error
        # Once the gap has closed, more steps only amplify rounding. At λ = 0 there is no
        # interior, and the iterates go on to diverge.
        if error < _ACCURACY or gap < _ACCURACY / 100 or error > 1e6 * least_error:
            break
        point = _step(point, _newton_system(matrix, point, primal_error, dual_error))
        steps += 1
    is_zero = (np.abs(best.x) < 1e-7) & (best.parts < best.reduced_costs).all(axis=0)
    return np.where(is_zero, 0.0, best.x), best.u, steps


def _step(point: Iterate, direction: Callable[[Array, Array], Iterate]) -> Iterate:
    products = point.parts * point.reduced_costs, point.slacks * point.multipliers
    guess = direction(-products[0], -products[1])
    mean = point.gap() / (products[0].size + products[1].size)
    aim = mean * (point.moved(guess, 1.0).gap() / point.gap()) ** 3
    change = direction(
        aim - products[0] - guess.parts * guess.reduced_costs,
        aim - products[1] - guess.slacks * guess.multipliers,
    )
    return point.moved(change, 0.995)


def _newton_system(
    matrix: Any, point: Iterate, primal_error: Array, dual_error: Array
) -> Callable[[Array, Array], Iterate]:
    """The step that removes both errors and changes the two products by given amounts."""
    x_weights, u_weights = point.parts / point.reduced_costs, point.slacks / point.multipliers
    row_weights = 1 / (1 / u_weights).sum(axis=0)
    normal = ((matrix * x_weights.sum(axis=0)).tocsr() @ matrix.T).toarray()
    np.fill_diagonal(normal, normal.diagonal() + row_weights)
    solve = semidefinite_solver(normal)

    def direction(x_products: Array, u_products: Array) -> Iterate:
        parts = x_products / point.reduced_costs - x_weights * dual_error
        multipliers = u_products / point.slacks - primal_error / u_weights
        aim, du = row_weights * (multipliers[1] - multipliers[0]), np.zeros(len(row_weights))
        # The normal equations square the condition number, so their solution is refined.
        for _ in range(3):
            correction = solve(aim - row_weights * du - matrix @ (parts[0] - parts[1]))
            du += correction
            parts += x_weights * _SIGNS * (matrix.T @ correction)
        prices = _SIGNS * (matrix.T @ du)
        activity = _SIGNS * (matrix @ (parts[0] - parts[1]))
        multipliers += activity / u_weights
        slacks = primal_error - activity
        # On the tighter side, rounding would swamp the slack: go by du and complementarity there.
        tight, rows = u_weights.argmin(axis=0), np.arange(len(du))
        multipliers[tight, rows] = multipliers[1 - tight, rows] + (2 * tight - 1) * du
        slacks[tight, rows] = (u_products / point.multipliers - u_weights * multipliers)[
            tight, rows
        ]
        return Iterate(parts, slacks, dual_error - prices, multipliers)

    return direction
