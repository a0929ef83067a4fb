"""Bringing cvxpy expressions that were written in the user's units to unit scale.

Sizes are found by evaluating them at a few well-scaled matrices.
"""

from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Array, Matrix, largest
from covopt.core.declaration import Constraint, Declaration, Expression, Variable
from covopt.core.instance import Units, power_of_two
from covopt.modeling.expressions import value_of


class Probed(NamedTuple):
    """The well-scaled matrix in cvxpy, and the natural size of its entries."""

    matrix: Variable
    sizes: Matrix


def balanced_additions(declaration: Declaration, units: Units) -> Declaration:
    """The declaration with the user's additions at unit scale, for conic solvers."""
    probed = Probed(declaration.variable, units.entry_sizes())
    constraints, weights = dict(declaration.constraints), dict(declaration.weights)
    for name in weights:
        pairs = [balanced_constraint(member, probed) for member in declaration.members(name)]
        members, weights[name] = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        constraints[name] = members if isinstance(constraints[name], list | tuple) else members[0]
    terms = {id(term): balanced(term, probed) for term in declaration.penalties}
    objective = declaration.objective.tree_copy(terms) if terms else declaration.objective
    return Declaration(declaration.variable, objective, constraints, weights)


def balanced_constraint(constraint: Constraint, variable: Probed) -> tuple[Constraint, Array]:
    """An equivalent constraint that a unit change of the variable moves by about one, and the
    factor that it was multiplied by."""
    import cvxpy as cp

    weight = _unit_weight(constraint, variable)
    arguments = [cp.multiply(weight, balanced(arg, variable)) for arg in constraint.args]
    # Leaving out the identity gives it a new one: the user may hand in one object twice.
    return type(constraint)(*arguments, *constraint.get_data()[:-1]), weight


def balanced(expression: Expression, variable: Probed) -> Expression:
    """The same function, with each homogeneous atom f(x) written as sᵈ f(x/s).

    cvxpy gives every such atom an auxiliary variable, which would otherwise have the user's units.
    """
    if expression.is_affine():
        return expression
    arguments = [balanced(argument, variable) for argument in expression.args]
    degree = _degree(expression)
    if degree is None:
        return expression.copy(arguments)
    size = max(largest(_samples(argument, variable)) for argument in arguments[: degree[1]])
    size = float(1 / _reciprocal(np.array(size)))
    arguments[: degree[1]] = [argument / size for argument in arguments[: degree[1]]]
    return size ** degree[0] * expression.copy(arguments)


def _degree(atom: Expression) -> tuple[float, int | None] | None:
    """The degree of homogeneity, and in how many leading arguments (None for all)."""
    import cvxpy as cp

    norms = (cp.abs, cp.norm1, cp.norm_inf, cp.Pnorm, cp.normNuc, cp.sigma_max)
    extremes = (cp.max, cp.min, cp.maximum, cp.minimum, cp.sum_largest, cp.lambda_max)
    if isinstance(atom, (*norms, *extremes, cp.GeoMean)):
        return 1.0, None
    if isinstance(atom, cp.quad_over_lin | cp.QuadForm | cp.MatrixFrac):
        return 2.0, 1
    if isinstance(atom, cp.Power):
        return float(atom.p.value), 1
    return None


def _unit_weight(constraint: Constraint, variable: Probed) -> Array:
    import cvxpy as cp

    def spread(expression: Expression) -> Any:
        with np.errstate(invalid="ignore"):
            return np.ptp(_samples(expression, variable), axis=0)

    if isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        sizes = spread(constraint.expr).diagonal()
        constant = np.abs(_samples(constraint.expr, variable)[0].diagonal())
        root = np.sqrt(_reciprocal(np.where(sizes > 0, sizes, constant)))
        return np.outer(root, root)
    if isinstance(constraint, cp.constraints.cones.Cone):
        return _reciprocal(np.max([spread(argument).max() for argument in constraint.args]))
    return _reciprocal(spread(constraint.expr))


def _reciprocal(size: Array) -> Array:
    usable = np.isfinite(size) & (size > 0)
    return 1 / power_of_two(np.where(usable, size, 1.0))


def _samples(expression: Expression, variable: Probed) -> Array:
    values = {other.id: np.ones(other.shape) for other in expression.variables()}
    matrices = (probe * variable.sizes for probe in _probes(variable.matrix.shape[0]))
    return np.array([value_of(expression, values | {variable.matrix.id: m}) for m in matrices])


def _probes(p: int) -> list[Matrix]:
    rng = np.random.default_rng(0)
    factors = [size * rng.standard_normal((p, 2)) for size in (0.2, 0.4, 0.5, 0.6, 0.7)]
    return [np.diag(rng.uniform(0.5, 1.5, p)) + factor @ factor.T for factor in factors]
