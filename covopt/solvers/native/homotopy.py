"""The parametric simplex method for one column's linear program.

    minimise Σ cᵢ|wᵢ|   subject to   |b − Aw|ᵢ ≤ t rᵢ + κᵢ w_own

The zero vector is optimal for large t. As t falls to λ, the solution moves along a line until a
row becomes tight or an entry reaches zero; one dual step then changes the basis. With k nonzeros,
only the inverse of the k × k block A[tight rows, support] is kept, and a pivot costs O(kp).
The signs of the support and of the tight rows are all that is needed to go on to a smaller λ.
James, Radchenko and Lv (2009); Pang, Liu and Vanderbei (2014).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covopt.core.arrays import Indices, Matrix, Vector
from covopt.core.jit import kernel, part

SOLVED, INFEASIBLE, STALLED = 0, 1, 2

# Rates below this share of the direction's size are rounding, and below the second, suspect.
_NEGLIGIBLE, _SUSPECT = 1e-11, 1e-7
# Added to every slack, so that of several tied candidates the largest pivot wins.
_TIE = 1e-14
# An age, in pivots, at which the inverse is sure to be computed afresh.
_EXPIRED = 1 << 30


class Program(NamedTuple):
    matrix: Matrix
    target: Vector
    cost: Vector
    radius: Vector
    slope: Vector
    own: int


class Basis(NamedTuple):
    """`support[:k]` and `rows[:k]` index the block; slot k holds a candidate on its way in.

    `sign` and `side` are ±1 on the support and the tight rows, and 0 elsewhere.
    `inverse[a, b]` is the change of w[support[a]] per unit of activity in rows[b].
    """

    support: Indices
    rows: Indices
    sign: Vector
    side: Vector
    inverse: Matrix


class State(NamedTuple):
    """`primal` and `dual` go by slot; `residual` is b − Aw and `price` is Au, by index."""

    primal: Vector
    dual: Vector
    residual: Vector
    price: Vector


@part
def _entry(lp: Program, basis: Basis, row: int, column: int) -> float:
    """A tight row's coefficient, which includes the part of its bound that depends on w_own."""
    moving = basis.side[row] * lp.slope[row] if column == lp.own else 0.0
    return float(lp.matrix[row, column] + moving)


@part
def _combine_rows(matrix: Matrix, indices: Indices, weights: Vector, k: int, out: Vector) -> None:
    """out = Σ weights[a]·matrix[indices[a]], four rows a pass to save on memory traffic."""
    for i in range(len(out)):
        out[i] = 0.0
    for a in range(0, k - 3, 4):
        r0, r1 = matrix[indices[a]], matrix[indices[a + 1]]
        r2, r3 = matrix[indices[a + 2]], matrix[indices[a + 3]]
        w0, w1, w2, w3 = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for i in range(len(out)):
            out[i] += w0 * r0[i] + w1 * r1[i] + w2 * r2[i] + w3 * r3[i]
    for a in range(k - k % 4, k):
        row, weight = matrix[indices[a]], weights[a]
        for i in range(len(out)):
            out[i] += weight * row[i]


@part
def _add_multiple(values: Vector, step: float, direction: Vector, count: int) -> None:
    for i in range(count):
        values[i] += step * direction[i]


@part
def _size(values: Vector, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += abs(values[i])
    return total


@part
def _solve_block(basis: Basis, k: int, right: Vector, out: Vector) -> None:
    """out += inverse @ right."""
    for a in range(k):
        total = 0.0
        for b in range(k):
            total += basis.inverse[a, b] * right[b]
        out[a] += total


@part
def _solve_transposed(basis: Basis, k: int, right: Vector, out: Vector) -> None:
    """out += right @ inverse."""
    for a in range(k):
        _add_multiple(out, right[a], basis.inverse[a], k)


@part
def _prices(lp: Program, basis: Basis, dual: Vector, k: int, out: Vector) -> None:
    _combine_rows(lp.matrix, basis.rows, dual, k, out)
    for b in range(k):
        out[lp.own] += basis.side[basis.rows[b]] * lp.slope[basis.rows[b]] * dual[b]


@part
def _own_value(lp: Program, basis: Basis, values: Vector, k: int) -> float:
    for a in range(k):
        if basis.support[a] == lp.own:
            return float(values[a])
    return 0.0


@part
def _reinvert(lp: Program, basis: Basis, state: State, k: int) -> None:
    """Invert the block afresh, with partial pivoting, to discard the error of the updates."""
    block, rows = basis.inverse, basis.rows
    for b in range(k):
        for a in range(k):
            block[b, a] = _entry(lp, basis, rows[b], basis.support[a])
    for a in range(k):
        best = a
        for b in range(a, k):
            best = b if abs(block[b, a]) > abs(block[best, a]) else best
        rows[a], rows[best] = rows[best], rows[a]
        state.dual[a], state.dual[best] = state.dual[best], state.dual[a]
        for c in range(k):
            block[a, c], block[best, c] = block[best, c], block[a, c]
        _exchange(block, k, k, a, a)


@part
def _refine(lp: Program, basis: Basis, state: State, k: int, t: float, error: Vector) -> None:
    """Bring the primal and dual values back onto the basis's equations."""
    for _ in range(2):
        for b in range(k):
            row = basis.rows[b]
            error[b] = lp.target[row] - t * basis.side[row] * lp.radius[row]
            for a in range(k):
                error[b] -= _entry(lp, basis, row, basis.support[a]) * state.primal[a]
        _solve_block(basis, k, error, state.primal)
        for a in range(k):
            column = basis.support[a]
            error[a] = basis.sign[column] * lp.cost[column]
            for b in range(k):
                error[a] -= _entry(lp, basis, basis.rows[b], column) * state.dual[b]
        _solve_transposed(basis, k, error, state.dual)


@part
def _recompute(lp: Program, basis: Basis, state: State, k: int, t: float, work: Vector) -> None:
    _reinvert(lp, basis, state, k)
    _refine(lp, basis, state, k, t, work)
    _combine_rows(lp.matrix, basis.support, state.primal, k, state.residual)
    for i in range(len(lp.target)):
        state.residual[i] = lp.target[i] - state.residual[i]
    _prices(lp, basis, state.dual, k, state.price)


@part
def _primal_direction(lp: Program, basis: Basis, k: int, work: Vector, change: State) -> None:
    """How w and Aw change as t falls by one."""
    for b in range(k):
        work[b] = basis.side[basis.rows[b]] * lp.radius[basis.rows[b]]
        change.primal[b] = 0.0
    _solve_block(basis, k, work, change.primal)
    _combine_rows(lp.matrix, basis.support, change.primal, k, change.residual)


@part
def _first_to_vanish(
    values: Vector, change: Vector, signs: Vector, indices: Indices, k: int, step: float
) -> tuple[float, int]:
    """The slot whose value reaches zero first, within `step`; −1 if none does."""
    slot, negligible = -1, _NEGLIGIBLE * _size(change, k)
    for a in range(k):
        slack, rate = max(signs[indices[a]] * values[a], 0.0), -signs[indices[a]] * change[a]
        if rate > negligible and slack + _TIE < step * rate:
            step, slot = (slack + _TIE) / rate, a
    return step, slot


@part
def _first_tight_row(
    lp: Program, basis: Basis, state: State, change: State, k: int, t: float, step: float
) -> tuple[float, int, float]:
    """The loose row that meets its bound first, within `step`, and on which side."""
    own, own_rate = _own_value(lp, basis, state.primal, k), _own_value(lp, basis, change.primal, k)
    row, row_side, negligible = -1, 0.0, _NEGLIGIBLE * _size(change.primal, k)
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
def _first_priced_column(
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


@part
def _append_row(lp: Program, basis: Basis, k: int, work: Vector) -> None:
    """Express the activity of the candidate rows[k] in those of the tight rows."""
    for a in range(k):
        work[a] = _entry(lp, basis, basis.rows[k], basis.support[a])
        basis.inverse[k, a] = 0.0
    _solve_transposed(basis, k, work, basis.inverse[k])


@part
def _append_column(lp: Program, basis: Basis, k: int, height: int, work: Vector) -> None:
    """How the support, and a candidate row if there is one, answer to the candidate support[k]."""
    for b in range(k):
        work[b] = _entry(lp, basis, basis.rows[b], basis.support[k])
    for a in range(height):
        total = _entry(lp, basis, basis.rows[k], basis.support[k]) if a == k else 0.0
        for b in range(k):
            total -= basis.inverse[a, b] * work[b]
        basis.inverse[a, k] = total


@part
def _exchange(tableau: Matrix, height: int, width: int, r: int, c: int) -> None:
    """The Gauss-Jordan step that swaps the variable of row r with that of column c."""
    pivot_row, reciprocal = tableau[r], 1 / tableau[r, c]
    for b in range(width):
        pivot_row[b] *= -reciprocal
    pivot_row[c] = reciprocal
    for a in range(height):
        if a != r:
            factor, tableau[a, c] = tableau[a, c], 0.0
            _add_multiple(tableau[a], factor, pivot_row, width)


@part
def _pivot(lp: Program, basis: Basis, state: State, k: int, r: int, c: int, work: Vector) -> int:
    """Change the basis and return its new size.

    Support slot r leaves, or with r = k the candidate row enters. Row slot c leaves, or with
    c = k the candidate column enters.
    """
    height, width = k + (r == k), k + (c == k)
    if c == k:
        _append_column(lp, basis, k, height, work)
    else:
        basis.side[basis.rows[c]] = 0.0
    _exchange(basis.inverse, height, width, r, c)
    size = height + width - k - 1
    if c == k:
        basis.support[r], state.primal[r] = basis.support[k], 0.0
    elif r < k:
        basis.support[r], state.primal[r] = basis.support[size], state.primal[size]
        for b in range(k):
            basis.inverse[r, b] = basis.inverse[size, b]
    if r == k:
        basis.rows[c], state.dual[c] = basis.rows[k], state.dual[k]
    elif c < k:
        basis.rows[c], state.dual[c] = basis.rows[size], state.dual[size]
        for a in range(size):
            basis.inverse[a, c] = basis.inverse[a, size]
    return size


@part
def _dual_direction(lp: Program, basis: Basis, k: int, r: int, side: float, change: State) -> None:
    """How u and Au change as the candidate row (r = k) or support slot r is priced in or out."""
    for b in range(k):
        change.dual[b] = -side * basis.inverse[r, b]
    change.dual[k] = side if r == k else 0.0
    _prices(lp, basis, change.dual, k + (r == k), change.price)


@part
def _scatter(indices: Indices, values: Vector, count: int, out: Vector) -> None:
    for a in range(count):
        out[indices[a]] = values[a]


@part
def _gather(signs: Vector, indices: Indices) -> int:
    """List where `signs` is not zero, and return the count."""
    count = 0
    for i in range(len(signs)):
        if signs[i] != 0:
            indices[count] = i
            count += 1
    return count


@part
def _follow_path(
    lp: Program,
    span: tuple[float, float],
    basis: Basis,
    state: State,
    change: State,
    work: Vector,
    ray: Vector,
) -> tuple[int, int, int, float]:
    """Lower t across the span. Returns the outcome, the pivots, the basis's size and the last t."""
    p, (t, lam) = len(lp.target), span
    k, stale = _gather(basis.sign, basis.support), _EXPIRED
    _gather(basis.side, basis.rows)
    if k == 0:
        t = lam
        for i in range(p):
            t = max(t, abs(lp.target[i]) / lp.radius[i])

    for pivots in range(1000 + 100 * p):
        if stale > 50 + 2 * k:
            _recompute(lp, basis, state, k, t, work)
            stale = 0
        _primal_direction(lp, basis, k, work, change)
        step, r = _first_to_vanish(
            state.primal, change.primal, basis.sign, basis.support, k, t - lam
        )
        step, row, side = _first_tight_row(lp, basis, state, change, k, t, step)
        t -= step
        _add_multiple(state.primal, step, change.primal, k)
        _add_multiple(state.residual, -step, change.residual, p)
        if (row < 0 and r < 0) or t <= lam * (1 + 1e-12) + 1e-13:
            return SOLVED, pivots, k, lam

        if row >= 0:
            r, basis.rows[k], basis.side[row], state.dual[k] = k, row, side, 0.0
            _append_row(lp, basis, k, work)
        else:
            side = basis.sign[basis.support[r]]
            basis.sign[basis.support[r]] = 0.0
        _dual_direction(lp, basis, k, r, side, change)
        size = _size(change.dual, k + 1)
        step, c = _first_to_vanish(state.dual, change.dual, basis.side, basis.rows, k, np.inf)
        step, column = _first_priced_column(lp, basis, state, change, size, step)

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
            _scatter(basis.rows, change.dual, k + (r == k), ray)
            return INFEASIBLE, pivots, k, t

        _add_multiple(state.dual, step, change.dual, k + 1)
        _add_multiple(state.price, step, change.price, p)
        if column >= 0:
            c, basis.support[k], basis.sign[column] = k, column, np.copysign(1.0, rate)
        k = _pivot(lp, basis, state, k, r, c, work)
        stale += 1
    return STALLED, pivots, k, t


@kernel
def solve_columns(
    matrix: Matrix,
    span: tuple[float, float],
    own: Indices,
    data: tuple[Matrix, Matrix, Matrix, Matrix],
    signs: NDArray[np.int8],
    out: tuple[Matrix, Matrix, Matrix],
) -> tuple[Indices, int]:
    """Solve one program for each row of `data` = (b, c, r, κ); return the outcomes and pivots.

    t falls from span[0] to λ = span[1]. `signs[j]` holds the basis's `sign` and `side`: on entry
    those at span[0], or zeros to start from the top, and on return those at λ.

    The rows of `out` = (w, u, ray) must be zero. An infeasible program stops at its least t, and
    gets a ray u with Au = 0 and b·u = t r·|u|.
    """
    p, pivots = len(matrix), 0
    inverse, outcomes = np.empty((p + 1, p + 1)), np.empty(len(own), np.int64)
    slots = np.empty((2, p + 1), np.int64)
    for j in range(len(own)):
        lp = Program(matrix, data[0][j], data[1][j], data[2][j], data[3][j], own[j])
        blank = np.zeros((11, p + 1))
        for i in range(p):
            blank[0, i], blank[1, i] = signs[j, 0, i], signs[j, 1, i]
        basis = Basis(slots[0], slots[1], blank[0], blank[1], inverse)
        state = State(blank[2], blank[3], blank[4][:p], blank[5][:p])
        change, work = State(blank[6], blank[7], blank[8][:p], blank[9][:p]), blank[10]
        outcomes[j], steps, k, t = _follow_path(lp, span, basis, state, change, work, out[2][j])
        pivots += steps
        for i in range(p):
            signs[j, 0, i], signs[j, 1, i] = basis.sign[i], basis.side[i]
        if outcomes[j] == SOLVED:
            _refine(lp, basis, state, k, t, work)
        # A degenerate vertex has entries that are zero but for rounding.
        noise = 1e-13 * _size(state.primal, k)
        for a in range(k):
            state.primal[a] *= abs(state.primal[a]) > noise
        _scatter(basis.support, state.primal, k, out[0][j])
        _scatter(basis.rows, state.dual, k, out[1][j])
    return outcomes, pivots
