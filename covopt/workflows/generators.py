"""Seeded test inputs, for problem files and benchmarks."""

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, least_eigenvalue, shifted, symmetric_part
from covopt.core.registry import Registry
from covopt.workflows.simulate import gaussian

generators = Registry("generator")


@generators.register("chain")
def chain(n: int, p: int, seed: int = 0, rho: float = 0.7) -> Matrix:
    """Gaussian rows with Σᵢⱼ = ρ^|i−j|, so that the precision matrix is tridiagonal."""
    return gaussian(scipy.linalg.toeplitz(rho ** np.arange(p)), n, seed)


@generators.register("band")
def band(n: int, p: int, seed: int = 0, width: int = 10) -> Matrix:
    """Gaussian rows with Σᵢⱼ = (1 − |i−j|/width)₊."""
    covariance = scipy.linalg.toeplitz(np.maximum(1 - np.arange(p) / width, 0))
    return gaussian(covariance, n, seed)


@generators.register("random-graph")
def random_graph(n: int, p: int, seed: int = 0) -> Matrix:
    """Gaussian rows whose precision has about 3 entries of ±0.3 a row and least eigenvalue 0.2."""
    rng = np.random.default_rng(seed)
    upper = np.triu((rng.random((p, p)) < 3 / p) * rng.choice([-0.3, 0.3], (p, p)), 1)
    precision = shifted(upper + upper.T, 0.2 - least_eigenvalue(upper + upper.T))
    return gaussian(symmetric_part(np.linalg.inv(precision)), n, rng)


@generators.register("factor")
def factor(n: int, p: int, seed: int = 0) -> Matrix:
    """Gaussian rows like stock returns: a market factor, ten sector factors and noise."""
    rng = np.random.default_rng(seed)
    market = rng.standard_normal((n, 1)) * rng.normal(1.0, 0.3, p)
    sectors = rng.standard_normal((n, 10))[:, np.arange(p) % 10] * rng.normal(0.7, 0.2, p)
    return market + sectors + rng.standard_normal((n, p)) * rng.uniform(0.6, 1.5, p)


@generators.register("invalid-correlation")
def invalid_correlation(p: int, seed: int = 0) -> Matrix:
    """A matrix, not a table: a unit diagonal with uniform entries in [−1, 1] off it."""
    upper = np.triu(np.random.default_rng(seed).uniform(-1, 1, (p, p)), 1)
    return shifted(upper + upper.T, 1.0)
