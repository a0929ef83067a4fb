"""Thresholding and banding. With a floor, they go to the splitting that all floors share."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, largest, shifted
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.covariance.banding import LagWeighted, TaperInstance
from covopt.formulations.covariance.group_penalty import GroupInstance, GroupPenalized
from covopt.formulations.covariance.threshold import RuleInstance, Threshold
from covopt.formulations.covariance.varying_banding import (
    FactorInstance,
    VaryingBanding,
    linear_minimiser,
    whitener_of,
)
from covopt.solvers.adapters.floor import solve_by_splitting
from covopt.solvers.dispatch import native
from covopt.solvers.native.splitting import proximal_splitting
from covopt.solvers.stopping import until_converged


@native(Threshold, "the closed form")
def solve_entrywise(problem: Threshold, instance: RuleInstance, budget: Budget) -> Attempt:
    return Attempt(Point(instance.rule.minimiser().reshape(instance.p, instance.p)), "optimal", 1)


@native(LagWeighted, "the closed form", when=lambda problem: problem.min_eigenvalue is None)
def solve_by_weighting(problem: LagWeighted, instance: TaperInstance, budget: Budget) -> Attempt:
    return Attempt(Point(problem.unconstrained(instance)), "optimal", 1)


@native(GroupPenalized, "the proximal map")
def solve_by_shrinking(
    problem: GroupPenalized[Any], instance: GroupInstance, budget: Budget
) -> Attempt:
    """The answer without the floor comes first, since it often meets the floor."""
    free = replace(problem, min_eigenvalue=None)  # type: ignore[call-arg]
    attempt = until_converged(free, instance, budget, _shrunk(problem, instance))
    if problem.min_eigenvalue is None or budget.expired():
        return attempt
    return solve_by_splitting(problem, instance, budget)


def _shrunk(problem: GroupPenalized[Any], instance: GroupInstance) -> Iterator[tuple[Point, float]]:
    """Each call of the map does a bounded amount of work, and goes on from the last."""
    previous = np.full_like(instance.matrix, np.inf)
    while True:
        solution = problem.unconstrained(instance)
        yield Point(solution, hints=problem.hints(instance)), largest(solution - previous)
        previous = solution


@native(VaryingBanding, "Douglas-Rachford splitting")
def solve_for_factor(problem: VaryingBanding, instance: FactorInstance, budget: Budget) -> Attempt:
    if instance.lam == 0 and instance.whitener is not None:
        return Attempt(Point(instance.whitener), "optimal", 1)
    return until_converged(problem, instance, budget, _factors(instance, budget.start))


def _factors(instance: FactorInstance, start: Point | None) -> Iterator[tuple[Point, float]]:
    """Alternate between the penalty and the likelihood, whose maps take all rows at once."""
    residual = 1.0

    @lru_cache(maxsize=1)
    def whitener(pull: float) -> Matrix:
        return whitener_of(shifted(instance.matrix, pull / 2))

    def penalty_map(target: Matrix, pull: float) -> Matrix:
        accuracy = max(1e-2 * residual / instance.p, 1e-11)
        return instance.norm.shrink(target, instance.lam / pull, accuracy).point

    def likelihood_step(state: Matrix, pull: float) -> Matrix:
        return linear_minimiser(whitener(pull), -pull * state) - state

    diagonal = np.diag(instance.matrix.diagonal() ** -0.5)
    state = None if start is None else start.solution
    for factor, _, residual in proximal_splitting(
        penalty_map, likelihood_step, diagonal, 2.0, state
    ):
        yield Point(factor), residual
