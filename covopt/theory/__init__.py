"""How much data it takes for the convex region Δ2S = {0 ≺ Σ ⪯ 2S} to hold the answer.

Zwiernik, Uhler and Richards (2017), Maximum likelihood estimation for linear Gaussian covariance
models. S has divisor n.
"""

from covopt.theory.bounds import least_squares_bound, log_det_bound, mle_bound, trace_bound
from covopt.theory.coverage import (
    CRITICAL_RATIO,
    delta2s_probability,
    sample_size,
    subgaussian_probability,
)
from covopt.theory.tracy_widom import tracy_widom_cdf, tracy_widom_quantile

__all__ = [
    "CRITICAL_RATIO",
    "delta2s_probability",
    "least_squares_bound",
    "log_det_bound",
    "mle_bound",
    "sample_size",
    "subgaussian_probability",
    "trace_bound",
    "tracy_widom_cdf",
    "tracy_widom_quantile",
]
