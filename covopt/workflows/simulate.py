"""Seeded samples, and the losses by which an estimate is compared with the truth."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, floor_deficit, is_positive_definite, largest
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for
from covopt.core.parameters import require_count
from covopt.core.pilot import Pilot
from covopt.core.table import as_square, order_of

Seed: TypeAlias = int | np.random.Generator


def gaussian(covariance: Any, n: int, seed: Seed = 0) -> Matrix:
    """n rows from N(0, covariance). A generator as `seed` continues its stream."""
    require_count(n=n)
    matrix = Pilot(covariance).matrix
    if floor_deficit(matrix):
        raise InputError("The covariance matrix is not positive semidefinite.")
    if is_positive_definite(matrix):
        root = np.linalg.cholesky(matrix)
    else:
        values, vectors = np.linalg.eigh(matrix)
        root = vectors * np.sqrt(np.maximum(values, 0))
    return np.random.default_rng(seed).standard_normal((n, len(root))) @ root.T


def student_t(covariance: Any, n: int, df: float, seed: Seed = 0, *, scale: bool = False) -> Matrix:
    """n multivariate t rows with the given covariance, which needs df > 2.

    With `scale`, the matrix is the law's scale matrix instead, and any df > 0 will do. The
    covariance is then df / (df − 2) times as large.
    """
    if not (0 if scale else 2) < df < np.inf:
        raise InputError(f"df must be finite and above 2, or with scale=True above 0, not {df:g}.")
    rng = np.random.default_rng(seed)
    rows = gaussian(covariance, n, rng)
    return rows * np.sqrt((df if scale else df - 2) / rng.chisquare(df, (n, 1)))


def _relative_eigenvalues(estimate: Matrix, truth: Matrix) -> Any:
    return scipy.linalg.eigvalsh(estimate, truth)


def _entropy(estimate: Matrix, truth: Matrix) -> float:
    ratios = _relative_eigenvalues(estimate, truth)
    return float((ratios - np.log(ratios) - 1).sum()) if ratios[0] > 0 else np.inf


LOSSES: dict[str, Callable[[Matrix, Matrix], Any]] = {
    "max": lambda estimate, truth: largest(estimate - truth),
    "frobenius": lambda estimate, truth: np.linalg.norm(estimate - truth),
    "operator": lambda estimate, truth: np.linalg.norm(estimate - truth, 2),
    "l1": lambda estimate, truth: np.linalg.norm(estimate - truth, 1),
    "quadratic": lambda estimate, truth: np.linalg.norm(_relative_eigenvalues(estimate, truth) - 1),
    "entropy": _entropy,
}


def loss(estimate: Any, truth: Any, kind: str = "frobenius") -> float:
    """How far an estimate E is from the truth T.

    "max", "frobenius", "operator" and "l1" (the largest column sum) are norms of E − T. With
    M = T^(−½) E T^(−½), "quadratic" is the Frobenius norm of M − I, and "entropy" is
    tr M − log det M − p, which is infinite unless E is positive definite.
    """
    if kind not in LOSSES:
        raise InputError(f"There is no loss {kind!r}. {choices_for(kind, LOSSES)}")
    estimate, truth = _matched(estimate, truth)
    if kind in ("quadratic", "entropy") and not is_positive_definite(truth):
        raise InputError(f"The {kind} loss needs a positive definite truth.")
    return float(LOSSES[kind](estimate, truth))


def sin_theta(estimate: Any, truth: Any, rank: int = 1) -> float:
    """The sine of the largest angle between the spans of the leading `rank` eigenvectors."""
    require_count(rank=rank)
    matrices = _matched(estimate, truth)
    if rank > len(matrices[0]):
        raise InputError(f"rank must be at most {len(matrices[0])}, not {rank}.")
    spans = (np.linalg.eigh(matrix).eigenvectors[:, -rank:] for matrix in matrices)
    return float(np.sin(scipy.linalg.subspace_angles(*spans).max()))


def _matched(estimate: Any, truth: Any) -> tuple[Matrix, Matrix]:
    ours, true = as_square(estimate, "The estimate"), as_square(truth, "The truth")
    order = order_of(true.labels, ours.labels, "The truth")
    return Pilot(ours).matrix, Pilot(true).matrix[np.ix_(order, order)]
