"""Changing the basis: the directions of a step, and the update of the inverse."""

from covopt._utils.arrays import Vector
from covopt._utils.jit import part
from covopt.solvers.native.homotopy.basis import (
    Basis,
    Program,
    State,
    coefficient,
    compute_prices,
    exchange,
    solve_block,
    solve_transposed,
)
from covopt.solvers.native.vectors import combine_rows


@part
def primal_direction(lp: Program, basis: Basis, k: int, work: Vector, change: State) -> None:
    """How w and Aw change as t falls by one."""
    for b in range(k):
        work[b] = basis.side[basis.rows[b]] * lp.radius[basis.rows[b]]
        change.primal[b] = 0.0
    solve_block(basis, k, work, change.primal)
    combine_rows(lp.matrix, basis.support, change.primal, k, change.residual)


@part
def dual_direction(lp: Program, basis: Basis, k: int, r: int, side: float, change: State) -> None:
    """How u and Au change as the candidate row (r = k) or support slot r is priced in or out."""
    for b in range(k):
        change.dual[b] = -side * basis.inverse[r, b]
    change.dual[k] = side if r == k else 0.0
    compute_prices(lp, basis, change.dual, k + (r == k), change.price)


@part
def append_row(lp: Program, basis: Basis, k: int, work: Vector) -> None:
    """Express the activity of the candidate rows[k] in those of the tight rows."""
    for a in range(k):
        work[a] = coefficient(lp, basis, basis.rows[k], basis.support[a])
        basis.inverse[k, a] = 0.0
    solve_transposed(basis, k, work, basis.inverse[k])


@part
def _append_column(lp: Program, basis: Basis, k: int, height: int, work: Vector) -> None:
    """How the support, and a candidate row if there is one, answer to the candidate support[k]."""
    for b in range(k):
        work[b] = coefficient(lp, basis, basis.rows[b], basis.support[k])
    for a in range(height):
        total = coefficient(lp, basis, basis.rows[k], basis.support[k]) if a == k else 0.0
        for b in range(k):
            total -= basis.inverse[a, b] * work[b]
        basis.inverse[a, k] = total


@part
def change_basis(
    lp: Program, basis: Basis, state: State, k: int, r: int, c: int, work: Vector
) -> int:
    """Change the basis and return its new size.

    Support slot r leaves, or with r = k the candidate row enters. Row slot c leaves, or with
    c = k the candidate column enters.
    """
    height, width = k + (r == k), k + (c == k)
    if c == k:
        _append_column(lp, basis, k, height, work)
    else:
        basis.side[basis.rows[c]] = 0.0
    exchange(basis.inverse, height, width, r, c)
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
