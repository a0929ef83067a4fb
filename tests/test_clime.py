import numpy as np
import pandas as pd
import pytest
from cases.clime import ROBUST, aclime, clime, l1, symmetric_clime
from inputs import chain, correlation, covariance, factor, spread
from scipy.linalg import toeplitz
from scipy.optimize import linprog

import covopt
from covopt.formulations.precision.columns import symmetrized


def least_lam(operator, target):
    """min t subject to |operator @ w − target| ≤ t."""
    ones = np.ones((len(operator), 1))
    rows = np.block([[operator, -ones], [-operator, -ones]])
    cost = np.r_[np.zeros(operator.shape[1]), 1]
    return linprog(cost, rows, np.r_[target, -target], bounds=(None, None)).fun


def with_duplicate():
    frame = pd.DataFrame(chain(50, 5), columns=list("abcde"))
    return frame.assign(copy=3 - 2 * frame["b"])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("lam", [0.0, 0.01, 0.3])
def test_matches_the_linear_programs(seed, lam):
    R = correlation(covariance(factor(40, 25, seed)))
    result = covopt.solve(covopt.Clime(lam), covopt.Pilot(R))
    np.testing.assert_allclose(result.solution, clime(R, lam), atol=1e-6)


@pytest.mark.parametrize(
    "matrix",
    [
        np.eye(12),
        0.5 + 0.5 * np.eye(12),
        toeplitz(0.5 ** np.arange(12)),
        np.kron(0.5 + 0.5 * np.eye(3), 0.5 + 0.5 * np.eye(4)),
        toeplitz([1, 0.5, *np.zeros(10)]),
    ],
)
@pytest.mark.parametrize("lam", [0.05, 0.25, 1 / 3, 0.5])
def test_degenerate_programs(matrix, lam):
    result = covopt.solve(covopt.Clime(lam), covopt.Pilot(matrix))
    assert result.objective == pytest.approx(l1(clime(matrix, lam)), rel=1e-9)
    result = covopt.solve(covopt.SymmetricClime(lam), covopt.Pilot(matrix))
    assert result.objective == pytest.approx(symmetric_clime(matrix, lam), rel=1e-7)


def test_symmetrisations():
    solution = np.array([[2.0, -1, 0.5], [1, 3, 0], [0.2, 4, 5]])
    assert symmetrized(solution, "smaller").tolist() == [[2, -1, 0.2], [-1, 3, 0], [0.2, 0, 5]]
    assert symmetrized(solution, "average").tolist() == [[2, 0, 0.35], [0, 3, 2], [0.35, 2, 5]]


def test_the_certificate_is_not_for_the_symmetrised_estimate():
    result = covopt.solve(covopt.Clime(0.1), factor(60, 15))
    assert np.array_equal(result.estimate, result.estimate.T)
    assert not result.certify(result.estimate).certified
    assert any("need not satisfy" in note for note in result.notes)


def test_very_mixed_units_meet_the_constraint_as_written():
    S = spread(correlation(covariance(chain(100, 8))), decades=3)
    result = covopt.solve(covopt.Clime(0.1, standardize=False), covopt.Pilot(S))
    assert np.abs(S @ result.solution - np.eye(8)).max() < 0.1 + 1e-8
    dual = -result.duals["residual"]
    assert np.trace(dual) - 0.1 * l1(dual) == pytest.approx(result.objective)


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs", "highs"])
def test_infeasible_columns_and_least_lam(solver):
    table = chain(8, 14)
    R = correlation(covariance(table))
    least = np.array([least_lam(R, target) for target in np.eye(14)])
    with pytest.raises(covopt.NoSolutionError, match="8 rows for 14 columns") as caught:
        covopt.solve(covopt.Clime(0.25), table, solver=solver)
    assert caught.value.least_lam == pytest.approx(least.max(), abs=1e-8)
    assert set(caught.value.columns) == set(np.flatnonzero(least > 0.25)) != set(range(14))
    assert covopt.solve(covopt.Clime(caught.value.least_lam), table).certificate.certified


@pytest.mark.parametrize("solver", ["native", "clarabel"])
def test_symmetric_least_lam(solver):
    table = chain(6, 9)
    R, identity = correlation(covariance(table)), np.eye(9)
    least = least_lam((np.kron(R, identity) + np.kron(identity, R)) / 2, identity.ravel())
    with pytest.raises(covopt.NoSolutionError) as caught:
        covopt.solve(covopt.SymmetricClime(0.05), table, solver=solver)
    assert caught.value.least_lam == pytest.approx(least, abs=1e-6)
    assert covopt.solve(covopt.SymmetricClime(least + 1e-3), table).certificate.certified


def test_duplicates_are_named():
    with pytest.raises(covopt.NoSolutionError, match=r"b = copy.*above 0\.5 ") as caught:
        covopt.solve(covopt.Clime(0.1), with_duplicate())
    assert caught.value.columns == ("b", "copy")
    assert covopt.solve(covopt.Clime(0.1, ridge=0.1), with_duplicate()).certificate.certified
    with pytest.raises(covopt.InputError, match="b = copy"):
        covopt.solve(covopt.Aclime(), with_duplicate())


@pytest.mark.parametrize("kind", [covopt.Clime, covopt.SymmetricClime])
def test_defaults_and_the_empty_graph(kind):
    table = chain(200, 20)
    result = covopt.solve(kind(), table)
    assert result.problem.lam == pytest.approx(np.sqrt(np.log(20) / 200))
    assert np.diag(result.estimate, 1).all()
    assert result.edge_count < 95
    empty = covopt.solve(kind(1.5), table)
    assert not empty.estimate.any()
    assert any("no edges" in note for note in empty.notes)


def test_aclime_stages_are_visible():
    result = covopt.solve(covopt.Aclime(), chain(20, 30))
    assert [stage.problem.name for stage in result.stages] == ["AclimeDiagonal", "AclimeColumns"]
    assert all(stage.certificate.certified for stage in result.stages)
    forced = covopt.solve(covopt.Aclime(project=True), chain(20, 30))
    assert forced.stages[0].problem.name == "nearest-psd"
    assert np.linalg.eigvalsh(forced.stages[0].estimate)[0] >= 1 / 20


def test_aclime_in_given_units_truncates():
    S = spread(covariance(chain(60, 7)), 0.6)
    result = covopt.solve(covopt.Aclime(standardize=False, delta2=0.5), covopt.Pilot(S, n=60))
    np.testing.assert_allclose(result.solution, aclime(S, 60, 1 / 60, delta2=0.5), atol=1e-7)
    assert any("truncated" in note for note in result.notes)


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])
def test_robust_aclime_does_not_depend_on_the_solver(solver):
    pilot, expected = covopt.Pilot(spread(ROBUST.matrix), n=60), ROBUST.optimum()
    result = covopt.solve(covopt.Aclime(), pilot, solver=solver)
    assert len(result.stages) == 3
    assert np.array_equal(result.solution != 0, np.abs(expected) > 1e-9)
    np.testing.assert_allclose(spread(result.solution), expected, atol=1e-4 * abs(expected).max())


def test_threads_change_nothing(monkeypatch):
    table = factor(300, 150)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    one = covopt.solve(covopt.Clime(0.1), table)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert np.array_equal(covopt.solve(covopt.Clime(0.1), table).solution, one.solution)
