"""Affine and quadratic cvxpy expressions as sparse matrices. Arrays are flattened by columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Array, Indices, Vector
from covopt.core.declaration import Expression, Variable
from covopt.modeling.expressions import applied, dense, value_of


class Affine(NamedTuple):
    """matrix @ x + offset."""

    matrix: Any
    offset: Vector

    def mapped(self, left: Any) -> "Affine":
        return Affine(scipy.sparse.csr_array(left @ self.matrix), left @ self.offset)

    def rows(self, chosen: Indices) -> "Affine":
        """The chosen entries; −1 stands for a zero."""
        picked = Affine(self.matrix[np.maximum(chosen, 0)], self.offset[np.maximum(chosen, 0)])
        return picked.scaled(chosen >= 0) if chosen.min(initial=0) < 0 else picked

    def scaled(self, factors: Array) -> "Affine":
        """Each entry times its factor."""
        matrix = self.matrix.copy()
        matrix.data *= np.repeat(factors, np.diff(matrix.indptr))
        matrix.eliminate_zeros()
        return Affine(matrix, factors * self.offset)


def stacked_maps(maps: Sequence[Affine], width: int) -> Affine:
    if len(maps) == 1:
        return maps[0]
    matrix = scipy.sparse.vstack([scipy.sparse.csr_array((0, width)), *(m.matrix for m in maps)])
    return Affine(matrix.tocsr(), np.concatenate([np.zeros(0), *(m.offset for m in maps)]))


class AffineReader:
    """Reads expressions as maps of x, which stacks all the entries of the given variables."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        ends = np.cumsum([variable.size for variable in variables])
        self.width = int(ends[-1])
        self._starts = {v.id: int(end) - v.size for v, end in zip(variables, ends, strict=True)}
        # The node is kept with its map, so that its id stays taken.
        self._known: dict[int, tuple[Expression, Affine]] = {}

    def __call__(self, node: Expression) -> Affine:
        if id(node) not in self._known:
            self._known[id(node)] = node, self._read(node)
        return self._known[id(node)][1]

    def _read(self, node: Expression) -> Affine:
        import cvxpy as cp
        from cvxpy.atoms.affine.add_expr import AddExpression
        from cvxpy.atoms.affine.binary_operators import DivExpression
        from cvxpy.atoms.affine.unary_operators import NegExpression

        if isinstance(node, cp.Variable):
            matrix = scipy.sparse.eye_array(node.size, self.width, k=self._starts[node.id])
            return Affine(matrix.tocsr(), np.zeros(node.size))
        if node.is_constant():
            return Affine(scipy.sparse.csr_array((node.size, self.width)), flat(value_of(node, {})))
        if isinstance(node, NegExpression):
            return Affine(-self(node.args[0]).matrix, -self(node.args[0]).offset)
        if isinstance(node, AddExpression):
            parts = [self._spread(argument, node.shape) for argument in node.args]
            varying = [part.matrix for part in parts if part.matrix.nnz] or [parts[0].matrix]
            return Affine(sum(varying[1:], varying[0]), sum(part.offset for part in parts))
        if isinstance(node, cp.multiply | DivExpression):
            inside, constant = node.args[::-1] if node.args[0].is_constant() else node.args
            factors = flat(np.broadcast_to(value_of(constant, {}), node.shape))
            is_division = isinstance(node, DivExpression)
            return self._spread(inside, node.shape).scaled(1 / factors if is_division else factors)
        if isinstance(node, _rearranging()):
            return self._rearranged(node)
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


def weighted_atoms(expression: Expression) -> tuple[Expression, list[tuple[Array, Expression]]]:
    """A scalar as an affine part plus Σ ⟨weights, atom⟩ over its outermost atoms that are not affine."""
    import cvxpy as cp
    from cvxpy.atoms.affine.affine_atom import AffAtom

    atoms: list[tuple[Variable, Expression]] = []

    def with_stand_ins(node: Expression) -> Expression:
        if node.is_affine():
            return node
        if isinstance(node, AffAtom):
            return node.copy([with_stand_ins(argument) for argument in node.args])
        atoms.append((cp.Variable(node.shape), node))
        return atoms[-1][0]

    outer = with_stand_ins(expression)
    if not atoms:
        return expression, []
    stand_ins = [stand_in for stand_in, _ in atoms]
    known = {stand_in.id for stand_in in stand_ins}
    others = [variable for variable in outer.variables() if variable.id not in known]
    slopes = dense(AffineReader([*stand_ins, *others])(outer).matrix)[0]
    weights = np.split(slopes, np.cumsum([stand_in.size for stand_in in stand_ins]))
    zeros = {id(stand_in): cp.Constant(np.zeros(stand_in.shape)) for stand_in in stand_ins}
    pairs = zip(weights, atoms, strict=False)
    return outer.tree_copy(zeros), [
        (w.reshape(atom.shape, order="F"), atom) for w, (_, atom) in pairs
    ]


def quadratic(expression: Expression, read: AffineReader) -> tuple[Any, Vector, float]:
    """P, q and c such that the expression is ½xᵀPx + qᵀx + c."""
    affine, atoms = weighted_atoms(expression)
    hessian = scipy.sparse.csr_array((read.width, read.width))
    slope, constant = dense(read(affine).matrix)[0], float(read(affine).offset[0])
    for weights, atom in atoms:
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
    if isinstance(atom, cp.quad_over_lin):
        if atom.axis is not None and not atom.keepdims:
            weights = np.expand_dims(weights, atom.axis)
        weights = weights / value_of(atom.args[1], {})
    return scipy.sparse.diags_array(flat(np.broadcast_to(weights, inside.shape)))
