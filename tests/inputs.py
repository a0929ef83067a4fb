"""Small seeded inputs."""

import numpy as np

from covopt.workflows.generators import chain, factor, invalid_correlation

__all__ = [
    "chain",
    "correlation",
    "covariance",
    "distance",
    "factor",
    "invalid_correlation",
    "mixed",
    "spread",
]


def covariance(table):
    return np.cov(table, rowvar=False, bias=True)


def correlation(matrix):
    """A covariance matrix scaled to a unit diagonal, exactly symmetric."""
    root = np.sqrt(np.diag(matrix))
    scaled = matrix / np.outer(root, root)
    np.fill_diagonal(scaled, 1)
    return (scaled + scaled.T) / 2


def spread(matrix, decades=0.5):
    """The matrix with its variables on different scales."""
    scales = np.logspace(-decades, decades, len(matrix))
    return matrix * np.outer(scales, scales)


def distance(matrix, reference):
    """The largest difference, on the correlation scale of the first matrix."""
    root = np.sqrt(np.diag(matrix))
    return np.abs((matrix - reference) / np.outer(root, root)).max()


def mixed(p=5, decades=0.0, seed=0, n=80):
    """Rows with correlations of both signs, and deviations from 10⁻ᵈ to 10ᵈ."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + rng.normal(size=(n, p))
    return (rows - rows.mean(axis=0)) / rows.std(axis=0) * np.logspace(-decades, decades, p)
