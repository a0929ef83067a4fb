"""The pilot: the symmetric matrix that an estimator starts from."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import Mask, Matrix, Vector, symmetric_part
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named, listing
from covopt.core.table import Labels, Table, as_square, checked_labels

_ROUNDING = 1e-6

# What a problem does about the unknown entries of a pilot.
Unknown: TypeAlias = Literal["refuse", "free"]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Pilot:
    """A symmetric matrix with its sample size and labels.

    Wrap a covariance or correlation matrix as `Pilot(S, n=200)`; the functions in `covopt.pilots`
    make one from observations. Those also keep the `table` and the `recipe`, so that
    `recipe(rows)` recomputes the pilot on a subsample.

    With `allow_unknown`, pairs that are NaN are marked in `unknown` and are zero in `matrix`. Only
    a problem with `unknown="free"` takes such a pilot.
    """

    matrix: Matrix
    n: int | None
    labels: Labels
    notes: tuple[str, ...]
    details: Mapping[str, Any]
    table: Table | None
    recipe: Callable[[Any], "Pilot"] | None
    unknown: Mask | None

    def __init__(
        self,
        matrix: Any,
        n: int | None = None,
        labels: Sequence[Hashable] | None = None,
        *,
        notes: Sequence[str] = (),
        details: Mapping[str, Any] | None = None,
        table: Table | None = None,
        recipe: Callable[[Any], "Pilot"] | None = None,
        allow_unknown: bool = False,
    ) -> None:
        square = as_square(matrix, "The matrix")
        labels = square.labels if labels is None else checked_labels(labels, len(square.labels))
        unknown = _unknown_pairs(square.values) if allow_unknown else None
        values = square.values if unknown is None else np.where(unknown, 0.0, square.values)
        symmetric = checked_symmetric(Table(values, labels, square.notes), "The matrix")
        symmetric.values.flags.writeable = False
        vars(self).update(
            matrix=symmetric.values,
            n=_checked_sample_size(n),
            # From here on, positions serve as labels like any others.
            labels=tuple(labels),
            notes=(*notes, *symmetric.notes),
            details=dict(details or {}),
            table=table,
            recipe=recipe,
            unknown=unknown,
        )

    def __repr__(self) -> str:
        return f"Pilot(p={self.p}, n={self.n})"

    @property
    def p(self) -> int:
        return len(self.matrix)

    def deviations(self) -> Vector:
        """The square roots of the diagonal, which must be positive."""
        variances = self.matrix.diagonal()
        if (variances <= 0).any():
            named = columns_named(self.labels[j] for j in np.flatnonzero(variances <= 0))
            raise InputError(f"The variance is not positive in {named}. Drop or correct them.")
        return np.sqrt(variances)

    def sample_size(self, purpose: str) -> int:
        if self.n is None:
            raise InputError(
                f"{purpose} needs the sample size: pass Pilot(matrix, n=...), "
                "or --n on the command line."
            )
        return self.n

    def rate(self, purpose: str) -> float:
        """√(log p / n), the order of the largest error in a correlation matrix."""
        return float(np.sqrt(np.log(max(self.p, 2)) / self.sample_size(purpose)))


def _unknown_pairs(matrix: Matrix) -> Mask | None:
    """Where an entry off the diagonal and its mirror image are both NaN, if anywhere."""
    holes = np.isnan(matrix)
    np.fill_diagonal(holes, False)
    return holes & holes.T if holes.any() else None


def pairs_named(marked: Mask, labels: Labels) -> str:
    """'(a, b) and (a, c)', for the marks in the upper triangle."""
    return listing(f"({labels[i]}, {labels[j]})" for i, j in np.argwhere(np.triu(marked)))


def _checked_sample_size(n: Any) -> int | None:
    if n is None:
        return None
    if not isinstance(n, Real) or not float(n).is_integer() or float(n) < 2:
        raise InputError(f"The sample size n must be a whole number, 2 or more, not {n!r}.")
    return int(float(n))


def asymmetry(matrix: Matrix) -> Matrix:
    """|Aᵢⱼ − Aⱼᵢ| relative to the size of that pair and of its two diagonal entries."""
    root = np.sqrt(np.abs(matrix.diagonal()))
    size = np.outer(root, root) + np.abs(symmetric_part(matrix))
    result: Matrix = np.abs(matrix - matrix.T) / np.maximum(size, 1e-300 + 1e-16 * size.max())
    return result


def checked_symmetric(square: Table, what: str) -> Table:
    """The finite, symmetric matrix. Rounding is averaged away and noted; more is refused."""
    values, labels = square.values, square.labels
    finite = np.isfinite(values)
    if not finite.all():
        named = pairs_named(~(finite & finite.T), labels)
        raise InputError(f"{what} has missing or infinite entries at {named}.")
    if np.array_equal(values, values.T):
        return square
    relative = asymmetry(values)
    i, j = np.unravel_index(relative.argmax(), relative.shape)
    if relative[i, j] > _ROUNDING:
        is_triangle = not (np.triu(values, 1).any() and np.tril(values, -1).any())
        remedy = (
            "To give one triangle, mirror it; in a file, leave the other empty instead of zero."
            if is_triangle
            else "Correct it, or average the matrix with its transpose."
        )
        raise InputError(
            f"{what} is not symmetric: entry ({labels[i]!r}, {labels[j]!r}) is "
            f"{values[i, j]:.8g} and its mirror image is {values[j, i]:.8g}. {remedy}"
        )
    note = f"{what} was asymmetric by rounding ({relative[i, j]:.0e}); its triangles were averaged."
    return Table(symmetric_part(values), labels, (*square.notes, note))
