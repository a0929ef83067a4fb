"""Merging the squares, absolute values and rows of a model.

What acts on a single entry goes into the base term. The rest has a term for each kind.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Indices, Mask, Vector
from covopt.terms.entrywise import Entrywise
from covopt.terms.maps import Affine, Entries, Layout, Map, stacked_maps
from covopt.terms.model import Part


class Singles(NamedTuple):
    """The rows that are factor·x[place] + offset, which `chosen` marks among all."""

    chosen: Mask | slice
    places: Indices | slice
    factors: Any
    offsets: Any

    @property
    def levels(self) -> Vector:
        """The value of its entry at which each row is zero."""
        return np.asarray(-self.offsets / self.factors + 0.0)

    def add(self, values: Any, total: Vector) -> None:
        """Add each row's value to the total of its entry."""
        if isinstance(self.places, slice):
            total[self.places] += values
        else:
            np.add.at(total, self.places, np.asarray(values, dtype=float))


class _Limit(NamedTuple):
    """Where the multipliers of one set of rows are found."""

    size: int
    singles: Singles
    is_equation: bool
    others: Mask
    start: int


class Separable:
    """Collects the pieces; `finish` gives the terms."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self.constant = layout, 0.0
        self.slope, self._weight, self._pull, self._level = np.zeros((4, layout.width))
        self._lower, self._upper = np.full(layout.width, -np.inf), np.full(layout.width, np.inf)
        self._squares: list[tuple[Singles, Any]] = []
        # By the field of `Entrywise` that their weights are for.
        self._penalties: dict[str, list[tuple[Map, Vector]]] = defaultdict(list)
        self._rows: list[tuple[Affine, bool]] = []
        self._limits: dict[Any, _Limit] = {}
        self._row_count = 0

    def _split(self, argument: Map, centred: bool = False) -> tuple[Singles, Mask]:
        """The rows on one entry, with `centred` only those without an offset; and the others."""
        if isinstance(argument, Entries) and not (centred and np.any(argument.offset)):
            whole = Singles(slice(None), argument.span, argument.factors, argument.offset)
            return whole, np.zeros(0, dtype=bool)
        matrix, offset = argument.sparse(self._layout.width)
        chosen = np.diff(matrix.indptr) == 1
        chosen &= (offset == 0) | (not centred)
        first = matrix.indptr[:-1][chosen]
        return Singles(chosen, matrix.indices[first], matrix.data[first], offset[chosen]), ~chosen

    def _keep(self, argument: Map, others: Mask, name: str, weights: Vector) -> None:
        """Keep the rows that do not go into the base term, unless they have no weight."""
        if others.any() and (kept := np.flatnonzero(others & (weights > 0))).size:
            is_all = isinstance(argument, Entries) and len(kept) == argument.size
            rows = argument if is_all else argument.selected(kept, self._layout.width)
            self._penalties[name].append((rows, weights[kept]))

    def add_squares(self, argument: Map, weights: Vector) -> None:
        """½ Σ weights·argument²."""
        singles, others = self._split(argument)
        own = weights[singles.chosen]
        singles.add(own * singles.factors**2, self._weight)
        singles.add(-own * singles.factors * singles.offsets, self._pull)
        self._squares.append((singles, own))
        self._keep(argument, others, "weight", weights)

    def add_magnitudes(self, argument: Map, weights: Vector) -> None:
        """Σ weights·|argument|."""
        singles, others = self._split(argument, centred=True)
        singles.add(weights[singles.chosen] * np.abs(singles.factors), self._level)
        self._keep(argument, others, "level", weights)

    def add_rows(self, key: Any, argument: Map, is_equation: bool) -> None:
        """argument ≤ 0, or = 0."""
        rows = argument.sparse(self._layout.width)
        singles, others = self._split(rows)
        # A constant row that holds says nothing, and neither does an infinite limit.
        holds = (rows.offset == 0) | ((rows.offset < 0) & (not is_equation))
        others &= ((np.diff(rows.matrix.indptr) > 0) | ~holds) & (rows.offset > -np.inf)
        for sign, limits, tighten in (1, self._upper, np.minimum), (-1, self._lower, np.maximum):
            side = is_equation | (sign * singles.factors > 0)
            tighten.at(limits, np.asarray(singles.places)[side], singles.levels[side])
        self._limits[key] = _Limit(rows.size, singles, is_equation, others, self._row_count)
        if others.any():
            self._rows.append((rows.rows(np.flatnonzero(others)), is_equation))
            self._row_count += int(others.sum())

    def finish(self) -> tuple[Entrywise, list[Part]]:
        """The base and the other terms. That of the rows, if there is one, comes last."""
        return self._base(), [*self._penalty_parts(), *self._row_parts()]

    def _base(self) -> Entrywise:
        """Merging the squares leaves a constant, which is added to `constant`."""
        layout = self._layout
        slope, weight, pull, level = (
            layout.symmetrised(part) if part.any() else 0.0
            for part in (self.slope, self._weight, self._pull, self._level)
        )
        target = pull / np.where(np.greater(weight, 0), weight, 1.0) if self._squares else 0.0
        for singles, weights in self._squares:
            rest = singles.factors * np.broadcast_to(target, layout.width)[singles.places]
            self.constant += float(np.sum(weights * (rest + singles.offsets) ** 2)) / 2
        base = Entrywise(weight=weight, target=target, slope=slope, level=level)
        if not self._limits:
            return base
        lower = np.maximum(self._lower, layout.mirrored(self._lower))
        upper = np.minimum(self._upper, layout.mirrored(self._upper))
        return replace(base, lower=lower, upper=upper)

    def _penalty_parts(self) -> Iterator[Part]:
        """One for each whole variable, and one for all the sparse rows of a kind."""
        for name, pairs in self._penalties.items():
            whole = [(rows, weights) for rows, weights in pairs if isinstance(rows, Entries)]
            sparse = [(rows, weights) for rows, weights in pairs if isinstance(rows, Affine)]
            yield from (Part(Entrywise(**{name: weights}), rows) for rows, weights in whole)
            if sparse:
                maps, every = zip(*sparse, strict=True)
                term = Entrywise(**{name: np.concatenate(every)})
                yield Part(term, stacked_maps(maps, self._layout.width))

    def _row_parts(self) -> Iterator[Part]:
        if self._rows:
            maps, are_equations = zip(*self._rows, strict=True)
            lower = np.repeat(np.where(are_equations, 0.0, -np.inf), [rows.size for rows in maps])
            yield Part(Entrywise(lower=lower, upper=0.0), stacked_maps(maps, self._layout.width))

    def multipliers(self, base: Entrywise, normal: Vector, of_rows: Vector) -> dict[Any, Vector]:
        """By key. Rows that set the same limit on an entry share its multiplier equally."""
        if not self._limits:
            return {}
        binding, shares = {}, np.zeros(self._layout.width)
        limits = np.where(normal > 0, base.upper, base.lower)
        for key, limit in self._limits.items():
            singles = limit.singles
            is_pushed = limit.is_equation | (singles.factors * normal[singles.places] > 0)
            binding[key] = is_pushed & (singles.levels == limits[singles.places])
            singles.add(binding[key], shares)
        each = normal / np.maximum(self._layout.symmetrised(shares), 0.5)
        found: dict[Any, Vector] = {}
        for key, (size, singles, _, others, start) in self._limits.items():
            found[key] = np.zeros(size)
            found[key][singles.chosen] = binding[key] * each[singles.places] / singles.factors
            found[key][others] = of_rows[start : start + int(others.sum())]
        return found
