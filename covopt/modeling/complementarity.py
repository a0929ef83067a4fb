"""⟨Z, S⟩ for two semidefinite matrices, far below the rounding of their largest entries.

The plain sum would keep the rounding of the large variables, which exceeds the whole objective of
the small ones. So S is first moved a little, to annihilate the leading part of Z exactly.
"""

import numpy as np
import scipy

from covopt._utils.arrays import EPS, Matrix, Vector


def semidefinite_gap(slack: Matrix, multiplier: Matrix, move: float) -> float:
    """⟨Z, S + E⟩, for an E with entries of at most `move` that keeps S semidefinite."""
    if not multiplier.any():
        return 0.0
    # Either order of pivots is valid, and each fails to reveal the rank of some matrices.
    orders = np.ones(len(slack)), 1 / np.maximum(multiplier.diagonal(), 1e-300)
    return min(_gap(slack, _low_rank_factor(multiplier, order), move) for order in orders)


def _gap(slack: Matrix, factor: Matrix, move: float) -> float:
    """With Z = QRRᵀQᵀ, S + E = PSP, where P removes the leading columns of Q that `move` allows."""
    if not factor.size:
        return 0.0
    basis, triangle, _ = scipy.linalg.qr(factor, mode="economic", pivoting=True)
    images = slack @ basis
    by_row = np.sqrt(np.cumsum(images**2, axis=1)).max(axis=0)
    changes = 2 * by_row + np.maximum.accumulate(np.abs(basis.T @ images).sum(axis=0))
    removed = int(np.count_nonzero(changes <= move))
    rest = basis[:, removed:] @ triangle[removed:]
    return float(np.abs((rest * (slack @ rest)).sum(axis=0)).sum())


def _low_rank_factor(matrix: Matrix, priorities: Vector) -> Matrix:
    """F with FFᵀ equal to a semidefinite matrix, to the rounding of each entry's own scale.

    It is Cholesky's with pivoting, but LAPACK's would stop at the rounding of the largest entry.
    """
    factor, left = np.zeros(matrix.shape, order="F"), matrix.diagonal().copy()
    rounding = 8 * EPS * len(matrix) * np.abs(left)
    for rank in range(len(matrix)):
        left[left <= rounding] = 0.0
        pivot = int((left * priorities).argmax())
        if not left[pivot]:
            return factor[:, :rank]
        column = matrix[pivot] - factor[:, :rank] @ factor[pivot, :rank]
        column[np.abs(column) <= np.sqrt(rounding * rounding[pivot])] = 0.0
        limit = np.sqrt(left + rounding)
        factor[:, rank] = np.clip(column / np.sqrt(left[pivot]), -limit, limit)
        left -= factor[:, rank] ** 2
        left[pivot] = 0.0
    return factor
