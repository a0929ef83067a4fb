"""Lower bounds on probabilities that hold at every sample size. A vacuous bound is 0."""

from math import exp, log, sqrt

import numpy as np
import scipy

from covopt._utils.errors import InputError
from covopt.core.parameters import require_count


def mle_bound(n: int, p: int) -> float:
    """P(the global maximum of the likelihood lies in Δ2S) is at least this (Theorem 3.7).

        1 − 2(n − 1)p / (nε)² − E(log det(W/n))² / ε²,   ε = (log 2)/2 − 1/4

    W has n − 1 degrees of freedom. The theorem as printed divides it by n − 1; its proof, which
    this follows, by n.
    """
    require_count(n=n, p=p)
    if n <= p:
        return 0.0
    epsilon = log(2) / 2 - 1 / 4
    return max(0.0, 1 - (2 * (n - 1) * p / n**2 + _log_det_square(n - 1, p, n)) / epsilon**2)


def least_squares_bound(n: int, p: int, condition: float = 1.0) -> float:
    """P(the least-squares estimate lies in Δ2S) is at least this (Theorem 3.10).

        1 − 4 exp(−nε²/2),   ε = √((2 + κ√p) / (1 + κ√p)) − √((n − 1)/n) − √(p/n)

    for n ≥ 15 and ε > 0. κ is the `condition` number of the true covariance matrix.
    """
    require_count(n=n, p=p)
    if not condition >= 1:
        raise InputError(f"A condition number is at least 1, not {condition:g}.")
    epsilon = sqrt(1 + 1 / (1 + condition * sqrt(p))) - sqrt((n - 1) / n) - sqrt(p / n)
    return max(0.0, 1 - 4 * exp(-n * epsilon**2 / 2)) if n >= 15 and epsilon > 0 else 0.0


def trace_bound(n: int, p: int, epsilon: float) -> float:
    """P(|tr W − np| ≤ ε) is at least this, for a white Wishart W with n degrees of freedom.

    The better of Chebyshev's bound (A.1) and Laurent and Massart's (Proposition A.1).
    """
    _check(n, p, epsilon)
    mean = n * p
    above = exp(-(mean + epsilon - sqrt(mean * (mean + 2 * epsilon))) / 2)
    return max(0.0, 1 - 2 * mean / epsilon**2, 1 - above - exp(-(epsilon**2) / (4 * mean)))


def log_det_bound(n: int, p: int, epsilon: float) -> float:
    """P(|log det W − p log n| ≤ ε) is at least this, for the same W (A.2)."""
    _check(n, p, epsilon)
    return max(0.0, 1 - _log_det_square(n, p, n) / epsilon**2) if n >= p else 0.0


def _check(n: int, p: int, epsilon: float) -> None:
    require_count(n=n, p=p)
    if not 0 < epsilon < np.inf:
        raise InputError(f"epsilon must be positive and finite, not {epsilon:g}.")


def _log_det_square(freedom: int, p: int, divisor: int) -> float:
    """E(log det(W/divisor))², since det W is a product of independent χ² variables."""
    halves = (freedom - np.arange(p)) / 2
    mean = p * log(2 / divisor) + scipy.special.digamma(halves).sum()
    return float(scipy.special.polygamma(1, halves).sum() + mean**2)
