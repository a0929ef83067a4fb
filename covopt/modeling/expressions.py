"""The values of cvxpy expressions, and the sizes of their terms."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import scipy

from covopt._utils.arrays import Array, Indices, Vector
from covopt.core.declaration import Expression, Variable

# Arrays by the `id` of their variable.
Values: TypeAlias = Mapping[int, Array]


def dense(value: Any) -> Array:
    return np.asarray(value.toarray() if scipy.sparse.issparse(value) else value, dtype=float)


def flat(array: Any) -> Any:
    """By columns, as in cvxpy."""
    return np.ravel(array, order="F")


def unflat(entries: Vector, shape: tuple[int, ...]) -> Array:
    return entries.reshape(shape, order="F")


def numbered(shape: tuple[int, ...]) -> Indices:
    """Each entry's place in the flattened array."""
    return np.arange(int(np.prod(shape))).reshape(shape, order="F")


def is_stored_symmetric(variable: Variable) -> bool:
    return any(variable.attributes[name] for name in ("symmetric", "PSD", "NSD", "diag"))


def value_of(expression: Expression, values: Values) -> Array:
    """The value, dense and in the declared shape, which cvxpy's own `value` not always is."""
    return dense(_evaluated(expression, values, lambda constant: constant, applied))


def magnitude_of(affine: Expression, sizes: Values) -> Array:
    """The sum of the absolute terms in each entry, if the variables have these sizes."""
    from cvxpy.atoms.affine.unary_operators import NegExpression

    def unsigned(atom: Expression, arguments: list[Any]) -> Any:
        return arguments[0] if isinstance(atom, NegExpression) else applied(atom, arguments)

    return dense(_evaluated(affine, sizes, abs, unsigned))


def _evaluated(
    node: Expression,
    values: Values,
    of_constant: Callable[[Any], Any],
    apply: Callable[[Expression, list[Any]], Any],
) -> Any:
    import cvxpy as cp

    if isinstance(node, cp.Variable):
        return values[node.id]
    if not node.args:
        return of_constant(node.value)
    if 0 in node.shape:
        return np.zeros(node.shape)
    if node.is_constant():
        return of_constant(applied(node, [value_of(argument, {}) for argument in node.args]))
    return apply(node, [_evaluated(part, values, of_constant, apply) for part in node.args])


def applied(atom: Expression, arguments: list[Any]) -> Array:
    """An atom at the given arguments; NaN outside its domain."""
    import cvxpy as cp
    from cvxpy.atoms.affine.promote import Promote

    if isinstance(atom, Promote):
        return np.broadcast_to(dense(arguments[0]).item(), atom.shape)
    # A large sparse factor of a matrix product must stay sparse.
    if type(atom) is not cp.MulExpression:
        arguments = list(map(dense, arguments))
    with np.errstate(all="ignore"):
        try:
            value = dense(atom.numeric(arguments))
        except (np.linalg.LinAlgError, ValueError):
            return np.full(atom.shape, np.nan)
    if value.size == atom.size:
        return value.reshape(atom.shape)
    return np.broadcast_to(value, atom.shape)
