"""Atoms that have a term of their own.

A recogniser takes a cvxpy atom with affine arguments, and its weights in the objective. It returns
a term with its argument, whose entries the term sees flattened by columns; or None.
"""

import numpy as np

from covopt._utils.arrays import Array
from covopt.core import registry
from covopt.core.declaration import Expression
from covopt.modeling.atoms import is_symmetric, square_divisor
from covopt.modeling.expressions import flat, value_of
from covopt.terms.entrywise import Huber, Logarithm, MaxNorm
from covopt.terms.spectral import MatrixSquare
from covopt.terms.term import Term

Found = tuple[Term, Expression] | None


@registry.terms.register("huber")
def huber(atom: Expression, weights: Array) -> Found:
    from cvxpy.atoms.elementwise.huber import HuberAtom

    if not isinstance(atom, HuberAtom):
        return None
    return Huber(flat(weights), float(atom.M.value)), atom.args[0]


@registry.terms.register("logarithm")
def logarithm(atom: Expression, weights: Array) -> Found:
    import cvxpy as cp

    if type(atom) is not cp.log or not weights.all():
        return None
    return Logarithm(-flat(weights)), atom.args[0]


@registry.terms.register("max-norm")
def max_norm(atom: Expression, weights: Array) -> Found:
    import cvxpy as cp

    is_whole = isinstance(atom, cp.norm_inf) and atom.size == 1
    return (MaxNorm(weights.item()), atom.args[0]) if is_whole else None


@registry.terms.register("matrix-square")
def matrix_square(atom: Expression, weights: Array) -> Found:
    """‖CZ‖² or ‖ZC‖² for a symmetric Z. As a sparse map, the product would have p³ entries."""
    import cvxpy as cp

    divisor = square_divisor(atom)
    if not divisor or atom.size > 1 or type(atom.args[0]) is not cp.MulExpression:
        return None
    left, right = atom.args[0].args
    constant, inside = (left, right) if left.is_constant() else (right.T, left)
    if constant.ndim > 2 or not is_symmetric(inside):
        return None
    factor = np.atleast_2d(value_of(constant, {}))
    return MatrixSquare(2 * weights.item() / divisor * factor.T @ factor), inside
