"""Constraints and penalties that users add to a problem, written in their own units."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from covopt._utils.arrays import Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for
from covopt.core.declaration import (
    Expression,
)
from covopt.core.instance import Target
from covopt.core.parameters import Checked
from covopt.core.table import Labels


@dataclass(frozen=True, eq=False)
class Unknown:
    """The matrix being solved for, as a cvxpy expression in the user's units.

    `scale` is the typical size of each entry.
    """

    matrix: Expression
    labels: Labels
    estimates: Target
    symmetric: bool
    scale: Matrix

    def position(self, label: Hashable) -> int:
        names = [str(known) for known in self.labels]
        if str(label) not in names:
            raise InputError(f"There is no column {label!r}. {choices_for(str(label), names)}")
        return names.index(str(label))


class Rule(Checked, ABC):
    """A ready-made constraint: a dataclass of plain values, so that files can hold it."""

    @abstractmethod
    def on(self, unknown: Unknown) -> Any:
        """The cvxpy constraint, or a list of them."""


@dataclass(frozen=True)
class Penalty:
    """A convex function of the matrix that is added to the objective."""

    function: Callable[[Expression], Expression]


Addition: TypeAlias = Callable[[Expression], Any] | Rule | Penalty


# What the step from the solution to the estimate keeps.
#   "all"      there is no such step
#   "average"  the mean of the solution and its transpose
#   "limits"   limits on both entries of a pair; for anything else, the estimate is checked
#   "signs"    the signs and zeros that both entries of a pair share
#   "bands"    zeros that run from some row of a triangular factor to its last
Kept: TypeAlias = Literal["all", "average", "limits", "signs", "bands"]
