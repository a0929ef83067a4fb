"""Pilots, input checks, the registry, solver selection and results."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from inputs import chain, covariance, factor, invalid_correlation

import covopt
from covopt import pilots
from covopt.core.parameters import parameters_of
from covopt.core.registry import Registry

FRAME = pd.DataFrame(chain(30, 4), columns=list("abcd"))


def test_sample_pilot():
    pilot = pilots.sample(FRAME + 1e8)
    np.testing.assert_allclose(pilot.matrix, covariance(FRAME), atol=1e-7)
    assert (pilot.n, pilot.labels) == (30, tuple("abcd"))
    assert pilot.recipe(pilot.table.values[:10]).n == 10


def test_dropping_rows_is_noted():
    holed = FRAME.astype("Float64").mask(FRAME > 1.5)
    pilot = pilots.sample(holed, missing="drop")
    np.testing.assert_allclose(pilot.matrix, covariance(holed.dropna().astype(float)))
    assert f"Dropped {30 - pilot.n} of 30 rows" in covopt.solve(covopt.Clime(), pilot).summary()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (FRAME.assign(c=0.1), "no variation in column c"),
        (FRAME.assign(b=FRAME["b"].where(FRAME.index > 1)), r"missing in b \(2\).*missing='drop'"),
        (FRAME.assign(d=np.inf), "infinite values in column d"),
        (FRAME.assign(name="x"), "Not numeric: column name"),
        (FRAME.assign(day=pd.date_range("2020", periods=30)), "Not numeric: column day"),
        (FRAME.set_axis(list("abca"), axis=1), "repeated: a"),
        (FRAME.corr().round(3), "Wrap a matrix as Pilot"),
        (FRAME.iloc[:1], "At least 2"),
        (FRAME["a"], "rows and columns"),
        (FRAME.to_numpy() * 1j, "real numbers"),
    ],
)
def test_bad_tables(data, message):
    with pytest.raises(covopt.InputError, match=message):
        covopt.solve(covopt.Clime(0.1), data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: covopt.Pilot([[1, 0.5], [0.4, 1]]), "not symmetric"),
        (lambda: covopt.Pilot([[1, np.nan], [0.4, 1]]), r"entries at \(0, 1\)"),
        (lambda: covopt.Pilot(FRAME), "must be square"),
        (lambda: covopt.Pilot(np.eye(2), n=1.5), "whole number"),
        (lambda: covopt.Clime(-0.1), "lam must be finite and not negative"),
        (lambda: covopt.Clime("0.1"), "lam must be a number or None"),
        (lambda: covopt.NearestPsd("l2"), "norm must be 'frobenius' or 'max' or 'spectral'"),
        (lambda: covopt.NearestCorrelation(1.0), "below 1"),
        (lambda: covopt.solve(covopt.Clime, FRAME), "must be a problem"),
        (lambda: covopt.solve(covopt.Clime(), covopt.Pilot(np.eye(2))), "needs the sample size"),
        (lambda: covopt.solve(covopt.Clime(0.1), covopt.Pilot(np.diag([1, 0]))), "column 1"),
        (lambda: covopt.solve(covopt.Clime(), FRAME, solver="clarable"), "mean 'clarabel'"),
        (lambda: covopt.solve(covopt.Clime(), FRAME, tol=0), "tol"),
        (lambda: covopt.solve(covopt.Clime(), FRAME, time_limit=-1), "time_limit"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(covopt.InputError, match=message):
        call()


def test_rounding_asymmetry_is_averaged_and_noted():
    pilot = covopt.Pilot([[1, 0.5], [0.5 + 2e-9, 1]])
    assert pilot.matrix[0, 1] == pilot.matrix[1, 0] == pytest.approx(0.5 + 1e-9, abs=1e-15)
    assert "averaged" in pilot.notes[0]


def test_inputs_are_not_modified_or_shared():
    matrix = np.eye(3)
    result = covopt.solve(covopt.NearestCorrelation(keep_variances=True), matrix)
    result.estimate[0, 1] = 5
    assert matrix[0, 1] == result.pilot.matrix[0, 1] == 0
    assert matrix.flags.writeable


def test_result():
    result = covopt.solve(covopt.SymmetricClime(0.1), FRAME)
    frame, edge = result.to_frame(), result.edges()[0]
    assert frame.loc[edge.source, edge.target] == edge.value
    diagonal = frame.loc[edge.source, edge.source] * frame.loc[edge.target, edge.target]
    assert edge.strength == pytest.approx(-edge.value / np.sqrt(diagonal))
    np.testing.assert_allclose(result.covariance @ result.precision, np.eye(4), atol=1e-12)
    assert result.solver in result.summary()
    assert result.solver_reason in result.summary()


@pytest.mark.parametrize(
    ("problem", "data"),
    [
        (covopt.Clime(0.01), factor(100, 40)),
        (covopt.Aclime(), factor(100, 40)),
        (covopt.SymmetricClime(0.01), factor(100, 40)),
        (covopt.NearestPsd("max"), invalid_correlation(40)),
        (covopt.NearestCorrelation(), invalid_correlation(40)),
        (covopt.MleDelta2S(covopt.structures.toeplitz(40)), factor(50, 40)),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_out_of_time_is_uncertified_with_a_warning(problem, data):
    with pytest.warns(covopt.UncertifiedWarning, match="time limit"):
        result = covopt.solve(problem, data, time_limit=1e-6)
    assert not result.certificate.certified
    assert "NOT certified" in result.summary()


def test_a_solvers_own_word_counts_for_nothing(monkeypatch):
    class Boastful(covopt.Solver):
        def declines(self, problem, instance):
            return None

        def solve(self, problem, instance, budget):
            return covopt.Attempt(covopt.Point(np.eye(instance.p)), "optimal")

    monkeypatch.setitem(covopt.registry.solvers._entries, "boastful", Boastful)
    with pytest.warns(covopt.UncertifiedWarning):
        result = covopt.solve(
            covopt.NearestCorrelation(), invalid_correlation(5), solver="boastful"
        )
    assert result.run.status == "optimal"
    assert not result.certificate.certified


def test_any_installed_cvxpy_solver():
    result = covopt.solve(covopt.Clime(0.1), FRAME, solver="SCIPY")
    assert result.objective == pytest.approx(covopt.solve(covopt.Clime(0.1), FRAME).objective)
    with pytest.raises(covopt.SolverError, match="scipy"):
        covopt.solve(covopt.PdThreshold(), FRAME, solver="scipy")


def test_the_registry_refuses_duplicates():
    registry = Registry("problem")
    registry.register("one")(covopt.Clime)
    with pytest.raises(covopt.InputError, match="already registered"):
        registry.register("one")(covopt.Aclime)
    assert registry["one"] is covopt.Clime


def test_entry_points_fill_the_registry(tmp_path):
    (tmp_path / "extra.py").write_text(
        "import covopt\ncovopt.registry.pilots.register('extra')(covopt.pilots.sample)\n"
    )
    (tmp_path / "extra-1.dist-info").mkdir()
    (tmp_path / "extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    (tmp_path / "extra-1.dist-info/entry_points.txt").write_text("[covopt.plugins]\nx = extra\n")
    listed = subprocess.check_output([sys.executable, "-m", "covopt", "list"], cwd=tmp_path)
    assert b"  extra " in listed


def test_every_option_is_documented():
    for entries in (covopt.registry.problems, covopt.registry.pilots, covopt.registry.structures):
        for name in entries:
            bare = [p.name for p in parameters_of(entries[name]) if not p.help]
            assert set(bare) <= {"table", "p"}, name


def test_a_native_solve_loads_no_heavy_library():
    script = (
        "import covopt, json, sys;"
        "covopt.solve(covopt.NearestCorrelation(), [[1, 2], [2, 1]]);"
        "print(json.dumps(list(sys.modules)))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"cvxpy", "numba", "pandas", "sklearn"} & set(loaded)
