"""Ready-made constraints and added penalties, against the same problems written by hand."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cases import minimum
from inputs import chain, correlation, covariance, factor, spread

import covopt
from covopt import constraints, structures

LABELS = list("abcde")
S = spread(covariance(factor(8, 5)), 0.2)
W = np.array([0.5, 0, 0.5, 0, 0])
I5 = np.eye(5)

BY_HAND = [
    (lambda c: constraints.Zeros([("a", "c"), ("e", "b")]), lambda X: [X[0, 2] == 0, X[1, 4] == 0]),
    (lambda c: constraints.Fixed([("d", "a", -0.2 * c)]), lambda X: [X[0, 3] == -0.2]),
    (lambda c: constraints.Equal([("a", "b"), ("c", "c")]), lambda X: [X[0, 1] == X[2, 2]]),
    (lambda c: constraints.Signs("nonpositive", [("a", "b")]), lambda X: [X[0, 1] <= 0]),
    (
        lambda c: constraints.Bounds(0.1 * c, 0.3 * c),
        lambda X: [X[I5 == 0] >= 0.1, X[I5 == 0] <= 0.3],
    ),
    (lambda c: constraints.Banded(2), lambda X: [X[0, 3:] == 0, X[1, 4] == 0]),
    (lambda c: constraints.Trace(3 * c, 3 * c), lambda X: [cp.trace(X) == 3]),
    (
        lambda c: constraints.Eigenvalues(0.7 * c, 2 * c),
        lambda X: [cp.lambda_min(X) >= 0.7, cp.lambda_max(X) <= 2],
    ),
    (
        lambda c: constraints.ConditionNumber(4),
        lambda X: [cp.lambda_max(X) <= 4 * cp.lambda_min(X)],
    ),
    (
        lambda c: constraints.PortfolioVariance({"a": 0.5, "c": 0.5}, upper=0.1 * c),
        lambda X: [W @ X @ W <= 0.1],
    ),
]


def labelled(matrix, n=8):
    return covopt.Pilot(matrix, n, LABELS)


@pytest.mark.parametrize(
    ("rule", "by_hand"), BY_HAND, ids=[type(r(1)).__name__ for r, _ in BY_HAND]
)
@pytest.mark.parametrize("units", [1e-6, 1e6])
def test_each_constraint(rule, by_hand, units):
    result = covopt.solve(covopt.NearestPsd().subject_to(rule(units)), labelled(units * S))
    X = cp.Variable((5, 5), PSD=True)
    expected = minimum(cp.sum_squares(X - S) / 2, *by_hand(X))
    assert expected > 1e-3
    assert result.objective / units**2 == pytest.approx(expected, rel=1e-6)
    np.testing.assert_allclose(result.estimate / units, X.value, atol=1e-3)
    assert covopt.registry.constraints.name_of(type(rule(1))) in result.duals


def test_constraints_on_a_precision_matrix():
    pilot = labelled(1e-4 * covariance(factor(40, 5) * [1, -1, 1, 1, 1]), 40)
    plain = covopt.solve(covopt.Clime(0.3), pilot)
    assert (plain.solution - np.diag(np.diag(plain.solution))).max() > 0
    solution = covopt.solve(covopt.Clime(0.6).subject_to(constraints.Mtp2()), pilot).solution
    assert solution[I5 == 0].max() <= 0

    limit = 0.8 * W @ covopt.solve(covopt.SymmetricClime(0.3), pilot).covariance @ W
    risk = constraints.PortfolioVariance(pd.Series(W, LABELS)[::-1], upper=limit)
    result = covopt.solve(covopt.SymmetricClime(0.3).subject_to(risk), pilot)
    assert W @ result.covariance @ W == pytest.approx(limit, rel=1e-6)


@pytest.mark.parametrize("units", [1e-8, 1.0, 1e8])
@pytest.mark.parametrize(
    "penalty",
    [
        lambda X, c: 0.3 * c * cp.normNuc(X),
        lambda X, c: cp.sum_squares(X[0]) + c * cp.sum(cp.abs(X[1])),
        lambda X, c: cp.square(cp.norm(X[0])),
    ],
)
def test_an_added_penalty(penalty, units):
    problem = covopt.NearestPsd().penalized_by(mine=lambda X: penalty(X, units))
    result, X = covopt.solve(problem, units * S), cp.Variable((5, 5), PSD=True)
    expected = minimum(cp.sum_squares(X - S) / 2 + penalty(X, 1.0))
    assert result.objective / units**2 == pytest.approx(expected, rel=1e-6)
    assert result.certificate.kind == "bound"


@pytest.mark.parametrize("units", [1e-10, 1e10])
def test_a_curved_constraint_in_extreme_units(units):
    def solve(c):
        ball = covopt.NearestPsd().subject_to(ball=lambda X: cp.sum_squares(X) <= 4 * c**2)
        return covopt.solve(ball, c * S).estimate / c

    np.testing.assert_allclose(solve(units), 2 * S / np.linalg.norm(S), atol=1e-5)


def test_a_penalty_on_the_likelihood():
    table = chain(100, 4, rho=0.4)
    saturated = covopt.MleDelta2S(structures.graph(np.ones((4, 4))))
    lasso = saturated.penalized_by(l1=lambda X: 0.4 * cp.sum(cp.abs(cp.upper_tri(X))))
    expected = covopt.solve(covopt.PenalizedMle(0.2, standardize=False), table)
    result = covopt.solve(lasso, table)
    assert result.objective == pytest.approx(expected.objective, abs=1e-8)
    np.testing.assert_allclose(result.estimate, expected.estimate, atol=1e-4)


def test_effects():
    base = covopt.PdThreshold(0.1).subject_to(constraints.Trace(upper=1e3))
    one = base.subject_to(constraints.Zeros([("a", "b")]))
    both = one.subject_to(cap=lambda X: X[2, 3] <= -0.1)
    result = covopt.solve(both, labelled(S))
    assert {name: effect.active for name, effect in result.constraints.items()} == {
        "trace": False,
        "zeros": True,
        "cap": True,
    }
    assert result.constraints["trace"].cost == 0
    rise = result.objective - covopt.solve(one, labelled(S)).objective
    assert result.constraints["cap"].cost == pytest.approx(rise)
    assert result.constraints["cap"].dual == result.duals["cap"] > 0


def test_a_conflict_names_no_bystander():
    problem = covopt.PdThreshold(0.1).subject_to(
        constraints.Trace(upper=50), constraints.Zeros([("a", "b")]), constraints.Bounds(lower=0.1)
    )
    with pytest.raises(covopt.NoSolutionError) as caught:
        covopt.solve(problem, labelled(S))
    assert set(caught.value.constraints) - {"floor"} == {"zeros", "bounds"}


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        (
            lambda p: p.subject_to(constraints.Zeros([("a", "z")])),
            "'zeros': There is no column 'z'",
        ),
        (lambda p: p.subject_to(constraints.Zeros(["ab"])), "A pair is two labels"),
        (lambda p: p.subject_to(constraints.Mtp2()), "precision matrix only"),
        (lambda p: p.subject_to(mine=constraints.Mtp2), "ready-made constraint, such as"),
        (lambda p: p.subject_to(constraints.Trace()), "lower or upper"),
        (lambda p: p.subject_to(lambda X: X >= 0), "needs a name"),
        (lambda p: p.penalized_by(root=lambda X: cp.sqrt(X[0, 0])), "'root' is not convex"),
        (lambda p: p.penalized_by(all=cp.abs), "'all' must be a scalar"),
    ],
)
def test_mistakes(addition, message):
    with pytest.raises(covopt.InputError, match=message):
        covopt.solve(addition(covopt.NearestPsd()), labelled(S))


def test_the_underlying_cvxpy_problem():
    problem = covopt.PdThreshold(0.1).subject_to(constraints.Banded(1))
    program, matrix = covopt.to_cvxpy(problem, labelled(S))
    program.solve("CLARABEL")
    np.testing.assert_allclose(matrix.value, covopt.solve(problem, labelled(S)).estimate, atol=1e-3)

    fit = covopt.solve(covopt.MleDelta2S(structures.toeplitz(5)), covopt.Pilot(correlation(S)))
    assert covopt.to_cvxpy(fit).problem.solve("CLARABEL") == pytest.approx(fit.objective, abs=1e-6)
