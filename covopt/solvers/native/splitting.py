"""Douglas-Rachford splitting for: minimise f(X) over symmetric X in a convex set.

Each step costs one projection on the set and one proximal map of f. The state M = P − Z/ρ holds
both a point P of the set and a multiplier Z normal to it there. Anderson acceleration is
kept only while it lowers the residual. Lions and Mercier (1979); Fu, Zhang and Boyd (2020).
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from covopt.core.arrays import Matrix, symmetric_part
from covopt.solvers.native.anderson import Anderson

_MEMORY = 15
_RETUNE_EVERY = 25


class Iterate(NamedTuple):
    """`solution` is exact for f's own structure, and within `residual` of the set."""

    solution: Matrix
    multiplier: Matrix
    residual: float


def douglas_rachford(
    prox: Callable[[Matrix, float], Matrix],
    way_in: Callable[[Matrix], Matrix],
    start: Matrix,
    pull: float,
    state: Matrix | None = None,
) -> Iterator[Iterate]:
    """Iterate for ever, from the minimiser `start` of f alone, or from an earlier `state`.

    `way_in(M)` is the projection of M on the set, less M. `pull` is the first ρ.
    """
    return proximal_splitting(
        lambda target, pull: symmetric_part(prox(target, pull)),
        lambda state, pull: way_in(state),
        start,
        pull,
        state,
    )


def proximal_splitting(
    prox: Callable[[Matrix, float], Matrix],
    way_in: Callable[[Matrix, float], Matrix],
    start: Matrix,
    pull: float,
    state: Matrix | None = None,
) -> Iterator[Iterate]:
    """The same for f(X) + g(X) over any arrays: `way_in(M, ρ)` is g's proximal point, less M."""
    state, anderson = start if state is None else state, Anderson(start.size, _MEMORY)
    plain_step: Matrix | None = None
    last_residual = np.inf
    for iteration in count(1):
        excess = way_in(state, pull)
        inside = state + excess
        solution = prox(inside + excess, pull)
        step = solution - inside
        residual = float(np.linalg.norm(step))
        if residual > last_residual and plain_step is not None:
            state, plain_step = plain_step, None
            anderson.reset()
            continue
        yield Iterate(solution, pull * excess, residual)

        factor = _balance(excess, inside - start) if iteration % _RETUNE_EVERY == 0 else 1.0
        if factor != 1.0:
            state, plain_step, pull = inside - excess / factor, None, pull * factor
            anderson.reset()
        else:
            plain_step, last_residual = state + step, residual
            state = anderson.extrapolate(state, step)


def _balance(dual_distance: Matrix, primal_distance: Matrix) -> float:
    """The change of ρ that evens out how far the two halves of the state have travelled."""
    ratio = float(np.linalg.norm(dual_distance)) / (
        3 * float(np.linalg.norm(primal_distance)) + 1e-300
    )
    return 1.0 if ratio == 0 or 0.4 < ratio < 2.5 else float(np.clip(ratio, 0.1, 10))
