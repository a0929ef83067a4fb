"""Problems with an eigenvalue floor: by splitting, or by a faster method where there is one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Mask, Matrix, inner, meets_floor, shifted, shortfall
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.floor import FloorInstance, FloorProblem
from covopt.formulations.repair.eigenvalues import ShiftEigenvalues, ShiftInstance
from covopt.formulations.repair.nearest_correlation import CorrelationInstance, NearestCorrelation
from covopt.formulations.repair.nearest_psd import NearestPsd, ProjectionInstance
from covopt.solvers.dispatch import native
from covopt.solvers.native.correlation_newton import nearest_semidefinite
from covopt.solvers.native.splitting import douglas_rachford
from covopt.solvers.stopping import until_converged

_REFUTE_EVERY = 100


def _point(problem: FloorProblem[Any], instance: FloorInstance, X: Matrix, Z: Matrix) -> Point:
    return Point(X, problem.duals(instance, Z), hints=problem.hints(instance))


def _unmoved(problem: FloorProblem[Any], instance: FloorInstance, X: Matrix) -> Attempt | None:
    """The answer if X, which minimises the objective by itself, meets the floor."""
    if not meets_floor(X, instance.floor):
        return None
    return Attempt(_point(problem, instance, X, np.zeros_like(X)), "optimal")


@native(FloorProblem, "Douglas-Rachford splitting")
def solve_by_splitting(
    problem: FloorProblem[Any], instance: FloorInstance, budget: Budget
) -> Attempt:
    start = problem.unconstrained(instance)
    if unmoved := _unmoved(problem, instance, start):
        return unmoved
    return until_converged(
        problem, instance, budget, _split(problem, instance, start, budget.start)
    )


def _split(
    problem: FloorProblem[Any], instance: FloorInstance, start: Matrix, earlier: Point | None
) -> Iterator[tuple[Point, float]]:
    residual, noise = np.inf, 1e-5 * float(np.linalg.norm(start))
    pull = problem.typical_curvature(instance)
    state = earlier.solution - earlier.duals.get("floor", 0.0) / pull if earlier else None
    iterates = douglas_rachford(
        lambda target, pull: problem.prox(instance, target, pull),
        lambda state: shortfall(state, instance.floor, residual > noise, instance.units.spreads),
        start,
        pull,
        state,
        by_pace=True,
    )
    for count, (solution, multiplier, residual) in enumerate(iterates, start=1):
        if count % _REFUTE_EVERY == 0:
            problem.refute(instance, multiplier)
        yield _point(problem, instance, solution, multiplier), residual


@native(
    NearestCorrelation,
    "semismooth Newton",
    when=lambda problem: problem.weights is None and problem.unknown == "refuse",
)
def solve_by_newton(
    problem: NearestCorrelation, instance: CorrelationInstance, budget: Budget
) -> Attempt:
    if unmoved := _unmoved(problem, instance, instance.matrix):
        return unmoved
    solution, multiplier, steps, converged = nearest_with_held(
        instance.matrix, instance.held, instance.floor, budget
    )
    point = _point(problem, instance, solution, multiplier)
    return Attempt(point, budget.status(converged), steps, None if converged else multiplier)


def nearest_with_held(
    matrix: Matrix, held: Mask, floor: float, budget: Budget
) -> tuple[Matrix, Matrix, int, bool]:
    """X ⪰ εI with the diagonal and other entries held; Z; the steps; and whether it converged."""
    target = shifted(matrix, -floor)
    room = target.diagonal()
    # Rescaling repairs the diagonal at a second-order cost. Other entries have to be met outright.
    only_diagonal = np.count_nonzero(held) == len(held)
    accuracy = (
        float(matrix.diagonal().min()) * min(budget.tol, 1e-6) * (10 if only_diagonal else 1e-5)
    )
    farthest = np.abs(matrix) + matrix.diagonal().max()
    above, multiplier, steps, converged = nearest_semidefinite(
        target, held, abs(accuracy), inner(farthest, farthest) / 2, budget.expired
    )
    factors = np.sqrt(room / np.maximum(above.diagonal(), 1e-100))
    return shifted(above * np.outer(factors, factors), floor), multiplier, steps, converged


@native(
    NearestPsd,
    "eigenvalue clipping",
    when=lambda problem: problem.norm != "max" and problem.unknown == "refuse",
)
def solve_by_clipping(problem: NearestPsd, instance: ProjectionInstance, budget: Budget) -> Attempt:
    if unmoved := _unmoved(problem, instance, instance.matrix):
        return unmoved
    solution, multiplier = (
        instance.matrix + instance.clipping,
        problem.clipping_multiplier(instance),
    )
    return Attempt(_point(problem, instance, solution, multiplier), "optimal", 1)


@native(ShiftEigenvalues, "the closed form")
def solve_by_shifting(
    problem: ShiftEigenvalues, instance: ShiftInstance, budget: Budget
) -> Attempt:
    if unmoved := _unmoved(problem, instance, instance.matrix):
        return unmoved
    (least,), vector = scipy.linalg.eigh(instance.matrix, subset_by_index=(0, 0))
    share = (instance.floor - least) / (1 - least)
    price = share * inner(instance.direction, instance.direction) / (1 - least)
    multiplier = price * (vector @ vector.T)
    return Attempt(_point(problem, instance, instance.at(share), multiplier), "optimal", 1)
