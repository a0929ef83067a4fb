"""Every pilot against its definition, and what all of them promise."""

import tracemalloc
from functools import partial

import literal_pilots as literal
import numpy as np
import pandas as pd
import pytest
from inputs import chain, factor
from scipy import linalg, stats

import covopt
from covopt import InputError, conformance, pilots, registry


def heavy(n, p, seed=0, degrees=3):
    """Multivariate t rows with the covariance of `chain`."""
    mixing = np.random.default_rng([seed, 1]).chisquare(degrees, (n, 1)) / (degrees - 2)
    return chain(n, p, seed, rho=0.5) / np.sqrt(mixing)


def tied(n=90):
    x = heavy(n, 6, seed=2)
    columns = x[:, 0], x[:, 1] > 0.2, np.round(2 * x[:, 2]), np.maximum(x[:, 3], 0.3)
    return np.column_stack([*columns, np.digitize(x[:, 4], [-0.4, 0.5]), np.round(x[:, 5], 1)])


def with_outliers():
    table = chain(80, 4)
    table[[3, 40], 1], table[7, 2] = 999_999_999, -1e6
    return table


def with_holes(table, share=0.25):
    return np.where(np.random.default_rng(5).random(table.shape) < share, np.nan, table)


def assert_close(matrix, expected, tolerance=1e-9):
    """Equal on the correlation scale."""
    scales = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
    np.testing.assert_allclose(matrix / scales, expected / scales, rtol=0, atol=tolerance)


TABLES = {
    "heavy": heavy(150, 5),
    "skewed": np.exp(2 * chain(120, 4)),
    "tied": tied(),
    "outliers": with_outliers(),
    "rare": (chain(100, 4, seed=3) > 1.9) * 1.0,
    "wide": heavy(7, 9),
    "two rows": chain(2, 3),
}
DEFINITIONS = [
    ("sample", {}),
    ("pairwise", {}),
    ("winsorized", {}),
    ("winsorized", {"clip": 1.0}),
    ("truncated", {}),
    ("truncated", {"strength": 0.7}),
    ("huber", {}),
    ("huber", {"strength": 0.7}),
    ("u_covariance", {}),
    ("u_covariance", {"strength": 2.5}),
    ("fourth_moment", {}),
    ("fourth_moment", {"row_norm": "l2"}),
    ("kendall", {}),
    ("spearman", {}),
    ("normal_scores", {}),
]


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(("name", "options"), DEFINITIONS, ids=str)
def test_definition(name, options, kind):
    pilot = getattr(pilots, name)(TABLES[kind], **options)
    assert_close(pilot.matrix, getattr(literal, name)(TABLES[kind], **options))


@pytest.mark.parametrize("name", ["kendall", "spearman", "normal_scores"])
def test_pairwise_ranks(name):
    table = with_holes(tied())
    pilot = getattr(pilots, name)(table, missing="pairwise")
    assert_close(pilot.matrix, getattr(literal, name)(table))


@pytest.mark.parametrize("shared", ["correlation", "covariance"])
def test_pairwise_moments(shared):
    table = with_holes(tied())
    assert_close(pilots.pairwise(table, shared=shared).matrix, literal.pairwise(table, shared))


def test_the_median_absolute_deviation_resists_gross_outliers():
    pilot = pilots.winsorized(with_outliers(), spread="mad")
    assert_close(pilot.matrix, literal.winsorized(with_outliers(), spread="mad"))
    assert np.diag(pilot.matrix).max() < 2


def test_tau_a_of_long_tied_columns():
    """From 2¹⁵ rows on, the kernel counts in wider integers."""
    table = tied(33_000)[:, [0, 1, 5]]
    counts = [np.unique(column, return_counts=True)[1] for column in table.T]
    untied = np.sqrt([1 - c @ (c - 1) / (33_000 * 32_999) for c in counts])
    tau_b = literal.entrywise(lambda x, y: stats.kendalltau(x, y).statistic, table)
    off = ~np.eye(3, dtype=bool)
    found = pilots.kendall(table).details["tau"]
    np.testing.assert_allclose(found[off], (tau_b * np.outer(untied, untied))[off], atol=1e-12)


each_pilot = pytest.mark.parametrize("name", list(registry.pilots))
CORRELATIONS = ("latent", "normal-scores")
WHOLE_ROWS = ("u-covariance", "fourth-moment")
PAIRWISE = ("sample", "kendall", "spearman", *CORRELATIONS)


def conformance_case(name):
    table = heavy(40, 4)

    def reference():
        if name == "latent":
            return np.sin(np.pi / 2 * literal.entrywise(literal.tau_a, table))
        return getattr(literal, name.replace("-", "_"))(table)

    power = 0 if name in CORRELATIONS else 2
    return conformance.PilotCase(name, registry.pilots[name], table, reference, power)


@pytest.mark.parametrize(
    "check", conformance.checks([*map(conformance_case, registry.pilots)]), ids=str
)
def test_conformance(check):
    check()


@each_pilot
def test_shifts_and_units(name):
    pilot, table = registry.pilots[name], np.round(1024 * heavy(200, 5)) / 1024
    plain = pilot(table).matrix
    assert_close(pilot(table + 1e8).matrix, plain, 1e-8)
    scales = np.full(5, 1e-5) if name in WHOLE_ROWS else np.logspace(-5, 5, 5)
    factors = 1 if name in CORRELATIONS else np.outer(scales, scales)
    assert_close(pilot(table * scales).matrix / factors, plain)


@each_pilot
def test_constant_columns_are_named(name):
    table = chain(100, 8)
    table[:, 3], table[:, 5] = 0.1, 0.7
    with pytest.raises(InputError, match="no variation in columns 3 and 5"):
        registry.pilots[name](table)


@each_pilot
def test_a_mostly_tied_column_keeps_its_variance(name):
    table = chain(100, 3)
    table[:60, 0] = 0
    assert registry.pilots[name](table).matrix[0, 0] > table[:, 0].var() / 2
    with pytest.raises(InputError, match="deviation is zero in column 0"):
        pilots.winsorized(table, spread="mad")


@pytest.mark.parametrize("name", sorted(set(registry.pilots) - {"pairwise"}))
def test_missing_values_are_refused_or_dropped_on_request(name):
    pilot, frame = registry.pilots[name], pd.DataFrame(chain(30, 3), columns=list("abc"))
    frame.loc[[2, 5], "c"] = frame.loc[7, "a"] = np.nan
    with pytest.raises(InputError, match=r"c \(2\) and a \(1\).*3 of 30 rows.*'drop'.*'pairwise'"):
        pilot(frame)
    dropped = pilot(frame, missing="drop")
    assert np.array_equal(dropped.matrix, pilot(frame.dropna()).matrix)
    assert "Dropped 3 of 30 rows for missing values." in dropped.notes


@pytest.mark.parametrize("name", PAIRWISE)
def test_no_complete_row(name):
    table = with_holes(factor(60, 30), 0.5)
    for missing in ("refuse", "drop"):
        with pytest.raises(InputError, match="leaves fewer than 2"):
            registry.pilots[name](table, missing=missing)
    pilot = registry.pilots[name](table, missing="pairwise")
    observed = 1 * ~np.isnan(table)
    assert np.array_equal(pilot.details["pair_counts"], observed.T @ observed)
    assert any("indefinite" in note for note in pilot.notes)


ROBUST = {
    **{name: registry.pilots[name] for name in ("winsorized", "truncated", "huber", *WHOLE_ROWS)},
    "fourth-moment, l2": partial(pilots.fourth_moment, row_norm="l2"),
    "kendall": pilots.kendall,
    "spearman": pilots.spearman,
}


@pytest.mark.parametrize("name", ROBUST)
def test_robust_pilots_gain_on_heavy_tails_and_lose_little_on_gaussian_data(name):
    truth = linalg.toeplitz(0.5 ** np.arange(20))

    def ratio(draw):
        tables = [draw(200, 20, seed) for seed in range(100)]
        robust, plain = (
            np.mean([np.abs(pilot(table).matrix - truth).max() for table in tables])
            for pilot in (ROBUST[name], pilots.sample)
        )
        return robust / plain

    assert ratio(heavy) < 1
    assert ratio(partial(chain, rho=0.5)) < 1.1


@pytest.fixture(scope="module")
def long_table():
    table = heavy(100_000, 50)
    table[:, :10], table[:, 10:20] = table[:, :10] > 0, table[:, 10:20].clip(0)
    return table


@each_pilot
def test_memory_is_linear_in_the_rows(name, long_table):
    """One n × n array of bits would be 31 times the table."""
    table = long_table
    registry.pilots[name](table[:50])
    tracemalloc.start()
    registry.pilots[name](table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * table.nbytes


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *((name, {"missing": "drop"}) for name in registry.pilots if name != "pairwise"),
        *((name, {"missing": "pairwise"}) for name in PAIRWISE),
        ("pairwise", {"shared": "covariance"}),
        ("winsorized", {"clip": 1.5, "missing": "drop"}),
        *((name, {"strength": 2.5, "missing": "drop"}) for name in ("huber", "truncated")),
        ("u-covariance", {"strength": 2.5, "missing": "drop"}),
        ("fourth-moment", {"row_norm": "l2", "strength": 2.5, "missing": "drop"}),
        *((name, {"scale": "unit", "missing": "drop"}) for name in ("kendall", "spearman")),
        ("latent", {"types": "c=ordinal, d=continuous", "missing": "drop"}),
    ],
    ids=str,
)
def test_from_the_command_line(cli, tmp_path, name, options):
    frame = pd.DataFrame(with_holes(tied(), 0.02), columns=list("abcdef"))
    frame.to_csv(tmp_path / "table.csv", index=False)
    flags = [part for key, value in options.items() for part in (f"--{key}", value)]
    flags = [str(part).replace("_", "-") for part in flags]
    status, _ = cli(
        "solve", "threshold", tmp_path / "table.csv", "--lam", 0, "--pilot", name, *flags,
        "--out", tmp_path / "out",
    )  # fmt: skip
    assert status == 0
    written = pd.read_csv(tmp_path / "out" / "estimate.csv", index_col=0).to_numpy()
    assert_close(written, registry.pilots[name](frame, **options).matrix)


@each_pilot
@pytest.mark.parametrize(
    "problem",
    [
        covopt.Threshold(level="adaptive"),
        covopt.Banding(),
        covopt.VaryingBanding(),
        covopt.Aclime(),
    ],
    ids=lambda problem: problem.name,
)
def test_any_pilot_feeds_an_estimator(name, problem):
    assert covopt.solve(problem, registry.pilots[name](tied())).certificate.certified
