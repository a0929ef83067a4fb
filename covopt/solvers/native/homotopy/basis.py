"""The program, its basis, and the values that follow from them."""

from typing import NamedTuple

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt._utils.jit import part
from covopt.solvers.native.vectors import add_multiple, combine_rows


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
def coefficient(lp: Program, basis: Basis, row: int, column: int) -> float:
    """A tight row's coefficient, which includes the part of its bound that depends on w_own."""
    moving = basis.side[row] * lp.slope[row] if column == lp.own else 0.0
    return float(lp.matrix[row, column] + moving)


@part
def solve_block(basis: Basis, k: int, right: Vector, out: Vector) -> None:
    """out += inverse @ right."""
    for a in range(k):
        total = 0.0
        for b in range(k):
            total += basis.inverse[a, b] * right[b]
        out[a] += total


@part
def solve_transposed(basis: Basis, k: int, right: Vector, out: Vector) -> None:
    """out += right @ inverse."""
    for a in range(k):
        add_multiple(out, right[a], basis.inverse[a], k)


@part
def compute_prices(lp: Program, basis: Basis, dual: Vector, k: int, out: Vector) -> None:
    combine_rows(lp.matrix, basis.rows, dual, k, out)
    for b in range(k):
        out[lp.own] += basis.side[basis.rows[b]] * lp.slope[basis.rows[b]] * dual[b]


@part
def own_value(lp: Program, basis: Basis, values: Vector, k: int) -> float:
    for a in range(k):
        if basis.support[a] == lp.own:
            return float(values[a])
    return 0.0


@part
def exchange(tableau: Matrix, height: int, width: int, r: int, c: int) -> None:
    """The Gauss-Jordan step that swaps the variable of row r with that of column c."""
    pivot_row, reciprocal = tableau[r], 1 / tableau[r, c]
    for b in range(width):
        pivot_row[b] *= -reciprocal
    pivot_row[c] = reciprocal
    for a in range(height):
        if a != r:
            factor, tableau[a, c] = tableau[a, c], 0.0
            add_multiple(tableau[a], factor, pivot_row, width)


@part
def _reinvert(lp: Program, basis: Basis, state: State, k: int) -> None:
    """Invert the block afresh, with partial pivoting, to discard the error of the updates."""
    block, rows = basis.inverse, basis.rows
    for b in range(k):
        for a in range(k):
            block[b, a] = coefficient(lp, basis, rows[b], basis.support[a])
    for a in range(k):
        best = a
        for b in range(a, k):
            best = b if abs(block[b, a]) > abs(block[best, a]) else best
        rows[a], rows[best] = rows[best], rows[a]
        state.dual[a], state.dual[best] = state.dual[best], state.dual[a]
        for c in range(k):
            block[a, c], block[best, c] = block[best, c], block[a, c]
        exchange(block, k, k, a, a)


@part
def refine(lp: Program, basis: Basis, state: State, k: int, t: float, error: Vector) -> None:
    """Bring the primal and dual values back onto the basis's equations."""
    for _ in range(2):
        for b in range(k):
            row = basis.rows[b]
            error[b] = lp.target[row] - t * basis.side[row] * lp.radius[row]
            for a in range(k):
                error[b] -= coefficient(lp, basis, row, basis.support[a]) * state.primal[a]
        solve_block(basis, k, error, state.primal)
        for a in range(k):
            column = basis.support[a]
            error[a] = basis.sign[column] * lp.cost[column]
            for b in range(k):
                error[a] -= coefficient(lp, basis, basis.rows[b], column) * state.dual[b]
        solve_transposed(basis, k, error, state.dual)


@part
def recompute(lp: Program, basis: Basis, state: State, k: int, t: float, work: Vector) -> None:
    _reinvert(lp, basis, state, k)
    refine(lp, basis, state, k, t, work)
    combine_rows(lp.matrix, basis.support, state.primal, k, state.residual)
    for i in range(len(lp.target)):
        state.residual[i] = lp.target[i] - state.residual[i]
    compute_prices(lp, basis, state.dual, k, state.price)
