"""Projections onto exponential and power cones, each by bisection on one number."""

from math import asinh, copysign, exp, log, sinh, sqrt

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.jit import kernel, part

_HALVINGS = 62
# Beyond this ratio x/y, a ray of the exponential cone is at its limit to rounding.
_STEEPEST = 1e17
# Beyond this exponent, exp(−t) is nothing beside 1.
_FARTHEST = 200.0


@kernel
def project_exponential(points: Matrix) -> None:
    """In place, for rows (x, y, z). Friberg (2023)."""
    for point in points:
        x, y, z = point[0], point[1], point[2]
        if y > 0 and z > 0 and x <= y * log(z / y):
            continue
        if x <= 0 and y <= 0:
            point[1], point[2] = 0.0, max(z, 0.0)
        elif x > 0 and z < 0 and y <= x * (1 + log(-z / x)):  # in the polar cone
            point[0] = point[1] = point[2] = 0.0
        else:
            ratio = _exponential_ratio(x, y, z)
            dy, dz = exp(-max(ratio, 0.0)), exp(min(ratio, 0.0))
            dx = ratio * dy
            length = max(x * dx + y * dy + z * dz, 0.0) / (dx * dx + dy * dy + dz * dz)
            point[0], point[1], point[2] = length * dx, length * dy, length * dz


@part
def _exponential_ratio(x: float, y: float, z: float) -> float:
    """The ρ for which the point lies between the ray (ρ, 1, e^ρ) and its outward normal."""
    low = asinh(min(max(1 - y / x, -_STEEPEST), _STEEPEST) if x > 0 else -_STEEPEST)
    high = asinh(min(max(x / y, -_STEEPEST), _STEEPEST) if y > 0 else _STEEPEST)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        ratio = sinh(middle)
        along, across, decay = (ratio - 1) * x + y, x - ratio * y, exp(-abs(ratio))
        height = along - across * decay**2 if ratio > 0 else along * decay**2 - across
        if height < (ratio * (ratio - 1) + 1) * z * decay:
            low = middle
        else:
            high = middle
    return sinh((low + high) / 2)


@kernel
def project_power(points: Matrix, exponents: Matrix) -> None:
    """In place, for rows (w, z). Hien (2015).

    The projection has |z| = r and wᵢ = root(wᵢ, αᵢ·r·(|z| − r)). The search is on the logit of
    r/|z|, which keeps the digits of both r and |z| − r.
    """
    for k in range(len(points)):
        point, alpha = points[k], exponents[k]
        height, product = abs(point[-1]), 0.0
        if _mean(point, alpha, 0.0) < height:
            low, high = -_FARTHEST, _FARTHEST
            for _ in range(_HALVINGS):
                logit = (low + high) / 2
                reached = height / (1 + exp(-logit))
                product = reached * height / (1 + exp(logit))
                if _mean(point, alpha, product) > reached:
                    low = logit
                else:
                    high = logit
            point[-1] = copysign(reached, point[-1])
        for i in range(len(alpha)):
            point[i] = _root(point[i], alpha[i] * product)


@part
def _mean(point: Vector, alpha: Vector, product: float) -> float:
    """The geometric mean of the moved bases."""
    mean = 1.0
    for i in range(len(alpha)):
        mean *= _root(point[i], alpha[i] * product) ** alpha[i]
    return mean


@part
def _root(v: float, c: float) -> float:
    """The w ≥ 0 with w² − v·w = c, without cancellation."""
    far = (abs(v) + sqrt(v * v + 4 * c)) / 2
    return far if v >= 0 else c / far
