"""Pilots from plain moments."""

from functools import partial
from typing import Any

from covopt.core import registry
from covopt.core.pilot import Pilot
from covopt.pilots.observations import Missing, observations


@registry.pilots.register("sample")
def sample(table: Any, *, missing: Missing = "refuse") -> Pilot:
    """The sample covariance matrix, with divisor n.

        S = (1/n) Σₖ (xₖ − x̄)(xₖ − x̄)ᵀ

    Parameters
    ----------
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    rows = observations(table, missing)
    n = len(rows.values)
    centred = rows.values - rows.values.mean(axis=0)
    return Pilot(
        centred.T @ centred / n,
        n,
        rows.labels,
        notes=rows.notes,
        table=rows,
        recipe=partial(sample, missing=missing),
    )
