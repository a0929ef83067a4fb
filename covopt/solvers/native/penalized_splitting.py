"""Douglas-Rachford splitting for the ℓ1-penalised likelihood on Δ2S.

The penalty is simple in Σ and the likelihood in X = R^(−½)ΣR^(−½). So the state is the pair
(Σ, X), and the set is the graph of that map, which is diagonal in R's eigenbasis.
"""

from collections.abc import Iterator

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector, soft_threshold, symmetric_part
from covopt.solvers.native.splitting import Iterate, douglas_rachford
from covopt.structures.likelihood import CEILING, gradient


def penalized_iterates(correlation: Matrix, penalty: Matrix) -> Iterator[Iterate]:
    """Exactly sparse Σ, each with the multiplier of the ceiling X ⪯ 2I."""
    values, vectors = np.linalg.eigh(correlation)
    whitening = 1 / np.sqrt(np.outer(values, values))
    # X is stretched by this, so that the map between the halves is about an isometry.
    stretch = float(np.sqrt(values[0] * values[-1]))
    spectrum = stretch * whitening

    def prox(pair: Array, pull: float) -> Array:
        targets, basis = np.linalg.eigh(pair[1] / stretch)
        whitened = (basis * _eigenvalue_prox(targets, pull * stretch**2)) @ basis.T
        return np.array([soft_threshold(pair[0], penalty / pull), stretch * whitened])

    def way_in(pair: Array) -> Array:
        rotated = vectors.T @ pair @ vectors
        nearest = (rotated[0] + spectrum * rotated[1]) / (1 + spectrum**2)
        return symmetric_part(vectors @ np.array([nearest, spectrum * nearest]) @ vectors.T) - pair

    start = np.array([correlation, stretch * np.eye(len(correlation))])
    for pair, multiplier, residual in douglas_rachford(prox, way_in, start, 1 / stretch**2):
        ceiling = stretch * multiplier[1] - gradient(np.linalg.inv(pair[1] / stretch))
        yield Iterate(pair[0], symmetric_part(ceiling), residual / min(stretch, 1.0))


def _eigenvalue_prox(targets: Vector, pull: float) -> Vector:
    """argmin of g(x) + (pull/2)(x − target)² on (0, 2].

    The derivative is increasing and concave there, so Newton's method from the left is monotone.
    """
    x: Vector = np.minimum(0.5, 1 / np.sqrt(2 * pull * (1 + np.abs(targets))))
    for _ in range(100):
        derivative = 1 / x - 1 / x**2 + pull * (x - targets)
        last, x = x, np.minimum(x - derivative / (2 / x**3 - 1 / x**2 + pull), CEILING)
        if (x - last <= 1e-14 * x).all():
            break
    return x
