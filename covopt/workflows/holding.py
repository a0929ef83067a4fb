"""Checking that constraints hold on the estimate, where a step lies between it and the solution."""

from dataclasses import replace

import numpy as np

from covopt._utils.arrays import Matrix, least_eigenvalue, shifted, symmetric_part
from covopt._utils.errors import UnheldConstraintError
from covopt._utils.phrases import listing
from covopt.certification.judging import assigned
from covopt.core.declaration import Constraint, Declaration, Variable
from covopt.core.instance import deviations_of
from covopt.core.result import Scaled
from covopt.modeling.balancing import Probed, balanced_constraint
from covopt.modeling.limits import limits_of
from covopt.modeling.violations import Assignment, violation


def broken_additions(scaled: Scaled, estimate: Matrix, tol: float) -> list[str]:
    """The added constraints that a matrix in the user's units does not meet."""
    problem, instance, point = scaled
    if not problem.constraints:
        return []
    (declaration, solved), units = assigned(problem, instance, point), instance.units.solution
    deviations = deviations_of(estimate, instance.pilot.matrix, problem.estimates)
    sizes = np.outer(deviations, deviations)
    assignment = solved._replace(solution=estimate / units, sizes=sizes / units)
    return [
        name
        for name in declaration.weights
        if name in problem.constraints
        and any(violation(member, assignment) > tol for member in declaration.members(name))
    ]


def require_unbroken_by_scaling(scaled: Scaled, tol: float) -> None:
    """Refuse a declaration that holds on the correlation scale only, unless it asked for that."""
    problem, instance, point = scaled
    solved, assignment = assigned(problem, instance, point)
    if solved.constraints.keys() <= solved.weights.keys():
        return
    in_units = problem.declare(replace(instance, matrix=instance.pilot.matrix))
    scale = np.broadcast_to(instance.units.solution, point.solution.shape)
    estimate, sizes = point.solution * scale, assignment.sizes * scale

    def holds(member: Constraint, twin: Constraint, matrix: Matrix) -> bool:
        found = assignment.values(twin)
        others = {
            own.id: found[other.id] * (scale if other.shape == scale.shape else 1.0)
            for own, other in zip(member.variables(), twin.variables(), strict=False)
        }
        return violation(member, Assignment(in_units.variable, matrix, sizes, others)) <= 10 * tol

    def survives(member: Constraint, twin: Constraint) -> bool:
        if holds(member, twin, estimate) or _is_unit_diagonal(twin, solved.variable):
            return True
        # An eigenvalue floor means the correlation scale, so it is left as it was.
        floor = max(least_eigenvalue(symmetric_part(point.solution)), 0.0)
        return _is_floor(twin) and holds(
            member, twin, shifted(shifted(point.solution, -floor) * scale, floor)
        )

    broken = [
        name
        for name in in_units.constraints
        if not all(map(survives, in_units.members(name), solved.members(name)))
    ]
    tied = [
        n for n in broken if any(_has_others(c, in_units.variable) for c in in_units.members(n))
    ]
    if tied and _others_can_follow(in_units, estimate, sizes):
        broken = [name for name in broken if name not in tied]
    if broken:
        raise UnheldConstraintError(
            f"{problem.name} is solved on the correlation scale, and scaling the answer back "
            f"breaks {listing(map(repr, broken))}. Add the field `standardize: bool = False` to "
            "the class if that is meant in the data's units, or `standardize: bool = True` if it "
            "is meant on the correlation scale."
        )


def _is_unit_diagonal(constraint: Constraint, variable: Variable) -> bool:
    """Whether all that it says is that some diagonal entries are 1."""
    if (limits := limits_of([constraint], variable)) is None:
        return False
    is_one = (limits.lower == 1) & (limits.upper == 1) & np.eye(variable.shape[0], dtype=bool)
    return bool((is_one | (np.isinf(limits.lower) & np.isinf(limits.upper))).all())


def _is_floor(constraint: Constraint) -> bool:
    import cvxpy as cp

    return isinstance(constraint, cp.PSD) or cp.lambda_max in constraint.atoms()


def _has_others(constraint: Constraint, variable: Variable) -> bool:
    return any(other is not variable for other in constraint.variables())


def _others_can_follow(declaration: Declaration, matrix: Matrix, sizes: Matrix) -> bool:
    """Whether the other variables have any values that meet their constraints at this matrix."""
    import cvxpy as cp

    variable = declaration.variable
    members = [
        balanced_constraint(member, Probed(variable, sizes))[0]
        for member in declaration.all_constraints()
        if _has_others(member, variable)
    ]
    fixed = {id(variable): cp.Constant(matrix)}
    program = cp.Problem(cp.Minimize(0), [member.tree_copy(fixed) for member in members])
    program.solve(cp.SCS, eps=1e-6)
    return bool(program.status == cp.OPTIMAL)
