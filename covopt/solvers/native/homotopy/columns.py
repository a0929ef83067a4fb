"""The compiled entry point: a block of columns, one after the other."""

import numpy as np
from numpy.typing import NDArray

from covopt._utils.arrays import Indices, Mask, Matrix
from covopt._utils.jit import kernel
from covopt.solvers.native.homotopy.basis import Basis, Program, State, refine
from covopt.solvers.native.homotopy.walk import SOLVED, follow_path
from covopt.solvers.native.vectors import l1_norm, scatter


@kernel
def solve_columns(
    matrix: Matrix,
    span: tuple[float, float],
    own: Indices,
    data: tuple[Matrix, Matrix, Matrix, Matrix],
    signs: NDArray[np.int8],
    out: tuple[Matrix, Matrix, Matrix],
    halt: Mask,
) -> tuple[Indices, int]:
    """Solve a program for each row of `data` = (b, c, r, κ); return the outcomes and pivots.

    t falls from span[0] to λ = span[1]. `signs[j]` holds the basis's `sign` and `side`: on
    entry those at span[0], or zeros to start from the top, and on return those at λ.

    The rows of `out` = (w, u, ray) must be zero. An infeasible program stops at its least t,
    and gets a ray u with Au = 0 and b·u = t r·|u|. Once `halt[0]` is set, the rest stall.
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
        outcomes[j], steps, k, t = follow_path(
            lp, span, basis, state, change, work, out[2][j], halt
        )
        pivots += steps
        for i in range(p):
            signs[j, 0, i], signs[j, 1, i] = basis.sign[i], basis.side[i]
        if outcomes[j] == SOLVED:
            refine(lp, basis, state, k, t, work)
        # A degenerate vertex has entries that are zero but for rounding.
        noise = 1e-13 * l1_norm(state.primal, k)
        for a in range(k):
            state.primal[a] *= abs(state.primal[a]) > noise
        scatter(basis.support, state.primal, k, out[0][j])
        scatter(basis.rows, state.dual, k, out[1][j])
    return outcomes, pivots
