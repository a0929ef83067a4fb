"""The lower bound of any model, from multipliers of its terms.

For all yₖ with Σ Aₖᵀyₖ = 0, the optimum is at least Σ ⟨yₖ, bₖ⟩ − fₖ*(yₖ). A solver's multipliers
miss that equation a little. A term whose conjugate is finite nearby, such as a square or log det,
takes up what is left. Where there is none, they are corrected by least squares, and moved
toward an interior point until they are feasible again (Jansson, Chaykin and Keil 2007).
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
# The room, in the least squares, of a multiplier that is free, beside those that are not.
_FREE = 1e3


class Dual(NamedTuple):
    """A feasible dual point and its value. The base's multiplier comes last.

    `terms` is the size of what cancels in the value.
    """

    value: float
    terms: float
    multipliers: list[Vector]


def dual_point(model: Model, x: Vector, multipliers: list[Vector]) -> Dual | None:
    """Near the given multipliers, if one is found. A poor x makes the bound weaker, never wrong."""
    if not all(np.isfinite(part).all() for part in (x, *multipliers)):
        return None
    search = _Search(model, x)
    found = map(search.evaluated, search.candidates(search.completed(multipliers)))
    return next((dual for dual in found if dual is not None), None)


class _Taker(NamedTuple):
    """A term that takes up the residual in some entries of x."""

    argument: Entries
    entries: Mask


class _Search:
    def __init__(self, model: Model, x: Vector) -> None:
        self._model, self._x, base = model, x, model.base
        whole = Entries(slice(0, model.layout.width))
        self._parts = [*model.parts, Part(base, whole)]
        self._sizes = [largest(part.map.at(x)) or 1.0 for part in self._parts]
        self._untaken, self._takers = np.ones(whole.size, dtype=bool), dict[int, _Taker]()
        # A square costs the second order of the residual, and a pair of bounds the first.
        self._assign(len(model.parts), whole, np.greater(base.weight, 0))
        for number, (term, argument) in enumerate(model.parts):
            if isinstance(argument, Entries) and self._untaken[argument.span].all():
                is_free = np.isinf(term.interior(argument.size, 1.0).room).all()
                self._assign(number, argument, is_free & np.all(argument.factors))
        self._assign(len(model.parts), whole, np.isfinite(base.lower) & np.isfinite(base.upper))

    def _assign(self, number: int, argument: Entries, entries: Mask | np.bool_) -> None:
        if (taken := self._untaken[argument.span] & entries).any():
            self._untaken[argument.span] &= ~taken
            earlier = self._takers[number].entries if number in self._takers else False
            self._takers[number] = _Taker(argument, taken | earlier)

    def completed(self, multipliers: list[Vector]) -> list[Vector]:
        """With a subgradient of the base near x. Any other would cost its error's first order."""
        force = self._model.force(multipliers)
        step = self._sizes[-1] / (largest(force) or 1.0)
        moved = self._x + step * force
        return [*multipliers, (moved - self._model.base.prox(moved, step)) / step]

    def _residual(self, multipliers: list[Vector]) -> Vector:
        return multipliers[-1] - self._model.force(multipliers[:-1])

    def candidates(self, guess: list[Vector]) -> Iterator[list[Vector]]:
        """Multipliers that meet the equation where no term takes it up, ever further inside."""
        if not self._untaken.any():
            yield guess
            return
        scale = 2 * max(map(largest, guess)) or 1.0
        interiors = [part.term.interior(part.map.size, scale) for part in self._parts]
        rooms = [np.minimum(interior.room, _FREE * scale) for interior in interiors]
        maps = [part.map._replace(offset=0 * part.map.offset) for part in self._parts]  # type: ignore[arg-type]
        normal = NormalEquations(self._model.layout, maps, [r**2 for r in rooms], self._untaken)

        def corrected(multipliers: list[Vector]) -> list[Vector]:
            for _ in range(2):
                change = normal.solve(self._residual(multipliers))
                every = zip(multipliers, rooms, maps, strict=True)
                multipliers = [y - room**2 * one.at(change) for y, room, one in every]
            return multipliers

        near = corrected(guess)
        if all(np.all(np.isinf(one.room) | np.equal(one.room, 0)) for one in interiors):
            yield near
            return
        pairs = zip(near, interiors, strict=True)
        centre = corrected([np.where(np.isinf(one.room), y, one.point) for y, one in pairs])
        moves = zip(guess, near, rooms, strict=True)
        share = max(largest((y - new) / np.where(room > 0, room, 1.0)) for y, new, room in moves)
        for weight in np.minimum(max(share, 1e-15) * 1.5 * 4.0 ** np.arange(7), 1.0):
            yield [y + weight * (inside - y) for y, inside in zip(near, centre, strict=True)]

    def evaluated(self, candidate: list[Vector]) -> Dual | None:
        """None if the multipliers cannot be both feasible and stationary."""
        multipliers, conjugates = list(candidate), [0.0] * len(candidate)

        def settle(number: int, y: Vector) -> None:
            term, size = self._parts[number].term, self._sizes[number]
            multipliers[number], conjugates[number] = term.conjugate(y, size)

        for number in (number for number in range(len(candidate)) if number not in self._takers):
            settle(number, multipliers[number])
        residual = self._residual(multipliers)
        for number, ((span, factors, _), entries) in self._takers.items():
            settle(number, multipliers[number] - entries * residual[span] / factors)
        residual = np.abs(self._residual(multipliers))
        if not largest(residual) <= _ROUNDING * self._largest_term(multipliers):
            return None
        pairs = zip(self._parts, multipliers, strict=True)
        terms = [float(np.sum(y * part.map.offset)) for part, y in pairs]
        terms += [self._model.constant, *(-value for value in conjugates)]
        terms.append(-float(residual @ np.abs(self._x)))
        size = float(np.abs(terms).sum() + np.abs(multipliers[-1]) @ np.abs(self._x))
        return Dual(sum(terms), size, multipliers) if np.isfinite(size) else None

    def _largest_term(self, multipliers: list[Vector]) -> float:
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
