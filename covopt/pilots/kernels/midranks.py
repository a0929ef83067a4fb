"""Moments of ranks that are taken anew among the rows that each pair of columns shares."""

import numpy as np

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt._utils.jit import kernel, part


@part
def _rank_shared(own: Indices, other: Indices, ranks: Vector) -> None:
    """Set ranks[level] to the average rank of that level of `own`, less the mean rank."""
    ranks[:] = 0.0
    shared, below = 0, 0.0
    for k in range(len(own)):
        both = (own[k] >= 0) & (other[k] >= 0)
        ranks[own[k]] += both
        shared += both
    for level in range(len(ranks)):
        ranks[level], below = below + (ranks[level] - shared) / 2, below + ranks[level]


@kernel
def shared_rank_moments(levels: Indices) -> tuple[Matrix, Matrix]:
    """For rows i and j of `levels`, where −1 is a hole: Σ rᵢrⱼ and Σ rᵢ², for centred ranks r."""
    p, n = levels.shape
    products, squares = np.zeros((p, p)), np.zeros((p, p))
    first, second = np.empty(n), np.empty(n)
    for i in range(p):
        for j in range(i + 1):
            _rank_shared(levels[i], levels[j], first)
            _rank_shared(levels[j], levels[i], second)
            xy, xx, yy = 0.0, 0.0, 0.0
            for k in range(n):
                both = (levels[i, k] >= 0) & (levels[j, k] >= 0)
                x, y = both * first[levels[i, k]], both * second[levels[j, k]]
                xy, xx, yy = xy + x * y, xx + x * x, yy + y * y
            products[i, j], products[j, i], squares[i, j], squares[j, i] = xy, xy, xx, yy
    return products, squares
