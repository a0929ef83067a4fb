import numpy as np
import pytest
from scipy import stats

import covopt
from covopt import simulate

TRUTH = np.array([[4.0, 1], [1, 2]])


def test_samples_are_seeded_and_have_the_covariance():
    for draw in (simulate.gaussian, lambda *a, **k: simulate.student_t(*a, df=9, **k)):
        rows = draw(TRUTH, 100_000, seed=3)
        assert np.array_equal(rows, draw(TRUTH, 100_000, seed=3))
        np.testing.assert_allclose(np.cov(rows.T), TRUTH, rtol=0.03)
    assert np.ptp(simulate.gaussian(np.ones((2, 2)), 5), axis=1).max() < 1e-7


def test_t_rows_share_one_scale():
    rows = simulate.student_t(np.eye(3), 5000, df=1.5, scale=True)
    assert stats.kstest((rows**2).mean(axis=1), stats.f(3, 1.5).cdf).pvalue > 0.01


def test_losses():
    estimate = TRUTH + np.array([[1, -2], [-2, 0.5]])
    ratio = estimate @ np.linalg.inv(TRUTH)
    expected = {
        "max": 2,
        "frobenius": np.sqrt(9.25),
        "operator": 0.75 + np.sqrt(4.0625),
        "l1": 3,
        "quadratic": np.sqrt(np.trace((ratio - np.eye(2)) @ (ratio - np.eye(2)))),
        "entropy": np.trace(ratio) - np.log(np.linalg.det(ratio)) - 2,
    }
    assert {k: simulate.loss(estimate, TRUTH, k) for k in simulate.LOSSES} == pytest.approx(
        expected
    )
    assert simulate.loss(-TRUTH, TRUTH, "entropy") == np.inf


def test_sin_theta():
    turn = np.array([[np.cos(0.3), -np.sin(0.3)], [np.sin(0.3), np.cos(0.3)]])
    assert simulate.sin_theta(turn @ TRUTH @ turn.T, TRUTH) == pytest.approx(np.sin(0.3))


def test_bad_arguments():
    with pytest.raises(covopt.InputError, match="not positive semidefinite"):
        simulate.gaussian([[1, 2], [2, 1]], 5)
    with pytest.raises(covopt.InputError, match="df must be"):
        simulate.student_t(TRUTH, 5, df=2)
    with pytest.raises(covopt.InputError, match="mean 'entropy'"):
        simulate.loss(TRUTH, TRUTH, "entropie")
