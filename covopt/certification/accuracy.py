"""From a gap to a bound on every entry, and to the pairs that are proved zero or nonzero."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Mask, Matrix, Vector, largest, semidefinite, symmetric_part
from covopt.certification.curvature import Curvature, LogDeterminant, Minimiser
from covopt.modeling.priced import Priced, Rows

# Constraints may move by this much a variable, to make up for the rounding of the large ones.
_MOVE = 1e-12
# In multiples of tol: how far binding constraints may move for their multipliers to be exact.
SETTLED = 10


class Enclosure(NamedTuple):
    """Each |Xᵢⱼ − X*ᵢⱼ| ≤ radiusᵢⱼ, if the constraints have `moved` by so much."""

    radius: Matrix | float
    gap: float
    moved: float


class Pattern(NamedTuple):
    """The entries that are proved zero at the optimum, and those that are proved nonzero."""

    zero: Mask
    nonzero: Mask


@dataclass(frozen=True, eq=False)
class Accuracy:
    """What a primal and a dual point prove about the optimum of a strongly convex problem.

    `difference` is the objective less the lower bound. `own_violation` is that of the problem's
    own constraints, and `deviations` holds √Xᵢᵢ.
    """

    curvature: Curvature
    added: Sequence[Priced]
    solution: Matrix
    deviations: Vector
    objective: float
    difference: float
    own_violation: float
    tol: float

    @cached_property
    def _sizes(self) -> Matrix:
        return np.outer(self.deviations, self.deviations)

    @cached_property
    def _constraints(self) -> list[Priced]:
        floor = self.curvature.floor
        own = [replace(floor, multiplier=semidefinite(floor.multiplier))] if floor else []
        return [*own, *self.added]

    @cached_property
    def rounding(self) -> float:
        """How much of the difference may be due to the arithmetic."""
        return 8 * EPS * self._terms

    @cached_property
    def _terms(self) -> float:
        terms = abs(self.objective) + self.curvature.objective_terms(self.deviations)
        return terms + sum(float((c.force_terms() * self._sizes).sum()) for c in self.added)

    @cached_property
    def _gap(self) -> float:
        """The difference, with all that may hide a part of it."""
        overshoot = sum(added.overshoot(self.solution, self._sizes) for added in self.added)
        return abs(self.difference) + self.rounding + self.own_violation * self._terms + overshoot

    def error_bound(self) -> tuple[float, float]:
        """A bound on |Xᵢⱼ − X*ᵢⱼ| / √(XᵢᵢXⱼⱼ), and how far the constraints moved for it."""
        if not np.isfinite(self.difference):
            return np.inf, 0.0
        bound = self.curvature.error_bound(self._gap, self.deviations)
        if bound <= np.sqrt(self.tol) or not self._may_sharpen:
            return bound, 0.0
        radius, _, moved = self._by_minimiser
        sharper = largest(radius / self._sizes)
        return (sharper, moved) if sharper < bound and moved <= self.tol else (bound, 0.0)

    @property
    def _may_sharpen(self) -> bool:
        """Without constraints, log det's minimiser gives the same gap, less its rounding."""
        is_same = not self._constraints and isinstance(self.curvature, LogDeterminant)
        return not is_same or self.rounding > self._gap / 10

    @cached_property
    def _by_minimiser(self) -> Enclosure:
        """X is near the Lagrangian's minimiser X̂, and X̂ near X* as far as it is complementary.

        That subtracts no objectives, so it keeps the digits that small variables need.
        """
        constraints, sizes = self._constraints, self._sizes
        move = min(_MOVE * max(len(sizes), 10), self.tol) / 2
        found = self._minimiser(constraints)
        distance = np.abs(found.matrix - self.solution)
        # Where X̂ differs from X only by the rounding of its own terms, it is X.
        terms = sum((constraint.force_terms() for constraint in constraints), 0 * sizes)
        rounding = 64 * EPS * self.curvature.minimiser_terms(terms)
        is_same = distance <= np.maximum(rounding, move * sizes)
        centre = np.where(is_same, self.solution, found.matrix)
        distance = np.where(is_same, np.minimum(distance, move * sizes), distance)
        gap = found.gap + sum(c.complementarity(centre, sizes, move) for c in constraints)
        violation = max((c.violation(centre, sizes) for c in constraints), default=0.0)
        moved = violation + 2 * move * any(c.multiplier.any() for c in constraints)
        radius = distance + self.curvature.radius(gap, centre) + (violation + 4 * EPS) * sizes
        return Enclosure(radius, gap, moved)

    def _force(self, constraints: Sequence[Priced]) -> Matrix:
        return symmetric_part(sum((c.force() for c in constraints), np.zeros(self._sizes.shape)))

    def _minimiser(self, constraints: Sequence[Priced]) -> Minimiser:
        return self.curvature.minimiser(self._force(constraints), self.solution)

    def _enclosure(self) -> Enclosure:
        plain = Enclosure(self.curvature.radius(self._gap, self.solution), self._gap, 0.0)
        if not self._may_sharpen or self._by_minimiser.moved > self.tol:
            return plain
        return min(plain, self._by_minimiser, key=lambda one: largest(one.radius / self._sizes))

    def pattern(self) -> Pattern:
        if not np.isfinite(self.difference):
            return Pattern(*np.zeros((2, *self.solution.shape), dtype=bool))
        enclosure = self._enclosure()
        nonzero = np.abs(self.solution) > enclosure.radius
        return Pattern(self._zeros(enclosure) & ~nonzero, nonzero)

    def _zeros(self, enclosure: Enclosure) -> Mask:
        """Those that are fixed, and those where the pull on a zero is within its level."""
        curvature, sizes, constraints = self.curvature, self._sizes, self._constraints
        lower, upper, coupling = _limits_and_rest(constraints, sizes.shape)
        fixed: Mask = np.isinf(curvature.levels) | ((lower == 0) & (upper == 0))
        reach = largest(enclosure.radius / sizes) + enclosure.moved + _MOVE
        if not curvature.is_entrywise:
            is_free = not any(c.reach(self.solution, sizes, reach).any() for c in constraints)
            return fixed | self._minimiser([]).zeros if is_free else fixed
        pull, margin = curvature.pull_at_zero(self._force(constraints), enclosure.gap)
        tied = sum((c.reach(self.solution, sizes, reach) for c in coupling), 0 * fixed) > 0
        tied |= tied.T
        if tied.any() and (settled := self._settled()) is not None:
            # The multipliers are exact for the moved constraints; the radius is a further margin.
            active, gap = settled
            pull, margin = curvature.pull_at_zero(self._force(active), max(gap, enclosure.gap))
            pull = pull + self._force(_limits_and_rest(active, sizes.shape)[2])
            margin = margin + tied * enclosure.radius * curvature.stiffness()
            tied[:] = False
        return fixed | (held_at_zero(pull, margin, curvature.levels, lower, upper) & ~tied)

    def _settled(self) -> tuple[list[Priced], float] | None:
        """Multipliers that are exact once the constraints move by 10·tol, and their gap."""
        level, sizes = SETTLED * self.tol / 2, self._sizes
        active = [c.active_part(self.solution, sizes, level) for c in self._constraints]
        found = self._minimiser(active)
        radius = np.abs(found.matrix - self.solution) + self.curvature.radius(found.gap, sizes)
        return (active, found.gap) if largest(radius / sizes) <= level else None


def held_at_zero(
    pull: Matrix, margin: Matrix | float, levels: Matrix | float, lower: Matrix, upper: Matrix
) -> Mask:
    """Where every pull within the margin is met by the ℓ1 level, or by a limit of zero."""
    cannot_rise = (pull + margin <= levels) | (upper == 0)
    cannot_fall = (pull - margin >= -levels) | (lower == 0)
    return np.asarray(cannot_rise & cannot_fall & (lower <= 0) & (upper >= 0))


def _limits_and_rest(
    constraints: Sequence[Priced], shape: tuple[int, ...]
) -> tuple[Matrix, Matrix, list[Priced]]:
    """The lower and upper limits on single entries, and the constraints that tie several."""
    lower, upper, rest = np.full(shape, -np.inf), np.full(shape, np.inf), []
    for constraint in constraints:
        if isinstance(constraint, Rows):
            below, above = constraint.limits()
            lower, upper = np.maximum(lower, below), np.minimum(upper, above)
            constraint = constraint.only(~constraint.on_one_entry())
        rest.append(constraint)
    return np.maximum(lower, lower.T), np.minimum(upper, upper.T), rest
