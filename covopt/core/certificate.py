"""Whether an answer stands, recomputed from the problem, the data and the returned points."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from covopt.core.arrays import largest
from covopt.core.conic import ConicForm, violation
from covopt.core.declaration import Declaration, evaluable
from covopt.core.instance import Instance
from covopt.core.pricing import is_priceable, tilt_of
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem


@dataclass(frozen=True)
class Certificate:
    """How far an answer is from optimal, and how that is known.

    `objective`, `lower_bound` and `gap` refer to the problem's documented formula. The answer is
    `certified` when `relative_gap`, which is |gap| / max(1, |objective|) on the well-scaled
    problem, and `infeasibility` are both within `tol`. In given units, the least variance sets
    that 1.

    With `kind` "bound" the dual point was made feasible, so the lower bound is proved. With
    "residual" it holds up to the KKT residuals of the conic form, which `infeasibility` includes.
    `scope` is the set over which the answer is optimal, and `conditional_on` names anything fitted
    that the claim takes as given.
    """

    certified: bool
    objective: float
    lower_bound: float
    gap: float
    relative_gap: float
    infeasibility: float
    tol: float
    kind: Literal["bound", "residual"]
    scope: Literal["global", "delta2s", "local"] = "global"
    global_lower_bound: float | None = None
    conditional_on: str | None = None

    def __str__(self) -> str:
        condition = f", conditional on {self.conditional_on}" if self.conditional_on else ""
        return (
            f"{'certified' if self.certified else 'NOT certified'} to {self.tol:g} "
            f"({self.kind}, scope {self.scope}{condition}): relative gap {self.relative_gap:.1e}, "
            f"infeasibility {self.infeasibility:.1e}"
        )


def has_closed_form(problem: Problem[Any]) -> bool:
    """Whether the problem's NumPy formulas describe all that it declares."""
    return (
        isinstance(problem, BoundedProblem)
        and problem.keeps_its_formulas()
        and not problem.constraints
    )


def certify(problem: Problem[Any], instance: Instance, point: Point, tol: float) -> Certificate:
    """Judge `point.solution`, using the point's multipliers only as a hint for the bound."""
    kind: Literal["bound", "residual"] = "bound"
    if not np.isfinite(point.solution).all():
        objective, bound, infeasibility = np.inf, -np.inf, np.inf
    elif isinstance(problem, BoundedProblem) and has_closed_form(problem):
        objective, bound, infeasibility = _bounds(problem, instance, point)
    else:
        conic = point.conic or problem.conic_form(instance)
        if isinstance(problem, BoundedProblem) and _can_price(problem, conic.declaration):
            objective, bound, infeasibility = _priced(problem, instance, point, conic.declaration)
        else:
            kind = "residual"
            objective, bound, infeasibility = _residuals(problem, instance, point, conic)
    # A point that beats the bound does so by being infeasible, so that counts against it too.
    gap = objective - bound if np.isfinite([objective, bound]).all() else np.inf
    units = instance.units
    size = max(units.least_objective, abs(objective))
    relative_gap = abs(gap) / size if np.isfinite(gap) else np.inf
    certificate = Certificate(
        certified=bool(relative_gap <= tol and infeasibility <= tol),
        objective=units.objective * objective + units.shift,
        lower_bound=units.objective * bound + units.shift,
        gap=units.objective * gap,
        relative_gap=relative_gap,
        infeasibility=infeasibility,
        tol=tol,
        kind=kind,
    )
    return problem.qualify(instance, point, certificate)


Measures: TypeAlias = tuple[float, float, float]


def _bounds(problem: BoundedProblem[Any], instance: Instance, point: Point) -> Measures:
    """The objective, the lower bound and the infeasibility."""
    # An objective that is itself found by iteration goes on from where the bound left off.
    bound = problem.lower_bound(instance, point)
    objective = problem.objective(instance, point.solution)
    least_variance = float(np.min(instance.units.spreads)) ** 2
    return objective, bound, problem.infeasibility(instance, point.solution) / least_variance


def _can_price(problem: BoundedProblem[Any], declaration: Declaration) -> bool:
    return (
        problem.takes_tilt
        and problem.keeps_its_formulas()
        and not problem.has_added_penalty()
        and is_priceable(declaration)
    )


def _priced(
    problem: BoundedProblem[Any], instance: Instance, point: Point, declaration: Declaration
) -> Measures:
    tilted = replace(point, tilt=tilt_of(declaration, point.duals))
    objective, bound, infeasibility = _bounds(problem, instance, tilted)
    declaration.variable.save_value(point.solution)
    violations = [infeasibility, *map(violation, declaration.added_constraints())]
    return objective, bound, largest(np.array(violations))


def _residuals(
    problem: Problem[Any], instance: Instance, point: Point, conic: ConicForm
) -> Measures:
    """Objective and violations at the returned matrix; dual value and residual from the cones."""
    bound, dual_residual = conic.dual_value_and_residual() if point.conic else (-np.inf, np.inf)
    declaration = conic.declaration
    variable = declaration.variable
    variable.save_value(point.solution)
    violations = [dual_residual, largest(variable.project(point.solution) - point.solution)]
    with np.errstate(all="ignore"):
        violations += map(violation, declaration.all_constraints())
        objective = float(evaluable(declaration.objective).value)
    if isinstance(problem, SmoothProblem):
        objective = problem.full_objective(instance, point.solution)
        if conic.centre is not None:
            # A model's minimum says something of the objective only if it is at its own centre.
            at_centre = problem.full_objective(instance, conic.centre)
            violations.append((at_centre - bound) / max(1.0, abs(bound)) if point.conic else np.inf)
    return objective, bound, largest(np.array(violations))
