"""Array types, and the linear algebra that problems and solvers share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.floating[Any]]
Vector: TypeAlias = Array
Matrix: TypeAlias = Array
Mask: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.int64]

EPS = float(np.finfo(np.float64).eps)


def symmetric_part(matrix: Matrix) -> Matrix:
    return (matrix + matrix.mT) / 2


def inner(a: Array, b: Array) -> float:
    """⟨a, b⟩ = Σ aᵢⱼ bᵢⱼ."""
    return float(np.vdot(a, b))


def largest(values: Array) -> float:
    """The largest absolute entry; NaN if there is one."""
    return abs(float(np.maximum(values.max(initial=0.0), -values.min(initial=0.0))))


def shifted(matrix: Matrix, amount: float | Vector) -> Matrix:
    """matrix + Diag(amount), as a new array."""
    result = matrix.copy()
    np.fill_diagonal(result, matrix.diagonal() + amount)
    return result


def soft_threshold(values: Array, level: float | Array) -> Array:
    """sign(z) (|z| − level)₊, with exact zeros."""
    return values - np.clip(values, -level, level)


def times_sparse(symmetric: Matrix, other: Matrix) -> Matrix:
    """symmetric @ other, skipping the zeros of `other` where that pays."""
    nonzero = other != 0
    if len(other) < 200 or np.count_nonzero(nonzero) > 0.03 * other.size:
        return symmetric @ other
    rows, columns = np.divmod(np.flatnonzero(nonzero), other.shape[1])
    transposed = scipy.sparse.csr_array((other[rows, columns], (columns, rows)), other.shape[::-1])
    return np.ascontiguousarray((transposed @ symmetric).T)


def is_positive_definite(matrix: Matrix) -> bool:
    _, failed_at = scipy.linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
    return bool(failed_at == 0)


def least_eigenvalue(matrix: Matrix) -> float:
    return float(scipy.linalg.eigvalsh(matrix, subset_by_index=(0, 0), check_finite=False)[0])


def rounding_level(matrix: Matrix) -> float:
    """How far rounding alone can move an eigenvalue."""
    return 8 * EPS * float(np.linalg.norm(matrix))


def floor_deficit(matrix: Matrix, floor: float = 0.0) -> float:
    """How far the least eigenvalue lies below `floor`; zero if it does only by rounding."""
    if is_positive_definite(shifted(matrix, rounding_level(matrix) - floor)):
        return 0.0
    return max(0.0, floor - least_eigenvalue(matrix))


def gram_of(values: Vector, vectors: Matrix) -> Matrix:
    """V Diag(values)₊ Vᵀ, symmetric and semidefinite by construction."""
    positive = values > 0
    factor = vectors[:, positive] * np.sqrt(values[positive])
    return factor @ factor.T


def shortfall(matrix: Matrix, floor: float) -> Matrix:
    """(floor·I − matrix)₊: adding it clips the eigenvalues of `matrix` at `floor`."""
    values, vectors = np.linalg.eigh(matrix)
    return gram_of(floor - values, vectors)


def semidefinite(matrix: Matrix) -> Matrix:
    """The matrix if it is positive semidefinite to rounding, else its projection on that cone."""
    matrix = symmetric_part(matrix)
    if is_positive_definite(shifted(matrix, rounding_level(matrix))):
        return matrix
    return matrix + shortfall(matrix, 0.0)


def clipping_level(magnitudes: Array, budget: float) -> float:
    """The t ≥ 0 with Σ (mᵢ − t)₊ = budget, or 0 if the sum is too small.

    Michelot's method (1986): entries below the current level can never be above the final one.
    """
    above, level = magnitudes.ravel(), 0.0
    while above.size:
        level = (float(above.sum()) - budget) / above.size
        still_above = above[above > level]
        if still_above.size == above.size:
            break
        above = still_above
    return max(level, 0.0)


def semidefinite_solver(matrix: Matrix) -> Callable[[Array], Array]:
    """Solves systems with a semidefinite matrix, under the least ridge that Cholesky needs."""
    sizes = np.maximum(np.abs(matrix.diagonal()), 1e-300)
    for ridge in (0.0, *np.logspace(-14, 0, 8)):
        damped = shifted(matrix, ridge * sizes).T
        factor, failed_at = scipy.linalg.lapack.dpotrf(damped, lower=True, overwrite_a=True)
        if not failed_at:
            break
    else:
        raise np.linalg.LinAlgError("The matrix is not positive semidefinite.")
    return lambda right: scipy.linalg.lapack.dpotrs(factor, right, lower=True)[0]
