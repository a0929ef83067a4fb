"""A model given by its generators."""

from typing import Any

import numpy as np
import scipy

from covopt.core import registry
from covopt.core.arrays import Array, Matrix
from covopt.core.errors import InputError
from covopt.core.phrases import listing
from covopt.core.pilot import checked_symmetric
from covopt.core.table import as_numbers, as_square
from covopt.structures.structure import Structure


@registry.structures.register("linear")
def linear(basis: Array, offset: Matrix | None = None) -> Structure:
    """Any linear model G₀ + Σ vᵢGᵢ.

    Parameters
    ----------
    basis
        The symmetric, linearly independent generators Gᵢ: a list of p × p matrices, or one table
        with them stacked below each other.
    offset
        The fixed symmetric matrix G₀, in the units of the covariance. Default: zero.
    """
    stack = as_numbers(basis, "basis")
    p = stack.shape[-1] if stack.ndim else 0
    if stack.ndim not in (2, 3) or stack.size == 0 or stack.shape[-2] % p:
        raise InputError(f"basis must be a list of square matrices; its shape is {stack.shape}.")
    generators = [_symmetric(g, f"Generator {i}") for i, g in enumerate(stack.reshape(-1, p, p))]
    fixed = np.zeros((p, p)) if offset is None else _symmetric(offset, "offset")
    if len(fixed) != p:
        raise InputError(f"offset is for {len(fixed)} variables, but the generators are for {p}.")
    rows = np.reshape(generators, (len(generators), -1))
    _require_independent(rows)
    return Structure("linear", rows, fixed)


def _symmetric(matrix: Any, what: str) -> Matrix:
    return checked_symmetric(as_square(matrix, what), what).values


def _require_independent(rows: Matrix) -> None:
    # Independence does not depend on the size of a generator or on the units of an entry.
    for axis in (1, 0, 1):
        sizes = np.linalg.norm(rows, axis=axis, keepdims=True)
        rows = rows / np.where(sizes > 0, sizes, 1)
    triangle, order = scipy.linalg.qr(rows.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-9)
    if rank < len(rows):
        raise InputError(
            "The generators are linearly dependent, so the parameters are not identified. "
            f"Remove generator {listing(sorted(order[rank:]))} (counted from 0)."
        )
