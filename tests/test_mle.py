"""The unrestricted likelihood: what it claims, and how it meets hard input."""

import time

import cvxpy as cp
import numpy as np
import pytest
import scipy
from cases.likelihood import LAGS, NEWICK, PATH
from inputs import chain, covariance, factor

import covopt
from covopt import Mle, structures

# v = 0 is the optimum inside Δ2S, but not the global one.
MISLEADING = structures.linear([np.diag([1, 562.5])], offset=np.diag([0.1, 1.25]))


def misfit(sigmas, S):
    """F for a stack of matrices; infinite where one is not positive definite."""
    inverse_root = np.linalg.inv(np.linalg.cholesky(S))
    x = np.linalg.eigvalsh(inverse_root @ sigmas @ inverse_root.T)
    safe = np.maximum(x, 1e-300)
    return np.where(x[..., 0] > 0, (np.log(safe) + 1 / safe - 1).sum(axis=-1), np.inf)


@pytest.mark.parametrize("solver", ["native", "scoring", "clarabel"])
def test_the_counterexample(solver):
    pilot = covopt.Pilot(np.eye(2))
    stuck = covopt.solve(Mle(MISLEADING, 1, initial=MISLEADING.offset), pilot, solver=solver)
    assert stuck.objective == pytest.approx(6.72056, abs=1e-5)
    assert stuck.certificate.certified
    assert stuck.certificate.scope == "delta2s"
    assert stuck.certificate.global_lower_bound <= 4.71703
    best = covopt.solve(Mle(MISLEADING), pilot, solver=solver)
    assert best.objective == pytest.approx(4.71703, abs=1e-5)
    assert best.details["parameters"]["v0"] == pytest.approx(0.3386, abs=1e-4)
    assert best.certify(MISLEADING.offset).scope == "delta2s"


def stationary_model(rng, size):
    """A model that is stationary at v = 0 for S = I, often with a better optimum far away."""
    p = rng.integers(2, 4) + (size > 1)
    x = np.append(10 ** rng.uniform(-1.3, 0, p - 1), rng.uniform(1.02, 1.95))
    slope, basis = 1 / x - 1 / x**2, []
    for _ in range(size):
        h = 10 ** rng.uniform(-1, 1, p)
        h[-1] = -(h[:-1] @ slope[:-1]) / slope[-1]
        noise = np.triu(rng.normal(0, 0.3, (p, p)), 1)
        basis.append(np.diag(h) + noise + noise.T)
    return np.array(basis), np.diag(x)


def scan(basis, offset, S, nonnegative):
    """The least F on a fine grid over all parameters, then polished."""
    side = np.geomspace(1e-5, 1e4, 1500 if len(basis) == 1 else 45)
    axis = np.r_[0, side] if nonnegative else np.r_[-side, 0, side]
    grid = np.stack(np.meshgrid(*[axis] * len(basis)), axis=-1).reshape(-1, len(basis))

    def objective(v):
        return misfit(offset + np.tensordot(np.abs(v) if nonnegative else v, basis, 1), S)

    start = grid[objective(grid).argmin()]
    return scipy.optimize.minimize(objective, start, method="Nelder-Mead").fun


@pytest.mark.parametrize(("size", "count"), [(1, 300), (2, 60)])
def test_no_global_claim_is_beaten_by_a_scan(size, count):
    rng, proved, traps = np.random.default_rng(size), 0, 0
    for trial in range(count):
        basis, offset = stationary_model(rng, size)
        p, nonnegative = len(offset), trial % 3 == 0
        S = np.eye(p) if trial % 2 else covariance(rng.standard_normal((30, p)))
        problem = Mle(structures.linear(basis, offset, nonnegative), starts=1, initial=offset)
        certificate = covopt.solve(problem, covopt.Pilot(S)).certificate
        least = scan(basis, offset, S, nonnegative)
        assert certificate.global_lower_bound <= least + 1e-9
        if certificate.scope == "global":
            assert certificate.objective <= least + 1e-6 * max(1, least)
        proved += certificate.scope == "global"
        traps += certificate.objective > least + 1e-3
    assert min(proved, traps) >= count / 10


@pytest.mark.parametrize("p", [10, 20])
def test_most_toeplitz_fits_are_proved_global(p):
    problem = Mle(structures.toeplitz(p), starts=1)
    scopes = [covopt.solve(problem, chain(14 * p, p, k)).certificate.scope for k in range(100)]
    assert scopes.count("global") >= 90


def test_an_offset_that_does_not_fit_below_2s():
    S = np.array([[0.2, 0.05], [0.05, 0.3]])
    result = covopt.solve(Mle(structures.correlation(2)), covopt.Pilot(S))
    r = np.linspace(-1, 1, 200_001)[1:-1, None, None]
    least = misfit(np.eye(2) + r * (1 - np.eye(2)), S).min()
    assert result.objective == pytest.approx(least, abs=1e-8)
    assert result.certificate.certified


@pytest.mark.parametrize("n", [2, 4])
def test_a_singular_pilot_has_a_likelihood_but_no_deviance(n):
    table = chain(n, 6)
    result, S = covopt.solve(Mle(structures.compound_symmetry(6)), table), covariance(table)
    variance = np.trace(S) / 6
    expected = {"variance": variance, "covariance": (S.sum() - 6 * variance) / 30}
    assert result.details["parameters"] == pytest.approx(expected)
    law = scipy.stats.multivariate_normal(table.mean(axis=0), result.estimate)
    assert result.details["log_likelihood"] == pytest.approx(law.logpdf(table).sum())
    assert "deviance" not in result.details
    assert (result.certificate.scope, result.certificate.global_lower_bound) == ("local", None)


@pytest.mark.parametrize("n", [2, 4])
def test_a_likelihood_without_a_maximum(n):
    with pytest.raises(covopt.NoSolutionError, match=f"does not exist: S has rank {n - 1} of 4"):
        covopt.solve(Mle(structures.unstructured(4)), chain(n, 4))


def test_an_indefinite_pilot():
    with pytest.raises(covopt.InputError, match="negative eigenvalue"):
        covopt.solve(Mle(structures.toeplitz(2)), covopt.Pilot([[1, 2], [2, 1]]))


@pytest.mark.parametrize("kind", [Mle, covopt.MleDelta2S, covopt.LeastSquares])
@pytest.mark.parametrize("model", [structures.toeplitz, structures.diagonal, structures.spherical])
def test_one_variable_and_two_rows(kind, model):
    result = covopt.solve(kind(model(1)), np.array([[1.0], [4.0]]))
    assert result.certificate.certified
    assert result.estimate.item() == pytest.approx(2.25)
    assert "2.25" in result.summary() or kind is covopt.LeastSquares


@pytest.mark.parametrize("n", [7, 200])
@pytest.mark.parametrize(
    ("model", "units"),
    [
        *((structures.toeplitz(4), np.full(4, c)) for c in (1e-12, 1e12)),
        *((structures.tree(NEWICK), np.full(4, c)) for c in (1e-12, 1e12)),
        (structures.graph(PATH), np.logspace(-9, 9, 4)),
    ],
)
def test_extreme_units(model, units, n):
    plain, scaled = (covopt.solve(Mle(model), chain(n, 4) * c) for c in (1, units))
    np.testing.assert_allclose(scaled.estimate / np.outer(units, units), plain.estimate, atol=1e-6)
    assert scaled.certificate.scope == plain.certificate.scope


@pytest.mark.parametrize("solver", ["native", "scoring", "clarabel", "scs"])
def test_out_of_time_the_best_point_comes_with_its_true_gap(solver):
    problem, table = Mle(structures.toeplitz(8)), chain(150, 8, rho=0.9)
    with pytest.warns(covopt.UncertifiedWarning, match="time limit"):
        early = covopt.solve(problem, table, solver=solver, time_limit=1e-9)
    assert early.objective == pytest.approx(misfit(early.estimate, covariance(table)))
    assert early.certificate.global_lower_bound <= covopt.solve(problem, table).objective


@pytest.mark.filterwarnings("ignore::covopt.UncertifiedWarning")
@pytest.mark.parametrize(
    "problem",
    [
        Mle(structures.toeplitz(100), starts=10**6),
        covopt.MleDelta2S(structures.graph(scipy.linalg.toeplitz(np.arange(100) < 30))),
        covopt.PenalizedMle(1.0),
    ],
    ids=lambda problem: problem.name,
)
def test_the_time_limit_holds(problem):
    table, started = factor(110, 100), time.process_time()
    result = covopt.solve(problem, table, time_limit=0.3)
    assert time.process_time() - started < 2
    assert np.isfinite(result.estimate).all()


def by_slsqp(S, penalty=lambda v: 0.0, **settings):
    def objective(v):
        return min(misfit(np.tensordot(v, LAGS, 1), S), 1e3) + penalty(v)

    return scipy.optimize.minimize(objective, [1, 0, 0, 0], method="SLSQP", tol=1e-14, **settings)


def test_an_added_constraint():
    S = covariance(chain(200, 4))
    problem = Mle(structures.toeplitz(4)).subject_to(far=lambda X: X[0, 3] <= 0.2)
    result = covopt.solve(problem, covopt.Pilot(S))
    expected = by_slsqp(S, bounds=[(None, None)] * 3 + [(None, 0.2)])
    assert result.objective == pytest.approx(expected.fun, abs=1e-7)
    assert result.estimate[0, 3] == pytest.approx(0.2, abs=1e-6)
    assert result.certificate.scope == "global"


@pytest.mark.parametrize("kind", [Mle, covopt.MleDelta2S])
def test_an_added_penalty(kind):
    S = covariance(chain(200, 4))
    problem = kind(structures.toeplitz(4)).penalized_by(ridge=lambda X: 2 * cp.square(X[0, 1]))
    result = covopt.solve(problem, covopt.Pilot(S))
    expected = by_slsqp(S, lambda v: 2 * v[1] ** 2)
    assert result.objective == pytest.approx(expected.fun, abs=1e-6)
    np.testing.assert_allclose(result.estimate[0], expected.x, atol=1e-4)
    assert (result.certificate.scope, result.certificate.global_lower_bound) == ("delta2s", None)


def test_conjugate_gradients_reach_a_stationary_point():
    table = chain(120, 45)
    result = covopt.solve(Mle(structures.correlation(45), starts=1), table)
    K = result.precision
    slope = K - K @ covariance(table) @ K
    assert result.problem.structure.matrix_free
    assert np.abs(np.triu(slope, 1)).max() < 1e-6


@pytest.mark.parametrize("seed", range(10))
def test_the_shrinkage_start_is_inside(seed):
    pilot = covopt.pilots.sample(chain(8, 6, seed))
    start = structures.shrinkage_start(structures.toeplitz(6), pilot)
    ratios = scipy.linalg.eigvalsh(start, pilot.matrix)
    assert 0 < ratios[0] <= ratios[-1] < 2
    np.testing.assert_allclose(start, scipy.linalg.toeplitz(start[0]))
