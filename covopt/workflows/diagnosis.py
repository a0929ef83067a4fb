"""Telling a problem without a solution from a solver that failed."""

from dataclasses import replace
from typing import Any

from covopt.core.errors import NoSolutionError
from covopt.core.instance import Instance
from covopt.core.phrases import listing
from covopt.core.problem import BoundedProblem, Problem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.solvers.dispatch import NativeSolver, algorithm_for


def raise_if_unsolvable(
    problem: Problem[Any], instance: Instance, solver: Solver, attempt: Attempt, budget: Budget
) -> None:
    """Raise `NoSolutionError` if a ray, checked here, shows that there is no solution."""
    if isinstance(problem, BoundedProblem):
        ray, plain, native = attempt.ray, replace(problem, constraints={}), NativeSolver()
        # Only the native algorithms find the extreme ray, which gives the least λ.
        if ray is None and not isinstance(solver, NativeSolver):
            ray = (
                None
                if native.declines(plain, instance)
                else native.solve(plain, instance, budget).ray
            )
        if ray is not None:
            problem.refute(instance, ray)
    # A conic solver mistakes a huge solution for none. Where there is a native algorithm, its ray
    # has decided on the problem's own constraints.
    is_decided = algorithm_for(problem) is not None and not problem.overrider()
    if attempt.conflict is not None:
        names = _least_conflict(problem, instance, solver, attempt.conflict, budget)
        if is_decided and not set(names) & set(problem.constraints):
            return
        raise NoSolutionError(
            f"There is no solution: no matrix satisfies {listing(map(repr, names))}. "
            "Relax or remove a constraint, or raise lam if it bounds one. (The proof covers "
            "entries up to 1e5 times the scale of the data.)",
            constraints=names,
        )
    if attempt.status == "unbounded" and (problem.has_added_penalty() or not is_decided):
        raise NoSolutionError(
            f"{problem.name} is unbounded on these data: the solver found a direction along which "
            "the objective falls without end. Add a constraint, or raise the penalty."
        )


def _least_conflict(
    problem: Problem[Any],
    instance: Instance,
    solver: Solver,
    conflict: tuple[str, ...],
    budget: Budget,
) -> tuple[str, ...]:
    """A ray may lean on bystanders, so drop each added constraint that the conflict outlives."""
    for name in list(problem.constraints):
        smaller = problem.without(name)
        if name not in conflict:
            problem = smaller
        elif smaller.constraints and (found := solver.solve(smaller, instance, budget).conflict):
            problem, conflict = smaller, found
    return conflict
