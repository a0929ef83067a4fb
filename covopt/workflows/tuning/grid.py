"""The values that a path visits, sparsest first."""

from collections.abc import Callable
from math import inf, sqrt
from typing import Any

import numpy as np

from covopt._utils.errors import InputError, NoSolutionError, SolverError
from covopt.core.instance import correlation_scale
from covopt.core.parameters import require_count, require_nonnegative
from covopt.core.table import as_numbers
from covopt.formulations.precision.infeasible import duplicate_pairs, is_regular
from covopt.workflows.tuning.family import Family

# The first steps stay near the guess, since dense fits are slow; the last reach any units.
_STEPS = (2, 2, 2, 2, 4, 4, 16, 16, 256, 256, 256, 256, 256)
# How far a default grid keeps above the least penalty that has a solution.
_MARGIN = 1.01


def grid_of(family: Family, values: Any, size: int) -> tuple[float, ...]:
    """The given values in order, or else the estimator's own grid, or else one searched for."""
    if values is not None:
        return _ordered(family, values)
    require_count(2, size=size)
    pilot = family.pilot
    own = None if family.scales else family.problem.grid(pilot, size)
    if own is not None:
        return tuple(dict.fromkeys(np.asarray(own).tolist()))
    if family.is_bandwidth:
        return tuple(np.unique(np.geomspace(1, pilot.p, size).round().astype(int) - 1).tolist())
    top = _lambda_max(family)
    depth = 0.1 if pilot.n is None else min(0.1, pilot.rate("The grid") / 2)
    return tuple(np.geomspace(top, _solvable(family, top, top * depth), size).tolist())


def _solvable(family: Family, top: float, bottom: float) -> float:
    """The bottom of the grid, raised above the penalties at which a singular pilot has no fit."""
    if family.problem.estimates != "precision":
        return bottom
    correlation = correlation_scale(family.pilot, "precision").matrix
    if is_regular(correlation):
        return bottom
    fit = family.unrepaired(bottom)
    if family.least * _MARGIN >= top or (family.least and duplicate_pairs(family.pilot)):
        fit.result()  # no useful graph exists, and the error says why
    return max(bottom, family.least * _MARGIN)


def _ordered(family: Family, values: Any) -> tuple[float, ...]:
    numbers = as_numbers(values, "values")
    if numbers.ndim != 1 or not numbers.size:
        raise InputError("values must be a list of at least one number.")
    require_nonnegative(values=numbers)
    numbers = np.unique(numbers)
    if not family.is_bandwidth:
        return tuple(numbers[::-1].tolist())
    if (numbers % 1).any():
        raise InputError(f"The values of {family.parameter} must be whole numbers.")
    return tuple(numbers.astype(int).tolist())


def narrowed(
    dense: float, sparse: float, is_sparse: Callable[[float], bool], ratio: float
) -> tuple[float, float]:
    """Bisect two positive penalties on a log scale, until they are within `ratio`."""
    while sparse > dense * ratio:
        middle = sqrt(dense * sparse)
        dense, sparse = (dense, middle) if is_sparse(middle) else (middle, sparse)
    return dense, sparse


def _lambda_max(family: Family) -> float:
    """The least penalty, within 3%, that gives no edges, or as few as any certified fit does.

    Where a larger penalty never thins the graph, as on a Laplacian, it is the data's own scale.
    """
    errors: list[Exception] = []
    counts: dict[float, float] = {}

    def edges(value: float) -> float:
        if value not in counts:
            try:
                result = family.unrepaired(value).result()
                counts[value] = result.edge_count if result.certificate.certified else inf
            except (InputError, NoSolutionError, SolverError) as error:
                errors.append(error)
                counts[value] = inf
        return counts[value]

    is_given = not getattr(family.problem, "standardize", True)
    scale = float(np.abs(family.pilot.matrix.diagonal()).mean()) if is_given else 1.0
    rising, p = [scale], family.pilot.p
    for step in _STEPS:
        if edges(rising[-1]) == 0 or edges(rising[-1]) > min(map(edges, rising)):
            break
        # No eigenvalue exceeds p, so a graph that is complete far beyond that stays so.
        if edges(rising[-1]) == p * (p - 1) / 2 and rising[-1] > 10 * p * scale:
            break
        rising.append(rising[-1] * step)
    sparse = min(rising, key=edges)
    if (fewest := edges(sparse)) == inf:
        raise errors[0] if errors else SolverError(f"No fit of {family.problem.name} is certified.")
    for step in _STEPS:
        if edges(sparse / step) > fewest:
            return narrowed(sparse / step, sparse, lambda v: edges(v) <= fewest, 1.03)[1]
        if edges(sparse / step) < fewest:
            return scale
        sparse /= step
    raise InputError(
        f"The number of edges of {family.problem.name} does not depend on {family.parameter} here, "
        "so there is no default grid. Pass values=[...], or --values on the command line."
    )
