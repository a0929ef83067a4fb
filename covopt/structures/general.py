"""Models given by their generators, or by the factors that make them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from covopt.core import registry
from covopt.core.arrays import Array, Matrix
from covopt.core.errors import InputError
from covopt.core.phrases import choices_for, listing
from covopt.core.pilot import checked_symmetric
from covopt.core.table import Labels, as_numbers, as_square, is_unlabelled, order_of
from covopt.structures.factors import level_codes, named_columns
from covopt.structures.structure import SparseStructure, Structure


@registry.structures.register("linear")
def linear(
    basis: Array | Mapping[str, Matrix],
    offset: Matrix | None = None,
    nonnegative: bool | str | list[str] = False,
    names: list[str] | None = None,
) -> Structure:
    """Any linear model G₀ + Σ vᵢGᵢ.

    Parameters
    ----------
    basis
        The symmetric, linearly independent generators Gᵢ: a list of p × p matrices, a mapping from
        the parameters' names to them, or one table with them stacked below each other. Labels on
        them, or on the offset, are matched to the columns of the data.
    offset
        The fixed symmetric matrix G₀, in the units of the covariance. It need not be orthogonal to
        the generators. Default: zero.
    nonnegative
        Whether all parameters must be at least zero, or the names of those that must, as a list
        or separated by commas.
    names
        The names of the parameters. Default: v0, v1, …
    """
    if isinstance(basis, Mapping):
        names = list(basis) if names is None else names
    squares = {f"Generator {i}": block for i, block in enumerate(_blocks(basis))}
    count = len(squares)
    matrices, labels = _aligned(squares if offset is None else {**squares, "offset": offset})
    generators, fixed = matrices[:count], None if offset is None else matrices[count]
    names = [f"v{i}" for i in range(len(generators))] if names is None else list(map(str, names))
    if not len(names) == len(set(names)) == len(generators):
        raise InputError(f"names must be {len(generators)} distinct names, one a generator.")
    rows = np.reshape(generators, (len(generators), -1))
    _require_independent(rows, names)
    return SparseStructure.from_rows(
        "linear", rows, names, offset=fixed, labels=labels, nonnegative=_mask(nonnegative, names)
    )


@registry.structures.register("variance-components")
def variance_components(factors: Mapping[str, Any] | Array) -> Structure:
    """Random effects: a variance ≥ 0 for each factor, and a residual variance.

        Σᵢⱼ = Σ σ²ₖ [i and j have the same level of factor k] + σ² [i = j]

    Parameters
    ----------
    factors
        The level of each variable in each factor: a table with one named column a factor and one
        row a variable, or a mapping from names to lists. Row labels are matched to the data.
    """
    columns, labels = named_columns(factors, "factor", "factors")
    if "residual" in columns:
        raise InputError("No factor may be named 'residual': that is the last parameter's name.")
    codes = [level_codes(levels, f"The factor {name!r}")[0] for name, levels in columns.items()]
    p, names = len(labels), [*columns, "residual"]
    rows = np.array([(code[:, None] == code).ravel() for code in (*codes, np.arange(p))], float)
    _require_independent(rows, names)
    return SparseStructure.from_rows(
        "variance-components", rows, names, labels=labels, nonnegative=True
    )


def _mask(chosen: bool | Sequence[Any], names: list[str]) -> Any:
    if isinstance(chosen, bool | np.bool_):
        return chosen
    if np.asarray(chosen).dtype == bool and len(chosen) == len(names):
        return np.array(chosen)
    wanted = list(map(str.strip, chosen.split(","))) if isinstance(chosen, str) else chosen
    for name in wanted:
        if name not in names:
            raise InputError(f"There is no parameter {name!r}. {choices_for(str(name), names)}")
    return np.isin(names, wanted)


def _blocks(basis: Any) -> list[Any]:
    """The generators one by one, each with whatever labels it has."""
    given: Any = list(basis.values()) if isinstance(basis, Mapping) else basis
    stack = as_numbers(given, "basis")
    p = stack.shape[-1] if stack.ndim else 0
    if stack.ndim not in (2, 3) or stack.size == 0 or stack.shape[-2] % p:
        raise InputError(f"basis must be a list of square matrices; its shape is {stack.shape}.")
    if hasattr(given, "iloc"):
        blocks = (given.iloc[first : first + p] for first in range(0, len(stack), p))
        # Row numbers of the whole table are no labels.
        numbered = is_unlabelled(tuple(given.index))
        return [block.set_axis(given.columns) if numbered else block for block in blocks]
    return list(given if stack.ndim == 3 else stack.reshape(-1, p, p))


def _aligned(matrices: Mapping[str, Any]) -> tuple[list[Matrix], Labels]:
    """Symmetric matrices, all in the order of the first that has labels."""
    squares = {what: checked_symmetric(as_square(m, what), what) for what, m in matrices.items()}
    first = next(iter(squares.values())).labels
    labels = next((s.labels for s in squares.values() if not is_unlabelled(s.labels)), first)
    aligned = []
    for what, square in squares.items():
        if len(square.labels) != len(first):
            raise InputError(
                f"{what} is for {len(square.labels)} variables, but Generator 0 for {len(first)}."
            )
        if not is_unlabelled(square.labels) and set(square.labels) != set(labels):
            raise InputError(f"{what} has other labels than {listing(labels)}.")
        order = order_of(square.labels, labels, what)
        aligned.append(square.values[np.ix_(order, order)])
    return aligned, labels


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
