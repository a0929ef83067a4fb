"""A positive definite C with |C − A| ≤ λΛ, or a ray which shows that there is none.

The ray is a Z ⪰ 0 with ⟨A, Z⟩ + λ Σ Λᵢⱼ|Zᵢⱼ| ≤ 0. An infinite Λᵢⱼ leaves Cᵢⱼ free.
"""

from collections.abc import Callable, Iterator

import numpy as np

from covopt._utils.arrays import (
    Matrix,
    clipped,
    inner,
    is_positive_definite,
    least_eigenvalue,
    shifted,
    shortfall,
    soft_threshold,
)
from covopt.solvers.native.block_descent import ascend
from covopt.solvers.native.splitting import douglas_rachford

_MARGIN, _CLEAR_MARGIN = 1e-9, 1e-2
_MOST_ITERATIONS = 20_000


def nearby(matrix: Matrix, penalty: Matrix, offset: Matrix | None) -> Matrix | None:
    """A + offset brought within the bounds, if one of two cheap ways leaves it definite.

    Scaling the offset always does when A is semidefinite, A + offset definite and Λ positive.
    The default offset leads to the diagonal.
    """
    for covariance in _within_bounds(matrix, penalty, offset):
        np.fill_diagonal(covariance, matrix.diagonal() + penalty.diagonal())
        # Single precision is twice as fast, and enough where there is room to spare.
        is_clear = is_positive_definite(covariance.astype(np.float32), -_CLEAR_MARGIN)
        if is_clear or is_positive_definite(covariance, -_MARGIN):
            return covariance
    return None


def _within_bounds(matrix: Matrix, penalty: Matrix, offset: Matrix | None) -> Iterator[Matrix]:
    yield soft_threshold(matrix, penalty) if offset is None else matrix + clipped(offset, penalty)
    offset = -matrix if offset is None else offset
    ratios = np.divide(np.abs(offset), penalty, out=np.zeros(matrix.shape), where=penalty > 0)
    np.fill_diagonal(ratios, 1.0)
    yield matrix + offset * (penalty > 0) / ratios.max()


def by_shrinking_ridge(
    matrix: Matrix, penalty: Matrix, expired: Callable[[], bool]
) -> tuple[Matrix | None, Matrix]:
    """Solve with a ridge, and take away as much of it as each solution can spare.

    Returns C if the ridge reaches zero, and the direction in which C was nearest to singular.
    """
    covariance = soft_threshold(matrix, penalty)
    diagonal = matrix.diagonal() + penalty.diagonal()
    np.fill_diagonal(covariance, diagonal)
    ridge, guess = 0.1 + max(-least_eigenvalue(covariance), 0.0), None
    while True:
        np.fill_diagonal(covariance, diagonal + ridge)
        guess = ascend(matrix, penalty, covariance, guess, 1e-4, expired, most_sweeps=5).precision
        values, vectors = np.linalg.eigh(covariance)
        weakest = np.where(np.abs(vectors[:, 0]) > 1e-4, vectors[:, 0], 0.0)
        found = values[0] > 1.1 * ridge
        if found or values[0] < max(1e-2 * ridge, 1e-7) or expired():
            np.fill_diagonal(covariance, diagonal)
            return covariance if found else None, np.outer(weakest, weakest)
        ridge -= 0.6 * values[0]


def least_penalty(
    matrix: Matrix, weights: Matrix, lam: float, expired: Callable[[], bool]
) -> tuple[Matrix | None, Matrix]:
    """Minimise t subject to C ⪰ 0 and |C − A| ≤ tΛ, by splitting.

    Returns a definite C as soon as one is within λΛ, and the multiplier, which is the extreme ray.
    """
    free = np.isinf(weights)
    finite = np.where(free, 0.0, weights)
    penalty, level = np.where(free, np.inf, lam * finite), 0.0

    def prox(target: Matrix, pull: float) -> Matrix:
        nonlocal level
        level = _weighted_level(np.abs(target - matrix), finite, 1 / pull)
        clipped = np.clip(target, matrix - level * finite, matrix + level * finite)
        return np.where(free, target, clipped)

    pull = 1 / (len(matrix) * float(finite.max()))
    iterates = douglas_rachford(prox, lambda state: shortfall(state, 0.0), matrix, pull)
    for count, (closest, ray, residual) in enumerate(iterates):
        if level < lam and count % 10 == 0:
            # Spend half of the room that is left on moving towards the diagonal.
            share = (lam - level) / 2 / max(np.max(np.abs(closest) / (finite + (finite == 0))), lam)
            inside = shifted((1 - share) * closest, share * closest.diagonal())
            if (covariance := nearby(matrix, penalty, inside - matrix)) is not None:
                return covariance, ray
        proved = -inner(matrix, ray) / max(inner(finite, np.abs(ray)), 1e-300)
        # Only a λ at the very boundary needs every digit.
        enough = 1e-7 if proved > lam * (1 + 1e-4) else 1e-13
        if residual <= enough or count == _MOST_ITERATIONS or expired():
            break
    return None, ray


def _weighted_level(sizes: Matrix, weights: Matrix, budget: float) -> float:
    """The t ≥ 0 with Σ wᵢ (sᵢ − t wᵢ)₊ = budget, or 0 if the sum is too small."""
    level, above = 0.0, weights > 0
    while above.any():
        sizes, weights = sizes[above], weights[above]
        level = (inner(sizes, weights) - budget) / inner(weights, weights)
        above = sizes > level * weights
        if above.all():
            break
    return max(level, 0.0)
