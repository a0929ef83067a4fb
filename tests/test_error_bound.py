"""The bound on entries and the proved edges, against optima that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from inputs import correlation, covariance, distance, invalid_correlation, mixed, spread

import covopt
from covopt import Pilot, constraints, structures

LAM = 0.1


def planted(p=10, decades=0.0, seed=0):
    """A pilot and its graphical lasso, built from the optimality conditions.

    One edge is very weak, and one zero very nearly an edge.
    """
    rng = np.random.default_rng(seed)
    edges = np.diag(rng.choice([-0.4, 0.4], p - 1), 1)
    edges[0, 2] = 1e-4
    pull = np.where(edges, np.sign(edges), np.triu(rng.uniform(-0.8, 0.8, (p, p)), 1))
    pull[1, 4] = 1 - 1e-3
    inverse = np.linalg.inv(np.eye(p) + edges + edges.T)
    root = np.sqrt(inverse.diagonal())
    precision = (np.eye(p) + edges + edges.T) * np.outer(root, root)
    R = correlation(inverse) - LAM * (pull + pull.T)
    return Pilot(spread(R, decades), n=100), spread(precision, -decades)


def wrong_pairs(result, optimum):
    return set(map(tuple, np.argwhere(np.triu((result.estimate == 0) != (optimum == 0))).tolist()))


@pytest.mark.parametrize("decades", [0, 2.5])
@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6, 1e-12])
@pytest.mark.parametrize("seed", range(3))
def test_the_graphical_lasso_is_within_its_bound(seed, tol, decades):
    pilot, optimum = planted(decades=decades, seed=seed)
    result = covopt.solve(covopt.GraphicalLasso(LAM), pilot, tol=tol)
    assert distance(result.estimate, optimum) <= result.certificate.error_bound <= np.sqrt(tol)
    assert wrong_pairs(result, optimum) <= set(result.network.undecided)


def test_a_small_tolerance_decides_every_pair():
    pilot, optimum = planted()
    default = covopt.solve(covopt.GraphicalLasso(LAM), pilot)
    assert set(default.network.undecided) <= {(0, 2), (1, 4)}
    tight = covopt.solve(covopt.GraphicalLasso(LAM), pilot, tol=1e-12)
    assert tight.network.undecided == []
    assert wrong_pairs(tight, optimum) == set()


@pytest.mark.parametrize("tol", [1e-6, 1e-12])
@pytest.mark.parametrize(
    "idle",
    [constraints.Trace(upper=1e9), constraints.Eigenvalues(lower=1e-9), constraints.Banded(5)],
    ids=["trace", "eigenvalues", "band"],
)
def test_an_idle_constraint_keeps_the_bound_and_the_edges(idle, tol):
    pilot, optimum = planted(p=7, decades=2)
    result = covopt.solve(covopt.GraphicalLasso(LAM).subject_to(idle), pilot, tol=tol)
    assert distance(result.estimate, optimum) <= result.certificate.error_bound <= np.sqrt(tol)
    assert wrong_pairs(result, optimum) <= set(result.network.undecided) <= {(0, 2), (1, 4)}


@pytest.mark.parametrize("tol", [1e-6, 1e-12])
def test_thresholding_under_signs_in_given_units(tol):
    A, lam = covariance(mixed(decades=2, seed=1)), 1e-4
    optimum = np.maximum(A - lam, 0) + lam * np.eye(5)
    assert np.linalg.eigvalsh(correlation(optimum))[0] > 0.01
    problem = covopt.PdThreshold(lam, standardize=False).subject_to(c=lambda X: X >= 0)
    result = covopt.solve(problem, Pilot(A), tol=tol)
    assert result.certificate.error_bound <= np.sqrt(tol)
    assert distance(result.estimate, optimum) <= result.certificate.error_bound
    assert wrong_pairs(result, optimum) == set()
    assert result.network.undecided == []


def test_a_wrong_small_variance_is_not_certified():
    A = covariance(mixed(decades=2.5))
    wrong = A.copy()
    wrong[0, 0] *= 1.01
    judged = covopt.solve(covopt.NearestPsd(), A).certify(wrong)
    assert not judged.certified
    assert judged.error_bound >= 0.01 / 1.01


@pytest.mark.parametrize("factor", [1e-8, 1e8])
@pytest.mark.parametrize("heavy", [1.0, 1e6])
def test_a_common_factor_in_the_weights_changes_no_verdict(heavy, factor):
    R, weights = invalid_correlation(6, seed=2), np.ones((6, 6))
    weights[:2, :2] = heavy
    plain = covopt.solve(covopt.NearestCorrelation(weights=weights), R)
    scaled = covopt.solve(covopt.NearestCorrelation(weights=factor * weights), R)
    bounds = plain.certificate.error_bound + scaled.certificate.error_bound
    assert distance(scaled.estimate, plain.estimate) <= bounds <= 2e-3
    assert scaled.certificate.gap <= 1e-6 * scaled.objective
    assert not scaled.certify(0.99 * scaled.solution + 0.01 * np.eye(6)).certified


def test_a_zero_variance_takes_the_pilots_scale():
    result = covopt.solve(covopt.NearestPsd(), np.diag([2.0, -3.0, 1.0]))
    np.testing.assert_allclose(result.estimate, np.diag([2.0, 0, 1]), atol=1e-12)
    assert result.certificate.error_bound <= 1e-3


@pytest.mark.parametrize(
    "problem",
    [
        covopt.Clime(0.1),
        covopt.NeighborhoodLasso(0.1),
        covopt.NearestPsd("max"),
        covopt.NearestCorrelation(weights=1 - np.eye(5, k=4) - np.eye(5, k=-4)),
        covopt.Mle(structures.toeplitz(5)),
    ],
    ids=lambda problem: problem.name,
)
def test_without_strong_convexity_nothing_is_claimed(problem):
    result = covopt.solve(problem, covopt.pilots.sample(mixed()))
    assert result.certificate.error_bound is None
    assert result.network.undecided is None
    assert "undecided" not in result.summary()


@pytest.fixture
def tie():
    """The pair (ash, fir) is exactly at its threshold, so that no tolerance decides it."""
    R = np.array([[1, 0.5, LAM], [0.5, 1, 0], [LAM, 0, 1]])
    return covopt.solve(covopt.GraphicalLasso(LAM), Pilot(R, 50, ["ash", "elm", "fir"]))


def test_the_summary_and_a_saved_result_keep_both(tie, tmp_path):
    assert tie.network.undecided == [("ash", "fir")]
    assert "error bound" in " ".join(tie.summary().split())
    assert "undecided" in tie.summary()
    tie.save(tmp_path / "fit.npz")
    loaded = covopt.load(tmp_path / "fit.npz")
    assert loaded.network.undecided == [("ash", "fir")]
    assert loaded.certificate.error_bound == tie.certificate.error_bound


@pytest.mark.parametrize("suffix", [".html", ".md", ".tex"])
def test_the_report_shows_both(tie, suffix, tmp_path):
    tie.report(file := tmp_path / f"report{suffix}")
    text = file.read_text(encoding="utf-8").lower()
    assert "error bound" in text
    assert "undecided" in text


def test_the_report_does_not_deny_the_bound(tie, tmp_path):
    tie.report(file := tmp_path / "report.md")
    assert "not single entries" not in file.read_text(encoding="utf-8")


def test_the_certificate_file_has_both(cli, tmp_path):
    np.savetxt(
        table := tmp_path / "rows.csv", mixed(), delimiter=",", header="a,b,c,d,e", comments=""
    )
    assert cli("solve", "graphical-lasso", table, "--out", tmp_path / "out")[0] == 0
    text = (tmp_path / "out" / "certificate.json").read_text(encoding="utf-8")
    assert '"error_bound"' in text
    assert '"undecided"' in text


def test_a_saved_edge_where_the_optimum_is_proved_zero_is_rejected(tmp_path):
    pilot, optimum = planted()
    result = covopt.solve(covopt.GraphicalLasso(LAM), pilot)
    edited = result.estimate.copy()
    assert optimum[0, 9] == edited[0, 9] == 0
    edited[0, 9] = edited[9, 0] = 1e-14
    replace(result, estimate=edited, solution=edited).save(tmp_path / "fit.npz")
    with pytest.raises(covopt.VerificationError, match="not zero at"):
        covopt.verify(tmp_path / "fit.npz")
