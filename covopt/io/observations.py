"""A table of observations in a grid of cells. What could be read in two ways is refused."""

import re
from collections.abc import Hashable

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named, counted
from covopt.core.table import Table, checked_labels
from covopt.io.cells import Cells, names
from covopt.io.selection import Selection, positions_of

# Such as 1,5 or $3 or 12%: meant as a number, so not to be left out as text. 31.01.2024 is a date.
_FORMATTED_NUMBER = re.compile(
    r"(?!\d\d?\.\d\d?\.\d+$)[-+−(<>$€£¥\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-\s%€)]*"
)
_NAME_OF_A_KEY = re.compile(r"(?i:(.*[\W_])?(id|date|timestamp)|unnamed: 0)|.*[a-z]I[Dd]")
_NAME_OF_A_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|mean|average|median):?")
_LONGEST_FOOTER = 10


def table_from(cells: Cells, selection: Selection, header: bool | None) -> Table:
    """Observations in rows. Columns of text, such as names and dates, are left out and noted."""
    _refuse_ragged(cells)
    if header is None:
        header = _has_header(cells) if cells.header is None else cells.header
    labels: list[Hashable] = [*(names(cells.content[0]) if header else cells.places())]
    body = cells.part(slice(int(header), None), slice(None))
    if len(body.values) == 0:
        raise InputError(f"{cells.path} has a header but no rows.")
    positions, notes = selection.positions(labels), [] if header else [*cells.gap_notes()]
    if not selection.columns:
        if labels[0] == "" and positions[0] == 0:
            positions = positions[1:]
            notes.append("The first column has no name, and was taken as row labels.")
        text = {j for j in positions if _is_text(body, j)}
        if left_out := [labels[j] or f"no. {cells.column_numbers[j]}" for j in sorted(text)]:
            notes.append(f"Left out as text: {columns_named(left_out)}.")
        positions = [j for j in positions if j not in text]
        if not positions:
            raise InputError(f"{cells.path} has no numeric columns. Is --separator right?")
    kept = [labels[j] for j in positions]
    values = body.part(slice(None), positions).numbers(kept, cells.title_hint())
    if "" in kept:
        raise InputError(
            f"{cells.path}: {cells.axes[1]} {cells.column_numbers[positions[kept.index('')]]} has "
            "no name. Give it one, or if there are lines above the header, give --skip-rows."
        )
    vouched = positions_of([*(selection.columns or []), *(selection.keep or [])], labels)
    for j in sorted(set(positions) - set(vouched)):
        _refuse_key(body.values[:, j], labels[j], is_first=j == positions[0])
    _refuse_summary(values, body)
    return Table(values, checked_labels(kept, len(kept)), tuple(notes))


def _refuse_ragged(cells: Cells) -> None:
    """A cell too many or too few moves the rest of its row under the wrong labels."""
    if cells.content.dtype != object:
        return
    lengths = np.not_equal(cells.content, np.array(None)).sum(axis=1)
    for i in np.flatnonzero(lengths != lengths[0])[:1]:
        advice = cells.title_hint() or (
            " Give every row the same number, with an empty cell above row labels. If commas are "
            "also decimal or thousands marks, save the file with another --separator."
        )
        raise InputError(
            f"{cells.path}: {cells.row_named(0)} has {counted(lengths[0], 'cell')}, but "
            f"{cells.row_named(i)} has {lengths[i]}.{advice}"
        )


def _has_header(cells: Cells) -> bool:
    """Yes if the first row has no numbers, or else ones like years beside a label; else ask."""
    first = cells.values[0]
    numbers = first[~np.isnan(first)]
    if not numbers.size:
        return True
    above_numbers = cells.words[0] & ~np.isnan(cells.values[1:]).all(axis=0)
    is_labelled = above_numbers.any() or names(cells.content[0, :1]) == [""]
    if is_labelled and _rises_in_whole_numbers(numbers):
        return True
    raise InputError(
        f"The first {cells.axes[0]} of {cells.path} has numbers, so it could be data or labels. "
        "Give --no-header or --header; if the file is a covariance or correlation matrix, "
        f"--matrix.{cells.title_hint()}"
    )


def _rises_in_whole_numbers(values: Vector) -> bool:
    return bool(np.isfinite(values).all() and not (values % 1).any() and all(np.diff(values) > 0))


def _is_text(body: Cells, j: int) -> bool:
    if not (np.isnan(body.values[:, j]).all() and body.words[:, j].any()):
        return False
    return not any(map(_FORMATTED_NUMBER.fullmatch, names(body.content[:, j])))


def _refuse_key(column: Vector, label: Hashable, is_first: bool) -> None:
    """Row numbers, IDs and dates that are written as numbers would pass for a variable."""
    rises = _rises_in_whole_numbers(column)
    if rises and len(column) > 4 and (np.diff(column) == 1).all():
        reason = "counts up by one, like a row number or a year"
    elif is_first and len(column) > 7 and (rises or _rises_in_whole_numbers(column[::-1])):
        reason = "holds distinct whole numbers in order, like IDs or dates"
    elif _NAME_OF_A_KEY.fullmatch(str(label)):
        reason = "is named like an ID or a date"
    else:
        return
    raise InputError(
        f"Column {label!r} {reason}. Leave it out with --drop, or if it is a variable, name it in "
        "--keep."
    )


def _refuse_summary(values: Matrix, body: Cells) -> None:
    """A closing row of sums would swamp every covariance, and one of means is no observation."""
    finite = np.where(np.isfinite(values), values, 0)
    sums = finite[:-_LONGEST_FOOTER].sum(axis=0)
    for i in range(len(values))[-_LONGEST_FOOTER:]:
        is_telling = i > 2 and sums.all() and (i == len(values) - 1 or values.shape[1] > 2)
        adds_up = is_telling and np.allclose(values[i], sums, rtol=1e-3, atol=0)
        sums += finite[i]
        named = [
            j
            for j in np.flatnonzero(body.words[i])
            if _NAME_OF_A_SUMMARY.fullmatch(str(body.content[i, j]).strip())
            and np.count_nonzero(body.content[:, j] == body.content[i, j]) == 1
        ]
        if adds_up or named:
            raise InputError(
                f"{body.path}, {body.row_named(i)} holds the totals or means of the "
                f"{body.axes[1]}s, or another summary. Remove it, and any like it."
            )
