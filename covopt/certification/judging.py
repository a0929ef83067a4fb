"""Whether an answer stands, recomputed from the problem, the data and the returned points."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Matrix, Vector, largest, shifted
from covopt.certification import term_accuracy
from covopt.certification.accuracy import Accuracy, Pattern
from covopt.certification.residuals import NO_RESIDUALS, Residuals, has_singular_log_det, residuals
from covopt.certification.term_bound import dual_point, overshoot
from covopt.core.certificate import Certificate
from covopt.core.declaration import Constraint, Declaration
from covopt.core.instance import Instance, Units
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem
from covopt.modeling.compiler import Compiled, compiled
from covopt.modeling.expressions import Values, value_of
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
    pattern: Callable[[], Pattern] | None = None


def has_closed_form(problem: Problem[Any]) -> bool:
    """Whether the problem's NumPy formulas describe all that it declares."""
    return (
        isinstance(problem, BoundedProblem)
        and problem.keeps_its_formulas()
        and not problem.constraints
    )


class Verdict(NamedTuple):
    """`pattern` finds the proved zeros and nonzeros, if the certificate bounds the entries."""

    certificate: Certificate
    pattern: Callable[[], Pattern] | None


def certify(problem: Problem[Any], instance: Instance, point: Point, tol: float) -> Certificate:
    """Judge `point.solution`, using the point's multipliers only as a hint for the bound."""
    return judge(problem, instance, point, tol).certificate


def judge(problem: Problem[Any], instance: Instance, point: Point, tol: float) -> Verdict:
    """The bound from the terms comes first, then the problem's own, or else the conic residuals.

    The first that certifies the point stands, or else the one that comes nearest.
    """
    misses = []
    for found in _measures(problem, instance, point, tol):
        certificate = problem.qualify(instance, point, _certificate(found, instance.units, tol))
        misses.append(Verdict(certificate, found.pattern))
        if certificate.certified:
            return misses[-1]
    return min(misses, key=lambda miss: miss.certificate.least_tol)


def _certificate(found: _Measures, units: Units, tol: float) -> Certificate:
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
    return certificate.graded()


def proved_pattern(
    problem: Problem[Any], instance: Instance, point: Point, certificate: Certificate
) -> Pattern | None:
    """The entries that the certificate proves zero and nonzero; None if it has no error bound."""
    if certificate.error_bound is None:
        return None
    if isinstance(problem, BoundedProblem) and has_closed_form(problem):
        # The certificate has the gap, which spares its factorisations.
        units, own = instance.units, problem.infeasibility(instance, point.solution)
        objective = (certificate.objective - units.shift) / units.objective
        figures = objective, certificate.gap / units.objective, own
        accuracy = _accuracy(problem, instance, point, [], figures, certificate.tol)
        return accuracy.pattern() if accuracy else None
    pattern = judge(problem, instance, point, certificate.tol).pattern
    return pattern() if pattern else Pattern(*np.zeros((2, *point.solution.shape), dtype=bool))


def _measures(
    problem: Problem[Any], instance: Instance, point: Point, tol: float
) -> Iterator[_Measures]:
    if not np.isfinite(point.solution).all():
        yield _Measures("bound", np.inf, -np.inf, np.inf)
        return
    if isinstance(problem, BoundedProblem) and has_closed_form(problem):
        yield _by_bound(problem, instance, point, [], tol)
        return
    form = None if isinstance(problem, SmoothProblem) else _form_of(problem, instance, point)
    if form:
        yield _by_terms(problem, instance, point, form, tol)
    declaration, assignment = assigned(problem, instance, point)
    if isinstance(problem, BoundedProblem) and _can_price(problem, declaration):
        added = priced_additions(declaration, point.duals)
        tilted = replace(point, tilt=tilt_of(added, declaration.variable))
        yield _by_bound(problem, instance, tilted, added, tol)
    elif point.conic or not form:
        yield _by_residuals(problem, instance, point, declaration, assignment)


def _form_of(problem: Problem[Any], instance: Instance, point: Point) -> Compiled | None:
    """The problem's terms, if the point has multipliers for them."""
    if "multipliers" not in point.hints:
        return None
    if isinstance(problem, SmoothProblem):
        instance = problem.expanded_at(instance, point.hints["centre"])
    if isinstance(form := compiled(problem, instance), str):
        return None
    return form if form.model.fits(point.hints) else None


def assigned(
    problem: Problem[Any], instance: Instance, point: Point
) -> tuple[Declaration, Assignment]:
    """The declaration that was solved, with the values of all its variables."""
    others: Values = {}
    if point.conic:
        declaration = point.conic.declaration
    elif form := _form_of(problem, instance, point):
        declaration, others = form.declaration, form.values(point.hints["x"])
    else:
        declaration = problem.declaration(instance)
    sizes = problem.entry_sizes(instance, point.solution)
    return declaration, Assignment(declaration.variable, point.solution, sizes, others)


def _by_terms(
    problem: Problem[Any], instance: Instance, point: Point, form: Compiled, tol: float
) -> _Measures:
    """Only the bound comes from the terms. The rest is read off the declaration itself."""
    model, declaration, solution = form.model, form.declaration, point.solution
    x = np.array(point.hints["x"], dtype=float)
    x[model.span] = solution.ravel("F")
    sizes = problem.entry_sizes(instance, solution)
    assignment = Assignment(declaration.variable, solution, sizes, form.values(x))

    def objective_at(matrix: Matrix) -> float:
        values = {**assignment.others, declaration.variable.id: matrix}
        return float(value_of(declaration.objective, values).item())

    objective, infeasibility = objective_at(solution), _violation(form.checked, assignment)
    model.layout.symmetrised(x)
    dual = dual_point(model, x, point.hints["multipliers"])
    bound, gap, rounding = -np.inf, np.inf, 0.0
    if dual is not None and np.isfinite(objective):
        bound, rounding = dual.value, 8 * EPS * (abs(objective) + dual.terms)
        gap = abs(objective - bound) + rounding + overshoot(model, x, dual)
    error_bound, pattern = None, None
    # An estimate that is derived from the solution has no bound.
    bounds = term_accuracy.radii(model, x, dual, gap) if problem.kept_constraints == "all" else None
    if bounds:
        error_bound = largest(bounds.entries / sizes)
        pattern = partial(term_accuracy.pattern, model, x, dual, bounds, tol) if dual else None
    unit = _objective_unit(instance, objective_at, solution, sizes.diagonal(), objective)
    return _Measures("bound", objective, bound, infeasibility, unit, rounding, error_bound, pattern)


def _violation(constraints: Sequence[Constraint], assignment: Assignment) -> float:
    errors = [attribute_violation(assignment), *(violation(c, assignment) for c in constraints)]
    return np.inf if np.isnan(errors).any() else max(errors)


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
    rounding, error_bound, pattern = 0.0, None, None
    if accuracy := _accuracy(problem, instance, point, added, (objective, gap, own), tol):
        (error_bound, moved), rounding, pattern = (
            accuracy.error_bound(),
            accuracy.rounding,
            accuracy.pattern,
        )
        infeasibility = largest(np.array([infeasibility, moved]))
    unit = 1.0
    if gap:
        variances = problem.variable_scales(instance, solution) ** 2
        unit = _objective_unit(
            instance, partial(problem.objective, instance), solution, variances, objective
        )
    return _Measures("bound", objective, bound, infeasibility, unit, rounding, error_bound, pattern)


def _objective_unit(
    instance: Instance,
    objective_at: Callable[[Matrix], float],
    solution: Matrix,
    variances: Vector,
    objective: float,
) -> float:
    """At most what doubling the least variance does to the objective, so that a factor cancels."""
    unit = instance.units.least_objective
    if not abs(objective) < unit:
        return unit if unit < np.inf else 1.0
    doubled = shifted(solution, variances * (variances == variances.min()))
    change = abs(objective_at(doubled) - objective)
    return min(unit, change if 0 < change < np.inf else 1.0)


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
    problem: Problem[Any],
    instance: Instance,
    point: Point,
    declaration: Declaration,
    assignment: Assignment,
) -> _Measures:
    """Objective and violations at the returned matrix; dual value and residual from the cones."""
    solution, found = point.solution, declared_minimum(problem, instance, point)
    errors = [found.error, _violation(declaration.all_constraints(), assignment)]
    if isinstance(problem, SmoothProblem):
        objective = problem.full_objective(instance, solution)
        errors.append(_model_error(problem, instance, point, found.dual_value))
    else:
        objective = value_of(declaration.objective, assignment.values(declaration.objective)).item()
        if has_singular_log_det(declaration.objective, assignment):
            errors.append(np.inf)
    error = np.inf if np.isnan(errors).any() else max(errors)
    return _Measures("residual", objective, found.dual_value, error, found.unit, found.rounding)


def declared_minimum(problem: Problem[Any], instance: Instance, point: Point) -> Residuals:
    """Of the declaration that was solved, which for a smooth objective is its quadratic model."""
    if point.conic:
        sizes = problem.entry_sizes(instance, point.solution)
        return residuals(point.conic, point.solution, sizes, instance.units)
    form = _form_of(problem, instance, point)
    dual = form and dual_point(form.model, point.hints["x"], point.hints["multipliers"])
    return Residuals(dual.value, 0.0) if dual else NO_RESIDUALS


def _model_error(
    problem: SmoothProblem[Any], instance: Instance, point: Point, least: float
) -> float:
    """A model's minimum says something of the objective only if it is at its own centre."""
    centre = point.conic.centre if point.conic else point.hints.get("centre")
    if centre is None or not np.isfinite(least):
        return np.inf
    return abs(problem.full_objective(instance, centre) - least) / max(1.0, abs(least))
