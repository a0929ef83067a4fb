import json

import numpy as np
import pandas as pd
import pytest
from inputs import chain, correlation, covariance, factor

import covopt
from covopt import pilots
from covopt.workflows.tuning.resampled_rules import CrossValidation, Stars
from covopt.workflows.tuning.stability import edge_stability
from covopt.workflows.tuning.tune import tune

TABLE = chain(150, 10, seed=2) * np.logspace(-1, 1, 10)
STANDARD = TABLE / TABLE.std(axis=0)
VALUES = [0.4, 0.3, 0.2, 0.1, 0.05, 0.02]
LOSSES = {
    "likelihood": lambda W, V: np.trace(V @ W) - np.linalg.slogdet(W)[1],
    "quadratic": lambda W, V: np.trace(W @ V @ W) / 2 - np.trace(W),
    "diagonal": lambda W, V: ((np.diag(V @ W) - 1) ** 2).sum(),
    "frobenius": lambda C, V: ((C - V) ** 2).sum(),
}


@pytest.mark.parametrize(
    ("kind", "loss", "pilot"),
    [
        (covopt.Clime, "likelihood", pilots.sample),
        (covopt.Clime, "quadratic", pilots.sample),
        (covopt.Clime, "diagonal", pilots.sample),
        (covopt.PdThreshold, "frobenius", pilots.sample),
        (covopt.PdThreshold, "frobenius", pilots.winsorized),
    ],
)
def test_cross_validation_against_a_literal_loop(kind, loss, pilot):
    rule = CrossValidation(folds=3, loss=loss, seed=4)
    folds = rule.held_out(150)
    assert sorted(np.concatenate(folds)) == list(range(150))
    table = TABLE / pilot(TABLE).deviations()
    expected = np.array(
        [
            [
                LOSSES[loss](
                    covopt.solve(kind(lam), pilot(np.delete(table, fold, axis=0))).estimate,
                    pilot(table[fold]).matrix,
                )
                for lam in VALUES
            ]
            for fold in folds
        ]
    )
    tuning = tune(kind(), pilot(TABLE), rule, values=VALUES)
    np.testing.assert_allclose(tuning.fold_scores, expected, rtol=1e-6)
    np.testing.assert_allclose(tuning.errors, expected.std(axis=0, ddof=1) / 3**0.5, rtol=1e-4)
    assert tuning.value == VALUES[expected.mean(axis=0).argmin()]
    refit = covopt.solve(kind(tuning.value), pilot(TABLE))
    np.testing.assert_allclose(tuning.result.estimate, refit.estimate, rtol=1e-6)


@pytest.mark.parametrize("kind", [covopt.Clime, covopt.PdThreshold])
def test_ebic_against_its_formula(kind):
    fits = [covopt.solve(kind(lam), STANDARD) for lam in VALUES]
    expected = [
        150 * LOSSES["likelihood"](fit.precision, correlation(covariance(TABLE)))
        + fit.edge_count * (np.log(150) + 4 * 0.3 * np.log(10))
        for fit in fits
    ]
    tuning = tune(kind(), covopt.Pilot(covariance(TABLE), 150), "ebic", values=VALUES, gamma=0.3)
    np.testing.assert_allclose(tuning.scores, expected, rtol=1e-6)
    assert tuning.best == np.argmin(expected)


def test_stars_against_a_literal_loop():
    rule = Stars(subsamples=6, seed=1)
    drawn = rule.drawn(150)
    assert {len(set(rows)) for rows in drawn} == {122}
    assert len(rule.drawn(100)[0]) == 80
    expected = []
    for lam in VALUES[1:]:
        graphs = [covopt.solve(covopt.Clime(lam), TABLE[rows]).estimate != 0 for rows in drawn]
        share = np.mean(graphs, axis=0)[np.triu_indices(10, 1)]
        expected.append(np.mean(2 * share * (1 - share)))
    tuning = tune(covopt.Clime(), TABLE, rule, values=VALUES[1:])
    np.testing.assert_allclose(tuning.scores, expected)
    assert tuning.best == np.argmax(np.array(expected) >= 0.05) - 1 > 0


@pytest.mark.parametrize("edges", [1, 9, 30, 45])
def test_requested_edges(edges):
    tuning = tune(covopt.PdThreshold(), TABLE, "edges", edges=edges)
    sizes = np.sort(np.abs(correlation(covariance(TABLE))[np.triu_indices(10, 1)]))[::-1]
    assert tuning.result.edge_count == edges
    assert tuning.value == pytest.approx(sizes[edges - 1], rel=2e-4)
    assert not tuning.flags


def test_a_count_that_jumps_is_cut_to_the_strongest():
    tuning = tune(covopt.Clime(), TABLE, "edges", edges=5, values=[0.6, 0.2, 0.1])
    assert tuning.value == 0.2
    assert tuning.network.edges() == tuning.result.edges()[:5]
    assert any("strongest 5" in note for note in tuning.result.notes)


def test_a_count_beyond_reach_is_flagged():
    tuning = tune(covopt.Clime(), chain(10, 20), "edges", edges=190)
    assert 0 < tuning.result.edge_count < 190
    assert set(tuning.flags) == {"failed fits", "end of grid"}


def test_seeds():
    first, again, other = (tune(covopt.Clime(), TABLE, size=5, seed=s).scores for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("rule", ["cv", "ebic", "stars"])
def test_rules_recover_a_chain_without_flags(rule):
    tuning = tune(covopt.Clime(), chain(200, 20, seed=1), rule, size=10)
    assert np.diag(tuning.result.estimate, 1).all()
    assert tuning.result.edge_count < 100
    assert not tuning.flags


def test_flags():
    noise = np.random.default_rng(0).standard_normal((100, 8))
    assert set(tune(covopt.PdThreshold(), noise, "ebic").flags) == {"empty graph", "end of grid"}
    assert "densest" in tune(covopt.Clime(), TABLE, values=[0.4, 0.3]).flags["end of grid"]
    tuning = tune(covopt.Clime(), chain(20, 30), values=[0.49, 0.45, 0.01])
    assert np.isnan(tuning.scores[2])
    assert tuning.to_frame()["failed_fits"].tolist() == [0, 0, 6]
    assert tuning.flags["failed fits"] in tuning.result.notes


def test_indefinite_estimates():
    table, values = factor(40, 30), [0.3, 0.1, 0.03, 0.01]
    assert "quadratic" in tune(covopt.Clime(), table, values=values).criterion
    strict = tune(covopt.Clime(), table, values=values, loss="likelihood")
    assert "not positive definite" in strict.flags
    repaired = tune(covopt.Clime(), table, values=values, repair=True)
    assert "likelihood" in repaired.criterion
    assert np.isfinite(repaired.scores).all()


def test_uncertified_fits_are_never_scored():
    with pytest.raises(covopt.SolverError, match="certified"):
        tune(covopt.Clime(), TABLE, values=[0.2, 0.1], time_limit=1e-9)


def test_a_fold_with_a_constant_column_is_left_out():
    table = TABLE.copy()
    table[CrossValidation().held_out(150)[2], 0] = 1.0
    tuning = tune(covopt.Clime(), table, values=VALUES)
    assert tuning.fold_scores.shape == (4, 6)
    assert "fold 3: There is no variation" in tuning.flags["failed fits"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "bic"}, "ebic"),
        ({"edges": 4}, "belongs to 'edges'"),
        ({"rule": "edges"}, "needs the option"),
        ({"rule": "edges", "edges": 46}, "at most 45"),
        ({"folds": 1}, "2 or more"),
        ({"folds": 100}, "200 rows"),
        ({"loss": "frobenius"}, "precision"),
        ({"rule": "stars", "instability": 0.7}, "between"),
        ({"jobs": 0}, "jobs"),
        ({"data": covopt.Pilot(np.eye(3), 50)}, "observations"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(covopt.InputError, match=message):
        tune(**{"problem": covopt.Clime(), "data": TABLE, **options})


def test_bootstrap_against_a_literal_loop():
    stability = edge_stability(covopt.Clime(0.1), TABLE, resamples=10, seed=5)
    signs = []
    for seed in np.random.SeedSequence(5).spawn(10):
        rows = np.random.default_rng(seed).integers(150, size=150)
        signs.append(
            np.sign(covopt.solve(covopt.Clime(0.1), TABLE[rows]).estimate) * ~np.eye(10, dtype=bool)
        )
    np.testing.assert_allclose(stability.frequency, np.mean(np.abs(signs), axis=0))
    np.testing.assert_allclose(stability.positive, np.mean(np.less(signs, 0), axis=0))
    assert {edge[:2] for edge in stability.stable(1).edges()} >= {(j, j + 1) for j in range(9)}
    assert stability.stable(1).edge_count < stability.result.edge_count
    assert stability.to_frame()["frequency"].is_monotonic_decreasing


def test_failed_resamples_are_counted():
    rare = np.column_stack([TABLE, np.arange(150) == 0])
    stability = edge_stability(covopt.Clime(0.1), rare, resamples=12)
    assert 0 < len(stability.failures) == 12 - stability.resamples
    assert stability.frequency.max() == 1


def test_command_line(cli, tmp_path):
    file = tmp_path / "table.csv"
    pd.DataFrame(TABLE, columns=list("abcdefghij")).to_csv(file, index=False)
    tuned = ("solve", "clime", file, "--tune")
    status, text = cli(
        *tuned, "cv", "--folds", 3, "--seed", 7, "--grid-size", 6, "--out", tmp_path / "o"
    )
    expected = tune(covopt.Clime(), TABLE, folds=3, seed=7, size=6)
    record = json.loads((tmp_path / "o" / "certificate.json").read_text(encoding="utf-8"))
    assert status == 0
    assert "<- chosen" in text
    assert record["parameters"]["lam"] == pytest.approx(expected.value)
    assert record["details"]["tuning"]["table"]["score"] == pytest.approx(expected.scores)
    assert "12 of 45 pairs" in cli(*tuned, "edges", "--edges", 12)[1]
    assert "needed no repair" in cli(*tuned, "ebic", "--values", 0.1, 0.2, "--repair")[1]
    for wrong in (["--tune", "cv", "--lam", 0.1], ["--folds", 3], ["--tune", "ebic", "--folds", 3]):
        assert cli("solve", "clime", file, *wrong)[0] == 2
