"""Pilots: each turns a table of observations into the matrix that an estimator starts from."""

from covopt.pilots.copula import latent
from covopt.pilots.elementwise import huber, truncated
from covopt.pilots.moments import pairwise, sample, winsorized
from covopt.pilots.ranks import kendall, normal_scores, spearman
from covopt.pilots.spectral import fourth_moment, u_covariance

__all__ = [
    "fourth_moment",
    "huber",
    "kendall",
    "latent",
    "normal_scores",
    "pairwise",
    "sample",
    "spearman",
    "truncated",
    "u_covariance",
    "winsorized",
]
