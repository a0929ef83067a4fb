"""Problems in the data's own units, where the variances span ten orders of magnitude."""

import contextlib

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

import covopt
from covopt import constraints

pytestmark = pytest.mark.filterwarnings("ignore::covopt.UncertifiedWarning")

TABLE = load_breast_cancer().data[:, [0, 3, 4, 9, 14, 19, 23]]
A = np.cov(TABLE.T)
SIZES = np.sqrt(np.outer(A.diagonal(), A.diagonal()))


def certified(problem, data, solver):
    """The estimate in a list, if it is certified."""
    with contextlib.suppress(covopt.SolverError):
        result = covopt.solve(problem, data, solver=solver, time_limit=2)
        return [result.estimate] * result.certificate.certified
    return []


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
def test_small_variables_are_right_or_the_answer_is_uncertified(solver):
    slack = covopt.NearestPsd().subject_to(constraints.Trace(upper=1e7))
    for estimate in certified(slack, A, solver):
        assert np.abs((estimate - A) / SIZES).max() < 1e-2
    floored = covopt.NearestPsd().subject_to(constraints.Eigenvalues(lower=0.01))
    for estimate in certified(floored, A, solver):
        assert np.linalg.eigvalsh(estimate)[0] > 0.00999


def test_a_constraint_beside_variances_a_million_apart():
    matrix = np.cov(load_wine().data.T)
    matrix[1, 2] = matrix[2, 1] = 1.0
    result = covopt.solve(covopt.NearestPsd().subject_to(constraints.Trace(upper=1e7)), matrix)
    assert result.certificate.certified
    assert result.objective == pytest.approx(np.linalg.eigvalsh(matrix)[0] ** 2 / 2, rel=2e-6)


@pytest.mark.parametrize("floor", [0.01, 1.0])
def test_the_gap_is_relative_to_the_objective(floor):
    optimum = (np.maximum(floor - np.linalg.eigvalsh(A), 0) ** 2).sum() / 2
    problem = covopt.NearestPsd(min_eigenvalue=floor)
    (native,) = certified(problem, A, "native")
    for estimate in (native, *certified(problem, A, "clarabel"), *certified(problem, A, "scs")):
        assert ((estimate - A) ** 2).sum() / 2 == pytest.approx(optimum, rel=2e-6)


@pytest.mark.parametrize("largest", [1.0, 1e12])
def test_an_impossible_correlation_of_small_variables_is_seen(largest):
    matrix = np.array([[1e-6, 1e-4, 0], [1e-4, 1e-6, 0], [0, 0, largest]])
    assert not covopt.solve(covopt.NearestPsd(), matrix).certify(matrix).certified


@pytest.mark.parametrize("kind", [covopt.DTrace, covopt.SymmetricClime])
@pytest.mark.parametrize("solver", ["native", "scs"])
def test_a_small_variance_is_no_null_direction(kind, solver):
    for estimate in certified(kind(0.1, standardize=False), TABLE, solver):
        assert np.isfinite(estimate).all()
