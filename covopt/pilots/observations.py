"""The checks that every pilot makes on a table."""

from typing import Any, Literal, TypeAlias

import numpy as np

from covopt.core.errors import InputError
from covopt.core.phrases import columns_named, counted, listing
from covopt.core.pilot import asymmetry
from covopt.core.table import Table, as_table

Missing: TypeAlias = Literal["refuse", "drop"]


def observations(data: Any, missing: Missing) -> Table:
    """Complete, finite rows, at least two of them, in which every column varies."""
    table = as_table(data)
    if missing not in ("refuse", "drop"):
        raise InputError(f"missing must be 'refuse' or 'drop', not {missing!r}.")
    if not np.isfinite(table.values).all():
        table = _complete_rows(table, missing)
    if len(table.values) < 2:
        raise InputError(f"At least 2 complete rows are needed, not {len(table.values)}.")
    # Rounding gives a constant column a nonzero variance, so compare the values themselves.
    constant = table.labels_where(table.values.max(axis=0) == table.values.min(axis=0))
    if constant:
        raise InputError(f"There is no variation in {columns_named(constant)}. Drop them.")
    return table


def _complete_rows(table: Table, missing: Missing) -> Table:
    infinite = table.labels_where(np.isinf(table.values).any(axis=0))
    if infinite:
        raise InputError(f"There are infinite values in {columns_named(infinite)}.")
    holes = np.isnan(table.values)
    counts, complete = holes.sum(axis=0), ~holes.any(axis=1)
    lost = f"{len(holes) - complete.sum()} of {counted(len(holes), 'row')}"
    if missing == "refuse":
        worst_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        named = listing(f"{table.labels[j]} ({counts[j]})" for j in worst_first)
        raise InputError(
            f"Values are missing in {named}. Drop those columns, or drop the incomplete rows "
            f"({lost}) with the pilot's option missing='drop' (--missing drop)."
        )
    note = f"Dropped {lost} for missing values."
    return Table(table.values[complete], table.labels, (*table.notes, note))


def refuse_matrix(table: Table) -> None:
    """A square, nearly symmetric table is far likelier a covariance matrix than observations."""
    rows, columns = table.values.shape
    if rows == columns and asymmetry(np.nan_to_num(table.values, posinf=0, neginf=0)).max() < 0.02:
        raise InputError(
            "The data are square and symmetric, so they look like a matrix and not like "
            "observations. Wrap a matrix as Pilot(matrix, n=...), or pass --matrix on the command "
            "line. If they are observations, name the pilot: pilots.sample(table), --pilot sample."
        )
