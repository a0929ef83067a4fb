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
SINGLE_PAYS_FROM = 150
_GRADED = 30


def symmetric_part(matrix: Matrix) -> Matrix:
    doubled = matrix + matrix.mT
    doubled /= 2
    return doubled


def asymmetry_of(matrix: Matrix) -> float:
    """max |Mᵢⱼ − Mⱼᵢ|."""
    return 0.0 if scipy.linalg.issymmetric(matrix) else largest(matrix - matrix.T)


def two_valued(p: int, diagonal: float, elsewhere: float) -> Matrix:
    """A read-only p × p matrix that takes the memory of two rows."""
    line = np.full(2 * p - 1, elsewhere, dtype=float)
    line[p - 1] = diagonal
    matrix: Matrix = np.ndarray((p, p), float, line, 8 * (p - 1), (-8, 8))
    matrix.flags.writeable = False
    return matrix


def nonzero_places(matrix: Matrix) -> tuple[Indices, Indices]:
    """`np.nonzero` in the order of the memory, which is several times faster."""
    if np.isfortran(matrix):
        return nonzero_places(matrix.T)[::-1]
    return np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])


def is_one(factor: Array | float) -> bool:
    """Whether a factor is the number 1, by which a large array need not be multiplied."""
    return isinstance(factor, float) and factor == 1


def inner(a: Array, b: Array) -> float:
    """⟨a, b⟩ = Σ aᵢⱼ bᵢⱼ."""
    return float(np.vdot(a, b))


def weighted_sizes(weights: Matrix | float, matrix: Matrix) -> Vector:
    """Σᵢ wᵢⱼ|Mᵢⱼ| for each column j."""
    rows, columns = nonzero_places(matrix)
    terms = np.broadcast_to(weights, matrix.shape)[rows, columns] * np.abs(matrix[rows, columns])
    return np.bincount(columns, terms, matrix.shape[1]).astype(float)


def largest(values: Array) -> float:
    """The largest absolute entry; NaN if there is one."""
    return abs(float(np.maximum(values.max(initial=0.0), -values.min(initial=0.0))))


def relative_size(change: Matrix, deviations: Vector) -> float:
    """max |changeᵢⱼ| / dᵢdⱼ."""
    return largest(change / deviations / deviations[:, None]) if change.any() else 0.0


def relative_asymmetry(matrix: Matrix, deviations: Vector) -> float:
    return 0.0 if scipy.linalg.issymmetric(matrix) else relative_size(matrix - matrix.T, deviations)


def shifted(matrix: Matrix, amount: float | Vector) -> Matrix:
    """matrix + Diag(amount), as a new array."""
    result = matrix.copy(order="A")
    np.fill_diagonal(result, matrix.diagonal() + amount)
    return result


def clipped(values: Array, level: float | Array) -> Array:
    """The values, brought within ±level."""
    sizes = np.abs(values)
    return np.copysign(np.minimum(sizes, level, out=sizes), values, out=sizes)


def soft_threshold(values: Array, level: float | Array) -> Array:
    """sign(z) (|z| − level)₊, with exact zeros."""
    within = clipped(values, level)
    return np.subtract(values, within, out=within)


def times_sparse(symmetric: Matrix, other: Matrix) -> Matrix:
    """symmetric @ other, skipping the zeros of `other` where that pays."""
    if len(other) >= 200:
        rows, columns = nonzero_places(other)
        if len(rows) <= 0.08 * other.size:
            entries = other[rows, columns], (columns, rows)
            product: Matrix = scipy.sparse.csr_array(entries, other.shape[::-1]) @ symmetric
            return product.T
    return symmetric @ other


def log_determinant(matrix: Matrix, overwrite: bool = False) -> float:
    """Of a symmetric matrix; −∞ unless it is positive definite."""
    factor, failed_at = _cholesky(matrix, overwrite)
    return -np.inf if failed_at else 2 * float(np.log(factor.diagonal()).sum())


def is_positive_definite(matrix: Matrix, shift: float | Vector = 0.0) -> bool:
    """Whether the symmetric matrix + Diag(shift) is."""
    return not _cholesky(shifted(matrix, shift), overwrite=True)[1]


def _cholesky(matrix: Matrix, overwrite: bool) -> tuple[Matrix, int]:
    by_columns = matrix if np.isfortran(matrix) else matrix.T
    options = {"lower": True, "clean": False, "overwrite_a": overwrite}
    factor, failed_at = scipy.linalg.get_lapack_funcs("potrf", (matrix,))(by_columns, **options)
    return factor, failed_at


def least_eigenvalue(matrix: Matrix) -> float:
    return float(scipy.linalg.eigvalsh(matrix, subset_by_index=(0, 0), check_finite=False)[0])


def rounding_level(matrix: Matrix) -> float:
    """How far rounding alone can move an eigenvalue."""
    return 8 * EPS * float(np.linalg.norm(matrix))


def meets_floor(matrix: Matrix, floor: float = 0.0) -> bool:
    """Whether no eigenvalue lies below `floor` by more than rounding, at each variable's scale."""
    own_level = 8 * EPS * len(matrix) * np.abs(matrix.diagonal())
    margin = np.minimum(rounding_level(matrix), own_level) + 1e-300
    return is_positive_definite(matrix, margin - floor)


def floor_deficit(matrix: Matrix, floor: float = 0.0) -> float:
    """How far the least eigenvalue lies below `floor`; zero if it does only by rounding."""
    if meets_floor(matrix, floor):
        return 0.0
    return max(rounding_level(matrix), floor - least_eigenvalue(matrix))


def gram_of(values: Vector, vectors: Matrix) -> Matrix:
    """V Diag(values)₊ Vᵀ, symmetric and semidefinite by construction."""
    positive = values > 0
    factor = vectors[:, positive] * np.sqrt(values[positive])
    return factor @ factor.T


def eigenpairs(
    matrix: Matrix, rough: bool = False, scales: Vector | float = 1.0
) -> tuple[Vector, Matrix]:
    """Of a symmetric matrix. If `rough` and large, the vectors come in single precision, sooner.

    Where the variables' `scales` lie far apart, the QR algorithm from the largest down keeps each
    entry to its own scale. The usual method keeps them only to that of the largest.
    """
    if np.max(scales) > _GRADED * np.min(scales):
        order = np.argsort(-np.asarray(scales), kind="stable")
        values, vectors = scipy.linalg.eigh(matrix[np.ix_(order, order)], driver="ev")
        return values, vectors[np.argsort(order)]
    if not (rough and len(matrix) >= SINGLE_PAYS_FROM):
        return np.linalg.eigh(matrix)
    options = {"driver": "evd", "overwrite_a": True, "check_finite": False}
    values, vectors = scipy.linalg.eigh(matrix.astype(np.float32).T, **options)
    return values.astype(float), vectors


def shortfall(
    matrix: Matrix, floor: float, rough: bool = False, scales: Vector | float = 1.0
) -> Matrix:
    """(floor·I − matrix)₊: adding it clips the eigenvalues of `matrix` at `floor`."""
    values, vectors = eigenpairs(matrix, rough, scales)
    return gram_of(floor - values, vectors)


def semidefinite(matrix: Matrix) -> Matrix:
    """The matrix if it is positive semidefinite to rounding, else its projection on that cone."""
    matrix = symmetric_part(matrix)
    return matrix if meets_floor(matrix) else matrix + shortfall(matrix, 0.0)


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
