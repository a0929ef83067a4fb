"""Loops over the first entries of a vector, none of which allocates."""

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt._utils.jit import part


@part
def combine_rows(matrix: Matrix, indices: Indices, weights: Vector, k: int, out: Vector) -> None:
    """out = Σ weights[a]·matrix[indices[a]], four rows a pass to save on memory traffic."""
    for i in range(len(out)):
        out[i] = 0.0
    for a in range(0, k - 3, 4):
        r0, r1 = matrix[indices[a]], matrix[indices[a + 1]]
        r2, r3 = matrix[indices[a + 2]], matrix[indices[a + 3]]
        w0, w1, w2, w3 = weights[a], weights[a + 1], weights[a + 2], weights[a + 3]
        for i in range(len(out)):
            out[i] += w0 * r0[i] + w1 * r1[i] + w2 * r2[i] + w3 * r3[i]
    for a in range(k - k % 4, k):
        row, weight = matrix[indices[a]], weights[a]
        for i in range(len(out)):
            out[i] += weight * row[i]


@part
def add_multiple(values: Vector, step: float, direction: Vector, count: int) -> None:
    for i in range(count):
        values[i] += step * direction[i]


@part
def l1_norm(values: Vector, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += abs(values[i])
    return total


@part
def scatter(indices: Indices, values: Vector, count: int, out: Vector) -> None:
    for a in range(count):
        out[indices[a]] = values[a]


@part
def gather(values: Vector, indices: Indices) -> int:
    """List where `values` is not zero, and return the count."""
    count = 0
    for i in range(len(values)):
        if values[i] != 0:
            indices[count] = i
            count += 1
    return count
