"""Valid cvxpy is solved, and the rest gets an error that names the cause."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from inputs import correlation, covariance, distance, mixed

import covopt
from covopt import InputError, structures

ROWS = mixed(4, decades=1)
A = covariance(ROWS)
FIRST = scipy.sparse.csr_array(([1.0], ([0], [0])), shape=(1, 4))
PAIR = scipy.sparse.coo_matrix(([1.0], ([0], [1])), shape=(4, 4))
NEAREST = covopt.Threshold(0.0)


def without(*pairs):
    expected = A.copy()
    for i, j in pairs:
        expected[i, j] = expected[j, i] = 0
    return expected


def diagonal_plus_fixed(X):
    return cp.Variable((4, 4), diag=True) + without((0, 1)) == X


VALID = {
    "sparse mask": (lambda X: cp.multiply(PAIR, X) == 0, without((0, 1))),
    "sparse product": (lambda X: (FIRST @ X)[:, 1:] == 0, without((0, 1), (0, 2), (0, 3))),
    "sparse trace": (lambda X: cp.trace(PAIR @ X) == 0, without((0, 1))),
    "sparse in a norm": (lambda X: cp.norm1(cp.multiply(PAIR, X)) <= 0, without((0, 1))),
    "sparse floor": (lambda X: X >> 1e-6 * scipy.sparse.eye_array(4), A),
    "diagonal variable": (lambda X: cp.Variable((4, 4), diag=True) == X, np.diag(A.diagonal())),
    "diagonal and constant": (diagonal_plus_fixed, without((0, 1))),
    "parameter": (lambda X: X[0, 1] == cp.Parameter(value=0.0), without((0, 1))),
}


@pytest.mark.parametrize("name", VALID)
def test_valid_constraints_are_solved_and_saved(name, tmp_path):
    rule, expected = VALID[name]
    result = covopt.solve(problem := NEAREST.subject_to(c=rule), ROWS)
    assert distance(result.estimate, expected) < 1e-3
    assert "certified" in result.summary()
    result.save(tmp_path / "fit.npz")
    assert covopt.verify(tmp_path / "fit.npz", problem).certified


def test_a_sparse_constant_in_a_penalty():
    problem = NEAREST.penalized_by(p=lambda X: 1e4 * cp.norm1(cp.multiply(PAIR, X)))
    assert distance(covopt.solve(problem, ROWS).estimate, without((0, 1))) < 1e-3


@dataclass(frozen=True)
class Diagonal(covopt.Problem):
    def declare(self, instance):
        D = cp.Variable((instance.p, instance.p), diag=True)
        floor = D >> 0.1 * scipy.sparse.eye_array(instance.p)
        return covopt.Declaration(D, cp.sum_squares(D - instance.matrix), {"floor": floor})


def test_a_model_over_a_diagonal_variable():
    assert distance(covopt.solve(Diagonal(), ROWS).estimate, np.diag(A.diagonal())) < 1e-3


INVALID = {
    "integer": lambda: cp.Variable(integer=True),
    "boolean": lambda: cp.Variable(boolean=True),
    "complex": lambda: cp.real(cp.Variable(complex=True)),
    "without a value": cp.Parameter,
}


@pytest.mark.parametrize("cause", INVALID)
@pytest.mark.parametrize(
    "problem",
    [NEAREST, covopt.Clime(0.1), covopt.Tiger(0.1), covopt.Mle(structures.toeplitz(4))],
    ids=lambda problem: problem.name,
)
def test_an_invalid_constraint_is_named(problem, cause):
    with pytest.raises(InputError, match=f"'odd'.*{cause}"):
        covopt.solve(problem.subject_to(odd=lambda X: X[0, 1] == INVALID[cause]()), ROWS)


@pytest.mark.parametrize("cause", INVALID)
def test_an_invalid_penalty_is_named(cause):
    with pytest.raises(InputError, match=cause):
        covopt.solve(NEAREST.penalized_by(odd=lambda X: cp.abs(X[0, 1] - INVALID[cause]())), ROWS)


@pytest.mark.parametrize("cause", INVALID)
def test_an_invalid_model_is_named(cause):
    class Odd(covopt.Problem):
        def declare(self, instance):
            X = cp.Variable((4, 4), symmetric=True)
            return covopt.Declaration(X, cp.sum_squares(X - INVALID[cause]() - instance.matrix))

    with pytest.raises(InputError, match=cause):
        covopt.solve(Odd(), ROWS)


@pytest.mark.parametrize("solver", ["highs", "osqp", "scipy"])
@pytest.mark.parametrize(
    "problem",
    [covopt.GraphicalLasso(0.1), covopt.SymmetricClime(0.1).subject_to(c=lambda X: X >> 0)],
    ids=lambda problem: problem.name,
)
def test_a_solver_without_the_cone_says_so(problem, solver):
    with pytest.raises(InputError, match=r"cone|linear") as caught:
        covopt.solve(problem, ROWS, solver=solver)
    assert "more time" not in str(caught.value)


CURVED = covopt.Mle(structures.toeplitz(4)).subject_to(c=lambda X: cp.norm(X[0, 1:]) <= 0.1)


def test_a_likelihood_under_a_curved_constraint_with_time_to_spare():
    estimate = covopt.solve(CURVED, mixed(4), time_limit=600).estimate
    assert np.linalg.norm(correlation(covariance(mixed(4)))[0, 1:]) > 0.2
    assert np.linalg.norm(estimate[0, 1:]) == pytest.approx(0.1, rel=1e-5)


def test_a_likelihood_under_a_curved_constraint_with_no_time():
    with pytest.warns(covopt.UncertifiedWarning, match="time limit"):
        result = covopt.solve(CURVED, mixed(4), time_limit=1e-9)
    assert np.isfinite(result.estimate).all()


@pytest.mark.parametrize("seed", range(4))
def test_a_zero_that_a_structure_spreads_is_not_a_proved_edge(seed):
    rows, mask = np.random.default_rng(seed).normal(size=(7, 5)) * np.arange(1, 6), np.zeros((5, 5))
    mask[1, 2] = mask[3, 4] = 1
    problem = covopt.LeastSquares(structures.toeplitz(5))
    network = covopt.solve(problem.subject_to(z=lambda X: cp.multiply(mask, X) == 0), rows).network
    listed = [(network.labels[1], network.labels[2])] if network.matrix[1, 2] else []
    assert set(listed) <= set(network.undecided)
