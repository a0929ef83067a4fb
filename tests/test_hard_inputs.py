"""Hard inputs for every registered problem.

Each ends in an answer that a second solver confirms, an answer marked uncertified, or an error that
names the cause. Anything else, a RuntimeWarning included, fails.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from inputs import chain, correlation, covariance, factor, invalid_correlation
from scipy.linalg import hadamard
from stress_checks import attempt, check_answer, check_refusal, distance_between, power_of
from stress_draws import IN_GIVEN_UNITS

import covopt
from covopt import InputError, NoSolutionError, Pilot, pilots, registry, structures
from covopt.core.parameters import parameters_of

NAMES = list(registry.problems)
LABELS = ["ash", "birch", "cedar", "fir", "oak"]
ROWS = chain(40, 5, seed=3)
CAUSES = r"singular|rank|definite|eigenvalue|collinear|duplicate|dependent|\blam\b|λ|observations"


def having(field):
    return [n for n in NAMES if field in {p.name for p in parameters_of(registry.problems[n])}]


def problem_for(name, p=5, **options):
    path = np.eye(p, k=1) + np.eye(p, k=-1)
    if name in having("structure"):
        options["structure"] = structures.graph(path)
    if name in having("graph"):
        options["graph"] = path
    return registry.problems[name](**options)


def frame(rows=ROWS, **columns):
    return pd.DataFrame(rows, columns=LABELS[: rows.shape[1]]).assign(**columns)


def data_for(name, table):
    """The repairs would read a bare table as a matrix."""
    return pilots.sample(table) if registry.problems[name].reads_matrix else table


def ending(problem, data, cause=CAUSES):
    """The checked result, or the error if it names the cause."""
    try:
        result = attempt(problem, data)
    except (InputError, NoSolutionError) as error:
        if not re.search(cause, str(error)):
            pytest.fail(f"The message names no cause: {error}")
        if isinstance(error, NoSolutionError):
            check_refusal(problem, data, error)
        return error
    check_answer(result)
    return result


def certified(problem, data):
    result = attempt(problem, data)
    assert result.certificate.certified
    return result


def rare_ones():
    rows = np.zeros((60, 5))
    rows[[0, 1, 1, 2, 3, 3, 4], [0, 0, 1, 2, 2, 3, 4]] = 1
    return rows


TABLES = {
    "more columns than rows": frame(factor(3, 5, seed=1)),
    "two rows": frame(ROWS[:2]),
    "one column": frame(ROWS[:, :1]),
    "one column and two rows": frame(ROWS[:2, :1]),
    "collinear": frame(oak=ROWS[:, 0] - 2 * ROWS[:, 2]),
    "nearly duplicate": frame(oak=ROWS[:, 1] + 1e-6 * ROWS[:, 4]),
    "ties": frame(np.sign(ROWS.round())),
    "rare ones": frame(rare_ones()),
    "uncorrelated": frame(hadamard(8)[:, 1:6]),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", NAMES)
def test_hard_tables(name, kind):
    table = TABLES[kind]
    cause = CAUSES if table.shape[1] > 1 else "or more (variables|columns|observations)"
    ending(problem_for(name, table.shape[1]), pilots.sample(table), cause)


MATRICES = {
    "indefinite": invalid_correlation(5, seed=4),
    "all ones": np.ones((5, 5)),
    "correlations beyond one": np.eye(5) + 1.5 * (np.eye(5, k=1) + np.eye(5, k=-1)),
    "zero": np.zeros((5, 5)),
    "negative variance": np.diag([1.0, 2, -1, 3, 1]),
}


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("name", NAMES)
def test_hard_matrices(name, kind):
    pilot = Pilot(MATRICES[kind], n=40, labels=LABELS)
    ending(problem_for(name), pilot, CAUSES + "|variance.*cedar")


@pytest.mark.parametrize(
    ("column", "named"),
    [(ROWS[:, 1], ["birch", "oak"])],
    ids=["duplicate"],
)
@pytest.mark.parametrize("name", NAMES)
def test_dependent_columns_are_solved_or_named(name, column, named):
    end = ending(problem_for(name), data_for(name, frame(oak=column)))
    if isinstance(end, Exception):
        assert [label for label in named if label not in str(end)] == [], str(end)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.full(40, 0.3), "no variation in column fir"),
        (np.r_[np.nan, ROWS[1:, 3]], r"missing in fir \(1\)"),
        (np.r_[-np.inf, ROWS[1:, 3]], "infinite values in column fir"),
    ],
    ids=["constant", "nan", "infinity"],
)
def test_unusable_columns_are_named(column, message):
    for name in NAMES:
        with pytest.raises(InputError, match=message):
            attempt(problem_for(name), data_for(name, frame(fir=column)))


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_unusable_entries_are_named(value):
    matrix = frame().cov()
    matrix.loc["ash", "fir"] = matrix.loc["fir", "ash"] = value
    for name in NAMES:
        with pytest.raises(InputError, match=r"\(ash, fir\)"):
            attempt(problem_for(name), Pilot(matrix, n=40, allow_unknown=True))


@pytest.mark.parametrize("name", NAMES)
def test_units_and_means(name):
    problem = problem_for(name)
    plain = certified(problem, pilots.sample(ROWS)).estimate
    mixed = np.array([1e-6, 1e6, 1, 1e-3, 1e4])
    is_free_of_units = getattr(problem, "standardize", True) and name not in IN_GIVEN_UNITS
    for scales in [np.full(5, 1e-6), np.full(5, 1e6), *([mixed] if is_free_of_units else [])]:
        estimate = certified(problem, pilots.sample(ROWS * scales)).estimate
        back = estimate / np.outer(scales, scales) ** power_of(problem)
        assert distance_between(back, plain) < 1e-4
    assert distance_between(certified(problem, pilots.sample(ROWS + 1e9)).estimate, plain) < 1e-4


@pytest.mark.parametrize(
    ("lam", "rows"),
    [(0.0, ROWS), (0.0, ROWS[:4]), (1e-12, ROWS), (1.0, ROWS)],
    ids=["zero", "zero and singular", "tiny", "one"],
)
@pytest.mark.parametrize("name", having("lam"))
def test_extreme_penalties(name, lam, rows):
    try:
        problem = problem_for(name, lam=lam)
    except InputError as error:
        if "lam" not in str(error):
            raise
    else:
        ending(problem, frame(rows))


@pytest.mark.parametrize("lam", [-1e-9, np.nan, np.inf])
def test_impossible_penalties(lam):
    for name in having("lam"):
        with pytest.raises(InputError, match="lam"):
            attempt(problem_for(name, lam=lam), ROWS)


EDGES = {
    "singular": pilots.sample(factor(4, 5, seed=2)),
    "indefinite": Pilot(invalid_correlation(5, seed=4), n=40),
}


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("clime", "singular"),
        ("symmetric-clime", "singular"),
        ("d-trace", "singular"),
        ("graphical-lasso", "indefinite"),
    ],
)
def test_the_edge_of_feasibility(name, kind):
    problem, pilot = problem_for(name, lam=1e-3), EDGES[kind]
    least = ending(problem, pilot).least_lam
    assert isinstance(ending(replace(problem, lam=0.999 * least), pilot), NoSolutionError)
    for factor_ in (1 - 1e-12, 1, 1 + 1e-12):
        ending(replace(problem, lam=factor_ * least), pilot)
    assert ending(replace(problem, lam=1.01 * least), pilot).certificate.certified


DEGENERATE = {
    "equal correlations": 0.5 + 0.5 * np.eye(8),
    "equal blocks": np.kron(np.eye(2), 0.75 + 0.25 * np.eye(4)),
    "ring": np.eye(8) + 0.25 * (np.roll(np.eye(8), 1, 0) + np.roll(np.eye(8), -1, 0)),
    "pairs of twins": np.kron(0.5 + 0.5 * np.eye(4), np.ones((2, 2))),
}


@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.parametrize("name", ["clime", "symmetric-clime", "dantzig-selector"])
def test_degenerate_linear_programs(name, kind):
    """Many constraints become tight at once, which is where a simplex method may cycle."""
    pilot = Pilot(DEGENERATE[kind], n=40)
    for lam in (0.5, 2 / 3) if kind == "pairs of twins" else (0.0, 0.25, 1 / 3, 0.5):
        check_answer(certified(problem_for(name, lam=lam), pilot), "highs")


def test_a_matrix_is_not_taken_for_data():
    for name in NAMES:
        if not registry.problems[name].reads_matrix:
            with pytest.raises(InputError, match=r"Pilot\(matrix"):
                attempt(problem_for(name), correlation(covariance(ROWS)).round(3))


@pytest.mark.parametrize("name", NAMES)
def test_rounding_is_averaged_and_noted(name):
    matrix = covariance(ROWS) + 1e-9 * np.triu(np.ones((5, 5)), 1)
    result = certified(problem_for(name), Pilot(matrix, n=40))
    assert np.array_equal(result.pilot.matrix, (matrix + matrix.T) / 2)
    assert any("asymmetric by rounding" in note for note in result.notes)


@pytest.mark.parametrize("units", [1e-12, 1, 1e12])
def test_more_asymmetry_is_refused(units):
    matrix = frame().cov()
    matrix.loc["birch", "oak"] += 1e-3
    with pytest.raises(InputError, match=r"not symmetric: entry \('birch', 'oak'\)"):
        Pilot(units * matrix)


def layouts(values):
    """The same kind of values in other types and memory layouts."""
    frozen = values.copy()
    frozen.flags.writeable = False
    return [
        values.copy(),
        frozen,
        values.astype(np.float32),
        values.astype(">f8"),
        (20 * values).astype(np.int8),
        values > 0.6,
        np.asfortranarray(values),
        np.repeat(values, 2, axis=1)[:, ::2],
    ]


@pytest.mark.parametrize("name", NAMES)
def test_array_types_give_the_same_answer_and_are_left_alone(name):
    problem = problem_for(name)
    for array in layouts(invalid_correlation(5) if problem.reads_matrix else ROWS):
        before = array.copy()
        result = attempt(problem, array)
        expected = attempt(problem, np.array(before, dtype=float, order="C"))
        assert np.array_equal(result.estimate, expected.estimate)
        assert np.array_equal(array, before)
        assert not np.shares_memory(result.estimate, array)


@pytest.mark.parametrize("field", ["weights", "fixed", "zeros", "graph"])
def test_parameters_are_left_alone(field):
    for name in having(field):
        value = np.eye(5, k=2) + np.eye(5, k=-2) + (field == "weights")
        value.flags.writeable = False
        certified(replace(problem_for(name), **{field: value}), pilots.sample(ROWS))


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", list(registry.pilots))
def test_pilots_on_hard_tables(name, kind):
    rows = TABLES[kind].to_numpy(dtype=float, copy=True)
    rows.flags.writeable = False
    try:
        pilot = registry.pilots[name](rows)
    except InputError as error:
        if not re.search("column|rows", str(error)):
            raise
    else:
        assert (pilot.matrix.diagonal() > 0).all()
        assert covopt.solve(covopt.NearestCorrelation(), pilot).certificate.certified
