"""One model from matrices that each have labels of their own, or none."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np
import scipy

from covopt._utils.arrays import Mask, Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core.table import (
    DefaultIndex,
    Labels,
    Positions,
    Table,
    is_unlabelled,
    order_of,
    same_labels,
)
from covopt.structures.structure import SparseStructure, Structure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PartlyLabelled(SparseStructure):
    """A model of which only some `parts` follow their labels, so that the data decide its form."""

    parts: Mapping[str, Table]

    def matched(self, labels: Labels) -> Structure:
        model = _in_order(self.name, self.parts, list(self.names), self.nonnegative, labels)
        return _identified(model)


def assembled(
    name: str, parts: Mapping[str, Table], names: list[str], nonnegative: Mask | bool
) -> Structure:
    """The model with a generator for each name. A further part is the offset."""
    labels = _shared_labels(parts)
    model = _in_order(name, parts, names, nonnegative, labels)
    if all(_go_together(part.labels, labels) for part in parts.values()):
        return _identified(model)
    stored = {field.name: getattr(model, field.name) for field in fields(model) if field.init}
    # Data without labels take the labelled parts by position, so those must agree on one order.
    aligned = {
        what: Table(_ordered(part, labels, what), labels)
        for what, part in parts.items()
        if _go_together(part.labels, labels)
    }
    return PartlyLabelled(**stored, parts={**parts, **aligned})


def _shared_labels(parts: Mapping[str, Table]) -> Labels:
    """Those of the first part that has labels. The others must have the same, or none."""
    first, *_ = parts
    labels = min((part.labels for part in parts.values()), key=_vagueness)
    for what, part in parts.items():
        if len(part.labels) != len(parts[first].labels):
            raise InputError(
                f"{what} is for {len(part.labels)} variables, but {first} for "
                f"{len(parts[first].labels)}."
            )
        if not is_unlabelled(part.labels) and not same_labels(part.labels, labels):
            raise InputError(f"{what} has other labels than {listing(labels)}.")
    return labels


def _vagueness(labels: Labels) -> tuple[bool, bool, bool]:
    return isinstance(labels, Positions), isinstance(labels, DefaultIndex), is_unlabelled(labels)


def _go_together(one: Labels, other: Labels) -> bool:
    """Whether any data would put the two in the same order."""
    return type(one) is type(other) and same_labels(one, other)


def _ordered(part: Table, labels: Labels, what: str) -> Matrix:
    order = order_of(part.labels, labels, what)
    return part.values[np.ix_(order, order)]


def _in_order(
    name: str,
    parts: Mapping[str, Table],
    names: list[str],
    nonnegative: Mask | bool,
    labels: Labels,
) -> SparseStructure:
    matrices = [_ordered(part, labels, what) for what, part in parts.items()]
    rows = np.reshape(matrices[: len(names)], (len(names), -1))
    offset = matrices[-1] if len(matrices) > len(names) else None
    return SparseStructure.from_rows(
        name, rows, names, offset=offset, labels=labels, nonnegative=nonnegative
    )


def _identified(model: SparseStructure) -> SparseStructure:
    _require_independent(model.basis.toarray(), model.parameter_names())
    return model


def _require_independent(rows: Matrix, names: list[str]) -> None:
    # Independence does not depend on the size of a generator or on the units of an entry.
    for axis in (1, 0, 1):
        sizes = np.linalg.norm(rows, axis=axis, keepdims=True)
        rows = rows / np.where(sizes > 0, sizes, 1)
    triangle, order = scipy.linalg.qr(rows.T, mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1e-9)
    if rank < len(rows):
        raise InputError(
            "The generators are linearly dependent, so the parameters are not identified. "
            f"Remove {listing(names[i] for i in sorted(order[rank:]))}, which the others determine."
        )
