"""Following one column's path of vertices down to λ."""

import numpy as np

from covopt._utils.arrays import Mask, Vector
from covopt._utils.jit import part
from covopt.solvers.native.homotopy.basis import Basis, Program, State, recompute
from covopt.solvers.native.homotopy.pivots import (
    append_row,
    change_basis,
    dual_direction,
    primal_direction,
)
from covopt.solvers.native.homotopy.ratios import (
    first_priced_column,
    first_tight_row,
    first_to_vanish,
)
from covopt.solvers.native.vectors import add_multiple, gather, l1_norm, scatter

SOLVED, INFEASIBLE, STALLED = 0, 1, 2

# A pivot below this share of the direction's size is suspect.
_SUSPECT = 1e-7
# An age, in pivots, at which the inverse is sure to be computed afresh.
_EXPIRED = 1 << 30


@part
def follow_path(
    lp: Program,
    span: tuple[float, float],
    basis: Basis,
    state: State,
    change: State,
    work: Vector,
    ray: Vector,
    halt: Mask,
) -> tuple[int, int, int, float]:
    """Lower t across the span. Returns the outcome, the pivots, the basis's size and the last t."""
    p, (t, lam) = len(lp.target), span
    k, stale = gather(basis.sign, basis.support), _EXPIRED
    gather(basis.side, basis.rows)
    if k == 0:
        t = lam
        for i in range(p):
            t = max(t, abs(lp.target[i]) / lp.radius[i])

    for pivots in range(1000 + 100 * p):
        if halt[0]:
            break
        if stale > 50 + 2 * k:
            recompute(lp, basis, state, k, t, work)
            stale = 0
        primal_direction(lp, basis, k, work, change)
        step, r = first_to_vanish(
            state.primal, change.primal, basis.sign, basis.support, k, t - lam
        )
        step, row, side = first_tight_row(lp, basis, state, change, k, t, step)
        t -= step
        add_multiple(state.primal, step, change.primal, k)
        add_multiple(state.residual, -step, change.residual, p)
        if (row < 0 and r < 0) or t <= lam * (1 + 1e-12) + 1e-13:
            return SOLVED, pivots, k, lam

        if row >= 0:
            r, basis.rows[k], basis.side[row], state.dual[k] = k, row, side, 0.0
            append_row(lp, basis, k, work)
        else:
            side = basis.sign[basis.support[r]]
            basis.sign[basis.support[r]] = 0.0
        dual_direction(lp, basis, k, r, side, change)
        size = l1_norm(change.dual, k + 1)
        step, c = first_to_vanish(state.dual, change.dual, basis.side, basis.rows, k, np.inf)
        step, column = first_priced_column(lp, basis, state, change, size, step)

        rate = change.price[column] if column >= 0 else change.dual[c] if c >= 0 else 0.0
        if abs(rate) < _SUSPECT * size and stale > 0:
            # Do not trust a tiny pivot from an old inverse: undo the choice and look again.
            if row >= 0:
                basis.side[row] = 0.0
            else:
                basis.sign[basis.support[r]] = side
            stale = _EXPIRED
            continue
        if rate == 0:
            scatter(basis.rows, change.dual, k + (r == k), ray)
            return INFEASIBLE, pivots, k, t

        add_multiple(state.dual, step, change.dual, k + 1)
        add_multiple(state.price, step, change.price, p)
        if column >= 0:
            c, basis.support[k], basis.sign[column] = k, column, np.copysign(1.0, rate)
        k = change_basis(lp, basis, state, k, r, c, work)
        stale += 1
    return STALLED, pivots, k, t
