"""Added affine constraints as a linear term, so that a problem's own dual bound still applies."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, inner, symmetric_part
from covopt.core.declaration import Constraint, Declaration, Variable, as_list
from covopt.core.tilt import Tilt
from covopt.modeling.batching import batched, batches
from covopt.modeling.cones import SemidefiniteCone, ZeroCone, membership, smat
from covopt.modeling.priced import LinearMatrix, Priced, Rows
from covopt.modeling.standard_form import StandardForm


def is_affine_in(constraint: Constraint, variable: Variable) -> bool:
    """Whether it is an affine equation, inequality or matrix inequality in that variable alone."""
    import cvxpy as cp

    return (
        isinstance(constraint, cp.constraints.Equality | cp.constraints.Inequality | cp.PSD)
        and constraint.expr.is_affine()
        and constraint.expr.ndim <= 2
        and all(other is variable for other in constraint.variables())
    )


def is_priceable(declaration: Declaration) -> bool:
    return all(
        is_affine_in(c, declaration.variable) for c in batched(declaration.added_constraints())
    )


def priced_additions(declaration: Declaration, duals: Mapping[str, Any]) -> list[Priced]:
    """The added constraints with their multipliers; a missing one is zero."""
    multipliers = []
    for name, weights in declaration.weights.items():
        given = as_list(duals.get(name, [np.zeros(c.shape) for c in declaration.members(name)]))
        for constraint, weight, dual in zip(declaration.members(name), weights, given, strict=True):
            multipliers.append(np.reshape(dual, constraint.shape) / weight)
    return priced(declaration.added_constraints(), declaration.variable, multipliers)


def priced(
    constraints: Sequence[Constraint], variable: Variable, multipliers: Sequence[Any]
) -> list[Priced]:
    """Affine constraints as arrays: all equations, all inequalities, and each matrix inequality."""
    import cvxpy as cp

    joined = batches(constraints)
    members = [membership(batch.node) for batch in joined]
    multipliers = [np.reshape([multipliers[k] for k in at], node.shape) for node, at in joined]
    if not members:
        return []
    form = StandardForm.of(cp.Constant(0.0), members, [variable])
    packed = [member.packed([y]).ravel() for member, y in zip(members, multipliers, strict=True)]
    return list(_by_kind(form, form.into_dual(np.concatenate(packed)), variable.shape[0]))


def _by_kind(form: StandardForm, y: Matrix, side: int) -> Iterator[Priced]:
    scalar = {is_equation: np.zeros(len(y), dtype=bool) for is_equation in (True, False)}
    for cone, rows, _ in form.blocks:
        if isinstance(cone, SemidefiniteCone):
            packed = Rows(y[rows], form.G[rows], form.h[rows], False, side)
            yield LinearMatrix(smat(y[rows]), packed)
        else:
            scalar[isinstance(cone, ZeroCone)][rows] = True
    for is_equation, chosen in scalar.items():
        if chosen.any():
            yield Rows(y, form.G, form.h, is_equation, side).only(chosen)


def tilt_of(constraints: Sequence[Priced], variable: Variable) -> Tilt:
    """−Σ ⟨multiplier, slack(X)⟩."""
    zero = np.zeros(variable.shape)
    slope = -sum((constraint.force() for constraint in constraints), zero)
    constant = -sum(inner(one.multiplier, one.slack(zero)) for one in constraints)
    return Tilt(symmetric_part(slope) if variable.is_symmetric() else slope, constant)
