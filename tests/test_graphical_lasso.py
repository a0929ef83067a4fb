"""The graphical lasso on hard inputs, against its optimality conditions and scikit-learn.

COVOPT_SWEEP=all runs the whole sweep, of which every seventh input runs by default.
"""

import os
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from cases.graphical_lasso import adaptive, graphical_lasso, reweighted, scad
from inputs import chain, correlation, covariance
from sklearn import covariance as sklearn_covariance
from sklearn.exceptions import ConvergenceWarning

import covopt
from covopt import GraphicalLasso, Pilot


def factors(n, p, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    common = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p))
    return common + noise * rng.standard_normal((n, p))


def correlations(table):
    return correlation(covariance(table))


MODELS = {
    "factors": lambda seed: factors(250, 40, 0.5, seed),
    "strong factors": lambda seed: factors(250, 60, 0.1, seed),
    "wide factors": lambda seed: factors(20, 50, 0.3, seed),
    "wide chain": lambda seed: chain(10, 30, seed),
    "tight chain": lambda seed: chain(40, 80, seed, rho=0.99),
}
SWEEP = list(product(MODELS, range(6), [0.2, 0.1, 0.05, 0.02, 0.01]))
SWEEP = SWEEP if os.environ.get("COVOPT_SWEEP") == "all" else SWEEP[::7]


def assert_optimal(result, S, lam):
    """W is definite, and W⁻¹ − S is a subgradient of the penalty."""
    W, penalty = result.estimate, lam * (1 - np.eye(len(S)))
    assert result.certificate.certified
    assert result.certificate.gap > -1e-9
    assert np.linalg.eigvalsh(W)[0] > 0
    np.testing.assert_allclose(result.covariance @ W, np.eye(len(S)), atol=1e-9)
    offset = np.linalg.inv(W) - S
    assert np.where(W != 0, abs(offset - penalty * np.sign(W)), abs(offset) - penalty).max() < 1e-4


@pytest.mark.parametrize(("model", "seed", "lam"), SWEEP)
def test_the_sweep_is_certified(model, seed, lam):
    S = correlations(MODELS[model](seed))
    assert_optimal(covopt.solve(GraphicalLasso(lam), Pilot(S)), S, lam)


@pytest.mark.parametrize(
    ("table", "lam"),
    [(chain(200, 15), 0.1), (chain(200, 15), 0.01), (chain(15, 20), 0.2), (factors(250, 12), 0.05)],
)
def test_agrees_with_scikit_learn(table, lam):
    S = covariance(table)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        _, W = sklearn_covariance.graphical_lasso(S, lam, tol=1e-9, enet_tol=1e-12, max_iter=5000)
    result = covopt.solve(GraphicalLasso(lam, standardize=False), table)
    assert 0 < result.edge_count < len(S) * (len(S) - 1) / 2
    np.testing.assert_allclose(result.estimate, W, atol=1e-4)
    np.testing.assert_array_equal(result.estimate != 0, W != 0)


def with_duplicate():
    table = chain(100, 8, rho=0.6)
    table[:, 7] = table[:, 0]
    return table


@pytest.mark.parametrize(
    ("table", "lam", "edges"),
    [
        (chain(10, 30, rho=0.6), 0.02, 247),
        (chain(200, 15, rho=0.6), 0.1, 31),
        (factors(250, 20, 0.3), 0.05, None),
        (chain(200, 60, rho=0.6), 0.1, None),
        (with_duplicate(), 0.01, None),
    ],
)
def test_inputs_that_trouble_other_tools(table, lam, edges):
    result = covopt.solve(GraphicalLasso(lam), Pilot(correlations(table)))
    assert_optimal(result, correlations(table), lam)
    assert result.solver == "native"
    assert edges in (None, result.edge_count)


def pairwise_correlations():
    table = factors(60, 30)
    table[np.random.default_rng(1).random(table.shape) < 0.5] = np.nan
    return pd.DataFrame(table).corr().to_numpy()


TRIANGLE = np.array([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]])


@pytest.mark.parametrize(
    ("S", "lam", "least"),
    [(pairwise_correlations(), 0.2, 0.23994), (TRIANGLE, 0.3, 0.4), (TRIANGLE, 0.4, 0.4)],
)
def test_an_indefinite_pilot_has_a_least_penalty(S, lam, least):
    with pytest.raises(covopt.NoSolutionError, match="indefinite") as raised:
        covopt.solve(GraphicalLasso(lam), Pilot(S))
    assert raised.value.least_lam == pytest.approx(least, abs=1e-5)
    for above in (1.025 * least, 1.25 * least):
        assert_optimal(covopt.solve(GraphicalLasso(above), Pilot(S)), S, above)


def test_no_mle_for_a_singular_pilot():
    with pytest.raises(covopt.NoSolutionError, match=r"MLE does not exist.*rank 4 of 10"):
        covopt.solve(GraphicalLasso(0.0), chain(5, 10))


@pytest.mark.parametrize("unit", [1e-8, 1e-4, 1e4, 1e8])
def test_units_change_nothing(unit):
    R = correlations(chain(200, 15, rho=0.6))
    plain = covopt.solve(GraphicalLasso(0.1), Pilot(R))
    result = covopt.solve(GraphicalLasso(0.1 * unit, standardize=False), Pilot(unit * R))
    np.testing.assert_allclose(unit * result.estimate, plain.estimate, atol=1e-4)
    assert result.edge_count == 31
    clime = covopt.solve(covopt.Clime(0.1, standardize=False), Pilot(unit * R))
    assert unit * np.abs(clime.solution).sum() == pytest.approx(46.327, abs=1e-3)


def test_mixed_units():
    deviations = np.logspace(-3, 3, 15)
    S = correlations(chain(200, 15, rho=0.6)) * np.outer(deviations, deviations)
    assert covopt.solve(GraphicalLasso(0.1, standardize=False), Pilot(S)).edge_count == 46


def test_penalising_the_diagonal_is_a_ridge():
    R = correlations(chain(30, 10))
    result = covopt.solve(GraphicalLasso(0.1, penalize_diagonal=True), Pilot(R))
    assert_optimal(result, R + 0.1 * np.eye(10), 0.1)


def test_known_zeros_without_a_penalty_give_the_graphs_mle():
    # A chain is decomposable, so its MLE exists with fewer rows than columns, in closed form.
    table, far = chain(6, 12), np.abs(np.subtract.outer(range(12), range(12))) > 1
    S = covariance(table)
    expected = -np.diag([0, *1 / S.diagonal()[1:-1], 0])
    for j in range(11):
        expected[j : j + 2, j : j + 2] += np.linalg.inv(S[j : j + 2, j : j + 2])
    result = covopt.solve(GraphicalLasso(0.0, zeros=far), table)
    np.testing.assert_allclose(result.estimate, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("problem", "reference"),
    [
        (covopt.AdaptiveGraphicalLasso(0.05), lambda R: adaptive(R, 0.05)),
        (
            covopt.ReweightedGraphicalLasso(0.1, start_lam=0.1),
            lambda R: reweighted(R, 0.1, scad, 0.1),
        ),
        (GraphicalLasso(0.1), lambda R: graphical_lasso(R, 0.1)),
    ],
    ids=["adaptive", "scad", "lasso"],
)
def test_entries_match_a_literal_program(problem, reference):
    R = correlations(chain(80, 8))
    result = covopt.solve(problem, Pilot(R, n=80))
    np.testing.assert_allclose(result.estimate, reference(R)[1], atol=1e-4)


@pytest.mark.parametrize("lam", [0.05, 0.005])
def test_a_singular_block_that_scad_leaves_unpenalised_is_named(lam):
    with pytest.raises(covopt.NoSolutionError, match="Penalise the pairs among"):
        covopt.solve(covopt.ReweightedGraphicalLasso(lam), chain(3, 10))
