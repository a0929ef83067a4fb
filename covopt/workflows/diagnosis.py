"""Telling a problem without a solution from a solver that failed."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Vector
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import listing
from covopt.certification.rays import farkas_ray, is_descent_ray, rules_out_interior
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.conic import ConicForm
from covopt.solvers.conic import Clarabel
from covopt.solvers.dispatch import NativeSolver, algorithm_for, own_algorithm
from covopt.solvers.high_accuracy import HighAccuracy
from covopt.solvers.ray_search import descent_guess

_DEFINITE, _FLOOR = "a small floor", 1e-6


def raise_if_unsolvable(
    problem: Problem[Any], instance: Instance, solver: Solver, attempt: Attempt, budget: Budget
) -> None:
    """Raise `NoSolutionError` if a ray, checked here, shows that there is no solution."""
    if isinstance(problem, BoundedProblem):
        ray, plain, native = attempt.ray, replace(problem, constraints={}), NativeSolver()
        # Only the native algorithms find the extreme ray, which gives the least λ.
        if ray is None and not isinstance(solver, NativeSolver):
            ray = native.solve(plain, instance, budget).ray if own_algorithm(plain) else None
        if ray is not None:
            _refute(problem, instance, ray)
    # Where there is a native algorithm, its ray has decided on the problem's own constraints.
    is_decided = algorithm_for(problem) is not None and not problem.overrider()
    if (conflict := _conflict(problem, instance, attempt)) is not None:
        names = _least_conflict(problem, instance, solver, conflict, budget)
        if is_decided and not set(names) & set(problem.constraints):
            return
        raise NoSolutionError(
            f"There is no solution: no matrix satisfies {listing(map(repr, names))}. "
            "Relax or remove a constraint, or raise lam if it bounds one.",
            constraints=names,
        )
    suspect = attempt.unsolved if "unbounded" in attempt.status else None
    if suspect and _is_unbounded(problem, suspect, budget):
        raise NoSolutionError(
            f"{problem.name} is unbounded on these data: there is a direction along which the "
            "objective falls without end. Add a constraint, or raise the penalty."
        )


def _refute(problem: BoundedProblem[Any], instance: Instance, ray: Array) -> None:
    """The least λ is that of the problem without its added constraints."""
    try:
        problem.refute(instance, ray)
    except NoSolutionError as error:
        if not problem.constraints or error.least_lam is None:
            raise
        message = f"{error} The added constraints may need a larger lam still."
        raise NoSolutionError(message, columns=error.columns) from None


def raise_if_only_singular(problem: Problem[Any], instance: Instance, budget: Budget) -> None:
    """Raise `NoSolutionError` if the objective needs a definite matrix, and none is feasible.

    A small floor then has a Farkas ray y that gains nothing but the floor's own part, so that
    ⟨Z, X⟩ ≤ 0 for its multiplier Z ⪰ 0 and every feasible X.
    """
    import cvxpy as cp

    if not (problem.needs_definite and problem.constraints) or budget.expired():
        return
    variances = problem.variable_scales(instance, 0 * instance.matrix) ** 2
    own = problem.conic_form(instance).declaration
    floor = own.variable >> np.diag(_FLOOR * variances)
    constraints = {**own.constraints, _DEFINITE: floor}
    conic = ConicForm(replace(own, objective=cp.sum_squares(own.variable), constraints=constraints))
    if (solver := HighAccuracy()).objection(conic):
        return
    if solver.run(problem, instance, conic, budget)[0] != "infeasible":
        return
    if (ray := _farkas_ray(problem, instance, conic)) is None:
        return
    (place,) = conic.blocks_of(_DEFINITE)
    if rules_out_interior(conic.standard, ray, conic.standard.blocks[place].rows):
        names = tuple(name for name in _names_in(conic, ray) if name != _DEFINITE)
        raise NoSolutionError(
            f"There is no solution: no positive definite matrix satisfies "
            f"{listing(map(repr, names))}. Relax or remove a constraint.",
            constraints=names,
        )


def _farkas_ray(problem: Problem[Any], instance: Instance, conic: ConicForm) -> Vector | None:
    """None if the form's multipliers are not near one."""
    if (guess := conic.dual()) is None:
        return None
    natural = problem.entry_sizes(instance, 0 * instance.matrix)
    # The form may be that of a single column.
    sizes = conic.sizes(0 * conic.standard.q, natural[:, : conic.columns.shape[1]])
    return farkas_ray(conic.standard, guess, sizes)


def _names_in(conic: ConicForm, ray: Vector) -> tuple[str, ...]:
    names = [
        conic.declaration.owner(name)
        for name in conic.declaration.constraints
        if any(conic.standard.blocks[place].of(ray).any() for place in conic.blocks_of(name))
    ]
    return tuple(dict.fromkeys(names))


def _conflict(
    problem: Problem[Any], instance: Instance, attempt: Attempt
) -> tuple[str, ...] | None:
    """The constraints in a Farkas ray, if the attempt has one."""
    if attempt.unsolved is None:
        return None
    ray = _farkas_ray(problem, instance, attempt.unsolved)
    return None if ray is None else _names_in(attempt.unsolved, ray)


def _is_unbounded(problem: Problem[Any], conic: ConicForm, budget: Budget) -> bool:
    """A smooth problem's form is only a model of it, and proves nothing far away."""
    if isinstance(problem, SmoothProblem) or Clarabel().objection(conic):
        return False
    return is_descent_ray(conic.standard, descent_guess(conic.standard, budget.remaining()))


def _least_conflict(
    problem: Problem[Any],
    instance: Instance,
    solver: Solver,
    conflict: tuple[str, ...],
    budget: Budget,
) -> tuple[str, ...]:
    """Reduce the conflict: drop each added constraint without which it is still infeasible."""
    for name in list(problem.constraints):
        smaller = problem.without(name)
        if name not in conflict:
            problem = smaller
        elif smaller.constraints:
            found = _conflict(smaller, instance, solver.solve(smaller, instance, budget))
            problem, conflict = (smaller, found) if found else (problem, conflict)
    return conflict
