"""The graphical lasso's dual, by block coordinate ascent.

    maximise log det C   subject to   |C − A| ≤ Λ

Each column is a lasso. The problem splits along the connected components of |A| > Λ, late sweeps
are over-relaxed, and slow ones extrapolated. Friedman, Hastie and Tibshirani (2008);
Mazumder and Hastie (2012).
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Mask, Matrix, Vector, is_positive_definite, nonzero_places
from covopt.solvers.native import lasso
from covopt.solvers.native.anderson import Anderson

_MOST_SWEEPS = 5000
# Components are solved together until they reach this size, which spares the overhead of each.
_BATCH = 64
_MEMORY, _PLAIN_SWEEPS, _LARGEST_EXTRAPOLATED = 8, 12, 2500
_COLUMNS_A_CALL = 32
# Measured on chains, factors, random graphs and stock returns: 0.04 to 0.08.
_GAP_FACTOR = 0.08


class Fit(NamedTuple):
    precision: Matrix
    covariance: Matrix
    sweeps: int
    converged: bool


def maximise_determinant(
    matrix: Matrix,
    penalty: Matrix,
    covariance: Matrix,
    guess: Matrix | None,
    gap: float,
    expired: Callable[[], bool],
    halt: Mask,
) -> Fit:
    """Start from a feasible, positive definite C, which is overwritten, and a guess at C⁻¹.

    An infinite penalty forces a zero. It stops when it estimates the duality gap at `gap`.
    `expired` is asked between sweeps, and `halt[0]` read within them.
    """
    batches = list(_batches(matrix, penalty))
    if len(batches) == 1:
        return ascend(matrix, penalty, covariance, guess, gap, expired, halt)
    precision, sweeps, converged = np.zeros(matrix.shape), 0, True
    for batch in batches:
        block = np.ix_(batch, batch)
        part = None if guess is None else guess[block]
        arrays = matrix[block], penalty[block], covariance[block]
        fit = ascend(*arrays, part, gap, expired, halt)
        covariance[batch] = 0.0
        precision[block], covariance[block] = fit.precision, fit.covariance
        sweeps, converged = max(sweeps, fit.sweeps), converged and fit.converged
    return Fit(precision, covariance, sweeps, converged)


def _batches(matrix: Matrix, penalty: Matrix) -> Iterator[Indices]:
    """Unions of connected components; the whole, if one component is nearly that."""
    p, start = len(matrix), 0
    components = np.zeros(p, np.int64)
    if p > _BATCH:
        rows, columns = np.divmod(np.flatnonzero(np.abs(matrix) > penalty), p)
        linked = np.ones(len(rows)), columns, np.searchsorted(rows, np.arange(p + 1))
        graph = scipy.sparse.csr_array(linked, (p, p))
        components = scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]
    order, sizes = np.argsort(components, kind="stable"), np.bincount(components)
    for end in np.cumsum(sizes) if sizes.max() < 0.7 * p else [p]:
        if end - start >= _BATCH or end == p:
            yield order[start:end]
            start = end


def ascend(
    matrix: Matrix,
    penalty: Matrix,
    covariance: Matrix,
    guess: Matrix | None,
    gap: float,
    expired: Callable[[], bool],
    halt: Mask | None = None,
    most_sweeps: int = _MOST_SWEEPS,
) -> Fit:
    """The same without splitting."""
    p = len(matrix)
    coefficients, variances = np.zeros((p, p)), np.full(p, 0.1)
    if guess is not None:
        np.divide(guess, -guess.diagonal()[:, None], out=coefficients, where=np.isfinite(penalty))
        np.fill_diagonal(coefficients, 0.0)
    relaxation, rate, last = 1.0, 1.0, np.inf
    state, tol = (covariance, coefficients, variances), 1e-2
    work = lasso.workspace(p, np.array([False]) if halt is None else halt)
    anderson = Anderson(p * p, _MEMORY) if p <= _LARGEST_EXTRAPOLATED else None
    for sweeps in range(1, most_sweeps + 1):
        before = covariance.copy() if anderson and sweeps > _PLAIN_SWEEPS else None
        change, norm = _sweep(matrix, penalty, tol, relaxation, state, work)
        if relaxation == 1:
            rate = min(change / last, 0.8) if 0 < last < np.inf else 0.8
        # The gap is of second order in the residual, which is about the next sweep's change.
        is_near = _GAP_FACTOR * rate * (change * norm) ** 2 <= gap or change <= 1e-15 * p
        converged, last = is_near and tol**2 <= 10 * gap and norm < np.inf, change
        if sweeps >= 3 and change * norm < 3:
            relaxation = _relaxation(rate)
        if converged or expired() or sweeps == most_sweeps:
            break
        tol = min(tol, change / p)
        if anderson and before is not None:
            _extrapolate(anderson, before, covariance, matrix, penalty)
    return Fit(_precision(coefficients, variances), covariance, sweeps, converged)


def _relaxation(rate: float) -> float:
    """Young's (1954) best factor for this rate of plain sweeps, raised as the rate grows."""
    return float(min(1 + 1.3 * (2 / (1 + np.sqrt(1 - rate)) - 1), 1.4))


def _sweep(
    matrix: Matrix,
    penalty: Matrix,
    tol: float,
    relaxation: float,
    state: tuple[Matrix, Matrix, Vector],
    work: lasso.Work,
) -> tuple[float, float]:
    """The Frobenius norm of C's change in one pass, and the largest norm of a column of C⁻¹."""
    change, norm = 0.0, 0.0
    for first in range(0, len(matrix), _COLUMNS_A_CALL):
        rows = slice(first, first + _COLUMNS_A_CALL)
        targets, levels = np.array(matrix[rows], order="C"), np.array(penalty[rows], order="C")
        squares, size = lasso.sweep_columns(targets, first, levels, tol, relaxation, state, work)
        change, norm = change + squares, max(norm, size)
    return float(np.sqrt(change)), norm


def _extrapolate(
    anderson: Anderson, before: Matrix, covariance: Matrix, matrix: Matrix, penalty: Matrix
) -> None:
    """Move C on, in place, if that leaves it definite."""
    candidate = anderson.extrapolate(before, covariance - before)
    np.clip(candidate, matrix - penalty, matrix + penalty, out=candidate)
    np.fill_diagonal(candidate, covariance.diagonal())
    if is_positive_definite(candidate):
        covariance[:] = candidate
    else:
        anderson.reset()


def _precision(coefficients: Matrix, variances: Matrix) -> Matrix:
    """W from the regressions, with an edge wherever both of its ends have one."""
    rows, columns = nonzero_places(coefficients)
    one = coefficients[rows, columns] / variances[rows]
    other = coefficients[columns, rows] / variances[columns]
    coefficients[rows, columns] = np.where(one * other > 0, -(one + other) / 2, 0.0)
    np.fill_diagonal(coefficients, 1 / variances)
    return coefficients
