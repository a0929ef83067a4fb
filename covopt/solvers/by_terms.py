"""The native solver for any model, and the faster methods that some lists of terms allow."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Matrix, Vector, largest
from covopt.certification.judging import certify
from covopt.core.instance import Instance
from covopt.core.problem import BoundedProblem, Point, Problem
from covopt.core.solver import Attempt, Budget
from covopt.formulations.floor import raised_to_floor, shrunk_to_floor
from covopt.modeling.compiler import Compiled
from covopt.modeling.spectra import identity_multiple
from covopt.solvers.native.term_splitting import Progress, Splitting
from covopt.solvers.special_cases import SPECIAL_CASES
from covopt.terms.maps import Entries
from covopt.terms.model import Model
from covopt.terms.spectral import Spectral

_MOST_ITERATIONS = 10_000
# It gives up once the residual has not halved in this many steps.
_PATIENCE = 400
# Up to this size steps cost little, so the entries are taken far beyond what tol asks.
_SMALL = 40


class Method(NamedTuple):
    name: str
    run: Callable[[Model, Budget], tuple[Vector, list[Vector], int] | None] | None = None


def method_for(model: Model) -> Method:
    cases = (Method(name, run) for name, applies, run in SPECIAL_CASES if applies(model))
    return next(cases, Method("splitting"))


def solve_by_terms(
    problem: Problem[Any], instance: Instance, form: Compiled, budget: Budget
) -> Attempt:
    """A special method's answer if there is one, from which splitting can go on."""
    special = method_for(form.model).run
    found = special and special(form.model, budget)
    if not found:
        return _by_splitting(problem, instance, form, budget)
    x, multipliers, iterations = found
    point = _point(problem, instance, form, x, multipliers)
    onward = replace(budget, start=point)
    status = budget.status(not budget.expired())
    return Attempt(
        point, status, iterations, resume=lambda: _by_splitting(problem, instance, form, onward)
    )


def _by_splitting(
    problem: Problem[Any], instance: Instance, form: Compiled, budget: Budget
) -> Attempt:
    """The certificate is tried at residuals that its own figures suggest."""
    model, tol = form.model, min(budget.tol, 1e-6)
    splitting = Splitting(model, *_start(problem, instance, model, budget.start))
    is_smooth = all(part.term.is_smooth for part in model.parts)
    size = float(problem.variable_scales(instance, 0 * instance.matrix).max()) ** 2
    goal = size * (np.sqrt(tol) / 4 if is_smooth else tol)
    goal = min(goal, 1e-3 * size * tol) if model.side <= _SMALL else goal
    best, gained = np.inf, 0
    for count, residual in enumerate(splitting.residuals(), start=1):
        if residual < best / 2:
            best, gained = residual, count
        is_over = count - gained > _PATIENCE or count == _MOST_ITERATIONS or budget.expired()
        is_over = is_over or not 1e-15 * size < residual < np.inf
        if residual > goal and not is_over:
            continue
        point = _finished(problem, instance, form, splitting.progress())
        miss = (
            certify(problem, instance, _restored(problem, instance, point), budget.tol).least_tol
            / budget.tol
        )
        if miss <= 0.9 or is_over:
            break
        goal = residual * float(np.clip(0.5 / miss, 1e-3, 0.3))
    return Attempt(point, budget.status(miss <= 1), count)


def _restored(problem: Problem[Any], instance: Instance, point: Point) -> Point:
    is_finite = np.isfinite(point.solution).all()
    return (
        replace(point, solution=problem.restore(instance, point.solution)) if is_finite else point
    )


def _start(
    problem: Problem[Any], instance: Instance, model: Model, earlier: Point | None
) -> tuple[Vector, list[Vector] | None, float]:
    """x, the multipliers and ρ: from the last point of a path if it fits, else from the data."""
    hints = earlier.hints if earlier else {}
    sizes = [part.map.size for part in model.parts]
    if len(hints.get("x", ())) == model.layout.width and sizes == list(
        map(len, hints["multipliers"])
    ):
        return hints["x"], hints["multipliers"], hints.get("rho", 1.0)
    natural = problem.variable_scales(instance, 0 * instance.matrix) ** 2
    x = np.zeros(model.layout.width)
    x[model.span] = np.diag(natural).ravel()
    weights = np.broadcast_to(model.base.weight, x.shape)
    rho = (
        largest(weights)
        + sum(getattr(part.term, "log_weight", 0.0) for part in model.parts) / natural.mean() ** 2
    )
    x = model.base.project(np.where(weights > 0, model.base.target, x))
    return x, None, rho or (largest(np.asarray(model.base.slope)) or 1.0) / natural.mean()


def _finished(
    problem: Problem[Any], instance: Instance, form: Compiled, progress: Progress
) -> Point:
    """Where the base term has no zeros or limits to keep, a spectral term's point has exact ranks."""
    model, x = form.model, progress.x.copy()
    base = model.base
    structure = np.broadcast_to(
        np.greater(base.level, 0) | np.isfinite(base.lower) | np.isfinite(base.upper), x.shape
    )
    for (term, argument), z in reversed(list(zip(model.parts, progress.points, strict=True))):
        is_plain = (
            isinstance(argument, Entries)
            and np.all(argument.factors)
            and not structure[argument.span].any()
        )
        if (
            isinstance(term, Spectral)
            and isinstance(argument, Entries)
            and is_plain
            and not term.is_smooth
        ):
            x[argument.span] = (z - argument.offset) / argument.factors
    point = _point(problem, instance, form, x, progress.multipliers)
    return replace(point, hints={**point.hints, "rho": progress.rho})


def _point(
    problem: Problem[Any], instance: Instance, form: Compiled, x: Vector, multipliers: list[Vector]
) -> Point:
    if not np.isfinite(x).all():
        return Point(form.model.matrix_of(x))
    duals = form.read_back(x, multipliers)
    solution = np.ascontiguousarray(form.model.matrix_of(x)) + 0.0
    if not isinstance(problem, BoundedProblem):
        solution = _above_floor(problem, instance, form.model, solution)
    return Point(solution, duals, hints={"x": x, "multipliers": multipliers})


def _above_floor(
    problem: Problem[Any], instance: Instance, model: Model, solution: Matrix
) -> Matrix:
    """The solution with the last of a declared floor's violation removed, and its zeros kept."""
    for term, argument in model.parts:
        is_direct = (
            isinstance(argument, Entries)
            and argument.span == model.span
            and not np.ndim(argument.factors)
        )
        if not (
            isinstance(term, Spectral) and is_direct and term.lower > -np.inf and argument[1] > 0
        ):
            continue
        shift = identity_multiple(argument.offset, argument.size)
        if shift is None:
            continue
        floor, scales = (
            (term.lower - shift) / argument[1],
            problem.variable_scales(instance, solution),
        )
        limits = model.matrix_of(np.broadcast_to(model.base.upper, model.layout.width)).diagonal()
        if (solution.diagonal() < limits).all():
            return raised_to_floor(solution, floor, scales)
        if solution.diagonal().min() > max(floor, 0):
            return shrunk_to_floor(solution, solution.diagonal().copy(), floor)
    return solution
