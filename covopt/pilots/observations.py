"""The checks that every pilot makes on its options and its table."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, TypeAlias, TypeVar, cast

import numpy as np

from covopt._utils.errors import InputError
from covopt._utils.memory import require_memory
from covopt._utils.phrases import columns_named, counted, listing
from covopt.core import registry
from covopt.core.parameters import parameters_of
from covopt.core.pilot import Pilot, asymmetry
from covopt.core.table import Table, as_table

Missing: TypeAlias = Literal["refuse", "drop"]
MissingOrPairwise: TypeAlias = Literal["refuse", "drop", "pairwise"]

# About how many p × p arrays a pilot holds at once.
_ARRAYS = 4
_TRANSPOSED = "Use fewer columns, or transpose the table if its rows are the variables."

F = TypeVar("F", bound=Callable[..., Pilot])


def pilot(name: str) -> Callable[[F], F]:
    """Register a pilot, and check its options against their annotations at every call."""

    def register(function: F) -> F:
        @wraps(function)
        def checked(table: Any, **options: Any) -> Pilot:
            for parameter in parameters_of(function):
                if parameter.name in options:
                    parameter.check(options[parameter.name])
            return function(table, **options)

        return registry.pilots.register(name)(cast(F, checked))

    return register


def observations(data: Any, missing: MissingOrPairwise) -> Table:
    """At least two rows, in which every column varies. Only "pairwise" leaves NaN in them."""
    table = as_table(data)
    p = len(table.labels)
    require_memory(8 * _ARRAYS * p**2, f"A matrix for {p} columns", _TRANSPOSED)
    if not np.isfinite(table.values).all():
        if infinite := table.labels_where(np.isinf(table.values).any(axis=0)):
            raise InputError(f"There are infinite values in {columns_named(infinite)}.")
        if empty := table.labels_where(np.isnan(table.values).all(axis=0)):
            raise InputError(
                f"There are no values in {columns_named(empty)}. Drop such columns. (A workbook's "
                "formulas have values only once a spreadsheet program has saved it.)"
            )
        if missing != "pairwise":
            table = _complete_rows(table, missing)
    if len(table.values) < 2:
        raise InputError(f"At least 2 complete rows are needed, not {len(table.values)}.")
    # Rounding gives a constant column a nonzero variance, so compare the values themselves.
    varies = np.fmax.reduce(table.values) > np.fmin.reduce(table.values)
    if constant := table.labels_where(~varies):
        raise InputError(f"There is no variation in {columns_named(constant)}. Drop such columns.")
    return table


def _complete_rows(table: Table, missing: Missing) -> Table:
    holes = np.isnan(table.values)
    counts, complete = holes.sum(axis=0), ~holes.any(axis=1)
    lost = f"{len(holes) - complete.sum()} of {counted(len(holes), 'row')}"
    if missing == "drop" and complete.sum() >= 2:
        index = None if table.index is None else table.index[complete]
        note = f"Dropped {lost} for missing values."
        return Table(table.values[complete], table.labels, (*table.notes, note), index)
    worst_first = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    named = listing(f"{table.labels[j]} ({counts[j]})" for j in worst_first)
    dropping = (
        f"drop the incomplete rows ({lost}) with the pilot's option missing='drop' "
        "(--missing drop), or"
        if complete.sum() >= 2
        else f"or, since dropping the incomplete rows ({lost}) leaves fewer than 2,"
    )
    raise InputError(
        f"Values are missing in {named}. Drop those columns, {dropping} use the rows that each "
        "pair shares with missing='pairwise' (--missing pairwise), which the sample, rank and "
        "latent pilots offer."
    )


def refuse_matrix(table: Table) -> None:
    """A square, nearly symmetric table is far likelier a covariance matrix than observations."""
    rows, columns = table.values.shape
    if rows == columns and asymmetry(np.nan_to_num(table.values, posinf=0, neginf=0)).max() < 0.02:
        raise InputError(
            "The data are square and symmetric, so they look like a matrix and not like "
            "observations. Wrap a matrix as Pilot(matrix, n=...), or pass --matrix on the command "
            "line. If they are observations, name the pilot: pilots.sample(table), --pilot sample."
        )
