"""Extending a declaration by the user's constraints and penalties."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Array, Matrix, is_one
from covopt._utils.errors import InputError
from covopt.core.additions import Addition, Kept, Penalty, Rule, Unknown
from covopt.core.declaration import (
    MIRRORED,
    Declaration,
    Expression,
    Variable,
    as_list,
    require_convex,
    require_solvable,
)
from covopt.core.instance import Instance, Target
from covopt.modeling.batching import batched
from covopt.modeling.carrying import implied_limits
from covopt.modeling.expressions import value_of


def extended(
    declaration: Declaration,
    additions: Mapping[str, Addition],
    instance: Instance,
    target: Target,
    kept: Kept,
) -> Declaration:
    """The declaration with the additions, in the user's units."""
    import cvxpy as cp

    if not additions:
        return declaration
    variable, units = declaration.variable, instance.units
    scale = np.broadcast_to(units.solution, variable.shape)
    matrix = variable if is_one(units.solution) else cp.multiply(scale, variable)
    typical = scale * units.entry_sizes()
    unknown = Unknown(matrix, instance.pilot.labels, target, variable.is_symmetric(), typical)
    penalties, constraints = [], dict(declaration.constraints)
    weights: dict[str, list[Array | float]] = {}
    for name, addition in additions.items():
        if isinstance(addition, Penalty):
            penalties.append(_checked_penalty(name, addition.function(matrix)))
            continue
        if name in constraints:
            raise InputError(f"The problem already has a constraint named {name!r}.")
        for title, written in _carried(name, addition, unknown, variable, kept).items():
            constraints[title], weights[title] = written, [1.0] * len(as_list(written))
    objective = sum((term / units.objective for term in penalties), declaration.objective)
    return Declaration(variable, objective, constraints, weights, tuple(penalties))


def penalty_value(additions: Mapping[str, Addition], instance: Instance, solution: Matrix) -> float:
    """What the added penalties contribute to the well-scaled objective."""
    penalties = [added for added in additions.values() if isinstance(added, Penalty)]
    if not penalties:
        return 0.0
    import cvxpy as cp

    matrix = cp.Constant(solution * instance.units.solution)
    total = sum(value_of(cp.sum(added.function(matrix)), {}).item() for added in penalties)
    return total / instance.units.objective if np.isfinite(total) else np.inf


def _carried(
    name: str,
    addition: Rule | Callable[[Expression], Any],
    unknown: Unknown,
    variable: Variable,
    kept: Kept,
) -> dict[str, Any]:
    """The constraints on the solution, by name, that make the addition hold on the estimate."""
    written = _written(name, addition, unknown)
    if kept == "all":
        return {name: written}
    mirrored = implied_limits(name, as_list(written), variable, kept)
    # The ready-made constraints already speak of both triangles.
    if mirrored is None and kept == "average" and not isinstance(addition, Rule):
        average = (unknown.matrix + unknown.matrix.T) / 2
        written = _written(name, addition, replace(unknown, matrix=average))
    return {name: written} | ({name + MIRRORED: mirrored} if mirrored else {})


def _written(name: str, addition: Rule | Callable[[Expression], Any], unknown: Unknown) -> Any:
    import cvxpy as cp

    try:
        written = addition.on(unknown) if isinstance(addition, Rule) else addition(unknown.matrix)
    except InputError as error:
        raise InputError(f"The constraint {name!r}: {error}") from error
    for member in as_list(written):
        if not isinstance(member, cp.Constraint):
            raise InputError(
                f"The function for {name!r} must return a cvxpy constraint or a list of them, "
                f"not {type(member).__name__}."
            )
    for member in batched(as_list(written)):
        require_convex(member, name)
        if not all(map(_is_finite, member.constants())):
            raise InputError(
                f"The constraint {name!r} holds infinity or NaN. To bound only some entries, "
                "select them, as in X[mask] <= limits[mask]."
            )
    return written


def _is_finite(constant: Expression) -> bool:
    value = constant.value
    return bool(np.isfinite(value.data if scipy.sparse.issparse(value) else value).all())


def _checked_penalty(name: str, term: Any) -> Expression:
    import cvxpy as cp

    if isinstance(term, cp.Expression):
        require_solvable(term, f"The penalty {name!r}")
    if not (isinstance(term, cp.Expression) and term.is_scalar() and len(term.variables()) <= 1):
        raise InputError(f"The penalty {name!r} must be a scalar cvxpy expression of the matrix.")
    if not term.is_convex():
        raise InputError(f"The penalty {name!r} is not convex by cvxpy's rules (DCP).")
    return cp.sum(term)
