"""Explaining why a singular pilot leaves a problem without a solution."""

import numpy as np

from covopt.core.arrays import Indices
from covopt.core.errors import NoSolutionError
from covopt.core.instance import Instance
from covopt.core.phrases import columns_named, listing, rounded_up
from covopt.core.pilot import Pilot

# On the correlation scale, a direction that the pilot maps to less than this counts as null.
SINGULAR = 1e-10


def duplicate_pairs(pilot: Pilot) -> list[str]:
    """The pairs of columns that are equal up to a shift and a scale, as text."""
    deviations = np.sqrt(np.abs(pilot.matrix.diagonal()))
    scale = np.outer(deviations, deviations)
    copies = np.triu(np.abs(np.abs(pilot.matrix) - scale) < SINGULAR * scale, 1)
    return [f"{pilot.labels[i]} = {pilot.labels[j]}" for i, j in np.argwhere(copies)]


def lam_too_small(instance: Instance, lam: float, least: float, where: Indices) -> NoSolutionError:
    pilot = instance.pilot
    columns = [pilot.labels[j] for j in where]
    if pilot.n is not None and pilot.n <= pilot.p:
        cause = f"with {pilot.n} rows for {pilot.p} columns the pilot is singular"
    elif duplicates := duplicate_pairs(pilot):
        cause = f"some columns are duplicates ({listing(duplicates)})"
    else:
        cause = "the pilot is singular, so some columns are combinations of others"
    return NoSolutionError(
        f"There is no solution at lam = {lam:g} for {columns_named(columns)}: {cause}. "
        f"Every lam above {rounded_up(least)} has one. Raise lam, drop columns, or add a ridge.",
        least_lam=least,
        columns=columns,
    )
