"""A declaration as pieces: weighted atoms and sets whose arguments are affine cvxpy expressions.

Spellings of one thing give the same piece. An atom without a piece goes through cvxpy's cones.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Array, Indices, Matrix, Vector
from covopt.core import registry
from covopt.core.declaration import Constraint, Declaration, Expression, Variable
from covopt.modeling.affine import flat, numbered
from covopt.modeling.expressions import value_of
from covopt.modeling.limits import NotRowsError, as_rows
from covopt.modeling.linearising import WeightedSum, over_argument
from covopt.terms.term import Term


class NoTermError(Exception):
    """A part of the declaration has no term. The message names it."""


class Weighted(NamedTuple):
    """A function of the argument, with a weight for each entry or one in all."""

    argument: Expression
    weights: Any


class Norms(NamedTuple):
    """Euclidean norms of groups: each row of `places` lists one. `levels` are weights or radii."""

    argument: Expression
    places: Indices
    levels: Vector


# Each set is a distinct object, under which its multiplier is looked up.
@dataclass(frozen=True, eq=False)
class Rows:
    """argument ≤ 0, or = 0."""

    argument: Expression
    is_equation: bool


@dataclass(frozen=True, eq=False)
class Semidefinite:
    argument: Expression


@dataclass(frozen=True, eq=False)
class Ball:
    norms: Norms


@dataclass(frozen=True, eq=False)
class Cones:
    constraint: Constraint


# From the multipliers of the sets to that of one cvxpy constraint.
Fold = Callable[[dict[Any, Any]], Any]


@dataclass
class Pieces:
    linear: WeightedSum = field(default_factory=WeightedSum)
    squares: list[Weighted] = field(default_factory=list)
    magnitudes: list[Weighted] = field(default_factory=list)
    group_norms: list[Norms] = field(default_factory=list)
    # By the field of `Spectral`, or the side of its band, that the weight is for.
    spectral: list[tuple[str, Weighted]] = field(default_factory=list)
    others: list[tuple[Term, Expression]] = field(default_factory=list)
    sets: list[Rows | Semidefinite | Ball | Cones] = field(default_factory=list)
    folds: dict[int, Fold] = field(default_factory=dict)
    variables: dict[int, Variable] = field(default_factory=dict)


def pieces_of(declaration: Declaration) -> Pieces:
    pieces = Pieces(variables={declaration.variable.id: declaration.variable})
    _add_objective(pieces, declaration.objective, 1.0)
    for constraint in declaration.all_constraints():
        pieces.folds[constraint.id] = _add_constraint(pieces, constraint)
    for variable in list(pieces.variables.values()):
        for constraint in attribute_constraints(variable):
            _add_constraint(pieces, constraint)
    return pieces


def attribute_constraints(variable: Variable) -> list[Constraint]:
    used = np.ones(variable.shape, dtype=bool)
    if variable.attributes["diag"]:
        used = np.eye(variable.shape[0], dtype=bool)
    if variable.sparse_idx is not None:
        used[:] = False
        used[variable.sparse_idx] = True
    return [*variable.domain, *([] if used.all() else [variable[~used] == 0])]


def _add_objective(pieces: Pieces, expression: Expression, weights: Any) -> None:
    pieces.variables |= {variable.id: variable for variable in expression.variables()}
    known = len(pieces.linear.atoms)
    atoms = pieces.linear.add(expression, weights).atoms[known:]
    del pieces.linear.atoms[known:]
    for own, atom in atoms:
        if own.any() and not _add_atom(pieces, atom, own):
            _add_by_cones(pieces, atom, own)


def _add_atom(pieces: Pieces, atom: Expression, weights: Array) -> bool:
    """False if it has no term."""
    import cvxpy as cp

    inside = atom.args[0]
    if isinstance(atom, cp.abs | cp.norm1) and inside.is_nonneg():
        _add_objective(pieces, inside, over_argument(atom, weights))
        return True
    if not all(argument.is_affine() for argument in atom.args):
        return False
    for name in registry.terms:
        if (found := registry.terms[name](atom, weights)) is not None:
            pieces.others.append(found)
            return True
    if isinstance(atom, cp.abs | cp.norm1):
        pieces.magnitudes.append(Weighted(inside, over_argument(atom, weights)))
    elif isinstance(atom, cp.maximum | cp.minimum) and len(atom.args) == 2:
        # max(a, b) = (a + b)/2 + |a − b|/2, and a minimum has a negative weight.
        pieces.linear.add(inside + atom.args[1], weights / 2)
        pieces.magnitudes.append(Weighted(inside - atom.args[1], np.abs(weights) / 2))
    elif (divisor := _square_divisor(atom)) is not None:
        pieces.squares.append(Weighted(inside, 2 * over_argument(atom, weights) / divisor))
    elif isinstance(atom, cp.Pnorm) and atom.p == 2:
        pieces.group_norms.append(Norms(inside, _groups(atom), flat(weights)))
    elif kind := _spectral_kind(atom):
        pieces.spectral.append((kind, Weighted(inside, abs(weights.item()))))
    else:
        return False
    return True


def _square_divisor(atom: Expression) -> float | None:
    """The c for which the atom is (a sum of) squares over c."""
    import cvxpy as cp

    if isinstance(atom, cp.quad_over_lin) and atom.args[1].is_constant():
        return float(value_of(atom.args[1], {}).item())
    return 1.0 if isinstance(atom, cp.Power) and atom.p.value == 2 else None


def _groups(atom: Expression) -> Indices:
    places = numbered(atom.args[0].shape)
    if atom.axis is None or places.ndim < 2:
        return flat(places)[None]  # type: ignore[no-any-return]
    if places.ndim > 2:
        raise NoTermError("a norm along an axis of a tensor")
    return places.T if atom.axis % 2 == 0 else places


def _spectral_kind(atom: Expression) -> str | None:
    import cvxpy as cp

    if isinstance(atom, cp.log_det):
        return "log_weight"
    if type(atom) is cp.lambda_max:
        return "largest"
    if isinstance(atom, cp.normNuc | cp.sigma_max) and is_symmetric(atom.args[0]):
        return "level" if isinstance(atom, cp.normNuc) else "norm"
    return None


def is_symmetric(affine: Expression) -> bool:
    """Whether it is so at a generic point, and hence everywhere."""
    if affine.ndim != 2 or affine.shape[0] != affine.shape[1]:
        return False
    rng, values = np.random.default_rng(0), {}
    for variable in affine.variables():
        noise = rng.random(variable.shape)
        values[variable.id] = noise + noise.T if is_stored_symmetric(variable) else noise
    matrix = value_of(affine, values)
    return bool((np.abs(matrix - matrix.T) <= 1e-13 * np.abs(matrix)).all())


def is_stored_symmetric(variable: Variable) -> bool:
    return any(variable.attributes[name] for name in ("symmetric", "PSD", "NSD", "diag"))


def _add_by_cones(pieces: Pieces, atom: Expression, weights: Array) -> None:
    import cvxpy as cp

    program = _in_cones(cp.Problem(cp.Minimize(cp.sum(cp.multiply(weights, atom)))))
    _add_objective(pieces, program.objective.expr, 1.0)
    for constraint in program.constraints:
        _add_constraint(pieces, constraint)


def _in_cones(program: Any) -> Any:
    from cvxpy.reductions import Dcp2Cone

    return Dcp2Cone().apply(program)[0]


def _add_constraint(pieces: Pieces, constraint: Constraint) -> Fold:
    import cvxpy as cp

    pieces.variables |= {variable.id: variable for variable in constraint.variables()}
    added: Rows | Semidefinite | Cones
    if isinstance(constraint, cp.constraints.Equality | cp.Zero):
        added = Rows(constraint.expr, True)
    elif isinstance(constraint, cp.constraints.Inequality | cp.NonPos | cp.NonNeg):
        expression = -constraint.expr if isinstance(constraint, cp.NonNeg) else constraint.expr
        if not expression.is_affine():
            return _add_curved(pieces, expression <= 0 if len(constraint.args) == 1 else constraint)
        added = Rows(expression, False)
    elif isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        added = Semidefinite(constraint.expr)
    elif isinstance(constraint, cp.SOC):
        added = Cones(constraint)
    else:
        raise NoTermError(f"the cone of a {type(constraint).__name__} constraint")
    pieces.sets.append(added)
    return lambda found: found[added]


def _add_curved(pieces: Pieces, constraint: Constraint) -> Fold:
    """expression ≤ 0, for a convex expression."""
    import cvxpy as cp

    expression = constraint.expr
    try:
        rows = as_rows(constraint)
    except NotRowsError:
        rows = []
    if rows and (expression.size == 1 or all(row.shape == expression.shape for row in rows)):
        folds = [_add_constraint(pieces, row) for row in rows]
        total = np.sum if expression.size == 1 else np.asarray
        return lambda found: sum(total(fold(found)) for fold in folds)
    if expression.size == 1 and (fold := _add_level_set(pieces, WeightedSum().add(expression))):
        return fold
    *auxiliary, outer = _in_cones(cp.Problem(cp.Minimize(0), [constraint])).constraints
    for other in auxiliary:
        _add_constraint(pieces, other)
    return _add_constraint(pieces, outer)


def _add_level_set(pieces: Pieces, total: WeightedSum) -> Fold | None:
    """A norm, an extreme eigenvalue or a matrix fraction below a constant; or a condition number."""
    import cvxpy as cp

    atoms = [(weights.item(), atom) for weights, atom in total.atoms if atom.size == 1]
    is_plain = all(argument.is_affine() for _, atom in atoms for argument in atom.args)
    if (
        total.slopes
        or len(atoms) != len(total.atoms)
        or not is_plain
        or min(atoms, key=lambda a: a[0])[0] <= 0
    ):
        return None
    kinds = [_spectral_kind(atom) for _, atom in atoms]
    (weight, atom), inside = atoms[0], atoms[0][1].args[0]
    limit = -total.constant / weight
    if kinds in (["largest"], ["norm"], ["largest", "largest"]):
        identity = np.eye(inside.shape[0])
        u = cp.Variable() if len(atoms) == 2 else 0.0
        sides = [(limit + u) * identity - inside]
        sides += [limit * identity + inside] if kinds == ["norm"] else []
        folds = [_add_constraint(pieces, side >> 0) for side in sides]
        for other, second in atoms[1:]:
            below = -u * np.eye(second.args[0].shape[0]) - other / weight * second.args[0]
            _add_constraint(pieces, below >> 0)
        return lambda found: sum(np.trace(fold(found)) for fold in folds) / weight
    if len(atoms) > 1 or limit <= 0:
        return None
    if isinstance(atom, cp.MatrixFrac) and inside.is_constant() and inside.size == inside.shape[0]:
        return _add_fraction(
            pieces, value_of(inside, {}).reshape(-1, 1), atom.args[1], weight, limit
        )
    divisor = _square_divisor(atom)
    if divisor is None and not (isinstance(atom, cp.Pnorm) and atom.p == 2):
        return None
    radius = limit if divisor is None else np.sqrt(limit * divisor)
    ball = Ball(Norms(inside, np.arange(inside.size)[None], np.array([radius])))
    pieces.sets.append(ball)
    rate = 1.0 if divisor is None else divisor / (2 * radius)
    return lambda found: found[ball].item() * rate / weight


def _add_fraction(
    pieces: Pieces, w: Matrix, matrix: Expression, weight: float, limit: float
) -> Fold:
    """wᵀM⁻¹w ≤ c is M ⪰ wwᵀ/c, by the Schur complement."""
    fold = _add_constraint(pieces, matrix >> w @ w.T / limit)
    return lambda found: (w.T @ fold(found) @ w).item() / limit**2 / weight
