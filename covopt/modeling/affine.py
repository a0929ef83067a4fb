"""Affine cvxpy expressions as maps. Arrays are flattened by columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Indices
from covopt.core.declaration import Expression, Variable
from covopt.modeling.expressions import applied, value_of
from covopt.terms.maps import Affine, Entries, Map, stacked_maps
from covopt.terms.normal_equations import TooDenseError


class AffineReader:
    """Reads expressions as maps of x, which stacks all the entries of the given variables."""

    def __init__(self, variables: Sequence[Variable], most_nonzeros: float = np.inf) -> None:
        self._most_nonzeros = most_nonzeros
        ends = np.cumsum([variable.size for variable in variables])
        self.width = int(ends[-1])
        self._starts = {v.id: int(end) - v.size for v, end in zip(variables, ends, strict=True)}
        # The node is kept with its map, so that its id stays taken.
        self._known: dict[int, tuple[Expression, Affine]] = {}

    def span(self, variable: Variable) -> slice:
        return slice(self._starts[variable.id], self._starts[variable.id] + variable.size)

    def map_of(self, node: Expression) -> Map:
        """Without a matrix, where it needs none."""
        return self._entries(node) or self(node)

    def _entries(self, node: Expression) -> Entries | None:
        import cvxpy as cp
        from cvxpy.atoms.affine.add_expr import AddExpression
        from cvxpy.atoms.affine.binary_operators import DivExpression
        from cvxpy.atoms.affine.unary_operators import NegExpression

        if isinstance(node, cp.Variable):
            return Entries(self.span(node))
        varying = [argument for argument in node.args if not argument.is_constant()]
        if len(varying) != 1 or varying[0].size != node.size:
            return None
        is_same = isinstance(node, cp.reshape) and node.order == "F"
        kinds = NegExpression | AddExpression | cp.multiply | DivExpression
        if not (is_same or isinstance(node, kinds)) or not (inside := self._entries(varying[0])):
            return None
        span, factors, offset = inside
        constants = [_flat_constant(part, node.shape) for part in node.args if part.is_constant()]
        if is_same or isinstance(node, AddExpression):
            return Entries(span, factors, sum(constants, offset))
        factor = constants[0] if constants else -1.0
        factor = 1 / factor if isinstance(node, DivExpression) else factor
        return Entries(span, factors * factor, offset * factor if np.any(offset) else 0.0)

    def __call__(self, node: Expression) -> Affine:
        if id(node) not in self._known:
            self._known[id(node)] = node, self._read(node)
        return self._known[id(node)][1]

    def _read(self, node: Expression) -> Affine:
        import cvxpy as cp
        from cvxpy.atoms.affine.add_expr import AddExpression
        from cvxpy.atoms.affine.binary_operators import DivExpression
        from cvxpy.atoms.affine.unary_operators import NegExpression

        if entries := self._entries(node):
            return entries.sparse(self.width)
        if node.is_constant():
            return Affine(scipy.sparse.csr_array((node.size, self.width)), flat(value_of(node, {})))
        if isinstance(node, NegExpression):
            return Affine(-self(node.args[0]).matrix, -self(node.args[0]).offset)
        if isinstance(node, AddExpression):
            parts = [self._spread(argument, node.shape) for argument in node.args]
            varying = [part.matrix for part in parts if part.matrix.nnz] or [parts[0].matrix]
            return Affine(
                sum(varying[1:], varying[0]), np.sum([part.offset for part in parts], axis=0)
            )
        if isinstance(node, cp.multiply | DivExpression):
            inside, constant = node.args[::-1] if node.args[0].is_constant() else node.args
            factors = flat(np.broadcast_to(value_of(constant, {}), node.shape))
            is_division = isinstance(node, DivExpression)
            return self._spread(inside, node.shape).scaled(1 / factors if is_division else factors)
        if isinstance(node, _rearranging()):
            return self._rearranged(node)
        if type(node) is cp.MulExpression and _product_size(*node.args) > self._most_nonzeros:
            raise TooDenseError
        parts = [
            self(a).mapped(j)
            for a, j in zip(node.args, _jacobians(node), strict=True)
            if j is not None
        ]
        zeros = [value_of(a, {}) if a.is_constant() else np.zeros(a.shape) for a in node.args]
        offset = sum((part.offset for part in parts), flat(applied(node, zeros)))
        return Affine(sum((part.matrix for part in parts[1:]), parts[0].matrix), offset)

    def _spread(self, node: Expression, shape: tuple[int, ...]) -> Affine:
        """Broadcast to a shape."""
        if node.shape == shape:
            return self(node)
        return self(node).rows(flat(np.broadcast_to(numbered(node.shape), shape)))

    def _rearranged(self, node: Expression) -> Affine:
        """An atom that only moves entries shows where they go, when it is given their numbers."""
        starts = np.cumsum([1, *(argument.size for argument in node.args)])
        numbers = [start + numbered(a.shape) for start, a in zip(starts, node.args, strict=False)]
        places = flat(applied(node, numbers)).astype(np.int64) - 1
        return stacked_maps([self(argument) for argument in node.args], self.width).rows(places)


def _flat_constant(node: Expression, shape: tuple[int, ...]) -> Any:
    """One number, if that is all there is to it."""
    from cvxpy.atoms.affine.promote import Promote

    value = value_of(node.args[0] if isinstance(node, Promote) else node, {})
    return (
        float(value.flat[0])
        if value.size == 1 or not any(value.strides)
        else flat(np.broadcast_to(value, shape))
    )


def _product_size(left: Expression, right: Expression) -> float:
    """The nonzeros of the product's Jacobian."""
    constant, other = (left, right) if left.is_constant() else (right, left)
    value = constant.value
    nonzeros = value.nnz if scipy.sparse.issparse(value) else np.count_nonzero(value)
    return float(nonzeros * other.size / (left.shape[-1] if left.ndim else 1))


def flat(array: Any) -> Any:
    return np.ravel(array, order="F")


def numbered(shape: tuple[int, ...]) -> Indices:
    """Each entry's place in the flattened array."""
    return np.arange(int(np.prod(shape))).reshape(shape, order="F")


def _rearranging() -> tuple[type, ...]:
    import cvxpy as cp
    from cvxpy.atoms.affine import concatenate, diag, hstack, index, promote, vstack, wraps

    return (
        *(index.index, index.special_index, cp.reshape, cp.transpose, cp.upper_tri, wraps.Wrap),
        *(diag.diag_mat, diag.diag_vec, promote.Promote, cp.broadcast_to),
        *(hstack.Hstack, vstack.Vstack, concatenate.Concatenate),
    )


def _jacobians(atom: Expression) -> list[Any]:
    """Of an affine atom in each argument; None for a constant one."""
    import cvxpy as cp

    if isinstance(atom, cp.Sum):
        (inside,) = atom.args
        axes = tuple(range(inside.ndim)) if atom.axis is None else atom.axis
        kept = np.zeros(inside.shape, dtype=bool).any(axis=axes, keepdims=True).shape
        rows = flat(np.broadcast_to(numbered(kept), inside.shape))
        ones = np.ones(inside.size), (rows, np.arange(inside.size))
        return [scipy.sparse.csr_array(ones, (atom.size, inside.size))]
    if type(atom) is cp.MulExpression and all(1 <= part.ndim <= 2 for part in atom.args):
        return _product_jacobians(*atom.args)
    # cvxpy differentiates the rest, at stand-ins for the arguments.
    arguments = [
        cp.Constant(value_of(part, {})) if part.is_constant() else cp.Variable(part.shape)
        for part in atom.args
    ]
    for argument in (part for part in arguments if not part.is_constant()):
        argument.value = np.zeros(argument.shape)
    gradients = atom.copy(arguments).grad
    return [
        None if part.is_constant() else _as_sparse(gradients[part], (part.size, atom.size)).T
        for part in arguments
    ]


def _as_sparse(matrix: Any, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array(
        matrix if scipy.sparse.issparse(matrix) else np.reshape(matrix, shape)
    )


def _product_jacobians(left: Expression, right: Expression) -> list[Any]:
    """vec(AX) = (I ⊗ A) vec X and vec(XB) = (Bᵀ ⊗ I) vec X."""
    kron, identity = scipy.sparse.kron, scipy.sparse.eye_array
    if left.is_constant():
        factor = _as_sparse(left.value, (-1, left.shape[-1]))
        return [None, kron(identity(right.size // right.shape[0]), factor, "csr")]
    factor = _as_sparse(right.value, (right.shape[0], -1))
    return [kron(factor.T, identity(left.size // left.shape[-1]), "csr"), None]
