"""The cvxpy route: any solver that cvxpy drives."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from covopt._utils.arrays import Array, Matrix
from covopt._utils.errors import ConeError
from covopt._utils.memory import fits, shortage
from covopt._utils.stopwatch import charge, phase
from covopt.certification.judging import has_closed_form
from covopt.core import registry
from covopt.core.instance import Instance, power_of_two
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget, Solver
from covopt.modeling.conic import ConicForm
from covopt.solvers.footprint import Footprint, footprint
from covopt.solvers.sequential import minimise_by_models
from covopt.solvers.template import Template, take_solution

# Conic solvers return no exact zeros; on the well-scaled problem, this much is noise.
_ZERO = 1e-7
_BYTES_A_ROW, _BYTES_A_NONZERO = 1000, 400


class ConicSolver(Solver):
    """An installed cvxpy solver, at its own default settings."""

    backend: ClassVar[str]
    warm_starts: ClassVar[bool] = False
    # A diagonal entry below this share of the data's scale counts as zero.
    least_variance: ClassVar[float] = _ZERO

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        """The solver's own words for an accuracy and a time limit."""
        return {}

    def was_interrupted(self, answer: Any) -> bool:
        """Whether the solver caught Ctrl-C itself."""
        return False

    def memory(self, size: Footprint) -> float:
        """The peak in bytes, cvxpy's compilation included, by factors that were measured."""
        return _BYTES_A_ROW * size.rows + _BYTES_A_NONZERO * size.nonzeros

    def objection(self, conic: ConicForm) -> str | None:
        needed = self.memory(footprint(conic))
        return None if fits(needed) else f"it needs about {shortage(needed)}"

    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        return too_large(problem, instance) or self.objection(first_form(problem, instance))

    def noise(self, sizes: Matrix, tol: float) -> Matrix:
        """Below what its entries count as zero, which a conic solver never quite reaches."""
        return _ZERO * sizes

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        if isinstance(problem, SmoothProblem):
            attempt = minimise_by_models(problem, instance, budget, self._solve_once)
        else:
            attempt = self._solve_parts(problem, instance, budget)
        if attempt.point is None:
            return attempt
        solution = self._rounded(problem, instance, attempt.point.solution, budget.tol)
        return replace(attempt, point=replace(attempt.point, solution=solution))

    def _rounded(self, problem: Problem[Any], instance: Instance, X: Matrix, tol: float) -> Matrix:
        """The diagonal is held against the data's scale, and the rest against that diagonal."""
        natural = problem.variable_scales(instance, 0 * X) ** 2
        diagonal = X.diagonal() * (np.abs(X.diagonal()) >= self.least_variance * natural)
        noise = self.noise(problem.entry_sizes(instance, np.diag(diagonal)), tol)
        rounded = np.where(np.abs(X) < noise, 0.0, X)
        np.fill_diagonal(rounded, diagonal)
        return rounded

    def _solve_parts(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        attempts = []
        for part in parts_of(problem, instance):
            own = budget if part is instance else replace(budget, kept=None)
            attempts.append(self._solve_once(problem, part, own))
            if attempts[-1].point is None or part is instance:
                return attempts[-1]
            if budget.expired():
                break
        return _side_by_side(attempts, instance.p)

    def _solve_once(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        import cvxpy as cp

        with phase("set-up"):
            conic = problem.conic_form(instance)
        status, iterations = self.run(problem, instance, conic, budget)
        if status not in cp.settings.SOLUTION_PRESENT:
            unsolved = conic if status in cp.settings.INF_OR_UNB else None
            return Attempt(None, status, iterations, unsolved=unsolved)
        solution, evidence = conic.read_back(), None if has_closed_form(problem) else conic
        return Attempt(Point(solution, conic.declaration.duals(), evidence), status, iterations)

    def run(
        self, problem: Problem[Any], instance: Instance, conic: ConicForm, budget: Budget
    ) -> tuple[str, int]:
        """Leave a point or a ray in the form, and return cvxpy's status and the iterations."""
        import cvxpy as cp

        with phase("set-up"):
            # cvxpy keeps its solver in the program, which should not outlive the solve.
            program = cp.Problem(conic.program.objective, conic.program.constraints)
            if budget.kept is not None and conic.centre is None:
                program = budget.kept.setdefault(type(self), Template()).standing_for(program)
        # Entries are only as accurate as the square root of the gap, so ask for far more than tol.
        accuracy = max(min(budget.tol, 1e-6) * 1e-4, 1e-13)
        seconds = max(budget.remaining(), 1e-3) if np.isfinite(budget.deadline) else None
        options = self.options(accuracy, seconds)
        data, chain, inverse = self._compiled(program, options)
        size = 1.0
        if instance.units.least_objective == np.inf:  # nothing is known of its scale
            entry = problem.variable_scales(instance, 0 * instance.matrix).max() ** 2
            size = _normalise_objective(data, float(entry))
        try:
            solution = chain.invert(self._answer(program, chain, data, options), inverse)
        except cp.SolverError as error:
            return f"failed ({error})", 0
        if solution.status not in (*cp.settings.SOLUTION_PRESENT, *cp.settings.INF_OR_UNB):
            return f"failed ({solution.status})", 0
        program.unpack(solution)
        take_solution(conic.program, program)
        conic.scale_duals(size)
        return solution.status, int(solution.attr.get(cp.settings.NUM_ITERS) or 0)

    def _compiled(self, program: Any, options: dict[str, Any]) -> Any:
        """The first step of `program.solve`, whose rest hides Ctrl-C and some statuses."""
        import cvxpy as cp

        try:
            compiled = program.get_problem_data(self.backend, solver_opts=options)
        except cp.SolverError as error:
            reason = "it cannot take the problem's cones"
            raise ConeError(
                f"The solver {self.backend.lower()!r} declines the problem: {reason}. Try 'auto'.",
                reason,
            ) from error
        charge("set-up", program.compilation_time)
        return compiled

    def _answer(self, program: Any, chain: Any, data: Any, options: dict[str, Any]) -> Any:
        import cvxpy as cp

        try:
            answer = chain.solve_via_data(program, data, self.warm_starts, False, options)
        except BaseException as error:
            # Clarabel's breakdowns are Rust panics, of a class that cannot be imported.
            if type(error).__name__ != "PanicException":
                raise
            raise cp.SolverError(str(error)) from error
        if self.was_interrupted(answer):
            raise KeyboardInterrupt
        return answer


def _normalise_objective(data: dict[str, Any], entry: float) -> float:
    """Divide the compiled objective by its size, since solvers' tolerances are partly absolute."""
    degrees = {"P": 2, "c": 1, "q": 1}
    keys = [key for key in degrees if data.get(key) is not None and data[key].size]
    sizes = [float(abs(data[key]).max()) * min(entry, 1.0) ** degrees[key] for key in keys]
    size = float(power_of_two(max(sizes, default=0.0) or 1.0))
    data.update({key: data[key] / size for key in keys})
    return size


def parts_of(problem: Problem[Any], instance: Instance) -> Iterable[Instance]:
    """The independent pieces of a problem; added constraints may tie them together."""
    if isinstance(problem, BoundedProblem) and has_closed_form(problem):
        return problem.split(instance)
    return [instance]


def first_form(problem: Problem[Any], instance: Instance) -> ConicForm:
    return problem.conic_form(next(iter(parts_of(problem, instance))))


def too_large(problem: Problem[Any], instance: Instance) -> str | None:
    """An objection that needs no declaration, since making one would already take too much."""
    is_whole = next(iter(parts_of(problem, instance))) is instance
    nonzeros = problem.least_nonzeros(instance) if is_whole else instance.p**2
    needed = _BYTES_A_NONZERO * nonzeros
    return None if fits(needed) else f"it needs at least {shortage(needed)}"


def _side_by_side(attempts: list[Attempt], p: int) -> Attempt:
    """Blocks of columns, with zeros for those that there was no time for."""
    points = [attempt.point for attempt in attempts if attempt.point]
    missing = p - sum(point.solution.shape[1] for point in points)

    def joined(blocks: list[Array]) -> Array:
        return np.hstack([*blocks, np.zeros((*blocks[0].shape[:-1], missing))])

    names = set.intersection(*(set(point.duals) for point in points))
    duals = {name: joined([point.duals[name] for point in points]) for name in names}
    status = next((a.status for a in attempts if a.status != "optimal"), "optimal")
    whole = Point(joined([point.solution for point in points]), duals)
    return Attempt(whole, "time limit" if missing else status, sum(a.iterations for a in attempts))


@registry.solvers.register("clarabel")
class Clarabel(ConicSolver):
    """Interior-point method: accurate, but its memory grows as p⁴ on a semidefinite cone."""

    backend = "CLARABEL"

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        return {
            **dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), accuracy / 100),
            "tol_infeas_rel": 1e-12,
            "time_limit": seconds or np.inf,
            "iterative_refinement_reltol": 1e-16,
            "iterative_refinement_abstol": 1e-16,
            **self._stability(),
        }

    def memory(self, size: Footprint) -> float:
        # It factors a dense block of side²/2 rows for each semidefinite cone.
        return super().memory(size) + 55 * sum((side**2 / 2) ** 2 for side in size.sides)

    def _stability(self) -> dict[str, Any]:
        # Regularised pivots make it stall with entries 1e-3 off. Without them it can break down,
        # which must then count as a failure, so that the second try follows.
        reduced = ("reduced_tol_gap_abs", "reduced_tol_gap_rel", "reduced_tol_feas")
        return {"dynamic_regularization_enable": False, **dict.fromkeys(reduced, 1e-9)}

    def second_try(self) -> Solver | None:
        return _CarefulClarabel()


class _CarefulClarabel(Clarabel):
    fineness = 1.0

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        # Its gap is absolute below 1, and beside large variables the objective may be tiny.
        self.fineness = float(np.clip(instance.units.least_objective, 1e-8, 1.0))
        return super().solve(problem, instance, budget)

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        gaps = dict.fromkeys(("tol_gap_abs", "tol_gap_rel"), self.fineness * accuracy / 100)
        return super().options(accuracy, seconds) | gaps

    def _stability(self) -> dict[str, Any]:
        return {
            "iterative_refinement_max_iter": 100,
            "iterative_refinement_stop_ratio": 1.01,
            "min_switch_step_length": 1e-3,
            "accept_unknown": True,
        }


@registry.solvers.register("scs")
class Scs(ConicSolver):
    """First-order conic method: little memory, for large semidefinite cones."""

    backend = "SCS"
    warm_starts = True
    slack = 10.0

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        tolerances = dict.fromkeys(("eps_abs", "eps_rel"), self.slack * accuracy)
        return {**tolerances, "eps_infeas": 1e-10, "time_limit_secs": seconds or 0}

    def was_interrupted(self, answer: Any) -> bool:
        import scs

        return bool(answer["info"]["status_val"] == scs.SIGINT)

    def second_try(self) -> Solver | None:
        return _CarefulScs()


class _CarefulScs(Scs):
    # Its tolerances are relative to the largest entry, which the certificate's are not.
    slack = 0.5


class BriefScs(Scs):
    """It gives up after about the time that Clarabel would take."""

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        return {**super().options(accuracy, seconds), "max_iters": 2500}

    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        attempt = super().solve(problem, instance, budget)
        # An unfinished point may close the gap and still have the wrong zeros.
        is_final = attempt.status == "optimal" or attempt.unsolved or budget.expired()
        return attempt if is_final else Attempt(None, "iteration limit", attempt.iterations)

    def second_try(self) -> Solver | None:
        return None


@registry.solvers.register("highs")
class Highs(ConicSolver):
    """Simplex method, for linear programs."""

    backend = "HIGHS"

    def options(self, accuracy: float, seconds: float | None) -> dict[str, Any]:
        names = ("primal_feasibility_tolerance", "dual_feasibility_tolerance")
        return {**dict.fromkeys(names, max(10 * accuracy, 1e-10)), "time_limit": seconds or np.inf}

    def objection(self, conic: ConicForm) -> str | None:
        return super().objection(conic) if conic.is_linear() else "it is not a linear program"


def installed(name: str) -> ConicSolver | None:
    """Any other solver that cvxpy finds."""
    import cvxpy as cp

    if name.upper() not in cp.installed_solvers():
        return None
    solver: ConicSolver = type(name, (ConicSolver,), {"backend": name.upper()})()
    return solver
