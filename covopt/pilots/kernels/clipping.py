"""Means of clipped values, at a level τ that tunes itself.

    Σₖ min((zₖ − μ)²/τ², 1) = t,     Σₖ clip(zₖ − μ, −τ, τ) = 0 (Huber)  or  μ = 0 (truncation)

Once it is known which values are clipped, both equations have a closed form. So the search starts
with none clipped, solves, and looks again; a few passes settle it.
"""

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.jit import kernel, part

# The closed form could in principle cycle. After this many passes, Huber's descent takes over.
_EXACT_PASSES, _MOST_PASSES = 100, 100_000
# Products that agree to this share of their usual size count as tied.
_ROUNDING = 1e-10


@part
def _tally(z: Vector, centre: float, low: float, high: float) -> tuple[int, int, float, float]:
    """The counts below and above [low, high]; the sums of z − centre and its square inside."""
    below, above, total, squares = 0, 0, 0.0, 0.0
    for k in range(len(z)):
        is_below, is_above = z[k] < low, z[k] > high
        inside = 0.0 if is_below | is_above else z[k] - centre
        below += is_below
        above += is_above
        total += inside
        squares += inside * inside
    return below, above, total, squares


@part
def _range_inside(z: Vector, low: float, high: float) -> float:
    least, most = np.inf, -np.inf
    for value in z:
        if low <= value <= high:
            least, most = min(least, value), max(most, value)
    return most - least


@part
def _fit(z: Vector, t: float, huber: bool, noise: float) -> tuple[float, float]:
    """The clipped mean and τ. Without a root, which is when all but t or so values agree to within
    `noise`, nothing is clipped and τ is infinite.
    """
    n = len(z)
    centre, level, plain = 0.0, np.inf, 0.0
    solved_for = (-1, -1)
    for step in range(_MOST_PASSES):
        low, high = centre - level, centre + level
        below, above, total, squares = _tally(z, centre, low, high)
        inside, excess = n - below - above, above - below
        if step == 0:
            plain = total / n
            pull = plain
        else:
            pull = (total + excess * level) / n
            if (below, above) == solved_for and abs(pull) * huber <= 1e-14 * level:
                return centre + pull, level
        room = t - below - above - (excess * excess / inside if huber else 0.0)
        if not room > 0 or step >= _EXACT_PASSES:
            before, solved_for = level, (-1, -1)
            level = np.sqrt((squares + (below + above) * level * level) / t)
            if abs(level - before) + abs(pull) * huber <= 1e-14 * level:
                return centre + pull, level
            centre += pull * huber
            continue
        if huber:
            centre += total / inside
            spread = squares - total * total / inside
            if spread <= 1e-3 * squares:  # too many digits have cancelled
                if _range_inside(z, low, high) <= noise:
                    break
                _, _, total, squares = _tally(z, centre, low, high)
                spread = squares - total * total / inside
            squares = spread
        if squares <= inside * noise * noise:
            break
        level, solved_for = np.sqrt(squares / room), (below, above)
        centre += huber * excess * level / inside
    return plain, np.inf


@kernel
def clipped_means(series: Matrix, t: float, huber: bool) -> tuple[Vector, Vector]:
    """The clipped mean of each row, and its τ."""
    means, levels = np.empty(len(series)), np.empty(len(series))
    for i in range(len(series)):
        means[i], levels[i] = _fit(series[i], t, huber, 0.0)
    return means, levels


@kernel
def clipped_products(
    series: Matrix, scales: Vector, t: float, huber: bool, start: int, stop: int
) -> Matrix:
    """Rows start to stop of the upper triangle: the clipped means of series[i] * series[j]."""
    means = np.zeros((stop - start, len(series)))
    z = np.empty(series.shape[1])
    for j in range(start, len(series)):
        for i in range(start, min(stop, j + 1)):
            for k in range(len(z)):
                z[k] = series[i, k] * series[j, k]
            means[i - start, j] = _fit(z, t, huber, _ROUNDING * scales[i] * scales[j])[0]
    return means
