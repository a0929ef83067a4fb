"""A primal-dual Newton method for the Gaussian likelihood on Δ2S.

It follows the minimisers of F(X) − μ log det(2I − X) as μ falls, keeping a multiplier Z for the
ceiling so that μ can fall fast. At an interior optimum Z vanishes and the steps are Newton's.
Bounds and ℓ1 penalties on the parameters get barriers and multipliers likewise.
The start is X = I, which is Σ = S: well inside Δ2S, but off the model, to which it is then pulled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import EPS, Mask, Matrix, Vector, inner, symmetric_part
from covopt.solvers.native.signed_parts import Parts
from covopt.structures import likelihood
from covopt.structures.likelihood import CEILING
from covopt.structures.whitened import WhitenedModel

_MOST_STEPS = 300
_FIRST_MU = 0.05
# The gaps to stop at. On the boundary, rounding in 2I − X sets the limit.
_INTERIOR_GAP, _BOUNDARY_GAP = 1e-13, 1e-10


class Fit(NamedTuple):
    """`zeros` marks the bounded or penalised parameters that only the barrier keeps off zero.

    If the model was never reached, `ray` is the evidence that it misses Δ2S.
    """

    parameters: Vector
    multiplier: Matrix
    steps: int
    converged: bool
    zeros: Mask
    ray: Matrix | None = None


class Local(NamedTuple):
    """A point X inside Δ2S with what every step needs of it."""

    matrix: Matrix
    eigenvalues: Vector
    inverse: Matrix
    inverse_slack: Matrix

    def barrier(self, mu: float) -> float:
        return _barrier(self.eigenvalues, mu)

    def gradient(self, mu: float) -> Matrix:
        return likelihood.gradient(self.inverse) + mu * self.inverse_slack


def _local(matrix: Matrix) -> Local:
    values, vectors = np.linalg.eigh(matrix)
    parts = np.maximum([values, CEILING - values], EPS)
    inverse, inverse_slack = ((vectors / part) @ vectors.T for part in parts)
    return Local(matrix, values, inverse, inverse_slack)


def _barrier(eigenvalues: Vector, mu: float) -> float:
    slack = CEILING - eigenvalues
    if slack.min() <= 0:
        return np.inf
    return likelihood.value(eigenvalues) - mu * float(np.log(slack).sum())


def maximise_likelihood(
    model: WhitenedModel, expired: Callable[[], bool], penalties: Vector | None = None
) -> Fit:
    """The parameters that minimise F + Σ penaltiesᵢ|vᵢ| over the model within Δ2S."""
    p = model.structure.p
    mu = _FIRST_MU
    bounded = model.structure.nonnegative
    parameters: Vector = np.zeros(len(bounded))
    if penalties is not None:
        parameters = model.projection.parameters_of(model.root @ model.root.T)
        mu = max(mu, float(np.abs(penalties * parameters).mean()))
    if bounded.any():
        sizes = model.structure.norms(model.inverse_root.T @ model.inverse_root)
        parameters[bounded] = 1 / sizes[bounded]
    parts = Parts.of(parameters, bounded, 0 * parameters if penalties is None else penalties, mu)
    multiplier: Matrix = mu * np.eye(p)
    point = _local(np.eye(p))
    on_model, centred = False, True
    for steps in range(1, _MOST_STEPS):
        # Off the model, steps toward it alternate with steps back to the middle of Δ2S.
        near_ceiling = (CEILING - point.eigenvalues[-1]) ** 2 < mu
        pulling = centred and not on_model
        pull = model.matrix(parameters) - point.matrix if pulling else np.zeros((p, p))
        change, direction = _newton_step(model, point, multiplier, mu, pull, parts, expired)
        growth = parts.growth(change, mu)
        decrement = -inner(parts.slopes(mu), parts.sizes * growth)
        decrement -= inner(point.gradient(mu), direction)
        boldness = 0.8 if not on_model else 0.95 if near_ceiling else 0.995
        length = min(
            _longest(CEILING * np.eye(p) - point.matrix, -direction, boldness),
            _longest(point.matrix, direction, 0.8),
            _longest_for(growth, boldness),
        )
        if not pulling:
            length = _backtrack(point, direction, parts, growth, mu, length, decrement)
        rise = mu / (parts.sizes * parts.prices) - 1 - growth
        parts = parts._replace(
            sizes=parts.sizes * (1 + length * growth),
            prices=parts.prices * (1 + _longest_for(rise, boldness) * rise),
        )
        multiplier = _next_multiplier(point, multiplier, mu, direction, boldness)
        parameters = parameters + length * change
        point = _local(point.matrix + length * direction)
        on_model |= pulling and length == 1
        centred = not pulling and decrement <= mu * (np.sqrt(p) if on_model else 1.0)

        slack = CEILING - point.eigenvalues[-1]
        if on_model:
            gap = inner(multiplier, CEILING * np.eye(p) - point.matrix) + abs(decrement)
            gap += float(parts.prices @ parts.sizes)
            reachable = max(_BOUNDARY_GAP, 50 * EPS * float(np.trace(multiplier)))
            goal = _INTERIOR_GAP if slack > 1e-4 else reachable
            if gap <= goal:
                return Fit(parameters, multiplier, steps, True, parts.zeros())
            if centred:
                # Away from the ceiling there is no path to lose, so μ may fall much faster.
                mu = max(mu * (0.1 if near_ceiling else 0.01), goal / (4 * (p + len(parts.sizes))))
        elif centred and model.is_separated_by(point.gradient(mu)):
            break
        if expired() or length == 0 or min(slack, point.eigenvalues[0]) < 4 * EPS:
            break
    ray = None if on_model else point.gradient(mu)
    return Fit(parameters, multiplier, steps, False, parts.zeros(), ray)


def _newton_step(
    model: WhitenedModel,
    point: Local,
    multiplier: Matrix,
    mu: float,
    pull: Matrix,
    parts: Parts,
    expired: Callable[[], bool],
) -> tuple[Vector, Matrix]:
    """The dv and dX = pull + Σ dvᵢHᵢ that minimise the barrier's quadratic model.

    The Hessian is dX ↦ sym(K dX (2K² − K)) + sym(Z dX (2I − X)⁻¹), with K = X⁻¹.
    """
    factors = (
        (point.inverse, 2 * point.inverse @ point.inverse - point.inverse),
        (multiplier, point.inverse_slack),
    )
    slope = point.gradient(mu)
    if pull.any():
        slope = slope + sum(left @ pull @ right for left, right in factors)
    added, diagonal = parts.newton_terms(mu)
    gradient = model.adjoint(slope) + added
    hessian = model.hessian(factors, point.matrix, diagonal, expired)
    change = -hessian.solve_convex(gradient, accuracy=1e-6)
    return change, pull + model.combine(change)


def _next_multiplier(
    point: Local, multiplier: Matrix, mu: float, direction: Matrix, boldness: float
) -> Matrix:
    """Newton's step on Z(2I − X) = μI, as far as Z stays positive definite."""
    aim = mu * point.inverse_slack + multiplier @ direction @ point.inverse_slack
    change = symmetric_part(aim) - multiplier
    return multiplier + _longest(multiplier, change, boldness) * change


def _longest(definite: Matrix, direction: Matrix, share: float) -> float:
    """The step, at most 1, that goes `share` of the way to the edge of the semidefinite cone."""
    try:
        least = scipy.linalg.eigvalsh(direction, definite, check_finite=False)[0]
    except np.linalg.LinAlgError:  # rounding has put the matrix on the edge already
        return 0.0
    return _longest_for(np.array([least]), share)


def _longest_for(rates: Vector, share: float) -> float:
    """The same for positive numbers with these relative changes."""
    least = float(rates.min(initial=0.0))
    return 1.0 if least > -share else -share / least


def _backtrack(
    point: Local,
    direction: Matrix,
    parts: Parts,
    growth: Vector,
    mu: float,
    length: float,
    decrement: float,
) -> float:
    """Armijo's rule, blind to differences that are only rounding."""
    start = point.barrier(mu)
    # Each eigenvalue is off by a few EPS, which counts for much near either edge of Δ2S.
    steepness = inner(point.inverse, point.inverse) + mu * float(np.trace(point.inverse_slack))
    noise = 1e-13 * (len(direction) + abs(start)) + 20 * EPS * steepness
    while length > 1e-10:
        trial = _barrier(np.linalg.eigvalsh(point.matrix + length * direction), mu)
        trial += parts.barrier_change(length * growth, mu)
        if trial <= start - 1e-4 * length * decrement + noise:
            return length
        length /= 2
    return 0.0
