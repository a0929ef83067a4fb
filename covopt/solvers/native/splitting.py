"""Douglas-Rachford splitting for: minimise f(X) over symmetric X in a convex set.

Each step costs one projection on the set and one proximal map of f. The state M = P − Z/ρ holds
both a point P of the set and a multiplier Z normal to it there. Anderson acceleration is
kept only while it lowers the residual. Lions and Mercier (1979); Fu, Zhang and Boyd (2020).
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, symmetric_part
from covopt._utils.memory import require_memory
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
    *,
    by_pace: bool = False,
) -> Iterator[Iterate]:
    """Iterate for ever, from the minimiser `start` of f alone, or from an earlier `state`.

    `way_in(M)` is the projection of M on the set, less M. `pull` is the first ρ. It is retuned
    by how far P and Z have come from the start, or with `by_pace` by how fast they now move.
    """
    return proximal_splitting(
        lambda target, pull: symmetric_part(prox(target, pull)),
        lambda state, pull: way_in(state),
        start,
        pull,
        state,
        by_pace=by_pace,
    )


def proximal_splitting(
    prox: Callable[[Matrix, float], Matrix],
    way_in: Callable[[Matrix, float], Matrix],
    start: Matrix,
    pull: float,
    state: Matrix | None = None,
    *,
    by_pace: bool = False,
) -> Iterator[Iterate]:
    """The same for f(X) + g(X) over any arrays: `way_in(M, ρ)` is g's proximal point, less M."""
    require_memory((2 * _MEMORY + 12) * start.nbytes, "Splitting on this many variables")
    state, anderson = start if state is None else state, Anderson(start.size, _MEMORY)
    plain_step: Matrix | None = None
    last_residual, marked_point, marked_multiplier = np.inf, start, np.zeros_like(start)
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
        multiplier = pull * excess
        yield Iterate(solution, multiplier, residual)

        factor = 1.0
        if iteration % _RETUNE_EVERY == 0:
            ratio = _length_ratio(excess - marked_multiplier / pull, inside - marked_point)
            if by_pace:
                # The primal weight of Applegate et al. (2021). It suits nearly linear problems.
                factor = _retuning(ratio / 2, band=2.0, damping=0.5)
                marked_point, marked_multiplier = inside, multiplier
            else:
                factor = _retuning(ratio / 3, band=2.5, damping=1.0)
        if factor != 1.0:
            state, plain_step, pull = inside - excess / factor, None, pull * factor
            anderson.reset()
        else:
            plain_step, last_residual = state + step, residual
            state = anderson.extrapolate(state, step)


def _length_ratio(one: Matrix, other: Matrix) -> float:
    return float(np.linalg.norm(one)) / (float(np.linalg.norm(other)) + 1e-300)


def _retuning(ratio: float, band: float, damping: float) -> float:
    """The change of ρ that evens out the two halves of the state, unless they are about even."""
    if ratio == 0 or 1 / band < ratio < band:
        return 1.0
    return float(np.clip(ratio**damping, 0.1, 10))
