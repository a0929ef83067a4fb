"""The native solver for any model: a specialised kernel if its terms allow one, else splitting."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, Vector, largest
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point, Problem, SmoothProblem
from covopt.core.solver import Attempt, Budget
from covopt.formulations.floor import raised_to_floor, shrunk_to_floor
from covopt.modeling.compiler import Compiled, compiled
from covopt.solvers.native.term_splitting import Progress, Splitting
from covopt.solvers.special_cases import direct_spectral, special_case
from covopt.terms.maps import Entries
from covopt.terms.model import Model
from covopt.terms.spectral import Spectral

_MOST_ITERATIONS = 10_000
# It gives up once the residual has not halved in this many steps.
_PATIENCE = 400
# Up to this size steps cost little, so the entries are taken far beyond what tol asks.
_SMALL = 40


def method_name(model: Model) -> str:
    return case.name if (case := special_case(model)) else "splitting"


def solve_by_terms(
    problem: Problem[Any], instance: Instance, form: Compiled, budget: Budget
) -> Attempt:
    """If a kernel's answer misses the tolerance, splitting goes on from it."""
    case = special_case(form.model)
    if not (case and (found := case.run(form.model, budget))):
        return _Run(problem, instance, form, budget).attempt()
    point = _point(problem, instance, form, found.x, found.multipliers)

    def resume(_: float) -> Attempt:
        return _Run(problem, instance, form, replace(budget, start=point)).attempt()

    status = budget.status(not budget.expired())
    return Attempt(point, status, found.steps, resume=resume, has_exact_zeros=True)


def solve_model(problem: SmoothProblem[Any], instance: Instance, budget: Budget) -> Attempt:
    """One quadratic model of a smooth objective, whose certificate needs all its digits."""
    if isinstance(form := compiled(problem, instance), str):
        return Attempt(None, f"failed (there is no term for {form})")
    goal = max(1e-4 * min(budget.tol, 1e-6), 1e-14)
    attempt = _Run(problem, instance, form, replace(budget, start=None)).attempt(goal)
    if attempt.point is None or attempt.status not in ("optimal", "time limit"):
        return Attempt(None, attempt.status, attempt.iterations)
    hints = {**attempt.point.hints, "centre": problem.start(instance)}
    return Attempt(replace(attempt.point, hints=hints), attempt.status, attempt.iterations)


def multipliers_for(
    problem: Problem[Any], instance: Instance, form: Compiled, budget: Budget
) -> dict[str, Any]:
    """The hints from which the terms bound the optimum, for another solver's answer."""
    finer = Budget(budget.tol / 1000, budget.deadline)
    point = _Run(problem, instance, form, finer).attempt().point
    return dict(point.hints) if point else {}


class _Run:
    """Splitting, which pauses for the certificate at residuals that its figures suggest."""

    def __init__(
        self, problem: Problem[Any], instance: Instance, form: Compiled, budget: Budget
    ) -> None:
        self._problem, self._instance, self._form, self._budget = problem, instance, form, budget
        variances = problem.variable_scales(instance, 0 * instance.matrix) ** 2
        self._splitting = Splitting(form.model, *_start(form.model, variances, budget.start))
        self._residuals = enumerate(self._splitting.residuals(), start=1)
        self._size, self._least, self._last_gain = float(variances.max()), np.inf, 0

    def attempt(self, goal: float | None = None) -> Attempt:
        goal = self._first_goal() if goal is None else goal
        for count, residual in self._residuals:
            if (is_over := self._is_over(count, residual)) or residual <= goal:
                break
        progress = self._splitting.progress()
        x = _with_exact_ranks(self._form.model, progress)
        point = _point(self._problem, self._instance, self._form, x, progress.multipliers)
        point = replace(point, hints={**point.hints, "rho": progress.rho})

        def resume(error: float) -> Attempt:
            return self.attempt(residual * float(np.clip(self._budget.tol / error / 2, 1e-3, 0.3)))

        status = self._budget.status(residual <= goal)
        return Attempt(point, status, count, resume=None if is_over else resume)

    def _first_goal(self) -> float:
        model, tol = self._form.model, min(self._budget.tol, 1e-6)
        if model.side <= _SMALL:
            return self._size * max(1e-3 * tol, 1e-14)
        is_smooth = all(part.term.is_smooth for part in model.parts)
        return self._size * (tol**0.5 / 10 if is_smooth else tol / 3)

    def _is_over(self, count: int, residual: float) -> bool:
        if residual < self._least / 2:
            self._least, self._last_gain = residual, count
        has_stalled = count - self._last_gain > _PATIENCE or count == _MOST_ITERATIONS
        return has_stalled or self._budget.expired() or not 1e-15 * self._size < residual < 1e100


def _start(
    model: Model, variances: Vector, earlier: Point | None
) -> tuple[Vector, list[Vector] | None, float]:
    """x, the multipliers and ρ: from the last point of a path if it fits, else from the data."""
    weights = np.broadcast_to(model.base.weight, model.layout.width)
    logs = sum(part.term.log_weight for part in model.parts if isinstance(part.term, Spectral))
    size = float(variances.mean())
    rho = largest(weights) + logs / size**2 or (largest(np.asarray(model.base.slope)) or 1.0) / size
    if earlier and model.fits(earlier.hints):
        return earlier.hints["x"], earlier.hints["multipliers"], earlier.hints.get("rho", rho)
    x = np.zeros(model.layout.width)
    x[model.span] = np.diag(variances).ravel()
    return model.base.project(np.where(weights > 0, model.base.target, x)), None, rho


def _with_exact_ranks(model: Model, progress: Progress) -> Vector:
    """A variable without zeros or limits to keep is taken from its spectral term."""
    base, x = model.base, progress.x.copy()
    is_shaped = np.greater(base.level, 0) | np.isfinite(base.lower) | np.isfinite(base.upper)
    is_shaped = np.broadcast_to(is_shaped, x.shape)
    for (term, argument), z in zip(model.parts[::-1], progress.points[::-1], strict=True):
        if isinstance(term, Spectral) and isinstance(argument, Entries) and not term.is_smooth:
            span, factors, offset = argument
            if np.all(factors) and span in model.layout.symmetric and not is_shaped[span].any():
                x[span] = (z - offset) / factors
    return x


def _point(
    problem: Problem[Any], instance: Instance, form: Compiled, x: Vector, multipliers: list[Vector]
) -> Point:
    if not all(np.isfinite(part).all() for part in (x, *multipliers)):
        return Point(np.full(instance.matrix.shape, np.nan))
    duals = form.read_back(x, multipliers)
    solution = np.ascontiguousarray(form.model.matrix_of(x)) + 0.0
    if not isinstance(problem, BoundedProblem):  # which restores its own floor
        solution = _above_floor(form.model, solution, problem.variable_scales(instance, solution))
    return Point(solution, duals, hints={"x": x, "multipliers": multipliers})


def _above_floor(model: Model, solution: Matrix, scales: Vector) -> Matrix:
    """The solution without the last of a declared floor's violation, and with its zeros."""
    diagonal = solution.diagonal().copy()
    limits = model.on_matrix(model.base.upper).diagonal()
    for part in model.parts:
        if (direct := direct_spectral(model, part)) and direct.floor > -np.inf:
            if (diagonal < limits).all():
                return raised_to_floor(solution, direct.floor, scales)
            if diagonal.min() > max(direct.floor, 0):
                return shrunk_to_floor(solution, diagonal, direct.floor)
    return solution
