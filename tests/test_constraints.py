"""`subject_to`, problems of the user's own, and the residual certificate."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from cases import minimum
from cases.floor import A, P
from inputs import chain, correlation, covariance, factor, spread
from sklearn.covariance import graphical_lasso

import covopt
from covopt import structures

S = spread(covariance(factor(60, 6)))
SIGN = {"sign": lambda W: cp.upper_tri(W) <= 0}


@dataclass(frozen=True)
class Lasso(covopt.Problem):
    estimates = "precision"

    lam: float = 0.1

    def declare(self, instance):
        W = cp.Variable((instance.p, instance.p), symmetric=True)
        penalty = self.lam * cp.norm1(cp.multiply(1 - np.eye(instance.p), W))
        return covopt.Declaration(W, cp.trace(instance.matrix @ W) - cp.log_det(W) + penalty)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize("units", [1e-8, 1.0, 1e8])
def test_constraints_and_multipliers_are_in_the_users_units(solver, units):
    def solve(level):
        problem = covopt.NearestPsd().subject_to(cap=lambda X: X[0, 1] <= level * units)
        return covopt.solve(problem, units * A, solver=solver)

    result, X = solve(-0.9), cp.Variable((P, P), PSD=True)
    cap = X[0, 1] <= -0.9
    assert result.objective / units**2 == pytest.approx(minimum(cp.sum_squares(X - A) / 2, cap))
    assert result.duals["cap"] / units == pytest.approx(cap.dual_value, rel=1e-4)
    assert result.estimate[0, 1] / units == pytest.approx(-0.9, abs=1e-7)
    assert result.certificate.certified


@pytest.mark.parametrize(
    "constraint",
    [
        lambda X, c: cp.norm(X, "fro") <= 3.5 * c,
        lambda X, c: X << 1.5 * c * np.eye(P),
        lambda X, c: [cp.trace(X) == 8 * c, X[0] >= 0],
        lambda X, c: cp.SOC(cp.Constant(0.5 * c), X[0]),
        lambda X, c: cp.geo_mean(X[0, :3], approx=False) >= 0.5 * c,
        lambda X, c: cp.power(X[0, 0] / c, 0.3, approx=False) >= 1.2,
        lambda X, c: cp.log_det(X / c) >= -4,
    ],
)
@pytest.mark.parametrize("units", [1e-4, 1.0])
def test_any_convex_constraint(constraint, units):
    problem = covopt.NearestPsd().subject_to(mine=lambda X: constraint(X, units))
    result, X = covopt.solve(problem, units * A), cp.Variable((P, P), PSD=True)
    written = constraint(X, 1.0)
    expected = minimum(
        cp.sum_squares(X - A) / 2, *(written if type(written) is list else [written])
    )
    assert result.objective / units**2 == pytest.approx(expected, rel=1e-6)
    assert expected > covopt.solve(covopt.NearestPsd(), A).objective + 1e-3
    assert "mine" in result.duals


@pytest.mark.parametrize(
    ("problem", "solver", "why"),
    [
        (covopt.Clime(0.15), "highs", "linear program"),
        (covopt.Aclime(), "highs", "linear program"),
        (covopt.PdThreshold(), "native", "squares, ℓ1 and bounds; eigenvalue bounds"),
    ],
)
def test_auto_says_why_it_takes_a_solver(problem, solver, why):
    pilot = covopt.Pilot(S, n=60)
    cap = 0.95 * np.abs(np.triu(covopt.solve(problem, pilot).solution, 1)).max()
    capped = problem.subject_to(cap=lambda X: cp.abs(cp.upper_tri(X)) <= cap)
    result = covopt.solve(capped, pilot)
    assert (result.solver, result.certificate.kind) == (solver, "bound")
    assert why in result.solver_reason
    assert np.abs(np.triu(result.solution, 1)).max() == pytest.approx(cap)
    assert result.duals["cap"].shape == (15, 1)
    assert result.duals["cap"].max() > 0


@pytest.mark.parametrize("problem", [covopt.Clime(0.15), covopt.Aclime()], ids=lambda p: p.name)
def test_the_native_solver_declines_a_linear_program_with_additions(problem):
    capped = problem.subject_to(cap=lambda X: cp.abs(cp.upper_tri(X)) <= 0.1)
    with pytest.raises(covopt.InputError, match="declines"):
        covopt.solve(capped, covopt.Pilot(S, n=60), solver="native")


def test_a_constrained_likelihood_equals_the_smaller_model():
    table = 100 * chain(60, 4, rho=0.3)
    zero = covopt.MleDelta2S(structures.toeplitz(4)).subject_to(zero=lambda X: X[0, 3] == 0)
    lags = [np.minimum(np.eye(4, k=k) + np.eye(4, k=-k), 1) for k in range(3)]
    result = covopt.solve(zero, table)
    smaller = covopt.solve(covopt.MleDelta2S(structures.linear(lags)), table)
    np.testing.assert_allclose(result.estimate, smaller.estimate, atol=1e-2)
    assert result.objective == pytest.approx(smaller.objective, abs=1e-9)
    assert not result.certify(1.02 * result.solution).certified


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_a_problem_of_the_users_own(solver):
    result = covopt.solve(Lasso(), covopt.Pilot(1e-6 * S), solver=solver)
    expected = graphical_lasso(correlation(S), 0.1, tol=1e-10, enet_tol=1e-12, max_iter=1000)[1]
    deviations = np.sqrt(1e-6 * np.diag(S))
    np.testing.assert_allclose(
        result.estimate * np.outer(deviations, deviations), expected, atol=1e-4
    )
    assert result.certificate.kind == "bound"
    assert not result.certify(1.02 * result.solution).certified


def test_residuals_expose_a_solver_that_stops_early(monkeypatch):
    monkeypatch.setattr(covopt.registry.solvers["scs"], "options", lambda *_: {"eps": 1e-2})
    for problem in (Lasso(), covopt.NearestCorrelation(), covopt.PdThreshold().subject_to(**SIGN)):
        with pytest.warns(covopt.UncertifiedWarning, match="status 'optimal'"):
            result = covopt.solve(
                problem,
                covopt.Pilot(A + np.eye(P) * (type(problem) is Lasso) * 3, n=60),
                solver="scs",
            )
        assert not result.certificate.certified


def test_an_overridden_declaration_is_never_dropped():
    class Capped(covopt.NearestCorrelation):
        def declare(self, instance):
            own = super().declare(instance)
            capped = {**own.constraints, "cap": cp.upper_tri(own.variable) <= 0.3}
            return covopt.Declaration(own.variable, own.objective, capped)

    result = covopt.solve(Capped(), A)
    assert (result.solver, result.certificate.kind) == ("native", "bound")
    assert np.triu(result.estimate, 1).max() == pytest.approx(0.3, abs=1e-7)


@pytest.mark.parametrize("solver", ["auto", "clarabel", "scs"])
@pytest.mark.parametrize("problem", [covopt.Clime(0.9), covopt.PdThreshold(0.1)])
def test_conflicting_constraints_are_named(problem, solver):
    clash = problem.subject_to(
        low=lambda X: X[0, 1] <= -0.01, high=lambda X: X[0, 1] >= 0.01, idle=lambda X: X[2, 3] <= 5
    )
    with pytest.raises(covopt.NoSolutionError, match="'low' and 'high'") as caught:
        covopt.solve(clash, covopt.Pilot(S), solver=solver)
    assert {"low", "high"} <= set(caught.value.constraints)


def test_an_unbounded_problem():
    @dataclass(frozen=True)
    class Unbounded(covopt.Problem):
        def declare(self, instance):
            W = cp.Variable((instance.p, instance.p), PSD=True)
            return covopt.Declaration(W, cp.trace(instance.matrix @ W))

    with pytest.raises(covopt.NoSolutionError, match="unbounded"):
        covopt.solve(Unbounded(), covopt.Pilot(A))


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"big": lambda X: cp.norm(X, "fro") >= 9}, "'big' is not convex"),
        ({"plain": lambda X: X[0, 1]}, "'plain' must return a cvxpy constraint"),
        ({"floor": lambda X: X >= 0}, "already has a constraint named 'floor'"),
        ({"value": 3}, "must be a function of the matrix"),
    ],
)
def test_bad_constraints(constraints, message):
    with pytest.raises(covopt.InputError, match=message):
        covopt.solve(covopt.NearestPsd().subject_to(**constraints), A)
