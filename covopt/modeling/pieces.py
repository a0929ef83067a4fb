"""A declaration as pieces: weighted atoms and sets whose arguments are affine cvxpy expressions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from covopt._utils.arrays import Indices, Vector
from covopt.core.declaration import Constraint, Expression, Variable
from covopt.modeling.linearising import WeightedSum
from covopt.terms.term import Term


class NoTermError(Exception):
    """A part of the declaration has no term. The message names it."""


class Weighted(NamedTuple):
    """A function of the argument, with a weight for each entry or one in all."""

    argument: Expression
    weights: Any


class Norms(NamedTuple):
    """Euclidean norms of groups of consecutive entries. `levels` are weights or radii."""

    argument: Expression
    levels: Vector

    @property
    def sizes(self) -> Indices:
        return np.full(len(self.levels), self.argument.size // len(self.levels))


# Each set is a distinct object, under which its multiplier is looked up.
@dataclass(frozen=True, eq=False)
class Rows:
    """argument ≤ 0, or = 0."""

    argument: Expression
    is_equation: bool


@dataclass(frozen=True, eq=False)
class Semidefinite:
    """argument ⪰ 0."""

    argument: Expression


@dataclass(frozen=True, eq=False)
class Ball:
    """Each norm is at most its level."""

    norms: Norms


@dataclass(frozen=True, eq=False)
class Cones:
    """A constraint to second-order, exponential or power cones."""

    constraint: Constraint


Set: TypeAlias = Rows | Semidefinite | Ball | Cones
Kind = TypeVar("Kind", bound=Set)
# From the multipliers of the sets to that of one cvxpy constraint.
Readout: TypeAlias = Callable[[dict[Set, Any]], Any]


@dataclass
class Pieces:
    """The objective is the sum of all but `sets`. `variables` has the matrix first."""

    variables: dict[int, Variable]
    linear: WeightedSum = field(default_factory=WeightedSum)
    squares: list[Weighted] = field(default_factory=list)
    magnitudes: list[Weighted] = field(default_factory=list)
    group_norms: list[Norms] = field(default_factory=list)
    # With the `spectral_kind` of the atom.
    spectral: list[tuple[str, Weighted]] = field(default_factory=list)
    others: list[tuple[Term, Expression]] = field(default_factory=list)
    sets: list[Set] = field(default_factory=list)

    def add_variables(self, node: Expression | Constraint) -> None:
        self.variables |= {variable.id: variable for variable in node.variables()}

    def add_set(self, added: Set) -> Readout:
        self.sets.append(added)
        return lambda found: found[added]

    def sets_of(self, kind: type[Kind]) -> list[Kind]:
        return [one for one in self.sets if isinstance(one, kind)]

    def outside_matrix_inequalities(self) -> Iterator[Expression | Constraint]:
        """What all the other pieces depend on."""
        yield from (variable for variable, _ in self.linear.slopes.values())
        yield from (piece.argument for piece in (*self.squares, *self.magnitudes))
        yield from (norms.argument for norms in self.group_norms)
        yield from (piece.argument for _, piece in self.spectral)
        yield from (argument for _, argument in self.others)
        yield from (rows.argument for rows in self.sets_of(Rows))
        yield from (ball.norms.argument for ball in self.sets_of(Ball))
        yield from (cones.constraint for cones in self.sets_of(Cones))
