"""Small seeded inputs."""

import numpy as np

from covopt.workflows.generators import chain, factor, invalid_correlation

__all__ = ["chain", "correlation", "covariance", "factor", "invalid_correlation", "spread"]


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
