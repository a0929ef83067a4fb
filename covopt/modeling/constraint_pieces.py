"""The pieces of a constraint. A curved one without a piece goes through cvxpy's cones."""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Vector
from covopt.core.declaration import Constraint, Expression, Variable
from covopt.modeling.atoms import (
    by_group,
    has_affine_arguments,
    in_cones,
    is_euclidean_norm,
    is_symmetric,
    spectral_kind,
    square_divisor,
)
from covopt.modeling.expressions import flat, unflat, value_of
from covopt.modeling.limits import NotRowsError, as_rows
from covopt.modeling.linearising import WeightedSum
from covopt.modeling.pieces import (
    Ball,
    Cones,
    Norms,
    NoTermError,
    Pieces,
    Readout,
    Rows,
    Semidefinite,
)
from covopt.modeling.spellings import respelled


class _LevelSet(NamedTuple):
    """factors ∘ (atom − limits) ≤ 0, with flat arrays."""

    atom: Expression
    factors: Vector
    limits: Vector


def attribute_constraints(variable: Variable) -> list[Constraint]:
    """What its attributes say, apart from symmetry."""
    used = np.ones(variable.shape, dtype=bool)
    if variable.attributes["diag"]:
        used = np.eye(variable.shape[0], dtype=bool)
    if variable.sparse_idx is not None:
        used[:] = False
        used[variable.sparse_idx] = True
    return [*variable.domain, *([] if used.all() else [variable[~used] == 0])]


def add_constraint(pieces: Pieces, constraint: Constraint) -> Readout:
    import cvxpy as cp

    pieces.add_variables(constraint)
    if isinstance(constraint, cp.constraints.Equality | cp.Zero):
        return pieces.add_set(Rows(constraint.expr, is_equation=True))
    if isinstance(constraint, cp.constraints.Inequality | cp.NonPos):
        return _add_nonpositive(pieces, constraint.expr)
    if isinstance(constraint, cp.NonNeg):
        return _add_nonpositive(pieces, -constraint.expr)
    if isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        return pieces.add_set(Semidefinite(constraint.expr))
    if isinstance(constraint, cp.SOC | cp.ExpCone | cp.PowCone3D | cp.PowConeND):
        return pieces.add_set(Cones(constraint))
    raise NoTermError(f"the cone of a {type(constraint).__name__} constraint")


def _add_nonpositive(pieces: Pieces, expression: Expression) -> Readout:
    if expression.is_affine():
        return pieces.add_set(Rows(expression, is_equation=False))
    convex = respelled(expression)
    readout = (
        _add_rows(pieces, convex)
        or _add_level_set(pieces, convex)
        or _add_eigenvalue_ratio(pieces, convex)
        or _add_by_cones(pieces, convex)
    )
    return lambda found: unflat(flat(readout(found)), expression.shape)


def _add_rows(pieces: Pieces, convex: Expression) -> Readout | None:
    """For absolute values, maxima and the like, whose rows' multipliers add up."""
    try:
        rows = as_rows(convex <= 0)
    except NotRowsError:
        return None
    if not rows or (convex.size > 1 and any(row.shape != convex.shape for row in rows)):
        return None
    readouts = [add_constraint(pieces, row) for row in rows]
    total = np.sum if convex.size == 1 else np.asarray
    return lambda found: sum(total(readout(found)) for readout in readouts)


def _add_by_cones(pieces: Pieces, convex: Expression) -> Readout:
    *auxiliary, outer = in_cones(0, [convex <= 0])[1]
    for constraint in auxiliary:
        add_constraint(pieces, constraint)
    return add_constraint(pieces, outer)


def _add_level_set(pieces: Pieces, convex: Expression) -> Readout | None:
    """For norms, an extreme eigenvalue or a matrix fraction below constants."""
    level = _level_set(convex, np.ones(convex.size), np.zeros(convex.size))
    if level is None or not has_affine_arguments(level.atom):
        return None
    atom, factors, limits = level
    readout = (
        _add_balls(pieces, atom, limits)
        or _add_eigenvalue_limit(pieces, atom, limits[0])
        or _add_fraction(pieces, atom, limits[0])
    )
    return None if readout is None else lambda found: readout(found) / factors


def _level_set(node: Expression, factors: Vector, offsets: Vector) -> _LevelSet | None:
    """factors ∘ node + offsets ≤ 0, if the node is one atom under entrywise arithmetic."""
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.affine_atom import AffAtom
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression

    if not isinstance(node, AffAtom):
        return _LevelSet(node, factors, -offsets / factors) if (factors > 0).all() else None
    varying = [argument for argument in node.args if not argument.is_constant()]
    if len(varying) != 1 or varying[0].size != node.size:
        return None
    values = (value_of(argument, {}) for argument in node.args if argument.is_constant())
    constants = [flat(np.broadcast_to(value, node.shape)) for value in values]
    if isinstance(node, AddExpression):
        return _level_set(varying[0], factors, offsets + factors * sum(constants))
    if isinstance(node, NegExpression):
        return _level_set(varying[0], -factors, offsets)
    if isinstance(node, cp.multiply):
        return _level_set(varying[0], factors * constants[0], offsets)
    if isinstance(node, DivExpression):
        return _level_set(varying[0], factors / constants[0], offsets)
    return _level_set(varying[0], factors, offsets) if node.size == 1 and not constants else None


def _add_balls(pieces: Pieces, atom: Expression, limits: Vector) -> Readout | None:
    divisor = square_divisor(atom)
    if not (divisor or is_euclidean_norm(atom)) or limits.min() <= 0:
        return None
    radii = np.sqrt(limits * divisor) if divisor else limits
    readout = pieces.add_set(Ball(Norms(by_group(atom), radii)))
    rates = divisor / (2 * radii) if divisor else 1.0
    return lambda found: readout(found) * rates


def _add_eigenvalue_limit(pieces: Pieces, atom: Expression, limit: float) -> Readout | None:
    signs = {"largest": [1], "norm": [1, -1]}.get(spectral_kind(atom) or "")
    if signs is None:
        return None
    (matrix,) = atom.args
    sides = [Semidefinite(limit * np.eye(matrix.shape[0]) - sign * matrix) for sign in signs]
    readouts = list(map(pieces.add_set, sides))
    return lambda found: sum(np.trace(readout(found)) for readout in readouts)


def _add_fraction(pieces: Pieces, atom: Expression, limit: float) -> Readout | None:
    """wᵀM⁻¹w ≤ c is M ⪰ wwᵀ/c, by the Schur complement."""
    import cvxpy as cp

    if not isinstance(atom, cp.MatrixFrac) or limit <= 0:
        return None
    vector, matrix = atom.args
    if not (vector.is_constant() and vector.size == matrix.shape[0] and is_symmetric(matrix)):
        return None
    w = flat(value_of(vector, {}))
    readout = pieces.add_set(Semidefinite(matrix - np.outer(w, w) / limit))
    return lambda found: w @ readout(found) @ w / limit**2


def _add_eigenvalue_ratio(pieces: Pieces, convex: Expression) -> Readout | None:
    """a·λ_max(A) + b·λ_max(B) + c ≤ 0 is A ⪯ (u − c/a)·I and b/a·B ⪯ −u·I, for some u."""
    import cvxpy as cp

    total = WeightedSum().add(convex) if convex.size == 1 else WeightedSum()
    if total.slopes or len(total.atoms) != 2:
        return None
    if not all(weight.all() and spectral_kind(atom) == "largest" for weight, atom in total.atoms):
        return None
    (a, A), (b, B) = ((weight.item(), atom.args[0]) for weight, atom in total.atoms)
    u = cp.Variable()
    readout = add_constraint(pieces, (u - total.constant / a) * np.eye(A.shape[0]) >> A)
    add_constraint(pieces, -u * np.eye(B.shape[0]) >> b / a * B)
    return lambda found: np.trace(readout(found)) / a
