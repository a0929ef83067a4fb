"""Added affine constraints as a linear term, so that a problem's own dual bound still applies."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix, semidefinite, symmetric_part
from covopt.core.declaration import Constraint, Declaration, as_list, evaluable


@dataclass(frozen=True, eq=False)
class Tilt:
    """⟨matrix, X⟩ + constant, which is at most zero wherever the added constraints hold.

    So the minimum of the objective plus any non-negative multiple of it, without those
    constraints, bounds the minimum with them.
    """

    matrix: Matrix | float
    constant: float

    def __bool__(self) -> bool:
        return self is not NO_TILT

    def at(self, solution: Matrix) -> float:
        return self.constant + float(np.sum(self.matrix * solution)) if self else 0.0


NO_TILT = Tilt(0.0, 0.0)


def is_priceable(declaration: Declaration) -> bool:
    """Whether every added constraint is an affine equation, inequality or matrix inequality."""
    import cvxpy as cp

    kinds = (cp.constraints.Equality, cp.constraints.Inequality, cp.PSD)
    return all(
        isinstance(constraint, kinds)
        and constraint.expr.is_affine()
        and constraint.expr.ndim <= 2
        and all(variable is declaration.variable for variable in constraint.variables())
        for constraint in declaration.added_constraints()
    )


def tilt_of(declaration: Declaration, duals: Mapping[str, Any]) -> Tilt:
    """The added constraints weighted by their multipliers, once those are in their dual cones."""
    import cvxpy as cp

    variable, total = declaration.variable, cp.sum(0 * declaration.variable)
    for name, weights in declaration.weights.items():
        given = as_list(duals.get(name, []))
        for constraint, weight, dual in zip(
            declaration.members(name), weights, given, strict=False
        ):
            price = _price(constraint, np.reshape(dual, constraint.shape) / weight)
            total += cp.sum(cp.multiply(price, constraint.expr))
    variable.save_value(np.zeros(variable.shape))
    total = evaluable(total)
    slope = total.grad[variable]
    slope = np.reshape(slope.toarray() if hasattr(slope, "toarray") else slope, variable.shape, "F")
    return Tilt(symmetric_part(slope) if variable.is_symmetric() else slope, float(total.value))


def _price(constraint: Constraint, dual: Matrix) -> Matrix:
    import cvxpy as cp

    if isinstance(constraint, cp.PSD):
        return -semidefinite(dual)
    return np.maximum(dual, 0) if isinstance(constraint, cp.constraints.Inequality) else dual
