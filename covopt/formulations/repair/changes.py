"""What all repairs share: they read a matrix, and report how they changed it."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from covopt._utils.arrays import EPS, Matrix
from covopt._utils.phrases import counted, listing
from covopt.core.problem import Point, Reading
from covopt.formulations.floor import Floored, FloorProblem

_REPORTED = 10
_IN_A_NOTE = 3


@dataclass(frozen=True)
class Change:
    """One entry before and after a repair, in the estimate's units."""

    row: Hashable
    column: Hashable
    before: float
    after: float

    def __str__(self) -> str:
        return f"({self.row}, {self.column}) from {self.before:.4g} to {self.after:.4g}"


class Repair(FloorProblem[Floored]):
    """Its details are the `distance` moved and the `largest_changes`, over the known entries."""

    reads_matrix: ClassVar[bool] = True

    @abstractmethod
    def unit_free(self) -> Self:
        """The same repair, made on the correlation scale and mapped back."""

    def distance(self, change: Matrix) -> float:
        return float(np.linalg.norm(change))

    def interpret(self, instance: Floored, solution: Matrix, point: Point) -> Reading:
        labels, unknown = instance.pilot.labels, instance.pilot.unknown
        before = instance.matrix * instance.units.solution
        change, notes = solution - before, []
        change[np.abs(change) <= 4 * EPS * np.abs(before)] = 0.0  # from scaling there and back
        if unknown is not None:
            change[unknown] = 0.0
            notes.append(
                f"Left free: {counted(int(unknown.sum()) // 2, 'unknown pair')}. The values filled "
                "in make the matrix valid. They are not estimates, and others may do as well."
            )
        changes = [
            Change(labels[i], labels[j], float(before[i, j]), float(solution[i, j]))
            for i, j in _largest_entries(change / instance.units.solution)
        ]
        details = {"distance": self.distance(change), "largest_changes": tuple(changes)}
        return Reading(solution, (*notes, changes_note(changes)), details)


def _largest_entries(change: Matrix) -> list[tuple[int, int]]:
    """The places of the largest nonzero entries of the upper triangle, largest first."""
    sizes = np.abs(change)
    # Each of them is in one of the rows with the largest maxima, and takes up two at most.
    rows = np.sort(np.argsort(-sizes.max(axis=1), kind="stable")[: 2 * _REPORTED])
    block = np.triu(sizes[np.ix_(rows, rows)])
    order = np.argsort(-block, axis=None, kind="stable")[:_REPORTED]
    places = zip(*np.unravel_index(order, block.shape), strict=True)
    return [(rows[i], rows[j]) for i, j in places if block[i, j] > 0]


def changes_note(changes: Sequence[Change]) -> str:
    if not changes:
        return "No given entry had to change."
    return f"The largest changes are {listing(changes[:_IN_A_NOTE])}."
