"""Rewriting the other spellings of a term as the one that the compiler looks for."""

import numpy as np

from covopt.core.declaration import Expression
from covopt.modeling.atoms import is_euclidean_norm, is_square, square_divisor
from covopt.modeling.expressions import value_of
from covopt.modeling.pieces import NoTermError


def respelled(node: Expression) -> Expression:
    """An equal expression of the same shape."""
    import cvxpy as cp
    from cvxpy.atoms.atom import Atom
    from cvxpy.atoms.perspective import PerspectiveAtom

    if node.is_affine():
        return node
    # The arguments of these do not show all that they depend on.
    if not isinstance(node, Atom) or isinstance(node, PerspectiveAtom):
        raise NoTermError(type(node).__name__)
    arguments = list(map(respelled, node.args))
    if any(new is not old for new, old in zip(arguments, node.args, strict=True)):
        node = node.copy(arguments)
    for rule in (_without_abs, _as_sum_of_squares, _as_max_norm, _factored):
        if (found := rule(node)) is not None:
            node = found if found.shape == node.shape else cp.reshape(found, node.shape, order="F")
    return node


def _without_abs(atom: Expression) -> Expression | None:
    """A square or norm of |x| is that of x."""
    import cvxpy as cp

    inside, *others = atom.args
    is_even = square_divisor(atom) or is_euclidean_norm(atom) or isinstance(atom, cp.norm_inf)
    if is_even and isinstance(inside, cp.abs):
        return atom.copy([inside.args[0], *others])
    if is_even and isinstance(inside, cp.reshape) and isinstance(inside.args[0], cp.abs):
        return atom.copy([inside.copy(inside.args[0].args), *others])
    return None


def _as_sum_of_squares(atom: Expression) -> Expression | None:
    """From a squared norm, a sum of squared norms, or a sum of squared entries."""
    import cvxpy as cp

    inside = atom.args[0]
    if is_square(atom) and is_euclidean_norm(inside):
        return cp.quad_over_lin(inside.args[0], 1.0, inside.axis, inside.keepdims)
    if atom.size > 1:
        is_sum = isinstance(atom, cp.Sum) and is_square(inside)
        return cp.quad_over_lin(inside.args[0], 1.0, atom.axis, atom.keepdims) if is_sum else None
    if is_euclidean_norm(inside) and (divisor := square_divisor(atom)):
        return cp.quad_over_lin(inside.args[0], divisor)
    if isinstance(atom, cp.Sum) and (divisor := square_divisor(inside)):
        return cp.quad_over_lin(inside.args[0], divisor)
    return None


def _as_max_norm(atom: Expression) -> Expression | None:
    """From the maximum of all absolute values."""
    import cvxpy as cp

    if isinstance(atom, cp.max) and atom.size == 1 and isinstance(atom.args[0], cp.abs):
        return cp.norm_inf(cp.vec(atom.args[0].args[0], order="F"))
    return None


def _factored(atom: Expression) -> Expression | None:
    """xᵀPx as ±‖Fx‖², where F is diagonal if P is."""
    import cvxpy as cp

    if not (isinstance(atom, cp.QuadForm) and atom.args[0].is_affine()):
        return None
    sign = 1 if atom.is_convex() else -1
    x, matrix = cp.vec(atom.args[0], order="F"), sign * np.atleast_2d(value_of(atom.args[1], {}))
    if np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()):
        return sign * cp.sum_squares(cp.multiply(np.sqrt(np.maximum(matrix.diagonal(), 0)), x))
    values, vectors = np.linalg.eigh(matrix)
    return sign * cp.sum_squares((vectors * np.sqrt(np.maximum(values, 0))).T @ x)
