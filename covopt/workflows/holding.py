"""Checking that constraints hold on the estimate, where a step lies between it and the solution."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from covopt._utils.arrays import Matrix, largest, least_eigenvalue, shifted, symmetric_part
from covopt._utils.errors import UnheldConstraintError
from covopt._utils.phrases import listing
from covopt.certification.judging import declaration_of
from covopt.core.declaration import Constraint, Declaration, Variable
from covopt.core.instance import deviations_of
from covopt.core.result import Scaled
from covopt.modeling.balancing import Probed, balanced_constraint
from covopt.modeling.expressions import dense
from covopt.modeling.violations import Assignment, violation, violation_at


def broken_additions(scaled: Scaled, estimate: Matrix, tol: float) -> list[str]:
    """The added constraints that a matrix in the user's units does not meet."""
    problem, instance, point = scaled
    if not problem.constraints:
        return []
    declaration, units = declaration_of(problem, instance, point), instance.units.solution
    deviations = deviations_of(estimate, instance.pilot.matrix, problem.estimates)
    sizes = np.outer(deviations, deviations)
    assignment = Assignment(declaration.variable, estimate / units, sizes / units)
    return [
        name
        for name in declaration.weights
        if name in problem.constraints
        and any(violation(member, assignment) > tol for member in declaration.members(name))
    ]


def require_unbroken_by_scaling(scaled: Scaled, tol: float) -> None:
    """Refuse a declaration that holds on the correlation scale only, unless it asked for that."""
    problem, instance, point = scaled
    solved = declaration_of(problem, instance, point)
    in_units = problem.declare(replace(instance, matrix=instance.pilot.matrix))
    scale = np.broadcast_to(instance.units.solution, point.solution.shape)
    readings = list(_readings(point.solution, scale, tol))
    sizes = problem.entry_sizes(instance, point.solution) * scale

    def holds(member: Constraint, twin: Constraint, matrix: Matrix) -> bool:
        pairs = zip(member.variables(), twin.variables(), strict=False)
        values = {
            variable.id: dense(other.value) * (scale if other.shape == scale.shape else 1.0)
            for variable, other in pairs
            if other.value is not None
        } | {in_units.variable.id: matrix}
        magnitudes = {
            key: sizes if v.shape == sizes.shape else np.abs(v) for key, v in values.items()
        }
        is_known = all(variable.id in values for variable in member.variables())
        return is_known and violation_at(member, values, magnitudes) <= 10 * tol

    broken = [
        name
        for name in in_units.constraints
        for member, twin in zip(in_units.members(name), solved.members(name), strict=False)
        if not any(holds(member, twin, matrix) for matrix in readings)
    ]
    tied = [
        name
        for name in broken
        if any(_has_others(c, in_units.variable) for c in in_units.members(name))
    ]
    if tied and _others_can_follow(in_units, readings[0], sizes):
        broken = [name for name in broken if name not in tied]
    if broken:
        raise UnheldConstraintError(
            f"{problem.name} is solved on the correlation scale, and scaling the answer back breaks "
            f"{listing(map(repr, dict.fromkeys(broken)))}. Add the field `standardize: bool = False` "
            "to the class if that is meant in the data's units, or `standardize: bool = True` if it "
            "is meant on the correlation scale."
        )


def _readings(solution: Matrix, scale: Matrix, tol: float) -> Iterator[Matrix]:
    """The matrix scaled back; then with its eigenvalue floor, or its unit diagonal, left as it was."""
    yield solution * scale
    floor = max(least_eigenvalue(symmetric_part(solution)), 0.0)
    yield shifted(shifted(solution, -floor) * scale, floor)
    if largest(solution.diagonal() - 1) <= 10 * tol:
        yield np.where(np.eye(len(scale)), solution, solution * scale)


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
