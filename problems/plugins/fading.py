"""An example pilot."""

from functools import partial

import numpy as np

import covopt
from covopt.pilots.observations import Missing, observations, pilot


@pilot("fading")
def fading(table, *, half_life: float = 60.0, missing: Missing = "refuse"):
    """The covariance matrix with weights that fade exponentially, from the last row backwards.

    Its n is the effective sample size, (Σw)²/Σw².

    Parameters
    ----------
    half_life
        The number of rows over which the weight halves.
    missing
        Refuse a table with missing values, or drop its incomplete rows.
    """
    if not half_life >= 1:
        raise covopt.InputError(f"half_life must be 1 or more, not {half_life:g}.")
    rows = observations(table, missing)
    weights = 0.5 ** (np.arange(len(rows.values))[::-1] / half_life)
    weights /= weights.sum()
    centred = (rows.values - weights @ rows.values) * np.sqrt(weights)[:, None]
    return covopt.Pilot(
        centred.T @ centred,
        round(1 / (weights @ weights)),
        rows.labels,
        notes=rows.notes,
        table=rows,
        recipe=partial(fading, half_life=half_life, missing=missing),
    )
