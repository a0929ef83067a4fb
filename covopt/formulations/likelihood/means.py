"""Models for the mean, each of which decides the matrix S that the likelihood sees."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Indices, Matrix, Vector, largest
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.core.table import as_numbers, order_of
from covopt.structures.factors import level_codes, named_columns


@dataclass(frozen=True, eq=False)
class Mean:
    """One mean vector a group: free, or Zβ for a `design` Z with a row for each variable.

    `within` is the scatter about the groups' own `averages`, and `shares` are their sizes over n.
    `membership` has the group of each row. A known mean has no groups.
    """

    within: Matrix
    groups: tuple[str, ...] = ("",)
    averages: Matrix | None = None
    shares: Vector = field(default_factory=lambda: np.ones(1))
    membership: Indices | None = None
    design: Matrix | None = None
    terms: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """The number of parameters."""
        return len(self.groups) * (len(self.within) if self.design is None else len(self.terms))

    @property
    def free_size(self) -> int:
        """The number of parameters without the design."""
        return len(self.groups) * len(self.within)

    @property
    def condition(self) -> str | None:
        """What a certificate is conditional on."""
        if self.design is not None:
            return "the mean fitted by GLS"
        return "the fitted group means" if len(self.groups) > 1 else None

    def coefficients(self, precision: Matrix) -> tuple[Matrix, Matrix]:
        """Generalised least squares: a row β = (ZᵀKZ)⁻¹ZᵀKȳ for each group, and (ZᵀKZ)⁻¹."""
        if self.design is None or self.averages is None:
            raise TypeError("Only a mean with a design has coefficients.")
        root = np.linalg.cholesky(precision).T
        orthogonal, triangle = np.linalg.qr(root @ self.design)
        inverse = np.linalg.inv(triangle)
        return (inverse @ orthogonal.T @ root @ self.averages.T).T, inverse @ inverse.T

    def scatter(self, precision: Matrix) -> Matrix:
        """S about the mean that is likeliest for the given Σ⁻¹."""
        if self.design is None or self.averages is None:
            return self.within
        misfit = self.averages - self.coefficients(precision)[0] @ self.design.T
        weighted = np.sqrt(self.shares)[:, None] * misfit
        return self.within + weighted.T @ weighted


def free_mean(pilot: Pilot, zero: bool, groups: Any) -> Mean:
    """The sample mean, a known mean of zero, or a mean for each group."""
    if not zero and groups is None:
        return Mean(pilot.matrix)
    if zero and groups is not None:
        raise InputError("A mean that is known to be zero cannot differ by group.")
    if zero and pilot.table is None:  # a matrix that its owner has formed about zero
        return Mean(pilot.matrix, groups=())
    rows = _observations(pilot)
    if zero:
        return Mean(rows.T @ rows / len(rows), groups=())
    _require_same_order(groups, pilot.table and pilot.table.index)
    codes, names = level_codes(_group_labels(groups, len(rows)), "groups")
    counts = np.bincount(codes)
    averages = np.array([rows[codes == k].mean(axis=0) for k in range(len(names))])
    centred = rows - averages[codes]
    within = centred.T @ centred / len(rows)
    if flat := np.flatnonzero(within.diagonal() <= 1e-24 * pilot.matrix.diagonal()).tolist():
        named = columns_named(pilot.labels[j] for j in flat)
        raise InputError(f"There is no variation within the groups in {named}. Drop such columns.")
    return Mean(within, tuple(names), averages, counts / len(rows), codes)


def _require_same_order(groups: Any, index: Any) -> None:
    """Groups are matched by position, which pandas objects that were sorted apart would betray."""
    if index is None or not hasattr(groups, "loc") or index.equals(groups.index):
        return
    if index.isin(groups.index).all():
        raise InputError(
            "groups has other rows than the data that are used, or has them in another order. "
            "Drop incomplete rows first, and pass groups.loc[data.index]."
        )


def with_design(mean: Mean, pilot: Pilot, design: Any) -> Mean:
    """The same groups, each with a mean in the span of the design's columns."""
    named = named_columns(design, "term", "design")
    columns = np.column_stack(
        [
            as_numbers(values, "design")[order_of(labels, pilot.labels, "The design")]
            for values, labels in named.values()
        ]
    )
    if not np.isfinite(columns).all():
        raise InputError("The design or the times have missing or infinite values.")
    sizes = np.linalg.norm(columns, axis=0)
    if not sizes.all() or np.linalg.matrix_rank(columns / sizes) < len(sizes):
        raise InputError(
            "The terms of the mean are linearly dependent. Remove one, or lower the degree."
        )
    averages = _observations(pilot).mean(axis=0)[None] if mean.averages is None else mean.averages
    return replace(mean, averages=averages, design=columns, terms=tuple(named))


def polynomial(times: Vector, degree: int) -> dict[str, Vector]:
    """The terms of a polynomial growth curve."""
    names = {0: "intercept", 1: "time"}
    return {names.get(k, f"time^{k}"): times**k for k in range(min(degree, len(times)) + 1)}


def _observations(pilot: Pilot) -> Matrix:
    if pilot.table is None:
        raise InputError("A mean by group or by design needs the observations, not only a matrix.")
    rows = pilot.table.values
    scale = np.outer(pilot.deviations(), pilot.deviations())
    if not largest((np.cov(rows, rowvar=False, bias=True) - pilot.matrix) / scale) < 1e-8:
        raise InputError(
            "A model for the mean replaces the pilot by the scatter about that mean, so the pilot "
            "must be the sample covariance. For another pilot, subtract the mean beforehand."
        )
    return rows


def _group_labels(groups: Any, n: int) -> Any:
    if isinstance(groups, str):
        raise InputError(
            f"groups must hold one label a row, such as frame[{groups!r}]; only the command line "
            "and problem files take the name of a column."
        )
    if np.shape(groups) != (n,):
        raise InputError(
            f"groups must hold one label for each of the {n} rows used, but its shape is "
            f"{np.shape(groups)}. If rows are incomplete, drop them from both beforehand."
        )
    return groups
