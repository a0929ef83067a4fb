"""Catoni's mean (2012): the root μ of Σₖ φ(α(zₖ − μ)), for φ(u) = sign(u) log(1 + |u| + u²/2).

α = √(2t / (n v (1 + 2t/(n − 2t)))), with t = log n and v the variance of z.
"""

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.jit import kernel, part

# One logarithm serves this many factors. |u| < 2√(2t), so their product cannot overflow.
_FACTORS = 128


@part
def _influence(z: Vector, mean: float, alpha: float) -> tuple[float, float]:
    """Σ φ(u) and Σ φ′(u)."""
    total, slope = 0.0, 0.0
    for start in range(0, len(z), _FACTORS):
        run, product = z[start : start + _FACTORS], 1.0
        for k in range(len(run)):
            u = alpha * (run[k] - mean)
            factor = 1 + abs(u) + u * u / 2
            inverse = 1 / factor
            product *= factor if u > 0 else inverse
            slope += (1 + abs(u)) * inverse
        total += np.log(product)
    return total, slope


@part
def _centre(z: Vector) -> float:
    """Subtract Catoni's mean from z, and return it."""
    n, t = len(z), np.log(len(z))
    plain, variance = 0.0, 0.0
    for k in range(n):
        plain += z[k] / n
    for k in range(n):
        z[k] -= plain
        variance += z[k] * z[k]
    if variance == 0:
        return plain
    alpha, mean = np.sqrt(2 * t / (variance * (1 + 2 * t / (n - 2 * t)))), 0.0
    for _ in range(50):  # φ′ is near 1 for most values, so Newton's method takes two or three steps
        total, slope = _influence(z, mean, alpha)
        mean += total / (slope * alpha)
        if abs(total) <= 1e-9 * slope:
            break
    for k in range(n):
        z[k] -= mean
    return plain + mean


@kernel
def catoni_variances(series: Matrix) -> Vector:
    """Cat((x − Cat(x))²) for each row x, without its NaN."""
    variances, buffer = np.empty(len(series)), np.empty(series.shape[1])
    for i in range(len(series)):
        count = 0
        for value in series[i]:
            buffer[count] = value
            count += not np.isnan(value)
        z = buffer[:count]
        _centre(z)
        for k in range(count):
            z[k] *= z[k]
        variances[i] = _centre(z)
    return variances
