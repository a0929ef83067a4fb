"""Semismooth Newton for the nearest semidefinite matrix with some entries held.

The dual is the smooth convex problem

    minimise θ(Y) = ½‖(G + Y)₊‖² − ⟨Y, G⟩   over symmetric Y that are zero off the held entries,

and its gradient is the error of X = (G + Y)₊ on those entries. Qi and Sun (2006).
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import (
    EPS,
    SINGLE_PAYS_FROM,
    Mask,
    Matrix,
    Vector,
    clipping_level,
    eigenpairs,
    gram_of,
    inner,
    largest,
)

_MOST_STEPS = 200


class Entries:
    """The held positions, in both triangles."""

    def __init__(self, held: Mask) -> None:
        self.p = len(held)
        self.rows, self.columns = np.divmod(np.flatnonzero(held), self.p)
        self._mirror = np.argsort(self.columns, kind="stable")
        self._starts = np.searchsorted(self.rows, np.arange(self.p + 1))

    def matrix(self, values: Vector) -> Any:
        return scipy.sparse.csr_array((values, self.columns, self._starts), (self.p, self.p))

    def of_product(self, left: Matrix, right: Matrix) -> Vector:
        """The held entries of the symmetric part of left @ right.T."""
        if len(self.rows) == self.p:
            return np.asarray(np.einsum("ij,ij->i", left, right))
        values: Vector = (left @ right.T)[self.rows, self.columns]
        return (values + values[self._mirror]) / 2


class Spectrum(NamedTuple):
    """A dual point y with the eigendecomposition of G + Y, and θ there."""

    y: Vector
    values: Vector
    vectors: Matrix
    theta: float


def nearest_semidefinite(
    matrix: Matrix, held: Mask, accuracy: float, most: float, expired: Callable[[], bool]
) -> tuple[Matrix, Matrix, int, bool]:
    """X ⪰ 0, its multiplier Z ⪰ 0, the number of steps, and whether the held entries were met.

    It gives up once the dual value passes `most`, a bound on ½‖X − G‖² for any feasible X.
    """
    entries = Entries(held)
    wanted = matrix[entries.rows, entries.columns]

    def at(y: Vector, values: Vector, vectors: Matrix) -> Spectrum:
        positive = np.maximum(values, 0)
        return Spectrum(y, values, vectors, inner(positive, positive) / 2 - inner(y, wanted))

    def decompose(y: Vector, rough: bool) -> Spectrum:
        moved = matrix.copy()
        moved[entries.rows, entries.columns] += y
        return at(y, *eigenpairs(moved, rough))

    # A multiple of I leaves the eigenvectors alone, so the best one is a free first step.
    first = decompose(np.zeros_like(wanted), rough=True)
    shift = clipping_level(np.maximum(first.values, 0), float(np.trace(matrix)))
    point = at(-shift * (entries.rows == entries.columns), first.values - shift, first.vectors)
    accuracy = max(accuracy, 20 * EPS * largest(first.values))
    # Single precision will do to the end, if its rounding is small beside the repair.
    is_coarse = accuracy > 5e-6 and -first.values[0] > 1e-3 * largest(first.values)
    for steps in range(_MOST_STEPS):
        positive = point.values > 0
        factor = point.vectors[:, positive] * np.sqrt(point.values[positive])
        gradient = entries.of_product(factor, factor) - wanted
        converged = largest(gradient) <= accuracy and (is_coarse or point.vectors.dtype == float)
        if converged or expired() or inner(matrix, matrix) / 2 - point.theta > most:
            break
        trial = partial(decompose, rough=steps < 6 and (is_coarse or largest(gradient) > 0.02))
        point = _backtrack(trial, point, gradient, _newton_step(entries, point, gradient, accuracy))
    return factor @ factor.T, gram_of(-point.values, point.vectors), steps, converged


def _newton_step(entries: Entries, point: Spectrum, gradient: Vector, goal: float) -> Vector:
    """Conjugate gradients on the generalised Hessian, to an accuracy that keeps the rate fast."""
    size = largest(gradient)
    (hessian, diagonal), damping = _hessian(entries, point), 1e-5 * min(size, 0.1)
    operator = partial(scipy.sparse.linalg.LinearOperator, (len(gradient),) * 2, dtype=float)
    step: Vector = scipy.sparse.linalg.cg(
        operator(lambda h: hessian(h) + damping * h),
        -gradient,
        rtol=float(np.clip(max(size, goal / size) / 2, 1e-3, 0.1)),
        maxiter=200,
        M=operator(lambda h: h / np.maximum(diagonal, 1e-3)),
    )[0]
    return step


def _hessian(entries: Entries, point: Spectrum) -> tuple[Callable[[Vector], Vector], Vector]:
    """H ↦ V(Ω ∘ VᵀHV)Vᵀ on the held entries, and about its diagonal (Borsdorf and Higham 2010).

    Ω holds the divided differences of (·)₊: zero between negative eigenvalues and one between
    positive ones. So only the eigenvectors of the rarer sign need columns, through the complement
    1 − Ω if those are the negative ones.
    """
    positive = point.values > 0
    use_complement = 2 * np.count_nonzero(positive) > len(positive)
    rare = ~positive if use_complement else positive
    magnitudes = np.abs(point.values)
    omega = 2 * magnitudes[rare] / (magnitudes[rare] + magnitudes[:, None] + 1e-300)
    omega[rare] = 1.0
    precision = np.float32 if entries.p >= SINGLE_PAYS_FROM else float  # a step needs few digits
    vectors, omega = point.vectors.astype(precision), omega.astype(precision)
    basis = np.ascontiguousarray(vectors[:, rare])

    def apply(h: Vector) -> Vector:
        rotated = vectors.T @ (entries.matrix(h.astype(precision)) @ basis)
        image = entries.of_product(vectors @ (omega * rotated), basis)
        return h - image if use_complement else image

    diagonal = entries.of_product(vectors**2 @ omega, basis**2)
    return apply, 1 - diagonal if use_complement else diagonal


def _backtrack(
    decompose: Callable[[Vector], Spectrum], point: Spectrum, gradient: Vector, step: Vector
) -> Spectrum:
    """Armijo's rule, blind to differences in θ that are only rounding."""
    noise = 100 * float(np.finfo(point.vectors.dtype).eps) * inner(point.values, point.values)
    for length in 0.5 ** np.arange(30):
        trial = decompose(point.y + length * step)
        if trial.theta <= point.theta + 1e-4 * length * inner(gradient, step) + noise:
            break
    return trial
