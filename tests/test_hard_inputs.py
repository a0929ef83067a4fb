"""Hard inputs for every registered problem.

Each case has one expected end. It is an error that names the cause where the tables here list one,
and otherwise a certified answer that a second solver confirms. A RuntimeWarning fails.
"""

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

CLIMES = ["clime", "symmetric-clime"]
SCALED = ["scaled-lasso", "tiger"]
WITHIN_2S = ["mle-delta2s", "penalized-mle", "reweighted-mle"]
GRAPHICAL = ["graphical-lasso", "adaptive-graphical-lasso", "reweighted-graphical-lasso"]


def unsolvable(cause, *names):
    return dict.fromkeys(names, (NoSolutionError, cause))


def refused(cause, *names):
    return dict.fromkeys(names, (InputError, cause))


def duplicates(pair):
    precisions = [*CLIMES, *SCALED, "d-trace", "reweighted-neighborhood-lasso"]
    return {
        **NOT_DEFINITE,
        **refused(f"duplicates .*{pair}", "aclime"),
        **unsolvable(f"duplicates .*{pair}", *precisions, "reweighted-graphical-lasso"),
    }


NOT_DEFINITE = unsolvable("not positive definite", *WITHIN_2S)
TOO_FEW_FOR_SURE = refused("3 or more observations", "banding", "tapering")
TOO_FEW_ROWS = {
    **NOT_DEFINITE,
    **unsolvable("rows for 5 columns the pilot is singular", "d-trace", *SCALED),
    **unsolvable("has rank . of 5", "mle"),
}
INDEFINITE = {
    **NOT_DEFINITE,
    **unsolvable("indefinite", *GRAPHICAL),
    **refused("negative eigenvalue", "mle"),
}
NEED_VARIANCES = sorted(set(NAMES) - {"clip-eigenvalues", "least-squares", "nearest-psd"})
ERRORS = {
    "more columns than rows": TOO_FEW_ROWS,
    "two rows": TOO_FEW_ROWS | TOO_FEW_FOR_SURE | refused("duplicates", "aclime"),
    "one column and two rows": TOO_FEW_FOR_SURE,
    "collinear": NOT_DEFINITE | unsolvable("combinations", *CLIMES, *SCALED, "d-trace"),
    "duplicate": duplicates("birch = oak") | unsolvable("birch and oak", *WITHIN_2S),
    "nearly duplicate": duplicates("birch = oak"),
    "indefinite": INDEFINITE,
    "all ones": duplicates("ash = birch") | unsolvable("has rank 1 of 5", "mle"),
    "correlations beyond one": INDEFINITE,
    "zero": refused("variance is not positive in columns ash, birch, cedar", *NEED_VARIANCES),
    "negative variance": refused("variance is not positive in column cedar", *NEED_VARIANCES),
    "no penalty and singular": {
        **NOT_DEFINITE,
        **unsolvable("singular", *CLIMES, *SCALED, "d-trace", "dantzig-selector"),
        **unsolvable("singular", "neighborhood-lasso", "reweighted-neighborhood-lasso"),
        **unsolvable("singular", "graphical-lasso", "reweighted-graphical-lasso"),
        **unsolvable("singular", "varying-banding"),
    },
}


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


def check_end(name, kind, problem, data):
    if name not in ERRORS.get(kind, {}):
        check_answer(certified(problem, data))
        return
    error, cause = ERRORS[kind][name]
    with pytest.raises(error, match=cause) as caught:
        attempt(problem, data)
    if error is NoSolutionError:
        check_refusal(problem, data, caught.value)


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
    "duplicate": frame(oak=ROWS[:, 1]),
    "nearly duplicate": frame(oak=ROWS[:, 1] + 1e-6 * ROWS[:, 4]),
    "ties": frame(np.sign(ROWS.round())),
    "rare ones": frame(rare_ones()),
    "uncorrelated": frame(hadamard(8)[:, 1:6]),
}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("name", NAMES)
def test_hard_tables(name, kind):
    table = TABLES[kind]
    check_end(name, kind, problem_for(name, table.shape[1]), pilots.sample(table))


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
    check_end(name, kind, problem_for(name), pilot)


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


PENALTIES = {
    "no penalty": (0.0, ROWS),
    "no penalty and singular": (0.0, ROWS[:4]),
    "tiny": (1e-12, ROWS),
    "one": (1.0, ROWS),
}


@pytest.mark.parametrize("kind", PENALTIES)
@pytest.mark.parametrize("name", having("lam"))
def test_extreme_penalties(name, kind):
    lam, rows = PENALTIES[kind]
    check_end(name, kind, problem_for(name, lam=lam), frame(rows))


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
    with pytest.raises(NoSolutionError, match=kind) as caught:
        attempt(problem, pilot)
    check_refusal(problem, pilot, caught.value)
    least = caught.value.least_lam
    # The likelihood grows without limit on the edge itself. The others have a solution there.
    is_open = name == "graphical-lasso"
    for factor_ in (0.999, 1 - 1e-12, 1) if is_open else (0.999, 1 - 1e-5):
        with pytest.raises(NoSolutionError, match=kind):
            attempt(replace(problem, lam=factor_ * least), pilot)
    for factor_ in (1.001, 1.01) if is_open else (1, 1 + 1e-12, 1.01):
        check_answer(certified(replace(problem, lam=factor_ * least), pilot))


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
    pilot = registry.pilots[name](rows)
    assert (pilot.matrix.diagonal() > 0).all()
    assert covopt.solve(covopt.NearestCorrelation(), pilot).certificate.certified
