import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cases import minimum
from cases.floor import FIXED, A
from inputs import correlation, covariance, factor, invalid_correlation, spread

import covopt

each_solver = pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])


@each_solver
@pytest.mark.parametrize("unit_diagonal", [False, True])
def test_threshold_is_sparse_and_above_the_floor(solver, unit_diagonal):
    R = correlation(covariance(factor(5, 16)))
    soft = np.sign(R) * np.maximum(np.abs(R) - 0.2 * (1 - np.eye(16)), 0)
    assert np.linalg.eigvalsh(soft)[0] < 0.01
    problem = covopt.PdThreshold(0.2, 0.01, unit_diagonal)
    estimate = covopt.solve(problem, covopt.Pilot(R), solver=solver).estimate
    assert np.linalg.eigvalsh(estimate)[0] >= 0.01
    assert np.count_nonzero(estimate == 0) > 20
    assert (np.diag(estimate) == 1).all() == unit_diagonal


def test_threshold_is_soft_thresholding_where_that_is_definite():
    R = correlation(covariance(factor(200, 8)))
    soft = np.sign(R) * np.maximum(np.abs(R) - 0.4 * (1 - np.eye(8)), 0)
    assert np.array_equal(covopt.solve(covopt.PdThreshold(0.4), covopt.Pilot(R)).estimate, soft)


def test_labelled_penalties_are_matched_by_name():
    frame = pd.DataFrame(factor(50, 4), columns=list("abcd"))
    lam = pd.DataFrame(0.0, index=list("dcba"), columns=list("badc"))
    lam.loc["a", "c"] = lam.loc["c", "a"] = 1.0
    estimate = covopt.solve(covopt.PdThreshold(lam), frame).to_frame()
    assert estimate.loc["a", "c"] == 0
    assert np.count_nonzero(estimate == 0) == 2
    with pytest.raises(covopt.InputError, match="lacks the data's column x"):
        covopt.solve(covopt.PdThreshold(lam), frame.rename(columns={"a": "x"}))


@each_solver
@pytest.mark.parametrize("fixed", [None, FIXED])
def test_repair_is_exact_on_held_entries_and_factors(solver, fixed):
    estimate = covopt.solve(covopt.NearestCorrelation(fixed=fixed), A, solver=solver).estimate
    held = np.eye(len(A), dtype=bool) | (False if fixed is None else fixed)
    assert np.array_equal(estimate[held], A[held])
    assert np.array_equal(estimate, estimate.T)
    assert np.linalg.eigvalsh(estimate)[0] >= 1e-8
    np.linalg.cholesky(estimate)


def test_higham_example():
    """Higham (2002), section 4."""
    matrix = [[1, 1, 0], [1, 1, 1], [0, 1, 1]]
    estimate = covopt.solve(covopt.NearestCorrelation(0.0), matrix).estimate
    assert estimate[0].round(4).tolist() == [1, 0.7607, 0.1573]


def test_keep_variances():
    S = spread(A, decades=4)
    plain = covopt.solve(covopt.NearestCorrelation(fixed=FIXED), S)
    kept = covopt.solve(covopt.NearestCorrelation(fixed=FIXED, keep_variances=True), S)
    assert np.array_equal(np.diag(kept.estimate), np.diag(S))
    assert np.array_equal(kept.estimate[FIXED], S[FIXED])
    np.testing.assert_allclose(correlation(kept.estimate), plain.estimate, atol=1e-12)
    assert any("scaled to correlations" in note for note in plain.notes)


def test_weights_by_variable_and_zero_weights():
    weights = np.linspace(0, 3, len(A))
    by_variable = covopt.solve(covopt.NearestCorrelation(weights=weights), A)
    X = cp.Variable(A.shape, PSD=True)
    objective = cp.sum(cp.multiply(np.outer(weights, weights), cp.square(X - A))) / 2
    assert by_variable.objective == pytest.approx(minimum(objective, cp.diag(X) == 1), rel=1e-6)


@pytest.mark.parametrize("problem", [covopt.NearestPsd(norm) for norm in ("frobenius", "max")])
def test_a_valid_matrix_comes_back_unchanged(problem):
    for matrix in (np.diag([3.0, 0, 1]), covariance(factor(4, 7)), np.zeros((2, 2))):
        assert np.array_equal(covopt.solve(problem, matrix).estimate, matrix)


def test_the_tie_break_costs_almost_no_distance():
    matrix = invalid_correlation(12, seed=5)
    X = cp.Variable((12, 12), PSD=True)
    least = minimum(cp.max(cp.abs(X - matrix)))
    distance = covopt.solve(covopt.NearestPsd("max"), matrix).details["distance"]
    assert least - 1e-8 <= distance <= least * (1 + 1e-4)


@each_solver
@pytest.mark.parametrize("weights", [None, np.arange(1.0, 6)])
def test_fixed_entries_that_no_matrix_has(solver, weights):
    # A cycle of four: no block is fully fixed, so only the solver's ray can show the conflict.
    matrix = np.eye(5)
    for i, j, value in [(0, 1, 0.95), (1, 2, 0.95), (2, 3, 0.95), (0, 3, -0.9)]:
        matrix[i, j] = matrix[j, i] = value
    with pytest.raises(covopt.NoSolutionError) as caught:
        covopt.solve(
            covopt.NearestCorrelation(fixed=matrix != 0, weights=weights), matrix, solver=solver
        )
    assert caught.value.columns == (0, 1, 2, 3)


def test_a_fixed_perfect_correlation_misses_the_floor():
    matrix = np.array([[1, 1, 0.2], [1, 1, 0.5], [0.2, 0.5, 1]])
    with pytest.raises(covopt.NoSolutionError, match=r"columns 0 and 1.*lower min_eigenvalue"):
        covopt.solve(covopt.NearestCorrelation(fixed=matrix == 1), matrix)


@pytest.mark.parametrize("noise", [0.002, 0.1, 3.0])
def test_large_repairs_in_single_precision_agree_with_splitting(noise):
    matrix = correlation(covariance(factor(100, 160))) + noise * (
        invalid_correlation(160) - np.eye(160)
    )
    newton = covopt.solve(covopt.NearestCorrelation(), matrix)
    splitting = covopt.solve(covopt.NearestCorrelation(weights=np.ones(160)), matrix, tol=1e-9)
    np.testing.assert_allclose(newton.estimate, splitting.estimate, atol=1e-5)


@pytest.mark.parametrize("problem", [covopt.NearestCorrelation(), covopt.PdThreshold(0.1)])
def test_single_precision_steps_leave_the_entries_accurate(problem, monkeypatch):
    pilot = covopt.Pilot(invalid_correlation(160))
    quick = covopt.solve(problem, pilot)
    monkeypatch.setattr(covopt._utils.arrays, "SINGLE_PAYS_FROM", 10**6)
    exact = covopt.solve(problem, pilot, tol=1e-10)
    assert 0 < np.abs(quick.estimate - exact.estimate).max() < 1e-5
