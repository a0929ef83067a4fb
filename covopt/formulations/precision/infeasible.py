"""Explaining why a singular pilot leaves a problem without a solution."""

import numpy as np

from covopt._utils.arrays import Indices, Matrix, is_positive_definite
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import columns_named, listing, rounded_up
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot

# On the correlation scale, a direction that the pilot maps to less than this counts as null.
SINGULAR = 1e-10


def is_regular(matrix: Matrix) -> bool:
    """Whether it is positive definite beyond doubt, whatever the scales of its variables."""
    return is_positive_definite(matrix, -SINGULAR * matrix.diagonal())


def duplicate_pairs(pilot: Pilot) -> list[str]:
    """The pairs of columns that are equal up to a shift and a scale, as text."""
    deviations = np.sqrt(np.abs(pilot.matrix.diagonal()))
    scale = np.outer(deviations, deviations)
    copies = np.triu(np.abs(np.abs(pilot.matrix) - scale) < SINGULAR * scale, 1)
    return [f"{pilot.labels[i]} = {pilot.labels[j]}" for i, j in np.argwhere(copies)]


def why_singular(pilot: Pilot) -> str:
    if pilot.n is not None and pilot.n <= pilot.p:
        return f"with {pilot.n} rows for {pilot.p} columns the pilot is singular"
    if duplicates := duplicate_pairs(pilot):
        return f"some columns are duplicates ({listing(duplicates)})"
    return "the pilot is singular, so some columns are combinations of others"


def involved_in(ray: Matrix) -> Indices:
    """The columns that carry a semidefinite ray, heaviest first."""
    weights = ray.diagonal()
    return np.argsort(-weights, kind="stable")[: np.count_nonzero(weights > 1e-4 * weights.max())]


def lam_too_small(instance: Instance, lam: float, least: float, where: Indices) -> NoSolutionError:
    columns = [instance.pilot.labels[j] for j in where]
    return NoSolutionError(
        f"There is no solution at lam = {lam:g} for {columns_named(columns)}: "
        f"{why_singular(instance.pilot)}. "
        f"Every lam above {rounded_up(least)} has one. Raise lam, drop columns, or add a ridge.",
        least_lam=least,
        columns=columns,
    )


def no_likelihood_optimum(
    instance: Instance, ray: Matrix, gain: float, cost: float, lam: float, is_number: bool
) -> NoSolutionError:
    """Along the ray the fit gains `gain`, and the penalty grows by `lam`·`cost`."""
    values = np.linalg.eigvalsh(instance.matrix)
    columns = [instance.pilot.labels[j] for j in involved_in(ray)]
    if values[0] < -SINGULAR:
        cause = f"the pilot is indefinite (least eigenvalue {values[0]:.3g} at unit scale)"
        remedy = "repair the pilot with NearestCorrelation"
    else:
        rank = np.count_nonzero(values > SINGULAR)
        cause = f"{why_singular(instance.pilot)} (rank {rank} of {instance.p})"
        remedy, gain = "drop columns", 0.0
    least, where = None, "with these penalties"
    if cost <= 1e-6 * np.trace(ray) * (not is_number):
        cure = f"Penalise the pairs among {columns_named(columns)}"
    elif is_number:
        least, where = max(gain / cost, 0.0), f"at lam = {lam:g}"
        cure = f"Every lam above {rounded_up(least)} has one. Raise lam"
    else:
        cure = f"Multiply them by more than {rounded_up(gain / cost)}"
    what = "The likelihood has no optimum" if lam else "The MLE does not exist"
    return NoSolutionError(
        f"{what} {where}: {cause}. {cure}, or {remedy}.", least_lam=least, columns=columns
    )
