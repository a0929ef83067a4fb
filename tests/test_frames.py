"""pandas and polars frames keep their labels, and give the numbers that arrays give."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covopt
from covopt import pilots
from covopt.sklearn import CertifiedCovariance

LABELS = ("zinc", "007", "größe", "a b")
VALUES = covopt.simulate.gaussian(np.eye(4) + 1, 40)
COLUMNS = dict(zip(LABELS, VALUES.T, strict=True))

pytestmark = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"]
)


def test_solve(frame):
    result = covopt.solve(covopt.GraphicalLasso(0.1), frame(COLUMNS))
    assert result.labels == tuple(result.to_frame().index) == LABELS
    assert np.array_equal(result.estimate, covopt.solve(result.problem, VALUES).estimate)


@pytest.mark.parametrize("name", pilots.__all__)
def test_pilots(frame, name):
    pilot = getattr(pilots, name)
    assert pilot(frame(COLUMNS)).labels == LABELS
    assert np.array_equal(pilot(frame(COLUMNS)).matrix, pilot(VALUES).matrix)


def test_a_matrix(frame):
    matrix = frame(dict(zip(LABELS, np.cov(VALUES.T), strict=True)))
    assert covopt.Pilot(matrix).labels == LABELS
    assert covopt.solve(covopt.NearestCorrelation(), matrix).labels == LABELS


def test_a_matrix_parameter_is_matched_by_label(frame):
    zeros = np.zeros((4, 4), dtype=bool)
    zeros[0, 1] = zeros[1, 0] = True
    backwards = frame(dict(zip(LABELS[::-1], zeros, strict=True)))
    estimate = covopt.solve(covopt.GraphicalLasso(0.01, zeros=backwards), frame(COLUMNS)).estimate
    assert np.argwhere(np.triu(estimate == 0)).tolist() == [[2, 3]]


def test_tuning(frame):
    assert covopt.tune(covopt.GraphicalLasso(), frame(COLUMNS), size=3).result.labels == LABELS


def test_the_wrapper(frame):
    problem = covopt.PdThreshold(0.05).subject_to(covopt.constraints.Zeros([("007", "a b")]))
    fitted = CertifiedCovariance(problem).fit(frame(COLUMNS))
    assert fitted.result_.labels == tuple(fitted.feature_names_in_) == LABELS
    assert np.argwhere(np.triu(np.abs(fitted.covariance_) < 1e-6)).tolist() == [[1, 3]]
    with pytest.raises(ValueError, match="same order"):
        fitted.score(frame(dict(reversed(COLUMNS.items()))))


def test_whole_numbers_booleans_and_nulls(frame):
    mixed = frame({"count": [1, 5, None, 2, 4], "flag": [True, False, True, True, False]})
    pilot = pilots.sample(mixed, missing="drop")
    assert pilot.labels == ("count", "flag")
    np.testing.assert_allclose(pilot.matrix, np.cov([[1, 5, 2, 4], [1, 0, 1, 0]], bias=True))


@pytest.mark.parametrize(
    "column",
    [["a", "b"] * 20, pd.date_range("2020-01-01", periods=40).to_numpy()],
    ids=["text", "dates"],
)
def test_a_column_that_is_not_numeric_is_named(frame, column):
    with pytest.raises(covopt.InputError, match="column odd"):
        pilots.sample(frame({**COLUMNS, "odd": column}))
