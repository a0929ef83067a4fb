"""Default penalties, and grids of them."""

from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt.core.instance import correlation_scale
from covopt.core.pilot import Pilot

# A grid goes down to at least this share of the penalty that empties the graph.
_DEPTH = 0.05


def default_lam(
    given: Any, pilot: Pilot, unit_free: bool = True, multiple: float = 1.0
) -> tuple[Any, dict[str, Any]]:
    """The λ to use, and the record of it if it was left to the data.

    The default is a multiple of √(log p / n), at most 0.5. Where λ has the pilot's units, it is
    converted entry by entry.
    """
    if given is not None:
        return given, {}
    lam: Any = min(multiple * pilot.rate("The default lam"), 0.5)
    if not unit_free:
        lam = lam * np.outer(pilot.deviations(), pilot.deviations())
    return lam, {"lam": lam}


def pair_sizes(pilot: Pilot, standardize: bool) -> Matrix:
    """|Aᵢⱼ| off the diagonal, on the scale that is solved on."""
    sizes = np.abs(correlation_scale(pilot, "precision").matrix if standardize else pilot.matrix)
    np.fill_diagonal(sizes, 0.0)
    return sizes


def depth_for(pilot: Pilot) -> float:
    """With many rows the best penalty is far smaller, and the dense fits there are well posed."""
    is_tall = pilot.n is not None and pilot.n > 2 * pilot.p > 2
    return min(_DEPTH, pilot.rate("The grid") / 6) if is_tall else _DEPTH


def downward_from(thresholds: Matrix, size: int, depth: float = _DEPTH) -> list[float]:
    """A geometric grid from the largest of the penalties at which each edge would enter."""
    top = float(thresholds.max()) * (1 + 1e-9) or 1.0
    return [float(lam) for lam in np.geomspace(top, depth * top, size)]
