"""Whether an answer stands, recomputed from the problem, the data and the returned points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, largest, shifted
from covopt.certification.accuracy import Accuracy, Pattern
from covopt.certification.residuals import NO_RESIDUALS, residuals
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem
from covopt.modeling.conic import ConicForm
from covopt.modeling.expressions import value_of
from covopt.modeling.priced import Priced
from covopt.modeling.pricing import is_priceable, priced_additions, tilt_of
from covopt.modeling.violations import Assignment, attribute_violation, violation


class _Measures(NamedTuple):
    """Of the well-scaled problem. `rounding` is the part of the gap that arithmetic explains."""

    kind: Literal["bound", "residual"]
    objective: float
    bound: float
    infeasibility: float
    unit: float = 1.0
    rounding: float = 0.0
    error_bound: float | None = None


def has_closed_form(problem: Problem[Any]) -> bool:
    """Whether the problem's NumPy formulas describe all that it declares."""
    return (
        isinstance(problem, BoundedProblem)
        and problem.keeps_its_formulas()
        and not problem.constraints
    )


def certify(problem: Problem[Any], instance: Instance, point: Point, tol: float) -> Certificate:
    """Judge `point.solution`, using the point's multipliers only as a hint for the bound."""
    found, units = _measure(problem, instance, point, tol), instance.units
    objective, bound = found.objective, found.bound
    gap = relative_gap = np.inf
    if np.isfinite([objective, bound]).all():
        # A point that beats the bound does so by being infeasible, so that counts against it too.
        gap = objective - bound
        relative_gap = max(abs(gap) - found.rounding, 0.0) / max(found.unit, abs(objective))
    certificate = Certificate(
        certified=False,
        objective=units.objective * objective + units.shift,
        lower_bound=units.objective * bound + units.shift,
        gap=units.objective * gap,
        relative_gap=relative_gap,
        infeasibility=found.infeasibility,
        tol=tol,
        kind=found.kind,
        error_bound=found.error_bound,
    )
    return problem.qualify(instance, point, certificate.graded())


def proved_pattern(
    problem: Problem[Any], instance: Instance, point: Point, certificate: Certificate
) -> Pattern | None:
    """The entries that the certificate proves zero and nonzero; None if it has no error bound."""
    if certificate.error_bound is None or not isinstance(problem, BoundedProblem):
        return None
    units, added = instance.units, []
    if problem.constraints:
        added = priced_additions(declaration_of(problem, instance, point), point.duals)
    objective, gap = (certificate.objective - units.shift, certificate.gap)
    figures = (
        objective / units.objective,
        gap / units.objective,
        problem.infeasibility(instance, point.solution),
    )
    accuracy = _accuracy(problem, instance, point, added, figures, certificate.tol)
    return accuracy.pattern() if accuracy else None


def declaration_of(problem: Problem[Any], instance: Instance, point: Point) -> Declaration:
    """The one that was solved, if any, since its other variables have their values."""
    return point.conic.declaration if point.conic else problem.declaration(instance)


def _measure(problem: Problem[Any], instance: Instance, point: Point, tol: float) -> _Measures:
    if not np.isfinite(point.solution).all():
        return _Measures("bound", np.inf, -np.inf, np.inf)
    if isinstance(problem, BoundedProblem) and has_closed_form(problem):
        return _by_bound(problem, instance, point, [], tol)
    declaration = declaration_of(problem, instance, point)
    if isinstance(problem, BoundedProblem) and _can_price(problem, declaration):
        added = priced_additions(declaration, point.duals)
        tilted = replace(point, tilt=tilt_of(added, declaration.variable))
        return _by_bound(problem, instance, tilted, added, tol)
    return _by_residuals(problem, instance, point, declaration)


def _can_price(problem: BoundedProblem[Any], declaration: Declaration) -> bool:
    return (
        problem.takes_tilt
        and problem.keeps_its_formulas()
        and not problem.has_added_penalty()
        and is_priceable(declaration)
    )


def _by_bound(
    problem: BoundedProblem[Any],
    instance: Instance,
    point: Point,
    added: Sequence[Priced],
    tol: float,
) -> _Measures:
    solution = point.solution
    # An objective that is itself found by iteration goes on from where the bound left off.
    bound = problem.lower_bound(instance, point)
    objective = problem.objective(instance, solution)
    own = infeasibility = problem.infeasibility(instance, solution)
    if added:
        sizes = problem.entry_sizes(instance, solution)
        infeasibility = largest(np.array([own, *(c.violation(solution, sizes) for c in added)]))
    gap = objective - bound if np.isfinite([objective, bound]).all() else np.inf
    rounding, error_bound = 0.0, None
    if accuracy := _accuracy(problem, instance, point, added, (objective, gap, own), tol):
        (error_bound, moved), rounding = accuracy.error_bound(), accuracy.rounding
        infeasibility = largest(np.array([infeasibility, moved]))
    unit = instance.units.least_objective
    if abs(objective) < unit and gap:
        unit = min(unit, _objective_unit(problem, instance, solution, objective))
    return _Measures("bound", objective, bound, infeasibility, unit, rounding, error_bound)


def _objective_unit(
    problem: BoundedProblem[Any], instance: Instance, solution: Matrix, objective: float
) -> float:
    """What doubling the diagonal does to the objective, so that a constant factor cancels."""
    doubled = shifted(solution, problem.variable_scales(instance, solution) ** 2)
    change = abs(problem.objective(instance, doubled) - objective)
    return change if 0 < change < np.inf else 1.0


def _accuracy(
    problem: BoundedProblem[Any],
    instance: Instance,
    point: Point,
    added: Sequence[Priced],
    figures: tuple[float, float, float],
    tol: float,
) -> Accuracy | None:
    """`figures` are the objective, the gap and the violation of the problem's own constraints."""
    curvature = None if problem.overrider() else problem.curvature(instance, point)
    if curvature is None:
        return None
    deviations = problem.variable_scales(instance, point.solution)
    return Accuracy(curvature, added, point.solution, deviations, *figures, tol)


def _by_residuals(
    problem: Problem[Any], instance: Instance, point: Point, declaration: Declaration
) -> _Measures:
    """Objective and violations at the returned matrix; dual value and residual from the cones."""
    solution, conic = point.solution, point.conic
    sizes = problem.entry_sizes(instance, solution)
    found = residuals(conic, solution, sizes, instance.units) if conic else NO_RESIDUALS
    assignment = Assignment(declaration.variable, solution, sizes)
    errors = [found.error, attribute_violation(assignment)]
    errors += [violation(constraint, assignment) for constraint in declaration.all_constraints()]
    if isinstance(problem, SmoothProblem):
        objective = problem.full_objective(instance, solution)
        errors.append(_model_error(problem, instance, conic, found.dual_value))
    else:
        objective = value_of(declaration.objective, assignment.values(declaration.objective)).item()
    error = np.inf if np.isnan(errors).any() else max(errors)
    return _Measures("residual", objective, found.dual_value, error, found.unit, found.rounding)


def _model_error(
    problem: SmoothProblem[Any], instance: Instance, conic: ConicForm | None, least: float
) -> float:
    """A model's minimum says something of the objective only if it is at its own centre."""
    if conic is None or conic.centre is None or not np.isfinite(least):
        return np.inf
    return abs(problem.full_objective(instance, conic.centre) - least) / max(1.0, abs(least))
