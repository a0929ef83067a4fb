"""What repairs report, unknown entries, and repairs chained after an estimator."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cases import minimum
from cases.floor import A
from inputs import chain, covariance, factor, spread

import covopt
from covopt import InputError, solve
from covopt.workflows.generators import band

LABELS = list("abcdefghij")
HOLES = np.abs(np.subtract.outer(range(10), range(10))) > 6
INCOMPLETE = np.where(HOLES, np.nan, A)
FREEING = {
    "correlation": covopt.NearestCorrelation(0.01, unknown="free"),
    "frobenius": covopt.NearestPsd(min_eigenvalue=0.01, unknown="free"),
}


@pytest.mark.parametrize(
    "name", ["nearest-correlation", "nearest-psd", "clip-eigenvalues", "shift-eigenvalues"]
)
def test_the_distance_and_the_largest_changes_are_reported(name):
    result = solve(covopt.registry.problems[name](), pd.DataFrame(A, LABELS, LABELS))
    moved, changes = result.to_frame() - A, result.details["largest_changes"]
    assert result.details["distance"] == pytest.approx(np.linalg.norm(moved))
    sizes = [abs(moved.loc[change.row, change.column]) for change in changes]
    assert sizes == sorted(np.abs(np.triu(moved)).ravel(), reverse=True)[:10]
    assert [abs(change.after - change.before) for change in changes] == sizes
    assert any(str(changes[0]) in note for note in result.notes)


def test_an_unknown_entry_is_named():
    matrix = [[1, 0.5, np.nan], [0.5, 1, 0.4], [np.nan, 0.4, 1]]
    with pytest.raises(InputError, match=r"missing entries at \(0, 2\).*unknown='free'"):
        solve(covopt.NearestCorrelation(), matrix)
    assert solve(covopt.NearestCorrelation(unknown="free"), matrix).details["distance"] == 0


@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize("kind", FREEING)
def test_unknown_entries_are_free_and_can_be_constrained(kind, added):
    problem, X = FREEING[kind], cp.Variable(A.shape, symmetric=True)
    constraints = [X >> 0.01 * np.eye(10), *[cp.diag(X) == 1] * (kind == "correlation")]
    if added:
        problem = problem.subject_to(corner=lambda X: X[0, 9] == 0.7)
        constraints.append(X[0, 9] == 0.7)
    certificate = solve(problem, INCOMPLETE).certificate
    optimum = minimum(cp.sum_squares(cp.multiply(~HOLES, X - A)) / 2, *constraints)
    assert (certificate.certified, certificate.kind) == (True, "bound")
    assert certificate.objective == pytest.approx(optimum, rel=1e-6)
    assert certificate.lower_bound <= optimum * (1 + 1e-8)


def test_the_max_norm_adapts_its_step():
    """A step that is tuned by the distance from the start takes over 3,000 iterations here."""
    table = factor(60, 80)
    table[np.random.default_rng(1).random(table.shape) < 0.3] = np.nan
    problem = covopt.NearestPsd("max", 1e-3, standardize=True)
    assert solve(problem, covopt.pilots.pairwise(table)).run.iterations < 2500


@pytest.mark.parametrize("repair", [True, "nearest", "shift", "clip", "max"])
def test_a_chained_repair_is_certified_and_has_no_units(repair):
    matrix = covariance(band(30, 12))
    plain, scaled = (
        solve(covopt.Banding(3), covopt.Pilot(m), repair=repair)
        for m in (matrix, spread(matrix, 4))
    )
    assert [stage.certificate.certified for stage in plain.stages] == [True, True]
    assert np.linalg.eigvalsh(plain.solution)[0] < 0 < np.linalg.eigvalsh(plain.estimate)[0]
    np.testing.assert_allclose(spread(scaled.estimate, -4), plain.estimate, atol=1e-4)
    moved = plain.estimate - plain.solution
    distance = np.abs(moved).max() if repair == "max" else np.linalg.norm(moved)
    assert plain.details["repair_distance"] == pytest.approx(distance)


def test_a_definite_estimate_is_left_alone():
    result = solve(covopt.Threshold(), chain(200, 5), repair=True)
    assert np.array_equal(result.estimate, result.solution)
    assert "The estimate needed no repair." in result.notes


@pytest.mark.parametrize(("repair", "message"), [("shfit", "shift"), (covopt.Banding(), "such as")])
def test_a_wrong_repair_is_refused(repair, message):
    with pytest.raises(InputError, match=message):
        solve(covopt.Threshold(), chain(20, 3), repair=repair)
