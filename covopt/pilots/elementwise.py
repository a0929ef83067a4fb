"""Pilots that estimate every entry by a robust mean of its own. They may be indefinite."""

from functools import partial
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import InputError
from covopt._utils.threads import map_blocks
from covopt.core.pilot import Pilot
from covopt.pilots.observations import Missing, observations, pilot
from covopt.pilots.self_tuning import checked_strength, huber_centred, robust_pilot


@pilot("huber")
def huber(table: Any, *, strength: float | None = None, missing: Missing = "refuse") -> Pilot:
    """The adaptive Huber mean of every product of two centred columns.

        Aᵢⱼ = μ n/(n − 1),   Σₖ clip(zₖ − μ, −τ, τ) = 0,   Σₖ min((zₖ − μ)²/τ², 1) = t

    Here zₖ = (xₖᵢ − mᵢ)(xₖⱼ − mⱼ), and m holds the columns' own Huber means. An entry whose
    equations have no root is the plain mean. Avella-Medina, Battey, Fan and Li (2018); Ke, Minsker,
    Ren, Sun and Zhou (2019).

    Parameters
    ----------
    strength
        The t of the self-tuning rule; a larger one clips more. By default log n.
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    rows = observations(table, missing)
    matrix = _clipped_covariance(rows.values, strength, huber=True)
    return robust_pilot(matrix, rows, partial(huber, strength=strength, missing=missing))


@pilot("truncated")
def truncated(table: Any, *, strength: float | None = None, missing: Missing = "refuse") -> Pilot:
    """The truncated mean of every product of two centred columns.

        Aᵢⱼ = Σₖ clip(zₖ, −τ, τ) / (n − 1),   Σₖ min(zₖ²/τ², 1) = t

    Here zₖ = (xₖᵢ − mᵢ)(xₖⱼ − mⱼ), and m holds the columns' Huber means. An entry whose equation
    has no root is not truncated. Fan, Wang and Zhu (2021); Ke, Minsker, Ren, Sun and Zhou (2019).

    Parameters
    ----------
    strength
        The t of the self-tuning rule; a larger one clips more. By default log n.
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    rows = observations(table, missing)
    matrix = _clipped_covariance(rows.values, strength, huber=False)
    return robust_pilot(matrix, rows, partial(truncated, strength=strength, missing=missing))


def _clipped_covariance(values: Matrix, strength: float | None, huber: bool) -> Matrix:
    from covopt.pilots.kernels.clipping import clipped_products

    n, p = values.shape
    t = checked_strength(strength, np.log(n))
    if t >= n / 2:
        raise InputError(f"strength must be below half the number of rows, {n / 2:g}, not {t:g}.")
    series, scales = huber_centred(values)

    def work(block: slice) -> Matrix:
        return clipped_products(series, scales, t, huber, block.start, block.stop)

    upper: Matrix = np.vstack(map_blocks(work, p, 8))
    upper *= n / (n - 1)
    return upper + np.triu(upper, 1).T
