"""A conic program as sparse matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt.core.declaration import Expression, Variable
from covopt.modeling.affine import Affine, AffineReader, quadratic, stacked_maps
from covopt.modeling.cones import Cone, Membership


class Block(NamedTuple):
    """The consecutive rows of some like `cones`."""

    cone: Cone
    rows: slice
    cones: int

    def of(self, vector: Vector) -> Matrix:
        """Its part of a vector, with one row a cone."""
        return vector[self.rows].reshape(self.cones, -1)


@dataclass(frozen=True, eq=False)
class StandardForm:
    """minimise ½xᵀPx + qᵀx + constant   subject to   Gx + h ∈ K,

    where K is the product of the blocks' cones. Its multiplier y lies in the dual cone, and at the
    optimum Px + q = Gᵀy.
    """

    P: Any
    q: Vector
    constant: float
    G: Any
    h: Vector
    blocks: tuple[Block, ...]

    @classmethod
    def of(
        cls, objective: Expression, members: Sequence[Membership], variables: Sequence[Variable]
    ) -> "StandardForm":
        read = AffineReader(variables)
        rows = stacked_maps([_rows(member, read) for member in members], read.width)
        return cls(*quadratic(objective, read), *rows, tuple(_blocks(members)))

    def objective(self, x: Vector) -> float:
        return float(x @ (self.P @ x / 2 + self.q)) + self.constant

    def row_scales(self, sizes: Vector) -> Vector:
        """The sum of the absolute terms in each row, if x has these sizes."""
        return np.asarray(abs(self.G) @ sizes + np.abs(self.h))

    def into_dual(self, y: Vector) -> Vector:
        return stacked([block.cone.into_dual(block.of(y)) for block in self.blocks])

    def magnitudes(self, y: Vector) -> Vector:
        return stacked([block.cone.magnitudes(block.of(y)) for block in self.blocks])

    def violation(self, s: Vector, scales: Vector) -> float:
        return max((b.cone.violation(b.of(s), b.of(scales)) for b in self.blocks), default=0.0)


def stacked(parts: Sequence[Matrix]) -> Vector:
    return np.concatenate([np.zeros(0), *map(np.ravel, parts)])


def _rows(member: Membership, read: AffineReader) -> Affine:
    """`Membership.packed` as a map."""
    parts = stacked_maps([read(part) for part in member.parts], read.width)
    one = parts.rows(member.places.ravel())
    if member.mirrors is member.places:
        return one
    other = parts.rows(member.mirrors.ravel())
    halves = np.broadcast_to(member.weights / 2, member.places.shape).ravel()
    return Affine(one.matrix + other.matrix, one.offset + other.offset).scaled(halves)


def _blocks(members: Sequence[Membership]) -> Iterator[Block]:
    start = 0
    for member in members:
        yield Block(member.cone, slice(start, start + member.places.size), len(member.places))
        start += member.places.size
