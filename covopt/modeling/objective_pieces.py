"""The pieces of an objective. An atom without a piece goes through cvxpy's cones."""

from typing import Any

import numpy as np

from covopt._utils.arrays import Array
from covopt.core import registry
from covopt.core.declaration import Expression
from covopt.modeling import recognisers
from covopt.modeling.atoms import (
    by_group,
    has_affine_arguments,
    in_cones,
    is_euclidean_norm,
    spectral_kind,
    square_divisor,
)
from covopt.modeling.constraint_pieces import add_constraint
from covopt.modeling.expressions import flat
from covopt.modeling.linearising import over_argument
from covopt.modeling.pieces import Norms, Pieces, Weighted
from covopt.modeling.spellings import respelled


def add_objective(pieces: Pieces, expression: Expression, weights: Any = 1.0) -> None:
    """Add ⟨weights, expression⟩."""
    pieces.add_variables(expression)
    pieces.linear.add(respelled(expression), weights)
    atoms, pieces.linear.atoms = pieces.linear.atoms, []
    for own, atom in atoms:
        if not own.any():
            _add_domain(pieces, atom)
        elif not _add_atom(pieces, atom, own):
            _add_by_cones(pieces, atom, own)


def _add_domain(pieces: Pieces, atom: Expression) -> None:
    """An atom without weight still confines its argument."""
    for constraint in atom.domain:
        add_constraint(pieces, constraint)


def _add_atom(pieces: Pieces, atom: Expression, weights: Array) -> bool:
    """False if it has no term."""
    import cvxpy as cp

    inside, is_absolute = atom.args[0], isinstance(atom, cp.abs | cp.norm1)
    if is_absolute and inside.is_nonneg():
        add_objective(pieces, inside, over_argument(atom, weights))
    elif not has_affine_arguments(atom):
        add_objective(pieces, atom.copy([_epigraph(pieces, a) for a in atom.args]), weights)
    elif found := _registered(atom, weights):
        pieces.others.append(found)
    elif is_absolute:
        pieces.magnitudes.append(Weighted(inside, over_argument(atom, weights)))
    elif isinstance(atom, cp.maximum | cp.minimum) and len(atom.args) == 2:
        # max(a, b) = (a + b)/2 + |a − b|/2, and a minimum has a negative weight.
        pieces.linear.add(inside + atom.args[1], weights / 2)
        pieces.magnitudes.append(Weighted(inside - atom.args[1], np.abs(weights) / 2))
    elif divisor := square_divisor(atom):
        pieces.squares.append(Weighted(inside, 2 * over_argument(atom, weights) / divisor))
    elif is_euclidean_norm(atom):
        pieces.group_norms.append(Norms(by_group(atom), flat(weights)))
    elif kind := spectral_kind(atom):
        pieces.spectral.append((kind, Weighted(inside, abs(weights.item()))))
    else:
        return False
    return True


def _epigraph(pieces: Pieces, argument: Expression) -> Expression:
    """A new variable beyond a curved argument, in which by DCP the atom is monotone."""
    import cvxpy as cp

    if argument.is_affine():
        return argument
    bound = cp.Variable(argument.shape)
    add_constraint(pieces, argument <= bound if argument.is_convex() else argument >= bound)
    return bound


def _registered(atom: Expression, weights: Array) -> recognisers.Found:
    """What the first recogniser that knows the atom makes of it."""
    answers = (registry.terms[name](atom, weights) for name in registry.terms)
    return next((answer for answer in answers if answer is not None), None)


def _add_by_cones(pieces: Pieces, atom: Expression, weights: Array) -> None:
    import cvxpy as cp

    objective, constraints = in_cones(cp.sum(cp.multiply(weights, atom)), [])
    add_objective(pieces, objective)
    for constraint in constraints:
        add_constraint(pieces, constraint)
