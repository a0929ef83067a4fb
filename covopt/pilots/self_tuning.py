"""What the self-tuning pilots share.

Each clips some quantity u at the τ that solves Σₖ min(uₖ²/τ², 1) = t, so that fewer than t values
are clipped and τ has the units of u. Ke, Minsker, Ren, Sun and Zhou (2019).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.core.table import Table


def checked_strength(strength: float | None, default: float) -> float:
    if strength is not None and not 0 < strength < np.inf:
        raise InputError(f"strength must be positive and finite, not {strength}.")
    return float(default if strength is None else strength)


def huber_centred(values: Matrix) -> tuple[Matrix, Vector]:
    """The columns less their Huber means at t = log n, one a row, and a robust scale for each."""
    from covopt.pilots.kernels.clipping import clipped_means

    n = len(values)
    series = np.array(values.T, order="C")
    series -= np.partition(series, n // 2)[:, [n // 2]]  # a large offset would cost digits
    means, levels = clipped_means(series, float(np.log(n)), True)
    series -= means[:, None]
    return series, np.minimum(levels * np.sqrt(np.log(n) / n), series.std(axis=1))


def robust_pilot(
    matrix: Matrix, rows: Table, recipe: Callable[[Any], Pilot], **details: Any
) -> Pilot:
    notes = list(rows.notes)
    if shrunk := rows.labels_where(matrix.diagonal() < 0.1 * rows.values.var(axis=0)):
        notes.append(
            f"Clipping removed over 90% of the variance of {columns_named(shrunk)}. "
            "Look there for gross outliers, or for values that are nearly all equal."
        )
    n = len(rows.values)
    return Pilot(matrix, n, rows.labels, notes=notes, details=details, table=rows, recipe=recipe)
