"""The lower bound of any model, from multipliers of its terms.

For all yₖ with Σ Aₖᵀyₖ = 0, the optimum is at least Σ ⟨yₖ, bₖ⟩ − fₖ*(yₖ). A solver's multipliers miss
that equation a little. A term whose conjugate is finite nearby, such as a square or log det, takes
up what is left. Where there is none, they are corrected by least squares, and moved toward an
interior point until they are feasible again (Jansson, Chaykin and Keil 2007).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Mask, Vector, inner, largest
from covopt.terms.maps import Entries
from covopt.terms.model import Model, Part
from covopt.terms.normal_equations import NormalEquations

# What is left of the equation must be below this share of its terms, which is their rounding.
_ROUNDING = 1e-12
# The weight in the least squares of a multiplier that is free, beside those that are not.
_FREE = 1e3


class Dual(NamedTuple):
    """A feasible dual point and its value. The base's multiplier comes last."""

    value: float
    # The size of what cancels in the value.
    terms: float
    multipliers: list[Vector]


def dual_point(model: Model, x: Vector, multipliers: list[Vector]) -> Dual | None:
    """Near the given multipliers, if one is found. x gives only the scale of the entries."""
    if not all(np.isfinite(y).all() for y in multipliers):
        return None
    search = _Search(model, x)
    guess = [*multipliers, search.base_multiplier(model.force(multipliers))]
    for candidate in search.candidates(guess):
        if (dual := search.evaluated(candidate)) is not None:
            return dual
    return None


class _Search:
    def __init__(self, model: Model, x: Vector) -> None:
        self._model, self._x = model, x
        width = model.layout.width
        self._parts = [*model.parts, Part(model.base, Entries(slice(0, width)))]
        self._sizes = [largest(part.map.at(x)) or 1.0 for part in self._parts]
        # Each entry of x has at most one term to take up its residual: the first that is free there.
        self._left = np.ones(width, dtype=bool)
        self._takers: dict[int, Mask] = {}
        self._assign(-1, np.greater(model.base.weight, 0))
        for number, part in enumerate(model.parts):
            if (
                isinstance(part.map, Entries)
                and np.all(part.map.factors)
                and self._left[part.map.span].all()
            ):
                is_free = np.isinf(part.term.interior(part.map.size, 1.0).room).all()
                self._assign(number, is_free)
        if model.base.has_bounds:
            self._assign(-1, np.isfinite(model.base.lower) & np.isfinite(model.base.upper))

    def _assign(self, number: int, entries: Mask | np.bool_) -> None:
        number %= len(self._parts)
        span = self._parts[number].map.span  # type: ignore[union-attr]
        if (taken := self._left[span] & entries).any():
            self._takers[number] = taken | self._takers.get(number, False)
            self._left[span] &= ~taken

    def base_multiplier(self, force: Vector) -> Vector:
        """A subgradient at x, near the force. Any other would cost the first order of its error."""
        base, step = self._model.base, self._sizes[-1] / (largest(force) or 1.0)
        moved = self._x + step * force
        return (moved - base.prox(moved, step)) / step

    def _residual(self, multipliers: list[Vector]) -> Vector:
        return multipliers[-1] - self._model.force(multipliers[:-1])

    def candidates(self, guess: list[Vector]) -> Iterator[list[Vector]]:
        if not self._left.any():
            yield guess
            return
        scale = 2 * max(largest(y) for y in guess) or 1.0
        interiors = [part.term.interior(part.map.size, scale) for part in self._parts]
        rooms = [np.minimum(interior.room, _FREE * scale) for interior in interiors]
        maps, weights = [part.map for part in self._parts], [room**2 for room in rooms]
        normal = NormalEquations(self._model.layout, maps, weights, self._left)

        def corrected(multipliers: list[Vector]) -> list[Vector]:
            for _ in range(2):
                change = normal.solve(self._residual(multipliers))
                multipliers = [
                    y - weight * (one.at(change) - one.offset)
                    for y, weight, one in zip(multipliers, weights, maps, strict=True)
                ]
            return multipliers

        near = corrected(guess)
        pairs = list(zip(guess, near, rooms, strict=True))
        share = max(largest((y - new) / np.where(room > 0, room, 1.0)) for y, new, room in pairs)
        if all(np.all(np.isinf(interior.room) | (interior.room == 0)) for interior in interiors):
            yield near
            return
        points = [
            np.where(np.isinf(one.room), y, one.point)
            for y, one in zip(near, interiors, strict=True)
        ]
        centre = corrected(points)
        for weight in np.minimum(max(share, 1e-15) * 1.5 * 4.0 ** np.arange(7), 1.0):
            yield [y + weight * (inside - y) for y, inside in zip(near, centre, strict=True)]

    def evaluated(self, candidate: list[Vector]) -> Dual | None:
        """None if the multipliers cannot be both feasible and stationary."""
        multipliers, values = list(candidate), {}
        base = len(self._parts) - 1
        order = [number for number in range(base + 1) if number not in self._takers]
        for number in order:
            multipliers[number], values[number] = self._conjugate(number, multipliers[number])
        residual = self._residual(multipliers)
        for number, taken in self._takers.items():
            span, factors, _ = self._parts[number].map
            multipliers[number] = multipliers[number] - taken * residual[span] / factors
            multipliers[number], values[number] = self._conjugate(number, multipliers[number])
        if largest(self._residual(multipliers)) > _ROUNDING * self._terms(multipliers):
            return None
        pairs = zip(self._parts, multipliers, strict=True)
        terms = [float(np.sum(y * part.map.offset)) for part, y in pairs]
        terms += [self._model.constant, *(-value for value in values.values())]
        value, size = (
            sum(terms),
            float(np.abs(terms).sum() + np.abs(multipliers[-1]) @ np.abs(self._x)),
        )
        return Dual(value, size, multipliers) if np.isfinite(value) else None

    def _conjugate(self, number: int, y: Vector) -> tuple[Vector, float]:
        return self._parts[number].term.conjugate(y, self._sizes[number])

    def _terms(self, multipliers: list[Vector]) -> float:
        """The largest term of the equation."""
        pairs = zip(self._parts, multipliers, strict=True)
        sizes = [largest(y * np.sqrt(part.map.row_squares())) for part, y in pairs]
        return max(*sizes, largest(np.asarray(self._model.base.force)))


def overshoot(model: Model, x: Vector, dual: Dual) -> float:
    """Multiplier times violation: what the objective may have gained by leaving the sets."""
    total = float(np.abs(dual.multipliers[-1]) @ np.abs(x - model.base.project(x)))
    for part, y in zip(model.parts, dual.multipliers, strict=False):
        z = part.map.at(x)
        if (inside := part.term.project(z)) is not z:
            total += abs(inner(y, z - inside))
    return total
