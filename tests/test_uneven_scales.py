"""Problems in the data's own units, where the variances span ten orders of magnitude.

Each case pins its outcome. Where a solver named by the user falls short, that is pinned too, and a
case moves up when the solver learns it.
"""

import numpy as np
import pytest
from inputs import distance
from scipy.optimize import linprog
from sklearn.datasets import load_breast_cancer, load_wine

import covopt
from covopt import constraints

TABLE = load_breast_cancer().data[:, [0, 3, 4, 9, 14, 19, 23]]
A = np.cov(TABLE.T)

# Each with the floor that it puts under the eigenvalues of A, which is positive definite.
REPAIRS = {
    "idle trace": (covopt.NearestPsd().subject_to(constraints.Trace(upper=1e7)), 0.0),
    "added floor": (covopt.NearestPsd().subject_to(constraints.Eigenvalues(lower=0.01)), 0.01),
    "low floor": (covopt.NearestPsd(min_eigenvalue=0.01), 0.01),
    "high floor": (covopt.NearestPsd(min_eigenvalue=1.0), 1.0),
}


def raised_to(floor):
    values, vectors = np.linalg.eigh(A)
    return A + vectors * np.maximum(floor - values, 0) @ vectors.T


@pytest.mark.parametrize(
    ("name", "solver"),
    [
        *((name, "auto") for name in REPAIRS),
        ("low floor", "native"),
        ("high floor", "native"),
        ("low floor", "clarabel"),
        ("added floor", "scs"),
    ],
)
def test_small_variables_are_right(name, solver):
    problem, floor = REPAIRS[name]
    result, optimum = covopt.solve(problem, A, solver=solver), raised_to(floor)
    assert result.certificate.certified
    assert distance(result.estimate, optimum) <= result.certificate.error_bound <= 1e-3
    assert np.linalg.eigvalsh(result.estimate)[0] > 0.999 * floor
    least = ((optimum - A) ** 2).sum() / 2
    # Where the least value is zero, the scale is the square of the least variance.
    allowed = 2e-6 * (least or A.diagonal().min() ** 2)
    assert ((result.estimate - A) ** 2).sum() / 2 == pytest.approx(least, abs=allowed)


@pytest.mark.parametrize(
    ("name", "solver"),
    [
        ("idle trace", "clarabel"),
        ("added floor", "clarabel"),
        ("high floor", "clarabel"),
        ("idle trace", "scs"),
        ("low floor", "scs"),
        ("high floor", "scs"),
    ],
)
def test_a_solver_that_falls_short_is_uncertified_and_within_its_bound(name, solver):
    problem, floor = REPAIRS[name]
    with pytest.warns(covopt.UncertifiedWarning):
        result = covopt.solve(problem, A, solver=solver)
    assert not result.certificate.certified
    assert distance(result.estimate, raised_to(floor)) <= result.certificate.error_bound
    assert any("variances differ widely" in note for note in result.notes)


def test_a_constraint_beside_variances_a_million_apart():
    matrix = np.cov(load_wine().data.T)
    matrix[1, 2] = matrix[2, 1] = 1.0
    result = covopt.solve(covopt.NearestPsd().subject_to(constraints.Trace(upper=1e7)), matrix)
    assert result.certificate.certified
    assert result.objective == pytest.approx(np.linalg.eigvalsh(matrix)[0] ** 2 / 2, rel=2e-6)


@pytest.mark.parametrize("largest", [1.0, 1e12])
def test_an_impossible_correlation_of_small_variables_is_seen(largest):
    matrix = np.array([[1e-6, 1e-4, 0], [1e-4, 1e-6, 0], [0, 0, largest]])
    assert not covopt.solve(covopt.NearestPsd(), matrix).certify(matrix).certified


def symmetric_clime_optimum(S, lam):
    """In the eigenvectors of S, (SW + WS)/2 = I + U is solved for W entry by entry."""
    p, (values, vectors) = len(S), np.linalg.eigh(S)
    rows, columns = np.triu_indices(p)

    def solved(right):
        turned = vectors.T @ right @ vectors
        return (vectors @ (2 * turned / np.add.outer(values, values)) @ vectors.T).ravel()

    units = [np.outer(np.eye(p)[i], np.eye(p)[j]) for i, j in zip(rows, columns, strict=True)]
    slopes = np.transpose([solved(np.maximum(unit, unit.T)) for unit in units])
    centre, sizes = solved(np.eye(p)), np.eye(p * p)
    return linprog(
        np.r_[np.zeros(len(units)), np.ones(p * p)],
        np.block([[slopes, -sizes], [-slopes, -sizes]]),
        np.r_[-centre, centre],
        bounds=[(-lam, lam)] * len(units) + [(0, None)] * (p * p),
    ).fun


def test_a_small_variance_is_no_null_direction_of_symmetric_clime():
    result = covopt.solve(covopt.SymmetricClime(0.1, standardize=False), TABLE, solver="native")
    assert result.certificate.certified
    optimum = symmetric_clime_optimum(np.cov(TABLE.T, bias=True), 0.1)
    assert result.objective == pytest.approx(optimum, rel=2e-6)


def test_a_solver_that_takes_it_for_one_is_not_believed():
    with pytest.raises(covopt.SolverError, match="no proof"):
        covopt.solve(covopt.SymmetricClime(0.1, standardize=False), TABLE, solver="clarabel")


def test_d_trace_is_stationary_at_each_variable_s_scale():
    S, W = (
        np.cov(TABLE.T, bias=True),
        covopt.solve(covopt.DTrace(0.1, standardize=False), TABLE).estimate,
    )
    slope, levels = (S @ W + W @ S) / 2 - np.eye(7), 0.1 * (1 - np.eye(7))
    np.testing.assert_allclose(slope[W != 0], -(levels * np.sign(W))[W != 0], atol=1e-3)
    assert (np.abs(slope[W == 0]) <= 0.1 + 1e-3).all()


def test_d_trace_is_uncertified_by_clarabel_but_not_called_unbounded():
    with pytest.warns(covopt.UncertifiedWarning):
        result = covopt.solve(covopt.DTrace(0.1, standardize=False), TABLE, solver="clarabel")
    assert not result.certificate.certified
    assert np.isfinite(result.estimate).all()
