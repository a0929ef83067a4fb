"""Pilots from plain moments."""

from functools import partial
from typing import Any, Literal

import numpy as np
import scipy

from covopt._utils.arrays import Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.pilots.observations import Missing, MissingOrPairwise, observations, pilot
from covopt.pilots.pairs import correlation_from, pair_counts, paired_pilot, shared_moments


@pilot("sample")
def sample(table: Any, *, missing: MissingOrPairwise = "refuse") -> Pilot:
    """The sample covariance matrix, with divisor n.

        S = (1/n) Σₖ (xₖ − x̄)(xₖ − x̄)ᵀ

    Parameters
    ----------
    missing
        Refuse a table with missing values, drop its incomplete rows, or use the rows that each
        pair of columns shares.
    """
    if missing == "pairwise":
        return pairwise(table)
    rows = observations(table, missing)
    return Pilot(
        _covariance(rows.values),
        len(rows.values),
        rows.labels,
        notes=rows.notes,
        table=rows,
        recipe=partial(sample, missing=missing),
    )


@pilot("pairwise")
def pairwise(table: Any, *, shared: Literal["correlation", "covariance"] = "correlation") -> Pilot:
    """The sample covariance matrix of a table with holes, from the rows that each pair shares.

        Aᵢⱼ = rᵢⱼ sᵢ sⱼ

    rᵢⱼ is the correlation on the shared rows, and sᵢ the standard deviation of all that is observed
    in column i. The matrix may be indefinite. `details["pair_counts"]` has the numbers of rows.

    Parameters
    ----------
    shared
        What is computed on the shared rows. Their covariance, with their number as divisor, can
        imply a correlation beyond ±1.
    """
    rows = observations(table, "pairwise")
    counts = pair_counts(rows)
    matrix, variances = shared_moments(rows.values, counts)
    notes: list[str] = []
    if shared == "correlation":
        correlation, notes = correlation_from(matrix, variances, rows.labels)
        deviations = np.sqrt(variances.diagonal())
        matrix = correlation * np.outer(deviations, deviations)
    return paired_pilot(matrix, rows, counts, partial(pairwise, shared=shared), notes)


@pilot("winsorized")
def winsorized(
    table: Any,
    *,
    clip: float = 2.5,
    spread: Literal["sd", "mad"] = "sd",
    missing: Missing = "refuse",
) -> Pilot:
    """The sample covariance matrix after clipping each column to its centre ± clip × spread.

    It is positive semidefinite. At the default, Gaussian variances come out 2.2% low.
    `details["clipped"]` counts the clipped values of each column. Fan, Li, Zhang and Zou (2020),
    section 9.3.

    Parameters
    ----------
    clip
        How many spreads a value may lie from the centre.
    spread
        The standard deviation about the mean, or the median absolute deviation about the median,
        scaled to agree with it on Gaussian data. Only the latter resists gross outliers.
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    if not clip > 0:
        raise InputError(f"clip must be positive, not {clip}.")
    rows = observations(table, missing)
    if spread == "sd":
        centred = rows.values - rows.values.mean(axis=0)
        spreads = centred.std(axis=0)
    else:
        centred = rows.values - np.median(rows.values, axis=0)
        spreads = np.median(np.abs(centred), axis=0) / scipy.special.ndtri(0.75)
        if tied := rows.labels_where(spreads == 0):
            raise InputError(
                f"The median absolute deviation is zero in {columns_named(tied)}, where most "
                "values are equal. Use spread='sd' (--spread sd), or the huber pilot."
            )
    clipped = np.clip(centred, -clip * spreads, clip * spreads)
    return Pilot(
        _covariance(clipped),
        len(clipped),
        rows.labels,
        notes=rows.notes,
        details={"clipped": np.count_nonzero(clipped != centred, axis=0)},
        table=rows,
        recipe=partial(winsorized, clip=clip, spread=spread, missing=missing),
    )


def _covariance(values: Matrix) -> Matrix:
    centred = values - values.mean(axis=0)
    covariance: Matrix = centred.T @ centred / len(values)
    return covariance
