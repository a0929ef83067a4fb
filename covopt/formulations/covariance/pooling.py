"""Pooling adjacent violators along many chains at once."""

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.jit import kernel


@kernel
def pooled_rms(squares: Matrix, counts: Matrix) -> Matrix:
    """For each row, the root of the decreasing fit to squares/counts, weighted by counts.

    A row ends at its first count of zero.
    """
    result, depth = np.zeros(squares.shape), squares.shape[1]
    sums, sizes, ends = np.empty(depth), np.empty(depth), np.empty(depth, dtype=np.int64)
    for row in range(len(squares)):
        pools = 0
        for d in range(depth):
            total, size = squares[row, d], counts[row, d]
            if size == 0:
                break
            while pools and sums[pools - 1] * size <= total * sizes[pools - 1]:
                pools -= 1
                total, size = total + sums[pools], size + sizes[pools]
            sums[pools], sizes[pools], ends[pools] = total, size, d + 1
            pools += 1
        start = 0
        for pool in range(pools):
            for d in range(start, ends[pool]):
                result[row, d] = np.sqrt(sums[pool] / sizes[pool])
            start = ends[pool]
    return result
