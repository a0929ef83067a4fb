"""Pilots from ranks. Their correlations are unchanged by any increasing map of a column."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Mask, Matrix
from covopt._utils.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.core.table import Labels, Table
from covopt.pilots.observations import MissingOrPairwise, observations, pilot
from covopt.pilots.pairs import correlation_from, pair_counts, paired_pilot, shared_moments
from covopt.pilots.tau import average_ranks, ranking_of, tau_a, value_counts

Scale: TypeAlias = Literal["catoni", "unit"]


@pilot("kendall")
def kendall(table: Any, *, scale: Scale = "catoni", missing: MissingOrPairwise = "refuse") -> Pilot:
    """The sine transform of Kendall's τ, with Catoni's standard deviations.

        Aᵢⱼ = sin(π τᵢⱼ/2) sᵢ sⱼ

    τ, in `details["tau"]`, is τ-a. The transform gives the correlation of any elliptical law. The
    matrix may be indefinite. Liu, Han, Yuan, Lafferty and Wasserman (2012); Catoni (2012).

    Parameters
    ----------
    scale
        Catoni's standard deviations, or a unit diagonal.
    missing
        Refuse a table with missing values, drop its incomplete rows, or use the rows that each
        pair of columns shares.
    """
    rows = observations(table, missing)
    counts, ranking = pair_counts(rows), ranking_of(rows.values)
    tau = tau_a(rows.values, ranking, counts)
    matrix = _scaled(np.sin(np.pi / 2 * tau), rows, scale)
    recipe = partial(kendall, scale=scale, missing=missing)
    notes = tie_notes(value_counts(ranking, counts.diagonal()), rows.labels)
    return paired_pilot(matrix, rows, counts, recipe, notes, tau=tau)


@pilot("spearman")
def spearman(
    table: Any, *, scale: Scale = "catoni", missing: MissingOrPairwise = "refuse"
) -> Pilot:
    """The sine transform of Spearman's ρ, with Catoni's standard deviations.

        Aᵢⱼ = 2 sin(π ρᵢⱼ/6) sᵢ sⱼ

    ρ, in `details["rho"]`, is the correlation of average ranks. The transform is exact for a
    Gaussian copula. The matrix may be indefinite. Xue and Zou (2012); Catoni (2012).

    Parameters
    ----------
    scale
        Catoni's standard deviations, or a unit diagonal.
    missing
        Refuse a table with missing values, drop its incomplete rows, or rank the rows that each
        pair of columns shares.
    """
    rows = observations(table, missing)
    counts, ranking, holes = pair_counts(rows), ranking_of(rows.values), np.isnan(rows.values)
    if holes.any():
        from covopt.pilots.kernels.midranks import shared_rank_moments

        levels = np.where(holes, -1, ranking.level)
        moments = shared_rank_moments(np.ascontiguousarray(levels.T, dtype=np.int64))
    else:
        moments = shared_moments(average_ranks(rows.values, ranking), counts)
    rho, notes = correlation_from(*moments, rows.labels)
    matrix = _scaled(2 * np.sin(np.pi / 6 * rho), rows, scale)
    recipe = partial(spearman, scale=scale, missing=missing)
    notes += tie_notes(value_counts(ranking, counts.diagonal()), rows.labels)
    return paired_pilot(matrix, rows, counts, recipe, notes, rho=rho)


@pilot("normal-scores")
def normal_scores(table: Any, *, missing: MissingOrPairwise = "refuse") -> Pilot:
    """The correlation matrix of the columns' normal scores.

        z = Φ⁻¹(clip(rank/n, δ, 1 − δ)),   δ = 1/(4 n^¼ √(π log n))

    Ties share their average rank. Without holes the matrix is positive semidefinite. Liu, Lafferty
    and Wasserman (2009).

    Parameters
    ----------
    missing
        Refuse a table with missing values, drop its incomplete rows, or score all that a column
        has and correlate over the rows that each pair shares.
    """
    rows = observations(table, missing)
    counts, ranking = pair_counts(rows), ranking_of(rows.values)
    n = counts.diagonal()
    delta = 1 / (4 * n**0.25 * np.sqrt(np.pi * np.log(n)))
    shares = average_ranks(rows.values, ranking) / n
    scores = scipy.special.ndtri(np.clip(shares, delta, 1 - delta))
    matrix, notes = correlation_from(*shared_moments(scores, counts), rows.labels)
    recipe = partial(normal_scores, missing=missing)
    notes += tie_notes(value_counts(ranking, counts.diagonal()), rows.labels)
    return paired_pilot(matrix, rows, counts, recipe, notes)


def tie_notes(
    frequencies: Sequence[Indices],
    labels: Labels,
    advice: str = "The latent pilot allows for them.",
    among: Mask | bool = True,
) -> list[str]:
    shares = np.array([f @ (f - 1) / (f.sum() * (f.sum() - 1)) for f in frequencies])
    tied = [labels[j] for j in np.flatnonzero(among & (shares > 0.05))]
    note = (
        f"Over 5% of the pairs of values are tied in {columns_named(tied)}. "
        f"Ties pull rank correlations towards zero. {advice}"
    )
    return [note] if tied else []


def _scaled(correlation: Matrix, rows: Table, scale: Scale) -> Matrix:
    np.fill_diagonal(correlation, 1.0)
    if scale == "unit":
        return correlation
    from covopt.pilots.kernels.catoni import catoni_variances

    deviations = np.sqrt(catoni_variances(np.ascontiguousarray(rows.values.T)))
    covariance: Matrix = correlation * np.outer(deviations, deviations)
    return covariance
