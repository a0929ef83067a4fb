"""Telling a problem without a solution from a solver that failed."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Array
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import listing
from covopt.certification.rays import farkas_ray, is_descent_ray
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.conic import ConicForm
from covopt.solvers.conic import Clarabel
from covopt.solvers.dispatch import NativeSolver, algorithm_for, own_algorithm
from covopt.solvers.ray_search import descent_guess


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


def _conflict(
    problem: Problem[Any], instance: Instance, attempt: Attempt
) -> tuple[str, ...] | None:
    """The constraints in a Farkas ray; None if the attempt's multipliers are not near one."""
    conic = attempt.unsolved
    if conic is None or (guess := conic.dual()) is None:
        return None
    form, natural = conic.standard, problem.entry_sizes(instance, 0 * instance.matrix)
    # The form may be that of a single column.
    sizes = conic.sizes(np.zeros(len(form.q)), natural[:, : conic.columns.shape[1]])
    if (ray := farkas_ray(form, guess, sizes)) is None:
        return None
    names = [
        conic.declaration.owner(name)
        for name in conic.declaration.constraints
        if any(form.blocks[place].of(ray).any() for place in conic.blocks_of(name))
    ]
    return tuple(dict.fromkeys(names))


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
