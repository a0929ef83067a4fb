"""Ratio tests: how far a step can go, and what stops it."""

import numpy as np

from covopt._utils.arrays import Indices, Vector
from covopt._utils.jit import part
from covopt.solvers.native.homotopy.basis import Basis, Program, State, own_value
from covopt.solvers.native.vectors import l1_norm

# A rate below this share of the direction's size is rounding.
_NEGLIGIBLE = 1e-11
# Added to every slack, so that of several tied candidates the largest pivot wins.
_TIE = 1e-14


@part
def first_to_vanish(
    values: Vector, change: Vector, signs: Vector, indices: Indices, k: int, step: float
) -> tuple[float, int]:
    """The slot whose value reaches zero first, within `step`; −1 if none does."""
    slot, negligible = -1, _NEGLIGIBLE * l1_norm(change, k)
    for a in range(k):
        slack, rate = max(signs[indices[a]] * values[a], 0.0), -signs[indices[a]] * change[a]
        if rate > negligible and slack + _TIE < step * rate:
            step, slot = (slack + _TIE) / rate, a
    return step, slot


@part
def first_tight_row(
    lp: Program, basis: Basis, state: State, change: State, k: int, t: float, step: float
) -> tuple[float, int, float]:
    """The loose row that meets its bound first, within `step`, and on which side."""
    own, own_rate = own_value(lp, basis, state.primal, k), own_value(lp, basis, change.primal, k)
    row, row_side, negligible = -1, 0.0, _NEGLIGIBLE * l1_norm(change.primal, k)
    for i in range(len(lp.target)):
        width = t * lp.radius[i] + lp.slope[i] * own
        narrowing = lp.radius[i] - lp.slope[i] * own_rate
        after = state.residual[i] - step * change.residual[i]
        if abs(after) <= width - step * narrowing or basis.side[i] != 0:
            continue
        for side in (1.0, -1.0):
            slack = max(width - side * state.residual[i], 0.0) + _TIE
            rate = narrowing - side * change.residual[i]
            if rate > negligible and slack < step * rate:
                step, row, row_side = slack / rate, i, side
    return step, row, row_side


@part
def first_priced_column(
    lp: Program, basis: Basis, state: State, change: State, size: float, step: float
) -> tuple[float, int]:
    """The column off the support whose price meets its cost first, within `step`."""
    column = -1
    for j in range(len(lp.cost)):
        rate = abs(change.price[j])
        slack = max(lp.cost[j] - np.copysign(1.0, change.price[j]) * state.price[j], 0.0) + _TIE
        if slack < step * rate and rate > _NEGLIGIBLE * size and basis.sign[j] == 0:
            step, column = slack / rate, j
    return step, column
