"""Pilots recomputed on some of the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covopt._utils.arrays import Indices
from covopt._utils.errors import InputError
from covopt.core.pilot import Pilot
from covopt.core.table import Table


@dataclass(frozen=True, eq=False)
class Rows:
    """The observations behind a pilot and its recipe: all that a worker needs."""

    table: Table
    recipe: Callable[[Table], Pilot]

    @classmethod
    def of(cls, pilot: Pilot, purpose: str) -> "Rows":
        if pilot.table is None or pilot.recipe is None:
            raise InputError(
                f"{purpose} recomputes the pilot on parts of the data, so it needs the "
                "observations and not a matrix. The rules 'ebic' and 'edges' can tune on a matrix."
            )
        return cls(pilot.table, pilot.recipe)

    def __len__(self) -> int:
        return len(self.table.values)

    def pilot(self, rows: Indices) -> Pilot:
        return self.recipe(Table(np.asarray(self.table.values[rows]), self.table.labels))
