"""The cvxpy route: any solver that cvxpy drives."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from covopt.core import registry
from covopt.core.certificate import has_closed_form
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.solvers.sequential import minimise_by_models

# Conic solvers return no exact zeros; on the well-scaled problem, this much is noise.
_ZERO = 1e-7


class ConicSolver(Solver):
    """An installed cvxpy solver, at its own default settings."""

    backend: ClassVar[str]

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        """The solver's own words for an accuracy and a time limit."""
        return {}

    def run(self, program: Any, options: dict[str, Any]) -> None:
        program.solve(self.backend, warm_start=False, **options)

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        return None

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        if isinstance(problem, SmoothProblem):
            return minimise_by_models(problem, instance, budget, self._solve_once)
        attempts = []
        for part in parts_of(problem, instance):
            attempts.append(self._solve_once(problem, part, budget))
            if attempts[-1].point is None:
                return attempts[-1]
        return _rounded(_side_by_side(attempts))

    def _solve_once(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        import cvxpy as cp

        conic = problem.conic_form(instance)
        # Entries are only as accurate as the square root of the gap, so ask for far more than tol.
        accuracy = max(min(budget.tol, 1e-6) * 1e-4, 1e-13)
        seconds = max(budget.remaining(), 1e-3) if np.isfinite(budget.deadline) else None
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Solution may be inaccurate")
                self.run(conic.program, self.options(accuracy, seconds))
        except cp.SolverError as error:
            return Attempt(None, f"failed ({error})")
        status, iterations = conic.program.status, int(conic.program.solver_stats.num_iters or 0)
        if status not in cp.settings.SOLUTION_PRESENT:
            return Attempt(None, status, iterations, conflict=conic.conflict())
        conic.read_back()
        solution = np.array(conic.declaration.variable.value, dtype=float)
        evidence = None if has_closed_form(problem) else conic
        return Attempt(Point(solution, conic.declaration.duals(), evidence), status, iterations)


def parts_of(problem: Problem[Any], instance: Instance) -> list[Instance]:
    """The independent pieces of a problem; added constraints may tie them together."""
    if isinstance(problem, BoundedProblem) and has_closed_form(problem):
        return list(problem.split(instance))
    return [instance]


def _side_by_side(attempts: list[Attempt]) -> Attempt:
    if len(attempts) == 1:
        return attempts[0]
    points = [attempt.point for attempt in attempts if attempt.point]
    names = set.intersection(*(set(point.duals) for point in points))
    duals = {name: np.hstack([point.duals[name] for point in points]) for name in names}
    status = next((a.status for a in attempts if a.status != "optimal"), "optimal")
    joined = Point(np.hstack([point.solution for point in points]), duals)
    return Attempt(joined, status, sum(attempt.iterations for attempt in attempts))


def _rounded(attempt: Attempt) -> Attempt:
    if attempt.point is None:
        return attempt
    solution = np.where(np.abs(attempt.point.solution) < _ZERO, 0.0, attempt.point.solution)
    return replace(attempt, point=replace(attempt.point, solution=solution))


@registry.solvers.register("clarabel")
class Clarabel(ConicSolver):
    """Interior-point method: accurate, but its memory grows as p⁴ on a semidefinite cone."""

    backend = "CLARABEL"

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy / 100)
        return {**tolerances, "time_limit": seconds or np.inf}

    def run(self, program: Any, options: dict[str, Any]) -> None:
        """At its defaults it stalls early, with entries up to 1e-3 off. Without them it can break
        down, and is then run again with care."""
        import cvxpy as cp

        exact = {
            "dynamic_regularization_enable": False,
            "iterative_refinement_reltol": 1e-16,
            "iterative_refinement_abstol": 1e-16,
            **dict.fromkeys(
                ("reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas"), 1e-9
            ),
        }
        try:
            super().run(program, {**options, **exact})
        except cp.SolverError:
            super().run(program, {**options, "max_step_fraction": 0.7, "accept_unknown": True})


@registry.solvers.register("scs")
class Scs(ConicSolver):
    """First-order conic method: little memory, for large semidefinite cones."""

    backend = "SCS"

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        return {"eps_abs": 10 * accuracy, "eps_rel": 10 * accuracy, "time_limit_secs": seconds or 0}


@registry.solvers.register("highs")
class Highs(ConicSolver):
    """Simplex method, for linear programs."""

    backend = "HIGHS"

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        names = ("primal_feasibility_tolerance", "dual_feasibility_tolerance")
        return {**dict.fromkeys(names, max(10 * accuracy, 1e-10)), "time_limit": seconds or np.inf}

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        conic = problem.conic_form(parts_of(problem, instance)[0])
        return None if conic.is_linear() else "it is not a linear program"


def installed(name: str) -> ConicSolver | None:
    """Any other solver that cvxpy finds."""
    import cvxpy as cp

    if name.upper() not in cp.installed_solvers():
        return None
    solver: ConicSolver = type(name, (ConicSolver,), {"backend": name.upper()})()
    return solver
