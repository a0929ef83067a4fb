"""Every pilot against its definition, and what all of them promise."""

import literal_pilots as literal
import numpy as np
import pytest
from inputs import chain

from covopt import pilots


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
