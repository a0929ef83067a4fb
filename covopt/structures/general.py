"""Models given by their generators, or by the factors that make them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Matrix
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for
from covopt.core import registry
from covopt.core.pilot import checked_symmetric
from covopt.core.table import Table, as_numbers, as_square, is_unlabelled
from covopt.structures.assembly import assembled
from covopt.structures.factors import level_codes, named_columns
from covopt.structures.structure import Structure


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
    blocks = {f"Generator {i}": block for i, block in enumerate(_blocks(basis))}
    count = len(blocks)
    names = [f"v{i}" for i in range(count)] if names is None else list(map(str, names))
    if not len(names) == len(set(names)) == count:
        raise InputError(f"names must be {count} distinct names, one a generator.")
    given = blocks if offset is None else {**blocks, "offset": offset}
    parts = {what: checked_symmetric(as_square(m, what), what) for what, m in given.items()}
    return assembled("linear", parts, names, _mask(nonnegative, names))


@registry.structures.register("variance-components")
def variance_components(factors: Mapping[str, Any] | Array) -> Structure:
    """Random effects: a variance ≥ 0 for each factor, and a residual variance.

        Σᵢⱼ = Σ σ²ₖ [i and j have the same level of factor k] + σ² [i = j]

    Parameters
    ----------
    factors
        The level of each variable in each factor: a table with one named column a factor and one
        row a variable, or a mapping from names to lists or series. Row labels are matched to the
        data.
    """
    columns = named_columns(factors, "factor", "factors")
    if "residual" in columns:
        raise InputError("No factor may be named 'residual': that is the last parameter's name.")
    parts = {}
    for name, (levels, labels) in columns.items():
        what = f"The factor {name!r}"
        codes = level_codes(levels, what)[0]
        parts[what] = Table((codes[:, None] == codes).astype(float), labels)
    # The residual is the same in any order, so it takes the last factor's.
    parts["The residual"] = Table(np.eye(len(labels)), labels)
    return assembled("variance-components", parts, [*columns, "residual"], nonnegative=True)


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
