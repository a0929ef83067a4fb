"""The checks on a pilot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, largest
from covopt._utils.errors import InputError
from covopt.conformance.check import Check, require
from covopt.core.pilot import Pilot
from covopt.core.table import Table


@dataclass(frozen=True, eq=False)
class PilotCase:
    """A pilot on a small table, with a matrix that was computed without it.

    Parameters
    ----------
    name
        For messages.
    pilot
        A function from a table to a `Pilot`, with its options filled in.
    table
        Complete rows of observations.
    reference
        `reference()` is the matrix for that table, good to 1e-6, from the published definition.
    power
        The power of c in the matrix for c·table: 2 for a covariance, 0 for a correlation.
    """

    name: str
    pilot: Callable[[Any], Pilot]
    table: Matrix
    reference: Callable[[], Matrix]
    power: int = 2

    def __repr__(self) -> str:
        return self.name

    def of(self, values: Matrix) -> Pilot:
        return self.pilot(Table(np.array(values, dtype=float), self.labels))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(f"variable {j}" for j in range(self.table.shape[1]))


def pilot_checks(case: PilotCase) -> list[Check]:
    functions = (
        the_matrix_is_the_reference,
        labels_are_kept,
        the_table_is_not_modified,
        units_only_scale_the_matrix,
        the_recipe_repeats_the_pilot,
        an_infinite_value_is_refused_by_label,
    )
    return [Check(function, (case,)) for function in functions]


def the_matrix_is_the_reference(case: PilotCase) -> None:
    _require_same(case.of(case.table).matrix, case.reference())


def labels_are_kept(case: PilotCase) -> None:
    labels = case.of(case.table).labels
    require(labels == case.labels, f"The labels are {labels}.")


def the_table_is_not_modified(case: PilotCase) -> None:
    values = np.array(case.table, dtype=float)
    case.pilot(values)
    require(np.array_equal(values, case.table), "The caller's array has changed.")


def units_only_scale_the_matrix(case: PilotCase) -> None:
    plain = case.of(case.table).matrix
    for units in (1e-4, 1e4):
        _require_same(case.of(units * case.table).matrix / units**case.power, plain)


def the_recipe_repeats_the_pilot(case: PilotCase) -> None:
    """Tuning and resampling call `recipe` on some rows of `table`."""
    pilot, kept = case.of(case.table), 3 * len(case.table) // 4
    if pilot.table is None or pilot.recipe is None:
        raise AssertionError("The pilot keeps no table or no recipe.")
    again = pilot.recipe(Table(pilot.table.values[:kept], pilot.labels))
    _require_same(again.matrix, case.of(case.table[:kept]).matrix)


def an_infinite_value_is_refused_by_label(case: PilotCase) -> None:
    values = np.array(case.table, dtype=float)
    values[0, -1] = np.inf
    try:
        case.of(values)
    except InputError as error:
        require(case.labels[-1] in str(error), f"The column is not named: {error}")
    else:
        raise AssertionError("The table is accepted.")


def _require_same(a: Matrix, b: Matrix) -> None:
    distance = largest(a - b) / largest(b)
    require(distance <= 1e-6, f"The matrices differ by {distance:.1e} of the largest entry.")
