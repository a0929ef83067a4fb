"""Power series of the bridge functions, and roots of increasing polynomials.

Let c be the coefficients of sign(f(z) − f(z′)) in the normalised Hermite polynomials Hₘ(z) Hₗ(z′),
for a column's map f. By Mehler's formula, two columns with latent correlation ρ have

    τ = 2 Σ ρ^(m+l) cₘₗ c′ₘₗ   over m > l.

Since 2 Σ c² ≤ 1, the terms beyond degree K add less than |ρ|^(K+1).
"""

import math

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.jit import kernel, part

_LANES = 32


@part
def _normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


@part
def _hermite_functions(z: float, roots: Vector, psi: Vector) -> None:
    """psi[m] = φ(z) Hₘ(z), given roots[m] = √m."""
    z = min(max(z, -40.0), 40.0)
    before, current = 0.0, math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    for m in range(len(psi)):
        psi[m] = current
        before, current = current, (z * current - roots[m] * before) / roots[m + 1]


@part
def _add_integrals(z: float, sign: float, roots: Vector, psi: Vector, integrals: Vector) -> None:
    """Add sign × the integral of φHₘ up to z."""
    _hermite_functions(z, roots, psi)
    integrals[0] += sign * _normal_cdf(z)
    for m in range(1, len(integrals)):
        integrals[m] -= sign * psi[m - 1] / roots[m]


@part
def _overlaps(z: float, roots: Vector, psi: Vector, overlaps: Matrix) -> None:
    """overlaps[m, k] = 2 ∫ φ² Hₘ Hₖ from z up, by a recurrence from integration by parts."""
    _hermite_functions(z, roots, psi)
    overlaps[0, 0] = _normal_cdf(-math.sqrt(2) * z) / math.sqrt(math.pi)
    for m in range(len(psi) - 1):
        for k in range(m + 2):  # an index of −1 meets the factor √0
            rest = roots[k] * overlaps[m, k - 1] - roots[m] * overlaps[m - 1, k]
            overlaps[m + 1, k] = overlaps[k, m + 1] = (psi[m] * psi[k] + rest / 2) / roots[m + 1]


@kernel
def hermite_coefficients(steps: Matrix, ramp: float, degree: int) -> Vector:
    """√2 c, ordered by degree: the terms of degree d start at d²//4.

    A row (cut, low, high) of `steps` says that the sign jumps by 1 at z = cut if low < z′ < high.
    It also jumps by 2 at z = z′ if that is above `ramp`.
    """
    roots = np.empty(degree + 1)
    for m in range(degree + 1):
        roots[m] = math.sqrt(m)
    psi, jumps = np.zeros(degree), np.zeros((degree, degree))
    if ramp < np.inf:
        _overlaps(ramp, roots, psi, jumps)
    for step in range(len(steps)):
        integrals = np.zeros(degree)
        _add_integrals(steps[step, 2], 1.0, roots, psi, integrals)
        _add_integrals(steps[step, 1], -1.0, roots, psi, integrals)
        _hermite_functions(steps[step, 0], roots, psi)
        for m in range(degree):
            for k in range(m + 1):
                jumps[m, k] += psi[m] * integrals[k]
    coefficients = np.zeros((degree + 1) ** 2 // 4)
    for m in range(1, degree + 1):
        for k in range(min(m, degree - m + 1)):
            coefficients[(m + k) ** 2 // 4 + k] = jumps[m - 1, k] * math.sqrt(2) / roots[m]
    return coefficients


@part
def _horner(coefficients: Matrix, x: Vector, values: Vector, slopes: Vector) -> None:
    for j in range(len(x)):
        values[j], slopes[j] = 0.0, 0.0
    for power in range(len(coefficients) - 1, -1, -1):
        row = coefficients[power]
        for j in range(len(x)):
            slopes[j] = slopes[j] * x[j] + values[j]
            values[j] = values[j] * x[j] + row[j]


@kernel
def increasing_roots(coefficients: Matrix, low: float, high: float) -> tuple[Vector, Vector]:
    """For each column, a polynomial that increases on [low, high]: its root, and 0.

    Without a root there, the nearer end and the value at it. Newton's method, within a bracket.
    """
    terms, count = coefficients.shape
    roots, misses = np.zeros(count), np.zeros(count)
    tile, work = np.zeros((terms, _LANES)), np.zeros((6, _LANES))
    x, values, slopes, left, right, at_low = work[0], work[1], work[2], work[3], work[4], work[5]
    for start in range(0, count, _LANES):
        lanes = min(_LANES, count - start)
        for power in range(terms):
            source = coefficients[power, start:]
            for j in range(lanes):
                tile[power, j] = source[j]
        left[:], right[:] = low, high
        _horner(tile, left, at_low, slopes)
        _horner(tile, right, values, slopes)
        for j in range(lanes):
            x[j] = min(max(-tile[0, j] / tile[1, j], low), high) if tile[1, j] > 0 else low
            if at_low[j] > 0:
                misses[start + j], x[j], right[j] = at_low[j], low, low
            elif values[j] < 0:
                misses[start + j], x[j], left[j] = values[j], high, high
        for step in range(100):
            _horner(tile, x, values, slopes)
            if _advance(x[:lanes], values, slopes, left, right, step < 30) <= 1e-11:
                break
        for j in range(lanes):
            roots[start + j] = x[j]
    return roots, misses


@part
def _advance(
    x: Vector, values: Vector, slopes: Vector, left: Vector, right: Vector, newton: bool
) -> float:
    """Narrow the brackets and step within them; returns the longest step."""
    longest = 0.0
    for j in range(len(x)):
        if values[j] > 0:
            right[j] = x[j]
        else:
            left[j] = x[j]
        new = x[j] - values[j] / slopes[j]
        if not (newton and left[j] <= new <= right[j]):
            new = (left[j] + right[j]) / 2
        longest, x[j] = max(longest, abs(new - x[j])), new
    return longest
