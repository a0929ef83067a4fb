"""What has labels is matched by them and what has none by position, whatever the data's are."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inputs import chain

import covopt
from covopt import InputError, constraints, pilots, structures
from covopt.sklearn import CertifiedCovariance

LABELS, OTHER_ORDER, NAMES = [3, 0, 4, 1, 2], [1, 4, 0, 2, 3], list("abcde")
ROWS = chain(80, 5) + np.array([0.0, 1.0, 0.5, 3.0, 2.0])
DATA = pd.DataFrame(ROWS, columns=LABELS)
RAMP = np.array([1.0, 2.0, 4.0, 7.0, 11.0])
LEVELS = np.outer(RAMP, RAMP) / 200
MARKS = np.zeros((5, 5))
MARKS[[0, 1, 1, 2], [1, 0, 2, 1]] = 1
PAIRS, HALVES = np.array([0, 0, 1, 1, 2]), np.array([0, 0, 0, 1, 1])
EYE, SPHERICAL = np.eye(5), structures.spherical(5)
HIGH = {"min_eigenvalue": 0.7}

# For each parameter: a value in the order of the columns, and the problem that takes it.
USES = {
    "glasso lam": (LEVELS, covopt.GraphicalLasso),
    "threshold lam": (LEVELS, covopt.Threshold),
    "pd-threshold lam": (LEVELS, covopt.PdThreshold),
    "neighborhood lam": (LEVELS, covopt.NeighborhoodLasso),
    "likelihood lam": (LEVELS, covopt.PenalizedMle),
    "zeros": (MARKS, lambda v: covopt.GraphicalLasso(0.05, zeros=v)),
    "adaptive zeros": (MARKS, lambda v: covopt.AdaptiveGraphicalLasso(0.05, zeros=v)),
    "reweighted zeros": (MARKS, lambda v: covopt.ReweightedGraphicalLasso(0.1, zeros=v)),
    "fixed": (
        MARKS * (RAMP < 3) * (RAMP < 3)[:, None],
        lambda v: covopt.NearestCorrelation(fixed=v, min_eigenvalue=0.32),
    ),
    "weight matrix": (LEVELS, lambda v: covopt.NearestCorrelation(weights=v, **HIGH)),
    "weight vector": (RAMP, lambda v: covopt.NearestCorrelation(weights=v, **HIGH)),
    "graph": (MARKS, lambda v: covopt.GraphBanding(0.05, graph=v)),
    "adjacency": (MARKS, lambda v: covopt.Mle(structures.graph(v))),
    "initial": (EYE + 0.3 * MARKS, lambda v: covopt.Mle(structures.graph(MARKS), initial=v)),
    "generator": (MARKS, lambda v: covopt.Mle(structures.linear([np.diag(RAMP), v]))),
    "offset": (np.diag(1 / RAMP), lambda v: covopt.Mle(structures.linear([EYE, MARKS], v))),
    "factor": (PAIRS, lambda v: covopt.Mle(structures.variance_components(v))),
    "factor in a dict": (PAIRS, lambda v: covopt.Mle(structures.variance_components({"f": v}))),
    "factor beside a list": (
        PAIRS,
        lambda v: covopt.Mle(structures.variance_components({"g": list(HALVES), "f": v})),
    ),
    "times": (RAMP, lambda v: covopt.Mle(SPHERICAL, times=v)),
    "design": (RAMP, lambda v: covopt.Mle(SPHERICAL, design=v)),
    "design in a dict": (RAMP, lambda v: covopt.Mle(SPHERICAL, design={"h": HALVES, "t": v})),
    "portfolio": (
        RAMP,
        lambda v: covopt.PdThreshold(0.1).subject_to(constraints.PortfolioVariance(v, upper=50)),
    ),
}
each_use = pytest.mark.parametrize("use", USES)


def labelled(value, labels=LABELS, order=OTHER_ORDER):
    """The value with the data's labels, in another order."""
    if value.ndim == 1:
        return pd.Series(value, labels).iloc[order]
    return pd.DataFrame(value, labels, labels).iloc[order, order]


def numbered(value):
    return pd.Series(value) if value.ndim == 1 else pd.DataFrame(value)


def fit(problem, data=DATA):
    return covopt.solve(problem, pilots.sample(data))


def assert_same(one, other):
    np.testing.assert_allclose(one.estimate, other.estimate, rtol=0, atol=1e-9)


@each_use
@pytest.mark.parametrize(
    "form",
    [np.array, np.ndarray.tolist, labelled, lambda v: labelled(v, order=np.argsort(LABELS))],
    ids=["array", "list", "labelled", "sorted"],
)
def test_every_form_of_a_parameter_means_the_same(use, form, tmp_path):
    value, problem = USES[use]
    given = form(value)
    result = fit(problem(given))
    assert_same(result, fit(problem(value), ROWS))
    result.save(tmp_path / "fit.npz")
    assert covopt.verify(tmp_path / "fit.npz").certified


@each_use
def test_a_default_index_is_refused_only_where_it_has_two_meanings(use):
    value, problem = USES[use]
    with pytest.raises(InputError, match="by position or by label"):
        fit(problem(numbered(value)))
    assert_same(fit(problem(numbered(value)), DATA.set_axis(NAMES, axis=1)), fit(problem(value)))


def test_a_default_index_made_text_is_matched_by_label():
    by_label = pd.DataFrame(LEVELS).rename(index=str, columns=str)
    expected = fit(covopt.Threshold(LEVELS[np.ix_(LABELS, LABELS)]))
    assert_same(fit(covopt.Threshold(by_label)), expected)


def test_names_beside_a_matrix_are_its_labels():
    beside = labelled(LEVELS, NAMES).set_axis(range(5), axis=1)
    found = fit(covopt.Threshold(beside), DATA.set_axis(NAMES, axis=1))
    assert_same(found, fit(covopt.Threshold(LEVELS)))


@pytest.mark.parametrize(
    "problem",
    [
        covopt.AdaptiveGraphicalLasso(0.05),
        covopt.ReweightedGraphicalLasso(0.15),
        covopt.ReweightedNeighborhoodLasso(0.15),
        covopt.ReweightedMle(0.15),
        covopt.Aclime(),
    ],
    ids=lambda problem: problem.name,
)
def test_stages_do_not_depend_on_the_labels(problem):
    assert_same(fit(problem), fit(problem, ROWS))


@pytest.mark.parametrize(
    "problem",
    [
        lambda columns: covopt.Mle(structures.variance_components(columns)),
        lambda columns: covopt.Mle(SPHERICAL, design=columns),
    ],
)
@pytest.mark.parametrize("data", [ROWS, DATA.set_axis(NAMES, axis=1)])
def test_series_in_a_dict_are_matched_to_each_other(problem, data):
    bare = {"f": PAIRS, "g": HALVES, "h": np.array([1, 0, 0, 0, 1])}
    series = bare | {"f": pd.Series(PAIRS, NAMES), "g": labelled(HALVES, NAMES)}
    assert_same(fit(problem(series), data), fit(problem(bare), data))


def test_factors_that_coincide_only_in_the_datas_order_are_refused():
    model = structures.variance_components({"f": labelled(PAIRS), "g": PAIRS})
    with pytest.raises(InputError, match="linearly dependent"):
        fit(covopt.Mle(model))


def test_rows_of_a_polars_frame_stay_positions_in_a_file(tmp_path):
    result = fit(covopt.Mle(SPHERICAL, design=pl.DataFrame({"t": RAMP})))
    result.save(tmp_path / "fit.npz")
    assert_same(covopt.load(tmp_path / "fit.npz"), fit(covopt.Mle(SPHERICAL, design=RAMP), ROWS))


def test_repeated_holdings_are_refused():
    twice = constraints.PortfolioVariance(pd.Series([1.0, 2.0], [3, 3]), upper=1)
    with pytest.raises(InputError, match="repeated: 3"):
        fit(covopt.PdThreshold(0.1).subject_to(twice))


def test_another_solution_and_the_truth_are_matched():
    result = fit(covopt.GraphicalLasso(0.1))
    for other in (result.solution, labelled(result.solution)):
        assert result.certify(other).certified
        assert covopt.simulate.loss(result.to_frame(), other) == 0
    assert covopt.simulate.loss(result.estimate, result.to_frame()) == 0


def test_groups_of_a_network():
    network = fit(covopt.GraphicalLasso(0.1)).network
    in_order = pd.Series(PAIRS[np.argsort(LABELS)], pd.Index([0, 1, 2, 3, 4]))
    for groups in (PAIRS, list(PAIRS), labelled(PAIRS), in_order, in_order.to_dict()):
        assert network.grouped(groups).codes.tolist() == PAIRS.tolist()
    with pytest.raises(InputError, match="by position or by label"):
        network.grouped(pd.Series(PAIRS))


def test_column_types():
    data = DATA.copy()
    data[3] = data[3] > 0
    for types in ({3: "ordinal"}, ["ordinal", *["continuous"] * 4]):
        assert pilots.latent(data, types=types).details["types"][3] == "ordinal"
    with pytest.raises(InputError, match="not Series"):
        pilots.latent(data, types=pd.Series({3: "ordinal"}))


def test_scikit_learn_scores_columns_by_their_integer_labels():
    model = CertifiedCovariance(covopt.GraphicalLasso(LEVELS)).fit(DATA)
    assert model.score(DATA.iloc[:, OTHER_ORDER]) == pytest.approx(model.score(ROWS), rel=1e-12)
    bare = CertifiedCovariance(covopt.GraphicalLasso(LEVELS)).fit(ROWS)
    assert bare.score(DATA) == pytest.approx(model.score(ROWS), rel=1e-12)


def test_scikit_learn_refuses_groups_in_another_order():
    groups = pd.Series(np.arange(80) % 3).iloc[::-1]
    with pytest.raises(InputError, match="in another order"):
        CertifiedCovariance(covopt.Mle(SPHERICAL, groups=groups)).fit(DATA)


def estimate_by_command(cli, problem, *options):
    DATA.to_csv("data.csv", index=False)
    arguments = ["data.csv", "--header", "--pilot", "sample", *options, "--save", "fit.npz"]
    status, text = cli("solve", problem, *arguments)
    assert status == 0, text
    return covopt.load("fit.npz")


@pytest.mark.parametrize("has_labels", [True, False])
def test_parameter_files(cli, tmp_path, monkeypatch, has_labels):
    monkeypatch.chdir(tmp_path)
    for name, value in {"lam": LEVELS, "times": RAMP}.items():
        frame = labelled(value) if has_labels else numbered(value)
        frame.to_csv(f"{name}.csv", index=has_labels, header=has_labels)
    factor = labelled(PAIRS) if has_labels else numbered(PAIRS)
    factor.rename("f").to_csv("factors.csv", index=has_labels)
    commands = {
        "threshold --lam lam.csv": covopt.Threshold(LEVELS),
        "graphical-lasso --lam lam.csv --tune ebic --values 0.5": covopt.GraphicalLasso(LEVELS / 2),
        "mle --structure spherical --times times.csv": covopt.Mle(SPHERICAL, times=RAMP),
        "mle --structure variance-components --factors factors.csv": USES["factor"][1](PAIRS),
    }
    for command, problem in commands.items():
        assert_same(estimate_by_command(cli, *command.split()), fit(problem, ROWS))
