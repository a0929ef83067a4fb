"""Choosing columns by name."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for
from covopt.io.cells import names


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which columns to use.

    Parameters
    ----------
    columns
        Use only these columns, in this order. Without a header they are 0, 1, …
    drop
        Leave these columns out.
    keep
        These columns are variables, although they look like row numbers, IDs or dates.
    """

    columns: list[str] | None = None
    drop: list[str] | None = None
    keep: list[str] | None = None

    def positions(self, labels: Sequence[Hashable]) -> list[int]:
        dropped = set(positions_of(self.drop or [], labels))
        wanted = positions_of(self.columns, labels) if self.columns else range(len(labels))
        kept = [j for j in wanted if j not in dropped]
        if not kept:
            raise InputError("No columns are left to use.")
        return kept


def positions_of(wanted: list[str], labels: Sequence[Hashable]) -> list[int]:
    """Positions by name. An entry that is no name may be a comma-separated list of them."""
    positions, known = [], names(labels)
    for entry in names(wanted):
        for name in [entry] if entry in known else names(entry.split(",")):
            if name not in known:
                raise InputError(f"There is no column {name!r}. {choices_for(name, known)}")
            positions += [j for j, label in enumerate(known) if label == name]
    return positions
