"""Arrays of multiple-precision numbers: NumPy object arrays of FLINT's `arb`."""

import numpy as np
from flint import arb, arb_mat

# About 150 digits. Near the optimum a Newton system loses twice the digits that the gap has.
BITS = 512

precise = np.frompyfunc(arb, 1, 1)
# An arb carries an error radius, which would grow from step to step until it hid every sign.
midpoints = np.frompyfunc(arb.mid, 1, 1)


def zeros(*shape: int) -> np.ndarray:
    return np.full(shape, arb(0), dtype=object)


def to_flint(matrix: np.ndarray) -> arb_mat:
    return arb_mat(*matrix.shape, matrix.ravel().tolist())


def to_numpy(matrix: arb_mat) -> np.ndarray:
    entries = np.fromiter(matrix.entries(), dtype=object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return to_numpy(to_flint(left) * to_flint(right))


def max_abs(values: np.ndarray) -> float:
    return float(np.abs(values.astype(float)).max(initial=0.0))


def inverse_cholesky(matrix: np.ndarray) -> arb_mat:
    """L⁻¹, for the lower triangular L with LLᵀ = matrix."""
    p = len(matrix)
    factor = zeros(p, p)
    for j in range(p):
        column = midpoints(matrix[j:, j] - factor[j:, :j] @ factor[j, :j])
        if not column[0] > 0:
            raise ZeroDivisionError("The matrix is not positive definite.")
        factor[j:, j] = column / column[0].sqrt()
    return to_flint(factor).solve(to_flint(np.eye(p)), algorithm="approx")
