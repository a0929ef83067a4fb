"""Proofs that a conic program has no solution.

A ray counts if each of its residuals is below 1e-10 of the terms that cancel in it. That test has
no units and assumes no limit on the entries: the program is exactly without a solution once its
coefficients change in the tenth digit.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from covopt._utils.arrays import Vector, largest
from covopt.modeling.cones import SemidefiniteCone, share, smat, svec
from covopt.modeling.standard_form import StandardForm

_RESIDUAL = 1e-10
# What the ray gains must stand well clear of its residuals.
_GAIN = 1e-8
# A solver's ray has noise where the exact one is zero, at a level that is not known.
_NOISE_LEVELS = (1e-3, 1e-5, 1e-7, 1e-9, 1e-12, 1e-16, 1e-22)
_POLISHES = 3


def farkas_ray(form: StandardForm, guess: Vector, sizes: Vector) -> Vector | None:
    """A y in the dual cone with Gᵀy = 0 and hᵀy < 0, which no feasible x allows; if one is near."""
    if not np.isfinite(guess).all():
        return None
    for ray in _denoised(form, form.into_dual(guess), form.row_scales(sizes)):
        for _ in range(_POLISHES):
            magnitudes = form.magnitudes(ray)
            if -form.h @ ray <= _GAIN * (np.abs(form.h) @ magnitudes):
                break
            terms = abs(form.G).T @ magnitudes
            residual = share(form.G.T @ ray, terms)
            if largest(residual) <= _RESIDUAL:
                return ray
            ray = form.into_dual(ray - _correction(form, magnitudes, terms, residual))
    return None


def rules_out_interior(form: StandardForm, ray: Vector, rows: slice) -> bool:
    """Whether a Farkas ray, without the constants in these rows, leaves them no strict solution."""
    offsets = form.h.copy()
    offsets[rows] = 0.0
    terms = np.abs(offsets) @ form.magnitudes(ray)
    return bool(ray[rows].any() and offsets @ ray <= _RESIDUAL * terms)


def _denoised(form: StandardForm, guess: Vector, scales: Vector) -> Iterator[Vector]:
    """The guess without its least entries, for ever lower levels."""
    weights, count = form.magnitudes(guess) * scales, 0
    for level in _NOISE_LEVELS:
        kept = weights > level * weights.max(initial=0.0)
        for block in form.blocks:
            if isinstance(block.cone, SemidefiniteCone):  # whole rows and columns, to stay in it
                rows = np.diagonal(smat(block.of(kept)), axis1=1, axis2=2)
                kept[block.rows] = svec(rows[:, :, None] * rows[:, None, :]).ravel() > 0
        if np.count_nonzero(kept) > count:
            count = int(np.count_nonzero(kept))
            yield guess * kept


def _correction(form: StandardForm, magnitudes: Vector, terms: Vector, residual: Vector) -> Vector:
    """The least relative change of the ray that removes its residual."""
    rows = scipy.sparse.diags_array(1 / np.where(terms > 0, terms, 1.0))
    system = rows @ form.G.T @ scipy.sparse.diags_array(magnitudes)
    change = scipy.sparse.linalg.lsqr(system, residual, atol=1e-12, btol=1e-9, iter_lim=300)[0]
    return np.asarray(magnitudes * change)


def is_descent_ray(form: StandardForm, guess: Vector) -> bool:
    """Whether a d near the guess has Gd ∈ K, Pd = 0 and qᵀd < 0, so that no x is optimal."""
    for level in _NOISE_LEVELS:
        ray = np.where(np.abs(guess) > level * largest(guess), guess, 0.0)
        sizes = np.abs(ray)
        curving = largest(share(form.P @ ray, abs(form.P) @ sizes))
        leaving = form.violation(form.G @ ray, abs(form.G) @ sizes)
        if max(curving, leaving) <= _RESIDUAL and -form.q @ ray > _GAIN * (np.abs(form.q) @ sizes):
            return True
    return False
