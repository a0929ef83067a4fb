import numpy as np
import pytest
from cases.penalized_likelihood import penalized_minimum
from inputs import chain, correlation, covariance
from scipy.linalg import toeplitz
from sklearn.datasets import load_breast_cancer

import covopt
from covopt.formulations.penalties import slope
from covopt.solvers.adapters.penalized_likelihood import _by_newton

TRUTH = toeplitz([1, 0.4, *np.zeros(6)])
TABLE = covopt.simulate.gaussian(TRUTH, 1000)


def test_slopes():
    values = np.array([0, -1, 2, 3, 4])
    np.testing.assert_allclose(slope("scad", values, 1.0), [1, 1, 1.7 / 2.7, 0.7 / 2.7, 0])
    np.testing.assert_allclose(slope("mcp", values, 1.0), [1, 2 / 3, 1 / 3, 0, 0])


def test_no_penalty_gives_the_sample_covariance():
    result = covopt.solve(covopt.PenalizedMle(0.0), TABLE)
    np.testing.assert_allclose(result.estimate, covariance(TABLE), atol=1e-8)


@pytest.mark.parametrize("penalty", ["scad", "mcp"])
def test_reweighting_reaches_the_fit_on_the_true_graph(penalty):
    result = covopt.solve(covopt.ReweightedMle(0.1, penalty, steps=6), TABLE)
    oracle = covopt.solve(covopt.MleDelta2S(covopt.structures.graph(TRUTH)), TABLE)
    assert np.array_equal(result.estimate != 0, TRUTH != 0)
    np.testing.assert_allclose(result.estimate, oracle.estimate, atol=2e-3)
    assert abs(result.stages[0].estimate - oracle.estimate).max() > 0.05
    assert result.certificate.scope == "delta2s"


def test_the_grid_starts_where_the_graph_empties():
    table = covopt.simulate.gaussian(np.eye(5), 100)
    top = covopt.PenalizedMle().grid(covopt.pilots.sample(table), 5)[0]
    assert covopt.solve(covopt.PenalizedMle(1.001 * top), table).edge_count == 0
    assert covopt.solve(covopt.PenalizedMle(0.99 * top), table).edge_count == 1


def test_a_singular_pilot():
    with pytest.raises(covopt.NoSolutionError, match="not positive definite"):
        covopt.solve(covopt.PenalizedMle(), TABLE[:5])


@pytest.mark.parametrize("lam", [0.1, 1.5])
def test_newton_agrees_with_majorisation(lam):
    R = correlation(covariance(chain(60, 5, rho=0.6)))
    attempt = _by_newton(covopt.PenalizedMle(lam).prepare(covopt.Pilot(R)), covopt.Budget(1e-6))
    expected = penalized_minimum(R, lam)[1]
    np.testing.assert_allclose(attempt.point.solution, expected, atol=1e-4)
    assert np.array_equal(attempt.point.solution == 0, np.abs(expected) < 1e-6)
    assert (attempt.point.solution == 0).any()


@pytest.mark.parametrize("lam", [None, 3.0, 1e6])
def test_nearly_collinear_columns_take_few_steps(lam):
    result = covopt.solve(covopt.PenalizedMle(lam), load_breast_cancer().data)
    assert result.certificate.certified
    assert result.run.iterations < 1000
    assert result.edge_count < 435
