"""Ready-made constraints for `subject_to` and for problem files.

Entries are addressed by label, and all values are in the user's units. On a solution that is not
symmetric, such as CLIME's, a pair stands for both of its entries.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import Indices, Vector
from covopt._utils.errors import InputError
from covopt.core import registry
from covopt.core.additions import Rule, Unknown
from covopt.core.declaration import Expression
from covopt.core.parameters import columnwise, require_count
from covopt.core.table import as_numbers, checked_labels, is_lookup

__all__ = [
    "Banded",
    "Bounds",
    "ConditionNumber",
    "Eigenvalues",
    "Equal",
    "Fixed",
    "Mtp2",
    "PortfolioVariance",
    "Signs",
    "Trace",
    "Zeros",
]

Pairs: TypeAlias = list[tuple[Hashable, Hashable]]


def _positions(unknown: Unknown, pairs: Pairs | None) -> Indices:
    """One row (i, j) a pair; by default all pairs above the diagonal."""
    if pairs is None:
        return np.transpose(np.triu_indices(len(unknown.labels), 1))
    for pair in pairs:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"A pair is two labels, such as ('a', 'b'), not {pair!r}.")
    return np.array([[unknown.position(label) for label in pair] for pair in pairs], dtype=int)


def _entries(unknown: Unknown, positions: Indices) -> Expression:
    """The entries as a vector; for a solution that is not symmetric, a row for each triangle."""
    import cvxpy as cp

    if positions.size == 0:
        raise InputError("It selects no entries.")
    rows, columns = positions.T
    upper = unknown.matrix[rows, columns]
    return upper if unknown.symmetric else cp.vstack([upper, unknown.matrix[columns, rows]])


def _between(value: Expression, lower: float | None, upper: float | None) -> Any:
    if lower is not None and lower == upper:
        return value == lower
    sides = [] if lower is None else [value >= lower]
    return _one_or_list(sides if upper is None else [*sides, value <= upper])


def _check_limits(lower: float | None, upper: float | None) -> None:
    limits = [limit for limit in (lower, upper) if limit is not None]
    if not limits or not np.isfinite(limits).all() or limits[0] > limits[-1]:
        raise InputError("Give a finite lower or upper limit, or both with lower ≤ upper.")


def _one_or_list(constraints: list[Any]) -> Any:
    return constraints[0] if len(constraints) == 1 else constraints


@dataclass(frozen=True, eq=False)
class _Range(Rule):
    """A quantity between two limits.

    Parameters
    ----------
    lower
        The least value allowed.
    upper
        The largest value allowed. Equal limits fix the value.
    """

    lower: float | None = None
    upper: float | None = None

    def validate(self) -> None:
        _check_limits(self.lower, self.upper)


@registry.constraints.register("zeros")
@dataclass(frozen=True, eq=False)
class Zeros(Rule):
    """Some entries are zero.

    Parameters
    ----------
    pairs
        The pairs of labels.
    """

    pairs: Pairs

    def on(self, unknown: Unknown) -> Any:
        entries = _entries(unknown, _positions(unknown, self.pairs))
        for one, other in self.pairs:
            if unknown.estimates == "precision" and str(one) == str(other):
                raise InputError(f"A precision matrix cannot be zero at ({one}, {other}).")
        return entries == 0


@registry.constraints.register("fixed")
@dataclass(frozen=True, eq=False)
class Fixed(Rule):
    """Some entries have given values.

    Parameters
    ----------
    entries
        Triples (label, label, value).
    """

    entries: list[tuple[Hashable, Hashable, float]]

    def validate(self) -> None:
        for entry in self.entries:
            if not isinstance(entry, list | tuple) or len(entry) != 3:
                raise InputError(f"An entry is (label, label, value), not {entry!r}.")
            if not np.isfinite(as_numbers(entry[2], "A fixed value")).all():
                raise InputError(f"The value in {entry!r} is not finite.")

    def on(self, unknown: Unknown) -> Any:
        entries = _entries(unknown, _positions(unknown, [entry[:2] for entry in self.entries]))
        return entries == np.broadcast_to([entry[2] for entry in self.entries], entries.shape)


@registry.constraints.register("equal")
@dataclass(frozen=True, eq=False)
class Equal(Rule):
    """Some entries are equal to each other.

    Parameters
    ----------
    pairs
        Two or more pairs of labels.
    """

    pairs: Pairs

    def validate(self) -> None:
        if len(self.pairs) < 2:
            raise InputError("Equal needs at least two pairs.")

    def on(self, unknown: Unknown) -> Any:
        import cvxpy as cp

        entries = cp.vec(_entries(unknown, _positions(unknown, self.pairs)), order="C")
        return entries[1:] == entries[0]


@registry.constraints.register("signs")
@dataclass(frozen=True, eq=False)
class Signs(Rule):
    """Entries have a given sign, or are zero.

    Parameters
    ----------
    sign
        The sign.
    pairs
        The pairs of labels. Default: all off the diagonal.
    """

    sign: Literal["nonnegative", "nonpositive"]
    pairs: Pairs | None = None

    def on(self, unknown: Unknown) -> Any:
        entries = _entries(unknown, _positions(unknown, self.pairs))
        return entries >= 0 if self.sign == "nonnegative" else entries <= 0


@registry.constraints.register("mtp2")
@dataclass(frozen=True, eq=False)
class Mtp2(Rule):
    """Total positivity: no partial correlation is negative. For precision matrices."""

    def on(self, unknown: Unknown) -> Any:
        if unknown.estimates != "precision":
            raise InputError(
                "MTP2 is convex in the precision matrix only. Use a precision estimator, or "
                "Signs('nonnegative') for the weaker condition on covariances."
            )
        return Signs("nonpositive").on(unknown)


@registry.constraints.register("bounds")
@dataclass(frozen=True, eq=False)
class Bounds(_Range):
    """Entries lie between two limits.

    Parameters
    ----------
    pairs
        The pairs of labels. Default: all off the diagonal.
    """

    pairs: Pairs | None = None

    def on(self, unknown: Unknown) -> Any:
        return _between(_entries(unknown, _positions(unknown, self.pairs)), self.lower, self.upper)


@registry.constraints.register("banded")
@dataclass(frozen=True, eq=False)
class Banded(Rule):
    """Entries far from the diagonal are zero.

    Parameters
    ----------
    bandwidth
        The largest |i − j| that may be nonzero, in the order of the columns.
    """

    bandwidth: int

    def validate(self) -> None:
        require_count(least=0, bandwidth=self.bandwidth)

    def on(self, unknown: Unknown) -> Any:
        outside = np.transpose(np.triu_indices(len(unknown.labels), self.bandwidth + 1))
        return _entries(unknown, outside) == 0 if outside.size else []


@registry.constraints.register("trace")
@dataclass(frozen=True, eq=False)
class Trace(_Range):
    """The trace lies between two limits."""

    def on(self, unknown: Unknown) -> Any:
        import cvxpy as cp

        return _between(cp.trace(unknown.matrix), self.lower, self.upper)


@registry.constraints.register("eigenvalues")
@dataclass(frozen=True, eq=False)
class Eigenvalues(_Range):
    """The eigenvalues (of the symmetric part) lie between two limits."""

    def on(self, unknown: Unknown) -> Any:
        identity = np.eye(len(unknown.labels))
        sides = [] if self.lower is None else [unknown.matrix >> self.lower * identity]
        upper = [] if self.upper is None else [unknown.matrix << self.upper * identity]
        return _one_or_list(sides + upper)


@registry.constraints.register("condition-number")
@dataclass(frozen=True, eq=False)
class ConditionNumber(Rule):
    """The largest eigenvalue is at most a multiple of the least.

    Parameters
    ----------
    upper
        That multiple.
    """

    upper: float

    def validate(self) -> None:
        if not 1 <= self.upper < np.inf:
            raise InputError(f"A condition number is finite and at least 1, not {self.upper:g}.")

    def on(self, unknown: Unknown) -> Any:
        import cvxpy as cp

        typical = np.exp(np.log(unknown.scale.diagonal()).mean()) / np.sqrt(self.upper)
        least = cp.Variable() * (typical * np.eye(len(unknown.labels)))
        return [unknown.matrix >> least, unknown.matrix << self.upper * least]


@registry.constraints.register("portfolio-variance")
@dataclass(frozen=True, eq=False)
class PortfolioVariance(Rule):
    """A portfolio's variance wᵀΣw lies between two limits.

    Parameters
    ----------
    weights
        The holdings: by label, where those left out are zero, or one for each column.
    lower
        The least variance allowed. It is convex in a covariance matrix only.
    upper
        The largest variance allowed.
    """

    weights: Mapping[Hashable, float] | Vector
    lower: float | None = None
    upper: float | None = None

    def validate(self) -> None:
        _check_limits(self.lower, self.upper)

    def on(self, unknown: Unknown) -> Any:
        import cvxpy as cp

        weights = self._holdings(unknown)
        if unknown.estimates == "covariance":
            return _between(weights @ unknown.matrix @ weights, self.lower, self.upper)
        if self.lower is not None:
            raise InputError("A lower limit on a variance is not convex in the precision matrix.")
        # By the Schur complement, wᵀW⁻¹w ≤ u is a matrix inequality, and so can be priced.
        column = weights[:, None]
        return cp.bmat([[unknown.matrix, column], [column.T, np.array([[self.upper]])]]) >> 0

    def _holdings(self, unknown: Unknown) -> Vector:
        if not is_lookup(self.weights, len(unknown.labels)):
            return columnwise(self.weights, unknown.labels, "weights")
        checked_labels(list(self.weights.keys()), len(self.weights))
        weights = np.zeros(len(unknown.labels))
        for label, weight in self.weights.items():
            weights[unknown.position(label)] = weight
        return weights
