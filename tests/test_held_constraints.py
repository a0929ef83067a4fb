"""What `subject_to` asks holds on the estimate, at every variable's own scale, or is refused."""

import cvxpy as cp
import numpy as np
import pytest
from inputs import correlation, covariance, distance, invalid_correlation, mixed

import covopt
from covopt import InputError, Pilot, constraints

ROWS = mixed(decades=1)
UNEVEN = mixed(decades=2.5)
REGRESSIONS = [
    covopt.NeighborhoodLasso(0.05),
    covopt.ReweightedNeighborhoodLasso(0.05),
    covopt.Tiger(0.05),
    covopt.ScaledLasso(0.05),
    covopt.DantzigSelector(0.2),
]
# The linear programs need a wide bound, or no matrix has the zero asked for.
CLIMES = [covopt.Clime(0.2), covopt.Aclime(delta2=1.2)]
HOLDERS = [
    covopt.GraphicalLasso(0.05),
    covopt.AdaptiveGraphicalLasso(0.05),
    covopt.DTrace(0.05),
    covopt.SymmetricClime(0.05),
    covopt.Clime(0.05, symmetrize="average"),
    covopt.Aclime(symmetrize="average"),
]


def each(problems):
    return pytest.mark.parametrize("problem", problems, ids=lambda problem: problem.name)


def plain(problem):
    """In every plain estimate, the first and the last variable have a weak negative entry."""
    estimate = covopt.solve(problem, ROWS).estimate
    assert estimate[0, 4] < 0
    return estimate


@each(REGRESSIONS + CLIMES)
def test_a_zero_asked_of_one_triangle_holds_in_both(problem):
    plain(problem)
    estimate = covopt.solve(problem.subject_to(gap=lambda X: X[4, 0] == 0), ROWS).estimate
    assert estimate[0, 4] == estimate[4, 0] == 0


@each(REGRESSIONS + CLIMES)
def test_signs_are_those_of_the_estimate(problem):
    """A regression coefficient has the opposite sign of its entry of the precision matrix."""
    idle, binding = (
        covopt.solve(problem.subject_to(constraints.Signs(sign, [(0, 4)])), ROWS).estimate
        for sign in ("nonpositive", "nonnegative")
    )
    assert distance(idle, plain(problem)) < 1e-4
    assert binding[0, 4] == 0


@each([*REGRESSIONS, *CLIMES, covopt.VaryingBanding(0.01)])
def test_a_band_holds(problem):
    plain(problem)
    estimate = covopt.solve(problem.subject_to(constraints.Banded(3)), ROWS).estimate
    assert estimate[0, 4] == estimate[4, 0] == 0
    assert np.triu(estimate, 1).any()


@each(CLIMES + HOLDERS)
def test_a_fixed_value_holds(problem):
    value = 1.05 * plain(problem)[0, 4]
    estimate = covopt.solve(problem.subject_to(c=lambda X: X[0, 4] == value), ROWS).estimate
    assert [estimate[0, 4], estimate[4, 0]] == pytest.approx([value, value], rel=1e-5)


@each(HOLDERS)
def test_the_estimators_that_a_refusal_names_hold_a_sum(problem):
    total = 1.02 * plain(problem)[0].sum()
    estimate = covopt.solve(problem.subject_to(c=lambda X: cp.sum(X[0]) == total), ROWS).estimate
    assert estimate[0].sum() == pytest.approx(total, rel=1e-5)


@each([*REGRESSIONS, covopt.VaryingBanding(0.05)])
@pytest.mark.parametrize(
    "rule",
    [
        constraints.Fixed([(0, 1, 0.3)]),
        constraints.Bounds(upper=0.1),
        constraints.Trace(upper=50.0),
        constraints.Eigenvalues(lower=0.1),
        constraints.Equal([(0, 1), (1, 2)]),
        lambda X: cp.norm(X[0, 1:]) <= 1,
    ],
    ids=["fixed", "bounds", "trace", "eigenvalues", "equal", "ball"],
)
def test_the_rest_is_refused_with_the_estimators_that_hold_it(problem, rule):
    with pytest.raises(InputError, match=r"'wish' cannot be held.*GraphicalLasso"):
        covopt.solve(problem.subject_to(wish=rule), ROWS)


def test_a_lone_zero_is_no_band():
    with pytest.raises(InputError, match="only bands"):
        covopt.solve(covopt.VaryingBanding(0.05).subject_to(constraints.Zeros([(1, 2)])), ROWS)


SPELLINGS = {
    "entries": lambda X: X >= 0,
    "minimum": lambda X: cp.min(X) >= 0,
    "maximum": lambda X: cp.max(-X) <= 0,
    "row minima": lambda X: cp.min(X, axis=1) >= 0,
    "negative parts": lambda X: cp.sum(cp.neg(X)) <= 0,
    "tiny factor": lambda X: 1e-9 * X >= 0,
    "huge factor": lambda X: 1e9 * X >= 0,
    "slack variable": lambda X: cp.Variable(X.shape, nonneg=True) == X,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_holds_on_the_least_variables(spelling):
    R = correlation(covariance(UNEVEN))
    expected = np.maximum(R - 0.1, 0) + 0.1 * np.eye(5)
    assert R.min() < -0.2
    assert np.linalg.eigvalsh(expected)[0] > 0.01
    result = covopt.solve(covopt.PdThreshold(0.1).subject_to(c=SPELLINGS[spelling]), UNEVEN)
    assert distance(correlation(result.estimate), expected) < 1e-3


def test_a_violation_among_small_variables_is_not_hidden_by_large_ones():
    A = np.diag([1e-6, 1e-6, 1e6])
    A[0, 1] = A[1, 0] = -5e-7
    result = covopt.solve(covopt.NearestPsd().subject_to(c=lambda X: X >= 0), A)
    assert distance(result.estimate, np.diag(A.diagonal())) < 1e-3
    assert result.certify(A).infeasibility == pytest.approx(0.5, rel=0.01)


INDEFINITE = Pilot(invalid_correlation(6, seed=2), n=50)
BANDED = covopt.Threshold(0.01).subject_to(constraints.Banded(2))


def test_a_repair_that_keeps_a_constraint_stands():
    assert np.linalg.eigvalsh(covopt.solve(BANDED, INDEFINITE).estimate)[0] < -0.01
    estimate = covopt.solve(BANDED, INDEFINITE, repair="shift").estimate
    assert np.linalg.eigvalsh(estimate)[0] > 0
    assert not np.triu(estimate, 3).any()


def test_a_repair_that_breaks_a_constraint_is_refused():
    with pytest.raises(InputError, match=r"repair breaks the constraint 'banded'.*shift"):
        covopt.solve(BANDED, INDEFINITE, repair=True)


def test_a_repair_that_is_not_needed_keeps_everything():
    problem = covopt.GraphicalLasso(0.05).subject_to(constraints.Fixed([(1, 2, 0.3)]))
    result = covopt.solve(problem, ROWS, repair=True)
    assert result.estimate[1, 2] == pytest.approx(0.3, rel=1e-5)
    assert result.certificate.error_bound <= 1e-3


def test_a_repaired_estimate_claims_no_bound_on_its_entries():
    result = covopt.solve(covopt.Threshold(0.01), INDEFINITE, repair=True)
    assert result.certificate.error_bound is None
    assert result.network.undecided is None
