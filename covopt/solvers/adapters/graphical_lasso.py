"""The graphical lasso, by block coordinate ascent on its dual."""

from dataclasses import replace

import numpy as np

from covopt._utils.arrays import Matrix, is_positive_definite, nonzero_places, symmetric_part
from covopt.core.problem import Point
from covopt.core.solver import Attempt, Budget
from covopt.formulations.precision.graphical_lasso import GraphicalLasso, GraphInstance
from covopt.formulations.precision.infeasible import SINGULAR
from covopt.solvers.adapters.alarm import alarm
from covopt.solvers.dispatch import native

# Up to this size sweeps cost little, so the entries are taken far beyond what tol asks.
_SMALL = 150


@native(GraphicalLasso, "block coordinate descent")
def solve_by_blocks(problem: GraphicalLasso, instance: GraphInstance, budget: Budget) -> Attempt:
    attempt = _ascend(instance, budget, wanted_gap(budget.tol, instance.p))
    if attempt.status != "optimal":
        return attempt
    onward = replace(budget, start=attempt.point)
    careful = wanted_gap(budget.tol, min(instance.p, _SMALL)) / 100
    return replace(attempt, resume=lambda _: _ascend(instance, onward, careful))


def wanted_gap(tol: float, p: int) -> float:
    """The error bound is √(2·gap), and may be √tol."""
    return max(min(tol, 1e-6) / 2 * (1e-5 * (p / _SMALL) ** 4 if p <= _SMALL else 0.7), 1e-24)


def _ascend(instance: GraphInstance, budget: Budget, gap: float) -> Attempt:
    from covopt.solvers.native import block_descent, definite_start

    matrix, penalty = instance.matrix, instance.barred(instance.penalty)
    if not penalty.any() and is_positive_definite(matrix, -SINGULAR):
        inverse = symmetric_part(np.linalg.inv(matrix))
        return Attempt(Point(inverse, {"sparsity": np.zeros_like(matrix)}), "optimal")

    guess = offset = None
    if budget.start and "sparsity" in budget.start.duals:
        guess, offset = budget.start.solution, symmetric_part(budget.start.duals["sparsity"])
    covariance = definite_start.nearby(matrix, penalty, offset)
    if covariance is None:
        covariance, ray = _search(instance, penalty, budget)
        if budget.expired():  # a ray that was cut short would understate the least λ
            return Attempt(None, "time limit")
        if covariance is None:
            return Attempt(None, "no start", ray=ray)

    with alarm(budget) as halt:
        fit = block_descent.maximise_determinant(
            matrix, penalty, covariance, guess, gap, budget.expired, halt
        )
    if not fit.converged:
        # Unfinished regressions need not give a definite matrix, but C always does.
        usable = is_positive_definite(fit.precision)
        precision = fit.precision if usable else symmetric_part(np.linalg.inv(fit.covariance))
        point = Point(precision, {"sparsity": fit.covariance - matrix})
        return Attempt(point, budget.status(converged=False), fit.sweeps)
    # Exact on the support, so that the gap is of second order in what error remains.
    multiplier = np.subtract(fit.covariance, matrix, out=fit.covariance)
    support = nonzero_places(fit.precision)
    multiplier[support] = np.copysign(instance.penalty[support], fit.precision[support])
    point = Point(fit.precision, {"sparsity": multiplier})
    return Attempt(point, "optimal", fit.sweeps)


def _search(
    instance: GraphInstance, penalty: Matrix, budget: Budget
) -> tuple[Matrix | None, Matrix]:
    """A start for a pilot that is indefinite, or singular where it is not penalised; or a ray."""
    from covopt.solvers.native import definite_start

    matrix, weights = instance.matrix, instance.barred(instance.weights)
    if (ray := _unpenalised_ray(matrix, penalty)) is not None:
        return None, ray
    covariance, ray = definite_start.by_shrinking_ridge(matrix, penalty, budget.expired)
    settled = is_positive_definite(matrix, SINGULAR) or not instance.weights.any()
    if covariance is not None or settled:
        return covariance, ray
    return definite_start.least_penalty(matrix, weights, instance.lam, budget.expired)


def _unpenalised_ray(matrix: Matrix, penalty: Matrix) -> Matrix | None:
    """The ray of a block that has no penalty and is not definite, if a greedy search finds one."""
    free = penalty == 0
    unseen = free.diagonal().copy()
    while unseen.any():
        block, candidates, member = [], free.diagonal().copy(), int(unseen.argmax())
        while candidates.any():
            block.append(member)
            candidates &= free[member]
            candidates[member] = unseen[member] = False
            member = int(candidates.argmax())
        values, vectors = np.linalg.eigh(matrix[np.ix_(block, block)])
        if values[0] < SINGULAR:
            direction = np.zeros(len(matrix))
            direction[block] = vectors[:, 0]
            return np.outer(direction, direction)
    return None
