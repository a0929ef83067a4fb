"""The Gaussian likelihood in whitened coordinates, and its convex dual on Δ2S.

With xᵢ the eigenvalues of X,

    F(X) = Σ g(xᵢ),   g(x) = log x + 1/x − 1,   ∇F = X⁻¹ − X⁻²,   deviance = n F.

g is convex exactly on (0, 2], which is the region Δ2S = {0 ≺ Σ ⪯ 2S}.
"""

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector

CEILING = 2.0


def g(x: Array) -> Array:
    result: Array = np.log(x) + 1 / x - 1
    return result


def g_conjugate(y: Array) -> Array:
    """max of xy − g(x) over 0 < x ≤ 2, reached at x = 2 / (1 + √(1 − 4y)₊)."""
    x = CEILING / (1 + np.sqrt(np.maximum(1 - 4 * y, 0)))
    result: Array = x * y - g(x)
    return result


def value(eigenvalues: Vector) -> float:
    """F, infinite unless X is positive definite."""
    return float(g(eigenvalues).sum()) if eigenvalues.min() > 0 else np.inf


def gradient(inverse: Matrix) -> Matrix:
    """∇F from X⁻¹."""
    return inverse - inverse @ inverse


def curvature(eigenvalues: Vector) -> Matrix:
    """Γ with ∇²F[D, D] = Σ Γₐᵦ Dₐᵦ² in X's eigenbasis: the divided differences of g′."""
    a, b = eigenvalues[:, None], eigenvalues
    result: Matrix = (a + b - a * b) / (a * b) ** 2
    return result
