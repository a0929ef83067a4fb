"""Telling cvxpy's atoms apart, and reducing those without a term to cones."""

from typing import Any

import numpy as np

from covopt.core.declaration import Constraint, Expression
from covopt.modeling.expressions import is_stored_symmetric, magnitude_of, value_of
from covopt.modeling.pieces import NoTermError


def has_affine_arguments(atom: Expression) -> bool:
    return all(argument.is_affine() for argument in atom.args)


def is_square(atom: Expression) -> bool:
    """Whether it squares each entry."""
    import cvxpy as cp

    return isinstance(atom, cp.Power) and bool(atom.p.value == 2)


def square_divisor(atom: Expression) -> float | None:
    """The c > 0 for which the atom is squares, or sums of them, over c."""
    import cvxpy as cp

    if isinstance(atom, cp.quad_over_lin) and atom.args[1].is_constant():
        divisor = value_of(atom.args[1], {})
        return divisor.item() if divisor.size == 1 and divisor > 0 else None
    return 1.0 if is_square(atom) else None


def is_euclidean_norm(atom: Expression) -> bool:
    import cvxpy as cp

    return isinstance(atom, cp.Pnorm) and atom.p == 2


def by_group(atom: Expression) -> Expression:
    """The argument, reordered so that what goes into each entry of the atom is consecutive."""
    inside = atom.args[0]
    if atom.size in (1, inside.size):
        return inside
    if inside.ndim > 2:
        raise NoTermError("a norm along an axis of a tensor")
    return inside.T if np.ravel(atom.axis)[0] % 2 else inside


def spectral_kind(atom: Expression) -> str | None:
    """Which function of the eigenvalues it is: "log det", "largest", "nuclear" or "norm"."""
    import cvxpy as cp

    if isinstance(atom, cp.log_det) and atom.args[0].ndim == 2:  # of the symmetric part
        return "log det"
    kind = {cp.lambda_max: "largest", cp.normNuc: "nuclear", cp.sigma_max: "norm"}.get(type(atom))
    return kind if kind and is_symmetric(atom.args[0]) else None


def is_symmetric(affine: Expression) -> bool:
    """Whether it is so at a generic point, and hence everywhere."""
    if affine.ndim != 2 or affine.shape[0] != affine.shape[1]:
        return False
    rng, values = np.random.default_rng(0), {}
    for variable in affine.variables():
        noise = rng.random(variable.shape)
        values[variable.id] = noise + noise.T if is_stored_symmetric(variable) else noise
    matrix = value_of(affine, values)
    skew = np.abs(matrix - matrix.T)
    return not skew.any() or bool((skew <= 1e-13 * magnitude_of(affine, values)).all())


def in_cones(objective: Any, constraints: list[Constraint]) -> tuple[Expression, list[Constraint]]:
    """cvxpy's linear objective and conic constraints. The given constraints' images come last."""
    import cvxpy as cp
    from cvxpy.reductions import Dcp2Cone, EvalParams

    program = cp.Problem(cp.Minimize(objective), constraints)
    for reduction in (EvalParams(), Dcp2Cone()):
        program = reduction.apply(program)[0]
    return program.objective.expr, program.constraints
