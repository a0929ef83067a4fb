"""The probability that Δ2S holds the true covariance matrix, and the sample size that it takes.

It is P(λ_min(W) > n/2) for a white Wishart matrix W with n − 1 degrees of freedom, whatever the
true matrix and the model are (Proposition 3.3).
"""

import bisect
from functools import lru_cache
from math import log, sqrt

from covopt.core.parameters import require_count
from covopt.theory.tracy_widom import tracy_widom_cdf, tracy_widom_quantile

# As p grows, the probability tends to 1 for n/p above this ratio, and to 0 below it.
CRITICAL_RATIO = 6 + 4 * sqrt(2)


def _standard_score(n: int, p: int) -> float:
    """(ν − log(n/2)) / τ, with Ma's (2012) centre ν and scale τ of log λ_min(W)."""
    rows, columns = sqrt(n - 1.5), sqrt(p - 0.5)
    tau: float = (1 / columns - 1 / rows) ** (1 / 3) / (rows - columns)
    return (2 * log(rows - columns) + tau**2 / 8 - log(n / 2)) / tau


@lru_cache(maxsize=256)
def delta2s_probability(n: int, p: int) -> float:
    """P(Σ ⪯ 2S) for n Gaussian rows, by Ma's Tracy-Widom approximation (equation 3.5).

    It is too high for n within a few of p. For n ≤ p + 1, where it is undefined, this gives 0.
    """
    require_count(n=n, p=p)
    return float(tracy_widom_cdf(_standard_score(n, p))) if n > p + 1 else 0.0


def sample_size(p: int, probability: float = 0.95) -> int:
    """The least n from which on `delta2s_probability(n, p)` is at least `probability`."""
    require_count(p=p)
    score = float(tracy_widom_quantile(probability))
    # Just above n = p the approximation turns upward again, so stay right of its minimum.
    sizes = range(p + 2, 100 * p + 10_000)
    rising = bisect.bisect(
        sizes, False, key=lambda n: _standard_score(n + 1, p) > _standard_score(n, p)
    )
    return sizes[bisect.bisect_left(sizes, score, rising, key=lambda n: _standard_score(n, p))]


def subgaussian_probability(n: int, p: int) -> float:
    """P(Σ ⪯ 2S) for independent sub-Gaussian entries with a known mean (section 5.2).

    F₁(((√n − √p)² − n/2) / ((√n − √p)(1/√p − 1/√n)^⅓)), by Feldheim and Sodin (2010).
    """
    require_count(n=n, p=p)
    if n <= p:
        return 0.0
    edge = sqrt(n) - sqrt(p)
    return float(
        tracy_widom_cdf((edge**2 - n / 2) / (edge * (1 / sqrt(p) - 1 / sqrt(n)) ** (1 / 3)))
    )
