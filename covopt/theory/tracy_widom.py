"""The Tracy-Widom law F₁: the limit of the largest eigenvalue of a real symmetric random matrix."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Vector
from covopt._utils.errors import InputError
from covopt.core.table import as_numbers

# Beyond these, F₁ is within 1e-21 of 0 or 1.
_LEFT, _RIGHT = -10.0, 18.0
_LEAST_PROBABILITY = 1e-10


@cache
def _quadrature() -> tuple[Vector, Vector]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return (nodes + 1) / 2, weights / 2


def _log_cdf(s: float) -> float:
    """log det(I − K) for the kernel K(x, y) = Ai(x + y + s) on (0, ∞). Bornemann (2010)."""
    if not _LEFT <= s <= _RIGHT:
        return -np.inf if s < 0 else 0.0
    length = max(11 - s, 8.0)
    nodes, weights = (length * part for part in _quadrature())
    i, j = np.tril_indices(len(nodes))
    kernel = np.zeros((len(nodes), len(nodes)))
    kernel[i, j] = scipy.special.airy(nodes[i] + nodes[j] + s)[0] * np.sqrt(weights[i] * weights[j])
    return float(np.log1p(-np.minimum(np.linalg.eigvalsh(kernel), 1 - 1e-16)).sum())


def _each(function: Callable[[float], float], values: Any, name: str) -> Any:
    numbers = as_numbers(values, name)
    if np.isnan(numbers).any():
        raise InputError(f"{name} must not be NaN.")
    results = np.reshape([function(float(value)) for value in numbers.flat], numbers.shape)
    return results if numbers.ndim else float(results)


def tracy_widom_cdf(s: Any) -> Any:
    """F₁(s) for a number or an array, to an absolute error below 1e-12."""
    return _each(lambda value: float(np.exp(_log_cdf(value))), s, "s")


def tracy_widom_quantile(probability: Any) -> Any:
    """The s with F₁(s) = probability, to 1e-9, for probabilities from 1e-10 to below 1."""

    def quantile(level: float) -> float:
        if not _LEAST_PROBABILITY <= level < 1:
            raise InputError(f"probability must be from 1e-10 to below 1, not {level:g}.")
        root = scipy.optimize.brentq(lambda s: _log_cdf(s) - np.log(level), -8, _RIGHT, xtol=1e-12)
        return float(root)

    return _each(quantile, probability, "probability")
