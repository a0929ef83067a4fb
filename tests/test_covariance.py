"""Thresholding and banding, beyond what the conformance suite checks."""

import runpy
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cases.covariance import LAG, SINGULAR, R, S
from inputs import chain, covariance, factor, invalid_correlation
from scipy import linalg

import covopt
from covopt import InputError, Pilot, solve
from covopt.core.solver import Budget
from covopt.solvers.dispatch import NativeSolver
from covopt.workflows.generators import band

ROOT = Path(__file__).parents[1]
Z = np.linspace(-0.95, 0.95, 39)


@pytest.mark.parametrize(
    ("rule", "literal"),
    [
        ("hard", lambda z: z * (z > 0.22)),
        ("soft", lambda z: z - 0.22),
        ("scad", lambda z: z - 0.22 if z <= 0.44 else min((2.7 * z - 3.7 * 0.22) / 1.7, z)),
        ("mcp", lambda z: 1.5 * (z - 0.22) if z <= 0.66 else z),
        ("adaptive-lasso", lambda z: z and z - 0.22**2 / z),
    ],
)
def test_rules(rule, literal):
    result = solve(covopt.Threshold(0.22, rule), Pilot(linalg.toeplitz([1, *Z])))
    expected = [np.sign(z) * max(literal(abs(z)), 0) for z in Z]
    np.testing.assert_allclose(result.estimate[0], [1, *expected], rtol=1e-12)
    said = any("not convex" in note and "entry by entry" in note for note in result.notes)
    assert said == (rule in ("hard", "scad", "mcp"))


@pytest.mark.parametrize("level", ["correlation", "adaptive", "universal"])
def test_default_levels(level):
    table = chain(80, 7) * np.logspace(-0.2, 0.2, 7)
    centred, matrix = table - table.mean(axis=0), covariance(table)
    variances = np.diag(matrix)
    scale = {
        "correlation": np.sqrt(np.outer(variances, variances)),
        "adaptive": np.std([np.outer(row, row) for row in centred], axis=0),
        "universal": variances.mean(),
    }[level]
    levels = 2 * np.sqrt(np.log(7) / 80) * scale * (1 - np.eye(7))
    expected = np.sign(matrix) * np.maximum(np.abs(matrix) - levels, 0)
    assert 0 < np.count_nonzero(expected == 0) < 40
    np.testing.assert_allclose(solve(covopt.Threshold(level=level), table).estimate, expected)


def test_an_indefinite_estimate_says_so_and_can_be_repaired():
    problem, table = covopt.Threshold(0.3, "hard"), band(30, 20)
    plain, repaired = solve(problem, table), solve(problem, table, repair="shift")
    assert np.linalg.eigvalsh(plain.estimate)[0] < 0 < np.linalg.eigvalsh(repaired.estimate)[0]
    assert "not positive semidefinite" in plain.summary()
    assert "not positive semidefinite" not in repaired.summary()
    assert np.array_equal(plain.estimate == 0, repaired.estimate == 0)


@pytest.mark.parametrize("problem", [covopt.Banding(), covopt.Tapering()])
def test_sure_is_unbiased_for_the_frobenius_risk(problem):
    truth, n = linalg.toeplitz(0.7 ** np.arange(6)), 8
    weights = problem.weights(LAG, problem.bandwidths(6)[:, None, None])
    matrices = [covariance(table) for table in chain(4000 * n, 6).reshape(-1, n, 6)]
    errors = [problem.sure(m, n) - ((weights * m - truth) ** 2).sum(axis=(1, 2)) for m in matrices]
    assert (np.abs(np.mean(errors, axis=0)) < 3 * np.std(errors, axis=0) / 4000**0.5).all()


def test_the_consistent_criterion_finds_the_true_bandwidth():
    def found(criterion, table):
        return solve(covopt.Banding(criterion=criterion), table).problem.bandwidth

    assert [found("consistent", band(400, 30, seed, width=4)) for seed in range(20)] == [3] * 20
    assert found("consistent", chain(400, 30)) < found("risk", chain(400, 30))


def test_adaptive_bandings_find_the_band():
    table = band(400, 30, width=4)
    assert solve(covopt.ConvexBanding(0.1), table).details["bandwidth"] == 3
    assert solve(covopt.GraphBanding(0.1), table).details["bandwidth"] == 3
    assert solve(covopt.VaryingBanding(0.5), chain(400, 30)).details["bandwidth"] < 5


def test_graph_banding_matches_labels_and_keeps_components_apart():
    frame = pd.DataFrame(factor(100, 4), columns=list("abcd"))
    graph = pd.DataFrame(0, index=list("dbca"), columns=list("dbca"))
    graph.loc["a", "c"] = graph.loc["c", "a"] = graph.loc["c", "d"] = graph.loc["d", "c"] = 1
    for depth, edges in (None, {"ac", "cd", "ad"}), (1, {"ac", "cd"}):
        result = solve(covopt.GraphBanding(0.01, graph, max_depth=depth), frame)
        assert {edge[0] + edge[1] for edge in result.edges()} == edges


def test_varying_banding_without_a_penalty_inverts():
    estimate = solve(covopt.VaryingBanding(0.0), Pilot(S)).estimate
    np.testing.assert_allclose(estimate @ S, np.eye(len(S)), atol=1e-12)
    with pytest.raises(covopt.NoSolutionError, match="singular"):
        solve(covopt.VaryingBanding(0.0), Pilot(SINGULAR))


ESTIMATORS = [
    *("threshold", "pd-threshold", "banding", "tapering"),
    *("convex-banding", "graph-banding", "varying-banding"),
]


@pytest.mark.parametrize("solver", ["native", "clarabel"])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_one_and_two_columns(name, solver):
    for p in (1, 2):
        result = solve(covopt.registry.problems[name](), chain(30, p), solver=solver)
        assert result.certificate.certified


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (lambda: covopt.Tapering(3), "must be even"),
        (lambda: covopt.Banding(-1), "bandwidth"),
        (lambda: covopt.Banding(), "needs the sample size"),
        (lambda: covopt.ConvexBanding(-0.1), "lam"),
        (lambda: covopt.GraphBanding(0.1, np.eye(3)), "graph"),
        (lambda: covopt.Threshold(0.1, level="adaptive"), "needs the observations"),
        (lambda: covopt.Threshold(0.1, "hard").subject_to(c=lambda X: X >= 0), "not convex"),
        (lambda: covopt.VaryingBanding(0.1).subject_to(covopt.constraints.Mtp2()), "only bands"),
    ],
)
def test_bad_input(problem, message):
    with pytest.raises(InputError, match=message):
        solve(problem(), Pilot(R))


@pytest.mark.parametrize(
    "problem",
    [
        covopt.PdThreshold(0.05),
        covopt.NearestPsd("max"),
        covopt.NearestCorrelation(),
        covopt.NearestCorrelation(weights=np.arange(1.0, 41)),
        covopt.Banding(5, min_eigenvalue=0.1),
        covopt.ConvexBanding(0.3),
        covopt.ConvexBanding(0.05, 0.1),
        covopt.GraphBanding(0.3, local=True),
        covopt.VaryingBanding(0.1),
        covopt.VaryingBanding(0.1, weighted=True),
    ],
    ids=lambda problem: problem.name,
)
def test_solvers_stop_at_the_time_limit(problem):
    instance = problem.prepare(Pilot(invalid_correlation(40)))
    attempt = NativeSolver().solve(problem, instance, Budget(1e-6, time.monotonic()))
    assert attempt.status == "time limit"
    assert attempt.iterations <= 1
    assert np.isfinite(attempt.point.solution).all()


@pytest.fixture(scope="module")
def returns(data_folder):
    prices = pd.read_csv(data_folder / "sp500_prices.csv").select_dtypes("number")
    return covopt.pilots.sample(np.log(prices).diff().dropna())


@pytest.mark.parametrize("name", ESTIMATORS)
def test_defaults_on_452_stocks(returns, name):
    result = solve(covopt.registry.problems[name](), returns)
    assert result.estimate.shape == (452, 452)
    assert (result.certificate.certified, result.certificate.kind) == (True, "bound")


def test_the_mice_example(data_folder):
    """The zeros and extreme eigenvalues were computed from the definitions in base R."""
    example = runpy.run_path(ROOT / "problems" / "examples" / "mice_thresholding.py")
    table = example["proteins"](data_folder)
    assert table.shape == (1047, 71)
    found = dict(example["matrices"](table))
    for name, expected in {
        "sample, hard": (2658, -0.05004414, 2.223075),
        "sample, soft": (2658, -0.0003889415, 1.69823),
        "winsorised, hard": (2580, -0.04747016, 2.161459),
        "winsorised, soft": (2580, -0.000771814, 1.686084),
    }.items():
        least, *_, largest = np.linalg.eigvalsh(found[name])
        assert (np.sum(found[name] == 0), least, largest) == pytest.approx(expected, rel=1e-6)
    page = (ROOT / "docs" / "covariance.md").read_text(encoding="utf-8")
    assert "\n".join(example["report"](data_folder)) in page
