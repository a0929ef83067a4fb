"""Thresholding and banding. With a floor, they go to the splitting that all floors share."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix, shifted
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.covariance.optional_floor import OptionalFloor, PatternInstance
from covopt.formulations.covariance.threshold import RuleInstance, Threshold
from covopt.formulations.covariance.varying_banding import (
    FactorInstance,
    VaryingBanding,
    linear_minimiser,
    whitener_of,
)
from covopt.solvers.dispatch import native
from covopt.solvers.native.splitting import proximal_splitting
from covopt.solvers.stopping import until_converged


@native(Threshold, "the closed form")
def solve_entrywise(problem: Threshold, instance: RuleInstance, budget: Budget) -> Attempt:
    return Attempt(Point(instance.rule.minimiser().reshape(instance.p, instance.p)), "optimal", 1)


@native(OptionalFloor, "the proximal map", when=lambda problem: problem.min_eigenvalue is None)
def solve_by_shrinking(
    problem: OptionalFloor[Any], instance: PatternInstance, budget: Budget
) -> Attempt:
    return Attempt(Point(problem.unconstrained(instance)), "optimal", 1)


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
