"""Carrying a constraint on the estimate over to a solution from which the estimate is derived."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from covopt._utils.errors import UnheldConstraintError
from covopt.core.additions import Kept
from covopt.core.declaration import Constraint, Variable
from covopt.modeling.limits import Limits, limits_of

_CARRIED = {
    "limits": "limits on single entries, and conditions on the diagonal",
    "signs": "zeros, bands and signs",
    "bands": "bands of zeros",
}
HOLDERS = "GraphicalLasso, DTrace and SymmetricClime can hold any convex constraint."


def implied_limits(
    name: str, written: Sequence[Constraint], variable: Variable, kept: Kept
) -> list[Constraint] | None:
    """What else the solution must meet for limits to hold on the estimate; None for no limits.

    Raises `UnheldConstraintError` for a constraint that would mean something else on the solution.
    """
    limits = limits_of(written, variable)
    if kept in ("signs", "bands") and not (limits and _survives(limits.mirrored(), kept)):
        refuse(name, kept)
    return limits and limits.mirrored().beyond(limits, variable)


def _survives(limits: Limits, kept: Kept) -> bool:
    if not all(((side == 0) | np.isinf(side)).all() for side in limits):
        return False
    if kept == "signs":
        return True
    # (LᵀL)ᵢⱼ = Σₖ LₖᵢLₖⱼ over k ≥ i > j, which vanishes if column j of L does from row i on.
    limited = np.tril(np.isfinite(limits.lower) | np.isfinite(limits.upper))
    zeros = np.tril(limits.lower == limits.upper, -1)
    return np.array_equal(limited, np.logical_or.accumulate(zeros, axis=0))


def refuse(name: str, kept: Kept) -> NoReturn:
    average = ' So can Clime and Aclime with symmetrize="average".'
    step = f"which keeps only {_CARRIED[kept]}" if kept in _CARRIED else "which breaks it"
    raise UnheldConstraintError(
        f"The constraint {name!r} cannot be held on this estimate. That is derived from the "
        f"solution by a further step, {step}. {HOLDERS}{average}"
    )
