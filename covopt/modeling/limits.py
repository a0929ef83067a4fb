"""Recognising constraints that are limits on single entries, however they are spelled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Array, Matrix
from covopt.core.declaration import Constraint, Expression, Variable
from covopt.modeling.atoms import is_euclidean_norm, square_divisor
from covopt.modeling.batching import batched
from covopt.modeling.expressions import value_of
from covopt.modeling.priced import Rows
from covopt.modeling.pricing import is_affine_in, priced


class Limits(NamedTuple):
    """lower ≤ X ≤ upper, with infinities where there is none."""

    lower: Matrix
    upper: Matrix

    def mirrored(self) -> "Limits":
        """With each pair held to the limits of both its entries."""
        return Limits(np.maximum(self.lower, self.lower.T), np.minimum(self.upper, self.upper.T))

    def beyond(self, other: "Limits", variable: Variable) -> list[Constraint]:
        """The limits that are tighter than the other's, in cvxpy."""
        below, above = self.lower > other.lower, self.upper < other.upper
        equal = (self.lower == self.upper) & (below | above)
        below, above = below & ~equal, above & ~equal
        return [
            *([variable[equal] == self.lower[equal]] if equal.any() else []),
            *([variable[below] >= self.lower[below]] if below.any() else []),
            *([variable[above] <= self.upper[above]] if above.any() else []),
        ]


def limits_of(constraints: Sequence[Constraint], variable: Variable) -> Limits | None:
    """The limits that the constraints amount to; None if they tie entries together."""
    try:
        rows = [row for constraint in batched(constraints) for row in as_rows(constraint)]
    except NotRowsError:
        return None
    if not all(is_affine_in(row, variable) for row in rows):
        return None
    lower, upper = np.full(variable.shape, -np.inf), np.full(variable.shape, np.inf)
    for part in priced(rows, variable, [np.zeros(row.shape) for row in rows]):
        if not (isinstance(part, Rows) and part.on_one_entry().all()):
            return None
        below, above = part.limits()
        lower, upper = np.maximum(lower, below), np.minimum(upper, above)
    return Limits(lower, upper)


class NotRowsError(Exception):
    """The constraint is curved."""


def as_rows(constraint: Constraint) -> list[Constraint]:
    """The affine constraints that a maximum, an absolute value or the like stands for.

    They have the units of the original, so that their multipliers add up to its own.
    """
    import cvxpy as cp

    if isinstance(constraint, cp.constraints.Inequality) and not constraint.expr.is_affine():
        return _at_most(constraint.expr, 1, np.zeros(()))
    return [constraint]


def _at_most(node: Expression, sign: int, limit: Array) -> list[Constraint]:
    """sign·node ≤ limit as affine inequalities."""
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression
    from cvxpy.atoms.atom import Atom

    if node.is_affine():
        return [sign * node <= limit]
    if not isinstance(node, Atom):
        raise NotRowsError
    varying = [argument for argument in node.args if not argument.is_constant()]
    constants = [value_of(argument, {}) for argument in node.args if argument.is_constant()]
    inside, is_one_number = varying[0], np.ptp(limit) == 0
    if isinstance(node, NegExpression):
        return _at_most(inside, -sign, limit)
    if isinstance(node, AddExpression) and len(varying) == 1:
        return _at_most(inside, sign, limit - sign * sum(constants))
    if isinstance(node, cp.multiply):
        return _scaled_at_most(inside, sign * constants[0], limit)
    if isinstance(node, DivExpression):
        return _scaled_at_most(inside, sign / constants[0], limit)
    if isinstance(node, cp.maximum | cp.minimum):
        return [row for argument in node.args for row in _at_most(argument, sign, limit)]
    is_zero_sum = isinstance(node, cp.Sum) and (sign * inside).is_nonneg() and not limit.any()
    if (isinstance(node, cp.max | cp.min) and is_one_number) or is_zero_sum:
        return _at_most(inside, sign, limit.max())
    if isinstance(node, cp.abs):
        return _within(inside, limit)
    is_norm = isinstance(node, cp.norm1) or is_euclidean_norm(node) or square_divisor(node)
    if (isinstance(node, cp.norm_inf) and is_one_number) or (is_norm and not limit.any()):
        return _within(inside, limit.max())
    raise NotRowsError


def _scaled_at_most(node: Expression, factors: Array, limit: Array) -> list[Constraint]:
    """factors ∘ node ≤ limit, for factors of one sign."""
    import cvxpy as cp

    if np.ptp(np.sign(factors)) or not factors.all():
        raise NotRowsError
    sizes = np.abs(factors if np.ptp(factors) else factors.max())
    rows = _at_most(node, int(np.sign(factors.max())), limit / sizes)
    if sizes.ndim and any(row.shape != node.shape for row in rows):
        raise NotRowsError
    return [cp.multiply(sizes, row.expr) <= 0 for row in rows]


def _within(node: Expression, limit: Array) -> list[Constraint]:
    """|node| ≤ limit, without the side that the node's sign makes idle."""
    signs = [1] if node.is_nonneg() else [-1] if node.is_nonpos() else [1, -1]
    return [row for sign in signs for row in _at_most(node, sign, limit)]
