"""Climbing the Gaussian likelihood of a linear covariance model to a local maximum.

Far from one, the steps are Anderson's (1973) scoring, which uses the expected Hessian. Near one
they are Newton's, blended back toward scoring where the observed Hessian is indefinite.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, Vector, is_positive_definite, largest
from covopt.structures.hessian import IndefiniteError, never
from covopt.structures.projection import Projection
from covopt.structures.surface import Position, Surface

_MOST_STEPS = 1000
# The shares of the observed Hessian to try in turn.
_BLENDS = (1.0, 0.85, 0.45, 0.0)
# The error of the entries is about the square root of the decrement −∇F·d.
_FINAL_DECREMENT = 1e-17
# Below this decrement, differences of F may be only rounding.
_QUIET = 1e-9
_SINGULAR = 1e-11


class Ascent(NamedTuple):
    """The last position, and F at the start and after each step."""

    position: Position
    path: list[float]
    converged: bool


def climb(
    surface: Surface,
    position: Position,
    expired: Callable[[], bool],
    *,
    newton: bool = True,
    most_steps: int = _MOST_STEPS,
) -> Ascent:
    """Lower F from a position until it is a local minimum, or Σ is all but singular."""
    path, previous, near = [position.value], np.inf, False
    while len(path) <= most_steps and not expired():
        accuracy = float(np.clip(np.sqrt(previous / len(position.covariance)), 1e-6, 0.1))
        step = _step(position, _BLENDS if newton and near else (0.0,), accuracy, expired)
        decrement = -float(position.gradient @ step)
        following = _line_search(surface, position, step, decrement)
        settled = following is None or (
            decrement < _QUIET
            and (decrement >= previous or decrement**2 <= _FINAL_DECREMENT * min(previous, 1e-3))
        )
        if following is not None:
            # Scoring gains half the decrement where its model is right: then it has done its part.
            near |= decrement < 0.05 * len(position.covariance) or len(path) > 10
            position = following
            path.append(position.value)
        if settled:
            if (lower := _off_saddle(surface, position)) is None:
                return Ascent(position, path, converged=abs(decrement) < 100 * _QUIET)
            position, decrement = lower, np.inf
            path.append(position.value)
        if position.least_variance() < _SINGULAR and position.value < path[-2] - 0.1:
            break
        previous = abs(decrement)
    return Ascent(position, path, converged=False)


def _step(
    position: Position, blends: tuple[float, ...], accuracy: float, expired: Callable[[], bool]
) -> Vector:
    gradient, parameters = position.gradient, position.parameters
    for observed in blends:
        try:
            hessian = position.hessian(observed, expired)
            step = hessian.minimise(gradient, parameters, accuracy, rounds=8)
        except IndefiniteError:
            continue
        if gradient @ step <= _QUIET**2:
            return step
    # Rounding or clipping has spoilt every Newton step; a scaled gradient always descends.
    structure = position.projection.structure
    aim = parameters - gradient / structure.norms(position.precision) ** 2
    return structure.clipped(aim) - parameters


def _line_search(
    surface: Surface, position: Position, step: Vector, decrement: float
) -> Position | None:
    """Armijo's rule, blind to differences that are only rounding."""
    noise = _QUIET * max(1.0, abs(position.value)) if decrement < _QUIET else 0.0
    for length in 0.5 ** np.arange(40):
        trial = surface.at(position.parameters + length * step)
        if trial and trial.value < position.value - 1e-4 * length * decrement + noise:
            return trial
    return None


def _off_saddle(surface: Surface, position: Position) -> Position | None:
    """A lower position along a direction of negative curvature, if there is one."""
    if (direction := position.downward_bend()) is None:
        return None
    structure = position.projection.structure
    direction = direction / np.sqrt(direction @ position.hessian(0.0).times(direction))
    for length in np.outer(0.5 ** np.arange(12), [1, -1]).ravel():
        trial = surface.at(structure.clipped(position.parameters + length * direction))
        if trial and trial.value < position.value - _QUIET:
            return trial
    return None


def interior_point(projection: Projection) -> Vector | None:
    """Parameters with a positive definite Σ, as a rule those nearest to the diagonal D of S.

    Where those fail, it follows the likeliest Σ + τD for a large multiple of D as τ falls. The
    likelihood is then a barrier, so that ends inside the cone unless the model misses it: None.
    """
    structure, variances = projection.structure, np.diag(1 / projection.weights)
    root = np.sqrt(projection.weights)
    parameters, lift = structure.clipped(projection.parameters_of(variances)), np.inf
    for _ in range(200):
        matrix = structure.matrix(parameters)
        if is_positive_definite(matrix - 1e-8 * np.diag(matrix.diagonal())):
            return parameters
        values = np.linalg.eigvalsh(matrix * np.outer(root, root))
        deficit, size = max(-values[0], 0.0), largest(values) or 1.0
        lift = deficit + min(size, (lift - deficit) / 2)
        if lift - deficit < _SINGULAR * size or size > 1e100:
            break
        lifted = Projection(structure.lifted(lift * variances), projection.weights)
        surface = Surface(lifted, partial(_constant, 4 * (size + lift) * variances), 0.0)
        if (start := surface.at(parameters)) is None:
            break
        parameters = climb(surface, start, never, most_steps=10).position.parameters
    return None


def _constant(scatter: Matrix, precision: Matrix) -> Matrix:
    return scatter
