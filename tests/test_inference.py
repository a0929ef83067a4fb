"""Means, criteria, standard errors and tests, against textbook formulas."""

import numpy as np
import pytest
import scipy
from inputs import chain, covariance

import covopt
from covopt import Mle, structures

TIMES, GROUPS = np.arange(4.0), np.repeat(["a", "b"], [25, 35])
TABLE = chain(60, 4) + np.outer(GROUPS == "b", TIMES)


def log_likelihood(residuals, sigma):
    return scipy.stats.multivariate_normal(cov=sigma).logpdf(residuals).sum()


def test_criteria():
    result = covopt.solve(Mle(structures.toeplitz(4)), TABLE)
    details, centred = result.details, TABLE - TABLE.mean(axis=0)
    fit = log_likelihood(centred, result.estimate)
    deviance = 2 * (log_likelihood(centred, covariance(TABLE)) - fit)
    expected = {
        "log_likelihood": fit,
        "deviance": deviance,
        "degrees_of_freedom": 6,
        "p_value": scipy.stats.chi2.sf(deviance, 6),
        "aic": 16 - 2 * fit,
        "bic": 8 * np.log(60) - 2 * fit,
    }
    assert {key: details[key] for key in expected} == pytest.approx(expected)
    assert result.certificate.conditional_on is None


def test_standard_errors_of_a_wishart_matrix():
    result, S = covopt.solve(Mle(structures.unstructured(4)), TABLE), covariance(TABLE)
    expected = np.sqrt((np.outer(np.diag(S), np.diag(S)) + S**2) / 60)[np.triu_indices(4)]
    frame = result.details["parameter_table"].to_frame()
    np.testing.assert_allclose(frame.standard_error, expected)


def test_a_parameter_on_its_boundary_is_flagged():
    model = structures.variance_components({"subject": [1, 1]})
    result = covopt.solve(Mle(model), chain(50, 2, rho=-0.5))
    frame = result.details["parameter_table"].to_frame()
    assert frame.on_boundary.tolist() == [True, False]
    assert frame.estimate["subject"] == 0
    assert np.isnan(frame.standard_error["subject"])
    assert "on the boundary" in result.summary()


def test_a_known_mean_of_zero():
    result = covopt.solve(Mle(structures.unstructured(4), mean="zero"), TABLE)
    np.testing.assert_allclose(result.estimate, TABLE.T @ TABLE / 60)
    assert result.details["parameter_count"] == 10


@pytest.mark.parametrize("kind", [Mle, covopt.MleDelta2S, covopt.LeastSquares])
def test_means_by_group(kind):
    result = covopt.solve(kind(structures.unstructured(4), groups=GROUPS), TABLE)
    pooled = (25 * covariance(TABLE[:25]) + 35 * covariance(TABLE[25:])) / 60
    np.testing.assert_allclose(result.estimate, pooled)
    assert "conditional on the fitted group means" in str(result.certificate)


@pytest.mark.parametrize("solver", ["native", "scoring", "clarabel"])
def test_a_growth_curve_is_the_joint_maximum(solver):
    def misfit(theta):
        sigma, lines = scipy.linalg.toeplitz(theta[:4]), theta[4:].reshape(2, 2)
        if np.linalg.eigvalsh(sigma)[0] < 1e-3:
            return 1e3
        means = lines[(GROUPS == "b") * 1] @ [np.ones(4), TIMES]
        return -log_likelihood(TABLE - means, sigma) / 60

    joint = scipy.optimize.minimize(misfit, np.eye(8)[0], method="SLSQP", tol=1e-13)
    problem = Mle(structures.toeplitz(4), starts=2, groups=GROUPS, times=TIMES)
    result = covopt.solve(problem, TABLE, solver=solver)
    assert result.details["log_likelihood"] == pytest.approx(-60 * joint.fun, abs=1e-5)
    coefficients = result.details["mean_table"].coefficients
    np.testing.assert_allclose(list(coefficients.values()), joint.x[4:], atol=1e-4)
    assert "conditional on the mean fitted by GLS" in str(result.certificate)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": GROUPS[1:]}, "each of the 60 rows"),
        ({"groups": GROUPS, "mean": "zero"}, "cannot differ by group"),
        ({"times": [1, 1, 1, 1]}, "linearly dependent"),
        ({"times": [1, 2, 3]}, "for 3 variables"),
        ({"degree": 2}, "needs times"),
    ],
)
def test_bad_means(settings, message):
    with pytest.raises(covopt.InputError, match=message):
        covopt.solve(Mle(structures.toeplitz(4), **settings), TABLE)


def test_the_ratio_test_is_bartletts_for_independence():
    null, full, other = (
        covopt.solve(Mle(model(4)), TABLE)
        for model in (structures.diagonal, structures.unstructured, structures.toeplitz)
    )
    test = covopt.likelihood_ratio_test(null, full)
    statistic = -60 * np.linalg.slogdet(np.corrcoef(TABLE.T))[1]
    assert (test.statistic, test.degrees_of_freedom) == (pytest.approx(statistic), 6)
    assert test.p_value == pytest.approx(scipy.stats.chi2.sf(statistic, 6), rel=1e-6, abs=0)
    assert "alternative" in test.summary()
    for pair in ((full, null), (null, other)):
        with pytest.raises(covopt.InputError, match="not nested"):
            covopt.likelihood_ratio_test(*pair)
    with pytest.raises(covopt.InputError, match="same data"):
        covopt.likelihood_ratio_test(null, covopt.solve(full.problem, TABLE[1:]))
