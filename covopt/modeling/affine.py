"""Affine cvxpy expressions as maps. Arrays are flattened by columns."""

from collections.abc import Sequence
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Array, Indices
from covopt.core.declaration import Expression, Variable
from covopt.modeling.batching import summands
from covopt.modeling.expressions import applied, flat, is_stored_symmetric, numbered, value_of
from covopt.modeling.jacobians import (
    at_zero,
    jacobians,
    product_nonzeros,
    rearranging,
    selecting,
    sources,
)
from covopt.modeling.linearising import WeightedSum
from covopt.terms.maps import Affine, Entries, Layout, Map, stacked_maps, transposed
from covopt.terms.normal_equations import TooDenseError


class AffineReader:
    """Reads expressions as maps of x, which stacks all the entries of the given variables.

    The maps hold for every x whose symmetric variables are symmetric.
    """

    def __init__(self, variables: Sequence[Variable], most_nonzeros: float = np.inf) -> None:
        self._most_nonzeros = most_nonzeros
        ends = np.cumsum([variable.size for variable in variables])
        self.width = int(ends[-1])
        self._starts = {v.id: int(end) - v.size for v, end in zip(variables, ends, strict=True)}
        symmetric = filter(is_stored_symmetric, variables)
        self.layout = Layout(self.width, tuple(map(self.span, symmetric)))
        # The node is kept with its map, so that its id stays taken.
        self._maps: dict[int, tuple[Expression, Map]] = {}
        self._numbers: dict[tuple[int, ...], Array] = {}

    def span(self, variable: Variable) -> slice:
        return slice(self._starts[variable.id], self._starts[variable.id] + variable.size)

    def __call__(self, node: Expression) -> Affine:
        return self.map_of(node).sparse(self.width)

    def map_of(self, node: Expression) -> Map:
        """Without a matrix, where it needs none."""
        if id(node) not in self._maps:
            self._maps[id(node)] = node, self._read(node)
        return self._maps[id(node)][1]

    def stacked(self, nodes: Sequence[Expression]) -> Affine:
        """All their entries in turn. Neighbours that select from one array are read at once."""
        maps = []
        for _, group in groupby(map(self._selection, nodes), key=lambda found: id(found[0])):
            arrays, places = zip(*group, strict=True)
            chosen = np.concatenate(list(map(flat, places))).astype(np.int64)
            maps.append(self.map_of(arrays[0]).selected(chosen, self.width))
        return stacked_maps(maps, self.width)

    def _selection(self, node: Expression) -> tuple[Expression, Array]:
        """The array that the node's entries are picked from, and their places in it."""
        if isinstance(node, selecting()):
            array, places = self._selection(node.args[0])
            return array, applied(node, [places])
        if node.shape not in self._numbers:
            self._numbers[node.shape] = numbered(node.shape).astype(float)
        return node, self._numbers[node.shape]

    def _read(self, node: Expression) -> Map:
        import cvxpy as cp
        from cvxpy.atoms.affine.add_expr import AddExpression
        from cvxpy.atoms.affine.affine_atom import AffAtom
        from cvxpy.atoms.affine.binary_operators import DivExpression
        from cvxpy.atoms.affine.unary_operators import NegExpression

        if isinstance(node, cp.Variable):
            return Entries(self.span(node))
        if node.is_constant():
            return self._constant(flat(value_of(node, {})))
        if not isinstance(node, AffAtom):  # it is affine only because it is multiplied by zero
            return self._constant(np.zeros(node.size))
        if isinstance(node, NegExpression):
            return self.map_of(node.args[0]).scaled(-1.0)
        if isinstance(node, AddExpression):
            return self._sum(summands(node), node.shape)
        if isinstance(node, cp.multiply | DivExpression):
            inside, constant = node.args[::-1] if node.args[0].is_constant() else node.args
            factors = _flat_constant(constant, node.shape)
            factors = 1 / factors if isinstance(node, DivExpression) else factors
            return self._broadcast(inside, node.shape).scaled(factors)
        if isinstance(node, selecting()):
            return self._reordered(node) or self.stacked([node])
        if isinstance(node, rearranging()):
            return self.stacked(node.args).rows(sources(node))
        return self._row(node) if node.size == 1 and _has_product(node) else self._composed(node)

    def _constant(self, values: Array) -> Affine:
        return Affine(scipy.sparse.csr_array((len(values), self.width)), values)

    def _sum(self, terms: list[Expression], shape: tuple[int, ...]) -> Map:
        maps = [self._broadcast(term, shape) for term in terms if not term.is_constant()]
        constants = [_flat_constant(term, shape) for term in terms if term.is_constant()]
        total = reduce(self._added, maps)
        offset: Any = sum(constants, total.offset)
        return total._replace(offset=offset)

    def _added(self, one: Map, other: Map) -> Map:
        if isinstance(one, Entries) and isinstance(other, Entries) and one.span == other.span:
            return Entries(one.span, one.factors + other.factors, one.offset + other.offset)
        left, right = one.sparse(self.width), other.sparse(self.width)
        return Affine(left.matrix + right.matrix, left.offset + right.offset)

    def _broadcast(self, node: Expression, shape: tuple[int, ...]) -> Map:
        if node.shape == shape:
            return self.map_of(node)
        places: Indices = flat(np.broadcast_to(numbered(node.shape), shape))
        return self.map_of(node).selected(places, self.width)

    def _reordered(self, node: Expression) -> Map | None:
        """For an atom that keeps the order of the entries, or transposes a symmetric variable."""
        import cvxpy as cp
        from cvxpy.atoms.affine.wraps import Wrap

        (inside,) = node.args
        if isinstance(node, Wrap) or (isinstance(node, cp.reshape) and node.order == "F"):
            return self.map_of(inside)
        is_square = inside.ndim == 2 and inside.shape[0] == inside.shape[1]
        is_transpose = isinstance(node, cp.transpose) and (node.axes is None or node.axes[0] % 2)
        is_by_rows = isinstance(node, cp.reshape) and node.size in node.shape
        if is_square and (is_transpose or is_by_rows):
            found = self.map_of(inside)
            if isinstance(found, Entries) and found.span in self.layout.symmetric:
                return Entries(found.span, transposed(found.factors), transposed(found.offset))
        return None

    def _row(self, node: Expression) -> Affine:
        """Of a scalar, from the top down, which spares the Jacobians of its matrix products."""
        total, row = WeightedSum().add(node), np.zeros((1, self.width))
        for variable, slope in total.slopes.values():
            row[0, self.span(variable)] = flat(slope)
        return Affine(scipy.sparse.csr_array(row), np.array([total.constant]))

    def _composed(self, atom: Expression) -> Affine:
        """By the chain rule."""
        import cvxpy as cp

        if type(atom) is cp.MulExpression and product_nonzeros(*atom.args) > self._most_nonzeros:
            raise TooDenseError
        parts = [self(argument).mapped(jacobian) for argument, jacobian in jacobians(atom)]
        matrix = sum((part.matrix for part in parts[1:]), parts[0].matrix)
        return Affine(matrix, sum((part.offset for part in parts), at_zero(atom)))


def _flat_constant(node: Expression, shape: tuple[int, ...]) -> Any:
    """Broadcast to the shape; one number, if that is all there is to it."""
    value = value_of(node, {})
    if value.size == 1 or not any(value.strides):
        return float(value.flat[0])
    return flat(np.broadcast_to(value, shape))


def _has_product(node: Expression) -> bool:
    """Whether it multiplies two matrices somewhere."""
    import cvxpy as cp

    if node.is_constant():
        return False
    return (type(node) is cp.MulExpression and node.ndim == 2) or any(map(_has_product, node.args))
