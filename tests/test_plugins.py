"""A new estimator, solver and pilot: from a file, from a package, and checked for conformance."""

import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import covopt
from covopt import conformance

ROOT = Path(__file__).parents[1]
PLUGINS = ROOT / "problems/plugins"
TABLE = covopt.simulate.gaussian(np.eye(5) + 1, 40)


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """What a test registers or imports is forgotten after it."""
    for entries in (covopt.registry.problems, covopt.registry.solvers, covopt.registry.pilots):
        list(entries)
        monkeypatch.setattr(entries, "_entries", dict(entries._entries))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    np.savetxt("data.csv", TABLE, delimiter=",", header="a,b,c,d,e", comments="")
    yield
    for file in (*PLUGINS.glob("*.py"), *tmp_path.glob("*.py")):
        if getattr(sys.modules.get(file.stem), "__file__", None) == str(file):
            del sys.modules[file.stem]


def shrunk_spectrum(lam):
    """The low-rank problem in closed form, on the correlation scale."""
    values, vectors = np.linalg.eigh(np.corrcoef(TABLE.T))
    return (vectors * np.maximum(values - lam, 0)) @ vectors.T


def assert_written(lam):
    estimate = np.loadtxt("out/estimate.csv", delimiter=",", skiprows=1, usecols=range(1, 6))
    scale = np.outer(TABLE.std(axis=0), TABLE.std(axis=0))
    np.testing.assert_allclose(estimate / scale, shrunk_spectrum(lam), atol=1e-4)


def installed(folder, module):
    """The environment in which a package advertises `module`, as pip would leave it."""
    record = folder / "mine-1.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[covopt.plugins]\nmine = {module}\n")
    return {**os.environ, "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}


def command(environment, *arguments):
    line = [sys.executable, "-m", "covopt", *arguments]
    return subprocess.run(line, env=environment, capture_output=True, text=True)


def test_the_manual_shows_the_example_which_has_at_most_15_lines():
    source = (PLUGINS / "low_rank.py").read_text(encoding="utf-8").partition("\n\n")[2]
    unnamed = source.replace('@covopt.registry.problems.register("low-rank")\n', "")
    assert unnamed in (ROOT / "docs/plugins.md").read_text(encoding="utf-8")
    assert len([line for line in source.splitlines() if line]) <= 15


def test_a_new_estimator_gets_a_solver_a_certificate_and_tuning():
    low_rank = covopt.load_plugin(PLUGINS / "low_rank.py").LowRank
    result = covopt.solve(low_rank(0.6), TABLE)
    assert (result.solver, result.certificate.kind) == ("native", "bound")
    assert result.certificate.certified
    assert not result.certify(1.05 * result.solution).certified
    tuning = covopt.tune(low_rank(), TABLE, size=3, folds=2)
    assert tuning.edge_counts[0] == 0
    assert tuning.values[0] == pytest.approx(np.linalg.eigvalsh(shrunk_spectrum(0))[-1], rel=0.03)
    assert tuning.result.problem.lam == tuning.values[np.argmin(tuning.scores)] < tuning.values[0]


def test_a_file_gives_a_command(cli):
    plugin = ("--plugin", PLUGINS / "low_rank.py")
    assert cli("solve", "low-rank", "data.csv")[0] == 2
    assert "low-rank A covariance matrix of low rank" in cli(*plugin, "list")[1]
    assert cli("solve", "low-rank", "data.csv", "--lam", 0.6, "--out", "out", *plugin)[0] == 0
    assert_written(0.6)
    tuned = ("--tune", "cv", "--values", 0.2, 9, "--out", "out")
    assert cli(*plugin, "solve", "low-rank", "data.csv", *tuned)[0] == 0
    assert_written(0.2)


def test_an_entry_point_gives_a_command(tmp_path):
    shutil.copy(PLUGINS / "low_rank.py", tmp_path)
    tuned = ("--tune", "cv", "--values", "0.2", "9", "--out", "out")
    done = command(installed(tmp_path, "low_rank"), "solve", "low-rank", "data.csv", *tuned)
    assert done.returncode == 0, done.stderr
    assert_written(0.2)


def test_a_broken_entry_point_is_named(tmp_path):
    done = command(installed(tmp_path, "absent_module"), "list")
    assert done.returncode == 2
    assert "absent_module" in done.stderr
    assert "uninstall the package mine" in done.stderr


def test_a_solver_from_a_file_joins_a_comparison(cli):
    Path("m.csv").write_text("a,b,c\n1,1,0\n1,1,1\n0,1,1\n")
    options = ("--plugin", PLUGINS / "dykstra.py", "--solvers", "dykstra")
    status, printed = cli("compare", "nearest-correlation", "m.csv", *options)
    assert status == 0
    assert "dykstra certified optimal 0.1392" in printed


def test_a_pilot_from_a_file_brings_its_options(cli):
    options = ("--plugin", PLUGINS / "fading.py", "--pilot", "fading", "--half-life", 1)
    status, printed = cli("solve", "pd-threshold", "data.csv", *options)
    # Weights 1, ½, ¼, … are worth (Σw)²/Σw² = 3 rows.
    assert status == 0
    assert " 3 observations" in printed


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("absent.py", None, "There is no plug-in file"),
        ("notes.txt", "", "must be named NAME.py"),
        ("json.py", "", "Another module is named 'json'"),
        ("broken.py", "\n1 / 0", "failed at line 2: ZeroDivisionError"),
        ("unfinished.py", "\n\ndef", "line 3"),
        ("twice.py", "import covopt\ncovopt.registry.problems.register('clime')(int)", "already"),
    ],
)
def test_a_bad_file_is_explained(cli, name, source, message):
    if source is not None:
        Path(name).write_text(source)
    status, printed = cli("list", "--plugin", name)
    assert status == 2
    assert message in printed


@pytest.fixture
def cases():
    sys.path.append(str(PLUGINS))
    return runpy.run_path(str(PLUGINS / "check_plugins.py"))["CASES"]


def test_the_examples_conform(cases):
    assert conformance.run(cases) > 30


def failures(case):
    with pytest.raises(AssertionError) as raised:
        conformance.run([case])
    return {line.partition("-")[0] for line in str(raised.value).splitlines()[1:]}


def test_the_suite_finds_a_wrong_formula_and_wrong_claims(cases):
    case = cases[0]
    off = replace(case, optimum=lambda: case.optimum() * 1.0001)
    assert failures(off) == {"objective_and_bound_bracket_the_optimum"}
    assert failures(replace(case, power=-1)) == {"units_do_not_matter"}
    assert failures(replace(case, solvers=("clarabel",))) == {"the_other_solvers_decline"}


def test_the_suite_finds_a_bound_that_trusts_the_solver(cases):
    @dataclass(frozen=True, eq=False)
    class Trusting(covopt.NearestCorrelation):
        def lower_bound(self, instance, point):
            return self.objective(instance, point.solution)

        def infeasibility(self, instance, solution):
            return 0.0

    case = replace(cases[1], problem=lambda c: Trusting(0.01), solvers=conformance.ALL_CONIC)
    assert "a_perturbed_answer_fails" in failures(case)


def test_the_suite_finds_a_careless_pilot(cases):
    def careless(table):
        return covopt.Pilot(np.cov(np.nan_to_num(np.asarray(table), posinf=0).T) + 1e-3)

    assert failures(replace(cases[2], pilot=careless)) == {
        "the_matrix_is_the_reference",
        "labels_are_kept",
        "units_only_scale_the_matrix",
        "the_recipe_repeats_the_pilot",
        "an_infinite_value_is_refused_by_label",
    }
