"""Single affine atoms as matrices. Arrays are flattened by columns."""

from functools import cache
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Vector
from covopt.core.declaration import Expression
from covopt.modeling.expressions import applied, flat, numbered, value_of


@cache
def selecting() -> tuple[Any, ...]:
    """The atoms that pick entries of their one argument."""
    import cvxpy as cp
    from cvxpy.atoms.affine import diag, index, promote, wraps

    return (
        *(index.index, index.special_index, cp.reshape, cp.transpose, cp.upper_tri),
        *(diag.diag_mat, promote.Promote, cp.broadcast_to, wraps.Wrap),
    )


@cache
def rearranging() -> tuple[Any, ...]:
    """The atoms whose entries are those of their arguments, or zero."""
    from cvxpy.atoms.affine import concatenate, diag, hstack, vstack

    return *selecting(), diag.diag_vec, hstack.Hstack, vstack.Vstack, concatenate.Concatenate


def sources(atom: Expression) -> Indices:
    """The place of each of a rearranging atom's entries in its stacked arguments; −1 for a zero."""
    starts = np.cumsum([1, *(argument.size for argument in atom.args)])
    numbers = [start + numbered(a.shape) for start, a in zip(starts, atom.args, strict=False)]
    return np.asarray(flat(applied(atom, numbers)), dtype=np.int64) - 1


def at_zero(atom: Expression) -> Vector:
    """The value where the arguments that vary are zero."""
    zeros = [value_of(a, {}) if a.is_constant() else np.zeros(a.shape) for a in atom.args]
    return np.ravel(applied(atom, zeros), order="F")


def jacobians(atom: Expression) -> list[tuple[Expression, Any]]:
    """Each argument that varies, with the atom's sparse derivative in it."""
    import cvxpy as cp

    if isinstance(atom, cp.Sum):
        return [(atom.args[0], _sum_jacobian(atom))]
    if type(atom) is cp.MulExpression and all(1 <= part.ndim <= 2 for part in atom.args):
        return [_product_jacobian(*atom.args)]
    return _differentiated(atom)


def product_nonzeros(left: Expression, right: Expression) -> float:
    """Of the Jacobian of a matrix product."""
    constant, other = (left, right) if left.is_constant() else (right, left)
    value = constant.value
    nonzeros = value.nnz if scipy.sparse.issparse(value) else np.count_nonzero(value)
    return float(nonzeros * other.size / (left.shape[-1] if left.ndim else 1))


def _sum_jacobian(atom: Expression) -> Any:
    (inside,) = atom.args
    kept = np.zeros(inside.shape, dtype=bool).any(axis=atom.axis, keepdims=True).shape
    rows = flat(np.broadcast_to(numbered(kept), inside.shape))
    ones = np.ones(inside.size), (rows, np.arange(inside.size))
    return scipy.sparse.csr_array(ones, (atom.size, inside.size))


def _product_jacobian(left: Expression, right: Expression) -> tuple[Expression, Any]:
    """vec(AX) = (I ⊗ A) vec X and vec(XB) = (Bᵀ ⊗ I) vec X."""
    kron, identity = scipy.sparse.kron, scipy.sparse.eye_array
    if left.is_constant():
        factor = _as_sparse(left.value, (-1, left.shape[-1]))
        return right, kron(identity(right.size // right.shape[0]), factor, "csr")
    factor = _as_sparse(right.value, (right.shape[0], -1))
    return left, kron(factor.T, identity(left.size // left.shape[-1]), "csr")


def _differentiated(atom: Expression) -> list[tuple[Expression, Any]]:
    """By cvxpy, at stand-ins for the arguments."""
    import cvxpy as cp

    stand_ins = [
        cp.Constant(value_of(part, {}))
        if part.is_constant()
        else cp.Variable(part.shape, value=np.zeros(part.shape))
        for part in atom.args
    ]
    gradients = atom.copy(stand_ins).grad
    return [
        (part, _as_sparse(gradients[stand_in], (part.size, atom.size)).T)
        for part, stand_in in zip(atom.args, stand_ins, strict=True)
        if not part.is_constant()
    ]


def _as_sparse(matrix: Any, shape: tuple[int, int]) -> Any:
    return scipy.sparse.csr_array(matrix.reshape(shape) if np.ndim(matrix) else [[matrix]])
