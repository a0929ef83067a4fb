"""Whether a stored result agrees with itself: its rows, its pilot and its stages' pilots."""

from typing import NoReturn

import numpy as np

from covopt._utils.errors import InputError, VerificationError
from covopt.core.calls import method_of
from covopt.core.pilot import Pilot
from covopt.core.result import Result
from covopt.core.table import Labels, Table, is_unlabelled
from covopt.pilots.pairs import mean_count
from covopt.storage.values import Unstored

# On the correlation scale. The latent pilot is found to 1e-8, and machines differ within that.
_ROUNDING = 1e-7


def require_consistent(stored: Result) -> None:
    """Raise `VerificationError` if the result contradicts itself. Its problem is not run."""
    pilot = stored.pilot
    if pilot.table is not None:
        _check_rows(pilot, pilot.table)
    if _is_built_in(getattr(pilot.recipe, "func", None)):
        _check_details(pilot)
    for stage in stored.stages:
        _check_stage(stored, stage)
        require_consistent(stage)


def _reject(reason: str) -> NoReturn:
    raise VerificationError(f"The saved result contradicts itself: {reason}.")


def _is_built_in(source: object) -> bool:
    return getattr(source, "__module__", "").startswith(("covopt.formulations.", "covopt.pilots."))


def _agree(one: Labels, other: Labels) -> bool:
    return list(map(str, one)) == list(map(str, other))


def _check_rows(pilot: Pilot, table: Table) -> None:
    values = table.values if isinstance(table, Table) else None
    if not isinstance(values, np.ndarray) or values.shape[1:] != (pilot.p,):
        _reject(f"its rows are no table of {pilot.p} columns")
    if not isinstance(table.labels, tuple | list) or not _agree(table.labels, pilot.labels):
        _reject("its rows have other labels than its pilot")
    fresh = _recomputed(pilot, table)
    if fresh is None:
        # Holes and weights make n smaller than the number of rows, so only this much is known.
        if pilot.n is not None and pilot.n > len(values):
            _reject(f"n is {pilot.n}, but it has only {len(values)} rows")
    elif fresh.n != pilot.n:
        _reject(f"n is {pilot.n}, but its rows give {fresh.n}")
    elif not _same_matrix(fresh, pilot):
        _reject("its rows do not give its pilot")


def _recomputed(pilot: Pilot, table: Table) -> Pilot | None:
    """The pilot of the rows, if its method is registered and the file holds all its options."""
    method = method_of(pilot)
    if pilot.recipe is None or method is None:
        return None
    if any(isinstance(option, Unstored) for option in method.arguments.values()):
        return None
    try:
        return pilot.recipe(table)
    except (InputError, TypeError) as error:
        _reject(f"the pilot {method.name!r} refuses its rows or options ({str(error).rstrip('.')})")


def _same_matrix(one: Pilot, other: Pilot) -> bool:
    if one.p != other.p:
        return False
    root = np.sqrt(np.abs(one.matrix.diagonal()))
    return bool((np.abs(one.matrix - other.matrix) <= _ROUNDING * np.outer(root, root)).all())


def _check_details(pilot: Pilot) -> None:
    """Some built-in pilots repeat n or the labels in their details, even without the rows."""
    if (counts := pilot.details.get("pair_counts")) is not None:
        if not isinstance(counts, np.ndarray) or counts.shape != pilot.matrix.shape:
            _reject("its pair counts are not of the size of its pilot")
        if not np.isfinite(counts).all() or mean_count(counts) != pilot.n:
            _reject(f"n is {pilot.n}, which is not the mean of its pair counts")
    types = pilot.details.get("types")
    if isinstance(types, dict) and not _agree(tuple(types), pilot.labels):
        _reject("its column types have other labels than its pilot")


def _check_stage(whole: Result, stage: Result) -> None:
    """Built-in estimators and repairs keep the labels and n.

    A plug-in may solve a stage on other rows or columns, or on a bare matrix. Its stages are held
    only to what they state about the very matrix of the whole.
    """
    outer, inner = whole.pilot, stage.pilot
    is_repair = whole.repair is not None and stage is whole.stages[-1]
    strict = is_repair or _is_built_in(type(whole.problem))
    if not strict and not np.array_equal(outer.matrix, inner.matrix):
        return
    if (strict or not is_unlabelled(inner.labels)) and not _agree(inner.labels, outer.labels):
        _reject(f"its stage {stage.problem.name} has other labels than its pilot")
    if (strict or None not in (inner.n, outer.n)) and inner.n != outer.n:
        _reject(f"n is {outer.n}, but {inner.n} in its stage {stage.problem.name}")
