"""The scikit-learn wrapper, against scikit-learn's own estimators and checks."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.covariance import EmpiricalCovariance, GraphicalLasso
from sklearn.datasets import load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import covopt
from covopt import pilots, structures
from covopt.sklearn import CertifiedCovariance

WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)
X = covopt.simulate.gaussian(0.6 ** np.abs(np.subtract.outer(range(6), range(6))), 60) + 3


@pytest.mark.parametrize(
    "estimator",
    [
        CertifiedCovariance(),
        CertifiedCovariance(covopt.Clime(), repair=True),
        CertifiedCovariance(covopt.PdThreshold(), pilot="kendall"),
        CertifiedCovariance(covopt.NearestCorrelation(), pilot="pairwise"),
        CertifiedCovariance(tune="ebic", size=4),
        CertifiedCovariance(tune=covopt.CrossValidation(folds=3), size=3),
    ],
    ids=["default", "repair", "pilot", "holes", "ebic", "cv"],
)
def test_check_estimator(estimator):
    outcomes = check_estimator(estimator, on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 30


def test_it_agrees_with_scikit_learns_graphical_lasso():
    ours = CertifiedCovariance(covopt.GraphicalLasso(0.1, standardize=False), tol=1e-10).fit(X)
    theirs = GraphicalLasso(alpha=0.1, tol=1e-10, enet_tol=1e-12).fit(X)
    assert 0 < ours.result_.edge_count < 15
    assert ours.result_.certificate.certified
    for name in ("covariance_", "precision_", "location_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    np.testing.assert_allclose(ours.mahalanobis(X), theirs.mahalanobis(X), rtol=1e-5)


def test_the_score_is_the_mean_gaussian_log_likelihood():
    fitted = CertifiedCovariance(covopt.PdThreshold(0.1)).fit(X[:40])
    law = multivariate_normal(X[:40].mean(axis=0), fitted.result_.estimate)
    assert fitted.score(X[40:]) == pytest.approx(law.logpdf(X[40:]).mean(), rel=1e-10)


def test_a_mean_that_is_known_to_be_zero_is_the_location():
    ours = CertifiedCovariance(covopt.Mle(structures.unstructured(6), mean="zero")).fit(X)
    assert ours.score(X) == pytest.approx(EmpiricalCovariance(assume_centered=True).fit(X).score(X))


def test_grid_search_scores_the_problems_parameters():
    lams, folds = [0.01, 0.1, 0.9], KFold(3)
    search = GridSearchCV(CertifiedCovariance(), {"problem__lam": lams}, cv=folds).fit(X)

    def held_out(lam, train, test):
        covariance = covopt.solve(covopt.GraphicalLasso(lam), X[train]).covariance
        return multivariate_normal(X[train].mean(axis=0), covariance).logpdf(X[test]).mean()

    expected = [np.mean([held_out(lam, *split) for split in folds.split(X)]) for lam in lams]
    np.testing.assert_allclose(search.cv_results_["mean_test_score"], expected)
    assert search.best_estimator_.result_.problem.lam == lams[np.argmax(expected)]


def test_nested_parameters_reach_the_problem_the_pilot_and_the_rule():
    problem = covopt.Clime(lam=0.1)
    estimator = CertifiedCovariance(problem).set_params(
        problem__ridge=0.5, pilot="winsorized", pilot__clip=1.5, tune="edges", tune__edges=4
    )
    params = clone(estimator).get_params()
    assert [params[k] for k in ("problem__ridge", "pilot__clip", "tune__edges")] == [0.5, 1.5, 4]
    assert problem.ridge == 0
    direct = covopt.tune(covopt.Clime(ridge=0.5), pilots.winsorized(X, clip=1.5), "edges", edges=4)
    assert estimator.fit(X).tuning_.value == direct.value
    np.testing.assert_array_equal(estimator.precision_, direct.result.estimate)


def test_added_constraints_survive_cloning_and_nested_parameters():
    problem = covopt.PdThreshold().subject_to(apart=lambda S: S[0, 1] == 0)
    fitted = clone(CertifiedCovariance(problem)).set_params(problem__lam=0.05).fit(X)
    assert abs(fitted.covariance_[0, 1]) < 1e-6 < fitted.covariance_[1, 2]


def test_a_fit_by_a_conic_solver_can_be_pickled():
    problem = covopt.PdThreshold().subject_to(covopt.constraints.ConditionNumber(3))
    fitted = CertifiedCovariance(problem).fit(X)
    assert pickle.loads(pickle.dumps(fitted)).score(X) == fitted.score(X)


def test_a_pipeline_passes_labels_on():
    pipeline = make_pipeline(StandardScaler(), CertifiedCovariance(covopt.GraphicalLasso(0.2)))
    fitted = pipeline.set_output(transform="pandas").fit(WINE)[-1]
    assert fitted.result_.labels == tuple(fitted.feature_names_in_) == tuple(WINE.columns)
    assert not any("standard deviations" in note for note in fitted.result_.notes)
    direct = covopt.solve(covopt.GraphicalLasso(0.2), WINE.corr().pipe(covopt.Pilot, n=178))
    np.testing.assert_allclose(fitted.precision_, direct.estimate, atol=1e-4)


def test_discriminant_analysis_without_a_penalty_is_the_plain_one():
    plain = LinearDiscriminantAnalysis(solver="lsqr").fit(WINE, CULTIVAR)
    ours = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=CertifiedCovariance())
    ours.set_params(covariance_estimator__problem__lam=0.0).fit(WINE, CULTIVAR)
    np.testing.assert_allclose(ours.coef_, plain.coef_, rtol=1e-4)
    ours.set_params(covariance_estimator__problem__lam=0.3).fit(WINE, CULTIVAR)
    assert not np.allclose(ours.coef_, plain.coef_, rtol=0.1)
    assert ours.score(WINE, CULTIVAR) > 0.95


@pytest.mark.parametrize(
    "estimator",
    [
        CertifiedCovariance(pilot=partial(pilots.kendall, scale="unit")),
        CertifiedCovariance(covopt.NearestCorrelation()),
    ],
    ids=["pilot", "repair"],
)
def test_a_correlation_matrix_is_put_in_the_units_of_the_data(estimator):
    fitted = estimator.fit(WINE)
    np.testing.assert_allclose(fitted.covariance_.diagonal(), WINE.var(ddof=0), rtol=1e-3)
    np.testing.assert_allclose(fitted.covariance_ @ fitted.precision_, np.eye(13), atol=1e-8)
    assert "standard deviations" in fitted.result_.notes[-1]


def test_missing_values_need_a_pilot_that_takes_them():
    holed = X.copy()
    holed[:5, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        CertifiedCovariance().fit(holed)
    fitted = CertifiedCovariance().set_params(pilot__missing="drop").fit(holed)
    assert fitted.score(X) == pytest.approx(CertifiedCovariance().fit(X[5:]).score(X))


def test_an_indefinite_estimate_asks_for_a_repair():
    wide = covopt.simulate.gaussian(np.eye(30) + 1, 8)
    estimator = CertifiedCovariance(covopt.Threshold(0.05))
    with pytest.raises(covopt.InputError, match="repair=True"):
        estimator.fit(wide)
    assert np.linalg.eigvalsh(estimator.set_params(repair=True).fit(wide).covariance_)[0] > 0


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"problem__lamb": 1}, "Did you mean 'lam'"),
        ({"tune__folds": 3}, "tune=None has no options"),
        ({"problem": "clime"}, "must be a problem"),
        ({"pilot": "kendal"}, "Did you mean 'kendall'"),
        ({"pilot": np.cov}, "from a table to a Pilot"),
        ({"tune": "aic"}, "no tuning rule"),
        ({"values": [0.1]}, "also set tune"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(covopt.InputError, match=message):
        CertifiedCovariance().set_params(**params).fit(X)


def test_a_matrix_is_not_taken_for_observations():
    with pytest.raises(covopt.InputError, match="look like a matrix"):
        CertifiedCovariance().fit(np.cov(X.T))


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        CertifiedCovariance().mahalanobis(X)


def test_scikit_learn_is_loaded_on_first_use():
    script = (
        "import covopt, sys; assert 'sklearn' not in sys.modules;"
        "assert not hasattr(covopt, 'skl'); print(covopt.sklearn.CertifiedCovariance())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).startswith(b"CertifiedCov")


def test_rows_with_holes_are_scored_on_the_columns_that_they_have():
    rows = np.random.default_rng(0).standard_normal((60, 4)).cumsum(axis=1)
    rows[::3, 1] = rows[::4, 3] = np.nan
    fit = CertifiedCovariance().set_params(pilot__missing="pairwise").fit(rows)
    densities = [
        multivariate_normal(fit.location_[seen], fit.covariance_[seen][:, seen]).logpdf(row[seen])
        for row, seen in zip(rows, ~np.isnan(rows), strict=True)
    ]
    assert fit.score(rows) == pytest.approx(np.mean(densities))
