"""What a user's class declares is what gets solved, in the units that it means."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from inputs import correlation, covariance, distance, mixed
from scipy.linalg import toeplitz

import covopt
from covopt import InputError

ROWS, UNEVEN = mixed(), mixed(decades=1)
R = correlation(covariance(ROWS))


def with_zero(made):
    return replace(made, constraints={**made.constraints, "gap": made.variable[0, 1] == 0})


@pytest.mark.parametrize("method", ["declare", "declaration"])
@pytest.mark.parametrize(
    "parent", [covopt.PdThreshold, covopt.GraphicalLasso, covopt.DTrace, covopt.ConvexBanding]
)
def test_an_overriding_constraint_is_kept(parent, method):
    def override(self, instance):
        return with_zero(getattr(parent, method)(self, instance))

    child = type("Child", (parent,), {method: override})
    grandchild = type("Grandchild", (child,), {})
    expected = covopt.solve(parent(0.01).subject_to(gap=lambda X: X[0, 1] == 0), ROWS).estimate
    assert distance(covopt.solve(parent(0.01), ROWS).estimate, expected) > 0.01
    assert distance(covopt.solve(grandchild(0.01), ROWS).estimate, expected) < 1e-3
    assert distance(covopt.solve(child(0.01), ROWS, solver="native").estimate, expected) < 1e-3


class Ridge:
    def declare_penalty(self, instance, X):
        return cp.sum_squares(X) / 2, [X[0, 1] == 0]


@pytest.mark.parametrize("parent", [covopt.ConvexBanding, covopt.GraphBanding])
def test_a_penalty_from_a_mixin_replaces_the_parents(parent):
    expected = R / 2
    expected[0, 1] = expected[1, 0] = 0
    result = covopt.solve(type("Child", (Ridge, parent), {})(0.1), ROWS)
    assert distance(result.estimate, expected) < 1e-3


@dataclass(frozen=True)
class Nearest(covopt.Problem):
    """It does not say `standardize`."""

    rule: Callable = lambda X: X >> 0
    factor: float = 1.0

    def declare(self, instance):
        X = cp.Variable((instance.p, instance.p), symmetric=True)
        loss = self.factor * cp.sum_squares(X - instance.matrix)
        return covopt.Declaration(X, loss, {"rule": self.rule(X)})


@dataclass(frozen=True)
class Stated(Nearest):
    standardize: bool = False


def zero_row_sums(X):
    return cp.sum(X, axis=1) == 0


def toeplitz_by_lags(X):
    lags = cp.Variable(5)
    return sum(lags[k] * toeplitz(np.eye(5)[k]) for k in range(5)) == X


BROKEN = {
    "row sums": zero_row_sums,
    "trace": lambda X: cp.trace(X) == 3,
    "trace of a correlation matrix": lambda X: cp.trace(X) == 5,
    "equal variances": lambda X: cp.diag(X) == cp.Variable(),
    "toeplitz": toeplitz_by_lags,
    "equal entries": lambda X: X[0, 1] == X[3, 4],
}


@pytest.mark.parametrize("rule", BROKEN)
def test_what_scaling_back_breaks_is_refused(rule):
    with pytest.raises(InputError, match=r"breaks 'rule'.*standardize: bool = False"):
        covopt.solve(Nearest(BROKEN[rule]), UNEVEN)


def test_a_unit_diagonal_that_was_not_asked_for_excuses_nothing():
    """The rule is idle on the correlation scale, and a row sum is negative in the data's."""
    pilot = covopt.Pilot(np.array([[1e-4, -5e-4], [-5e-4, 1e-2]]))
    with pytest.raises(InputError, match="breaks 'rule'"):
        covopt.solve(Nearest(lambda X: cp.sum(X, axis=1) >= 0), pilot)


def zeroed(matrix):
    return np.where(np.abs(np.subtract.outer(range(5), range(5))) == 1, 0, matrix)


def floored(matrix, floor):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, floor) @ vectors.T


SURVIVING = {
    "definiteness": (lambda X: X >> 0, R),
    "signs": (lambda X: X >= 0, np.maximum(R, 0)),
    "zeros": (lambda X: cp.diag(X, 1) == 0, zeroed(R)),
    "unit diagonal": (lambda X: cp.diag(X) == 1, R),
    "floor": (lambda X: X >> 0.7 * np.eye(5), floored(R, 0.7)),
    "floor as an atom": (lambda X: cp.lambda_min(X) >= 0.7, floored(R, 0.7)),
    "definiteness by another variable": (lambda X: cp.Variable((5, 5), PSD=True) == X, R),
}


@pytest.mark.parametrize("name", SURVIVING)
@pytest.mark.parametrize("units", [1e-3, 1e3])
def test_what_survives_is_solved_on_the_correlation_scale(name, units):
    (rule, expected), rows = SURVIVING[name], units * UNEVEN
    deviations = rows.std(axis=0)
    estimate = covopt.solve(Nearest(rule), rows).estimate
    assert distance(estimate / np.outer(deviations, deviations), expected) < 1e-3


CENTRING = np.eye(5) - 1 / 5


def test_equal_variances_break_no_row_sum_or_toeplitz_form():
    estimate = covopt.solve(Nearest(zero_row_sums), 3 * ROWS).estimate
    assert distance(estimate, 9 * CENTRING @ R @ CENTRING) < 1e-3
    estimate = covopt.solve(Nearest(toeplitz_by_lags), 3 * ROWS).estimate
    assert distance(estimate, 9 * toeplitz([np.diag(R, k).mean() for k in range(5)])) < 1e-3


def test_stating_the_scale_settles_it():
    A, sizes = covariance(UNEVEN), np.outer(UNEVEN.std(axis=0), UNEVEN.std(axis=0))
    given = covopt.solve(Stated(zero_row_sums), UNEVEN).estimate
    assert distance(given, CENTRING @ A @ CENTRING) < 1e-3
    scaled = covopt.solve(Stated(zero_row_sums, standardize=True), UNEVEN).estimate
    assert distance(scaled / sizes, CENTRING @ R @ CENTRING) < 1e-3


@pytest.mark.parametrize("factor", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize("name", ["definiteness", "signs", "floor"])
def test_a_factor_on_the_objective_changes_no_verdict(name, factor):
    rule, expected = SURVIVING[name]
    result = covopt.solve(Nearest(rule, factor), ROWS)
    assert distance(result.estimate, expected) < 1e-3
    assert result.certify(result.solution).certified
    assert not result.certify(expected + 0.02 * np.eye(5)).certified
