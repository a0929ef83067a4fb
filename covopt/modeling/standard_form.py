"""A conic program as sparse matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Array, Matrix, Vector
from covopt.core.declaration import Expression, Variable
from covopt.modeling.affine import AffineReader
from covopt.modeling.cones import Cone, Membership
from covopt.modeling.expressions import flat, value_of
from covopt.modeling.linearising import WeightedSum, over_argument
from covopt.terms.maps import Affine, stacked_maps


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
        return cls(*_quadratic(objective, read), *rows, tuple(_blocks(members)))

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
    parts = read.stacked(member.parts)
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


def _quadratic(expression: Expression, read: AffineReader) -> tuple[Any, Vector, float]:
    """P, q and c such that the expression is ½xᵀPx + qᵀx + c."""
    total = WeightedSum().add(expression)
    hessian, constant = scipy.sparse.csr_array((read.width, read.width)), total.constant
    slope = np.zeros(read.width)
    for variable, weights in total.slopes.values():
        slope[read.span(variable)] = flat(weights)
    for weights, atom in total.atoms:
        inside, form = read(atom.args[0]), _form(weights, atom)
        hessian = hessian + 2 * inside.matrix.T @ form @ inside.matrix
        slope += 2 * inside.matrix.T @ (form @ inside.offset)
        constant += float(inside.offset @ (form @ inside.offset))
    return scipy.sparse.csr_array(hessian), slope, constant


def _form(weights: Array, atom: Expression) -> Any:
    """The M for which ⟨weights, atom⟩ = zᵀMz, where z is the atom's first argument."""
    import cvxpy as cp

    inside = atom.args[0]
    if isinstance(atom, cp.QuadForm):
        return weights.item() * scipy.sparse.csr_array(atom.args[1].value)
    if isinstance(atom, cp.MatrixFrac):
        inverse = weights.item() * np.linalg.inv(value_of(atom.args[1], {}))
        return scipy.sparse.kron(scipy.sparse.eye_array(inside.size // len(inverse)), inverse)
    divisor = value_of(atom.args[1], {}) if isinstance(atom, cp.quad_over_lin) else 1.0
    return scipy.sparse.diags_array(flat(over_argument(atom, weights) / divisor))
