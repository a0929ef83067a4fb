"""What holds for every precision estimator, and the column-wise ones against other tools."""

import time

import numpy as np
import pytest
from cases.graphical_lasso import d_trace
from cases.regression import dantzig, tiger
from inputs import chain, correlation, covariance, factor, invalid_correlation
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import Lasso

import covopt
from covopt import Pilot, registry

ESTIMATORS = [
    registry.problems[name]
    for name in registry.problems
    if registry.problems[name].__module__.startswith("covopt.formulations.precision")
]
TABLE = chain(80, 8) * np.arange(1, 9)
R = correlation(covariance(TABLE))


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_defaults_find_the_chain_in_any_units(kind):
    table = chain(200, 50)
    result = covopt.solve(kind(), table)
    assert np.diag(result.estimate, 1).all()
    assert result.edge_count < 1225 / 3
    small = covopt.solve(kind(), 0.01 * table)
    np.testing.assert_allclose(1e-4 * small.estimate, result.estimate, atol=1e-4)


@pytest.mark.parametrize("kind", [k for k in ESTIMATORS if k is not covopt.Aclime])
def test_without_a_penalty_the_estimate_is_the_inverse(kind):
    result = covopt.solve(kind(0.0), Pilot(R, n=80))
    np.testing.assert_allclose(result.estimate, np.linalg.inv(R), atol=1e-5)


@pytest.mark.parametrize("kind", [covopt.NeighborhoodLasso, covopt.Tiger, covopt.DantzigSelector])
def test_exact_fits_are_named(kind):
    table = np.column_stack([TABLE, TABLE[:, 1] - TABLE[:, 4]])
    with pytest.raises(covopt.NoSolutionError, match="fit exactly") as raised:
        covopt.solve(kind(0.0), table)
    assert set(raised.value.columns) == {1, 4, 8}


def lassos(lam):
    scores = (TABLE - TABLE.mean(axis=0)) / TABLE.std(axis=0)
    fits = (Lasso(lam, tol=1e-12).fit(np.delete(scores, j, 1), scores[:, j]) for j in range(8))
    return np.column_stack([np.insert(fit.coef_, j, 0) for j, fit in enumerate(fits)])


@pytest.mark.parametrize("rule", ["smaller", "average"])
@pytest.mark.parametrize(
    ("kind", "coefficients"),
    [
        (covopt.NeighborhoodLasso, lassos),
        (covopt.Tiger, lambda lam: tiger(R, lam)[1]),
        (covopt.ScaledLasso, lambda lam: tiger(R, lam)[1]),
        (covopt.DantzigSelector, lambda lam: dantzig(R, lam)[1]),
    ],
)
def test_regressions_become_a_precision_matrix(kind, coefficients, rule):
    V = np.eye(8) - coefficients(0.08)
    W = V / np.diag(V.T @ R @ V)
    expected = (W + W.T) / 2 if rule == "average" else np.where(abs(W) <= abs(W.T), W, W.T)
    result, deviations = covopt.solve(kind(0.08, symmetrize=rule), TABLE), TABLE.std(axis=0)
    np.testing.assert_allclose(
        result.estimate * np.outer(deviations, deviations), expected, atol=1e-4
    )
    np.testing.assert_array_equal(result.estimate != 0, abs(expected) > 1e-6)


def test_tiger_on_a_thousand_columns():
    table = factor(500, 1000)
    result = covopt.solve(covopt.Tiger(), table)
    assert result.certificate.certified
    # The optimality conditions, from the data: no residual correlates by more than λ.
    centred, lam = table - table.mean(axis=0), result.problem.lam
    residuals = centred @ result.solution
    pulls = (centred / np.linalg.norm(centred, axis=0)).T @ residuals
    pulls /= np.linalg.norm(residuals, axis=0)
    errors = np.where(
        result.solution, abs(pulls + lam * np.sign(result.solution)), abs(pulls) - lam
    )
    assert errors[~np.eye(1000, dtype=bool)].max() < 1e-8
    assert result.edge_count > 1000


@pytest.mark.parametrize("floor", [1e-4, 0.6])
def test_d_trace_entries_and_floor(floor):
    result = covopt.solve(covopt.DTrace(0.1, floor), Pilot(R))
    np.testing.assert_allclose(result.estimate, d_trace(R, 0.1, floor)[1], atol=1e-4)
    assert np.linalg.eigvalsh(result.estimate)[0] > floor - 1e-12


def test_d_trace_is_unbounded_below_its_least_penalty():
    table = chain(8, 12)
    with pytest.raises(covopt.NoSolutionError, match="8 rows for 12 columns") as raised:
        covopt.solve(covopt.DTrace(0.1), table)
    least = raised.value.least_lam
    with pytest.raises(covopt.NoSolutionError):
        covopt.solve(covopt.DTrace(0.99 * least), table)
    assert covopt.solve(covopt.DTrace(1.01 * least), table).certificate.certified
    assert covopt.solve(covopt.DTrace(0.1, ridge=0.1), table).certificate.certified


@pytest.mark.parametrize("kind", [covopt.Tiger, covopt.DTrace])
def test_quadratic_losses_say_that_they_repair_an_indefinite_pilot(kind):
    result = covopt.solve(kind(0.3), Pilot(invalid_correlation(6), n=50))
    assert any("The pilot is indefinite" in note for note in result.notes)


def test_an_indefinite_estimate_says_so_and_can_be_repaired():
    problem, table = covopt.NeighborhoodLasso(0.02), chain(15, 12)
    plain, repaired = (covopt.solve(problem, table, repair=repair) for repair in (False, True))
    assert np.linalg.eigvalsh(plain.estimate)[0] < 0 < np.linalg.eigvalsh(repaired.estimate)[0]
    assert any("not positive definite" in note for note in plain.notes)
    np.testing.assert_array_equal(repaired.estimate != 0, plain.estimate != 0)


@pytest.mark.parametrize(
    "kind",
    [
        covopt.Clime,
        covopt.DantzigSelector,
        covopt.DTrace,
        covopt.GraphicalLasso,
        covopt.SymmetricClime,
        covopt.Tiger,
    ],
)
def test_the_time_limit_holds(kind):
    covopt.solve(kind(), TABLE)  # compiles
    pilot = covopt.pilots.sample(factor(700, 500))
    # Processor time, which a busy machine does not stretch.
    started = time.thread_time()
    with pytest.warns(covopt.UncertifiedWarning, match="time limit"):
        result = covopt.solve(kind(0.002), pilot, time_limit=0.3)
    assert time.thread_time() - started < 1.5
    if kind is covopt.GraphicalLasso:
        assert np.linalg.eigvalsh(result.estimate)[0] > 0


@pytest.mark.parametrize("kind", [covopt.DTrace, covopt.SymmetricClime, covopt.GraphicalLasso])
def test_a_search_cut_short_claims_no_least_penalty(kind):
    data = Pilot(invalid_correlation(30)) if kind is covopt.GraphicalLasso else chain(10, 30)
    # Symmetric CLIME has a rough point to return by then.
    ending = covopt.UncertifiedWarning if kind is covopt.SymmetricClime else covopt.SolverError
    with pytest.raises(ending, match="time limit"):
        covopt.solve(kind(0.01), data, time_limit=1e-9)


def test_symmetric_clime_on_nearly_collinear_columns():
    assert covopt.solve(covopt.SymmetricClime(0.3), load_breast_cancer().data).certificate.certified


def test_climes_least_penalty_on_wide_data():
    table = chain(10, 20, rho=0.6)
    with pytest.raises(covopt.NoSolutionError, match="10 rows for 20 columns") as raised:
        covopt.solve(covopt.Clime(0.1), table)
    assert raised.value.least_lam == pytest.approx(0.36477, abs=1e-5)


def test_cross_validation_reaches_its_optimum_on_tall_data():
    assert not covopt.tune(covopt.GraphicalLasso(), chain(200, 20)).flags
