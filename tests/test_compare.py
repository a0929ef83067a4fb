"""Comparing solvers. Every trial starts a process, so tests share their comparisons."""

import csv
import os
import signal
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import covopt
from covopt._utils.stopwatch import charge, phase, stopwatch
from covopt.comparison import Comparison, Outcome, Trial, plots

PROBLEMS = Path(__file__).parents[1] / "problems"
PROBLEM = covopt.NearestCorrelation()
# Higham (2002), whose nearest correlation matrix is at a distance of 0.5278.
MATRIX = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])
OPTIMUM = 0.5278**2 / 2


def scripted(action):
    """A solver that, like one from a notebook, no other process can import."""

    @dataclass(repr=False)
    class Scripted(covopt.Solver):
        def __repr__(self):
            return action

        def declines(self, problem, instance):
            return "it is too tired" if action == "declines" else None

        def solve(self, problem, instance, budget):
            native = covopt.registry.solvers["native"]().solve(
                problem, instance, covopt.Budget(budget.tol)
            )
            wrong = covopt.Point(np.eye(3))
            match action:
                case "lies":
                    return covopt.Attempt(wrong, "optimal", 42)
                case "gives up":
                    return covopt.Attempt(None, "no idea")
                case "raises":
                    raise RuntimeError("out of ideas")
                case "dies":
                    os.write(1, b"last words")
                    os.kill(os.getpid(), signal.SIGKILL)
                case "hangs":
                    time.sleep(600)
                case "dawdles":
                    time.sleep(max(budget.remaining(), 0))
                    return covopt.Attempt(wrong, budget.status(False))
                case "hoards":
                    np.ones(10_000_000).sum()
                    time.sleep(0.2)
            return native

    return Scripted()


@pytest.fixture(scope="module")
def comparison():
    actions = ["dies", "lies", "gives up", "raises", "hangs", "dawdles", "hoards", "declines"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("covopt.comparison.trial.GRACE", 2.0)
        solvers = [*map(scripted, actions), "native"]
        return covopt.compare(PROBLEM, MATRIX, solvers=solvers, time_limit=0.5)


@pytest.fixture(scope="module")
def rows(comparison):
    return {trial.solver: trial for trial in comparison}


def test_every_mishap_is_a_row_and_the_run_goes_on(rows):
    assert {name: trial.outcome for name, trial in rows.items()} == {
        "dies": "crashed",
        "lies": "uncertified",
        "gives up": "failed",
        "raises": "crashed",
        "hangs": "time-out",
        "dawdles": "time-out",
        "hoards": "certified",
        "declines": "declined",
        "native": "certified",
    }


def test_each_mishap_is_explained(rows):
    assert "signal 9" in rows["dies"].message
    assert "last words" in rows["dies"].log
    assert rows["raises"].message == "RuntimeError: out of ideas"
    assert "no idea" in rows["gives up"].message
    assert "by force" in rows["hangs"].message
    assert "in solve" in rows["hangs"].log
    assert rows["dawdles"].claimed == "time limit"
    assert rows["declines"].message == "it is too tired"


def test_the_gap_is_measured_and_not_taken_from_the_solver(rows):
    liar, native = rows["lies"], rows["native"]
    assert (liar.claimed, liar.iterations, liar.objective) == ("optimal", 42, 2.0)
    assert liar.relative_gap >= (2 - OPTIMUM) / 2
    assert native.objective == pytest.approx(OPTIMUM, abs=1e-4)
    assert native.error <= 1e-6


def test_time_and_memory_are_those_of_the_solver(rows):
    hoarder, native = rows["hoards"], rows["native"]
    assert hoarder.solve_seconds >= 0.2 > hoarder.setup_seconds > 0
    assert 75e6 < hoarder.peak_bytes < 90e6
    assert native.peak_bytes < 5e6


def written_rows(folder):
    with (folder / "comparison.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_table_and_the_files(comparison, rows, tmp_path):
    lines = comparison.summary().splitlines()
    assert lines[0] == "nearest-correlation (certificate: bound)"
    assert lines[3].split()[:4] == ["lies", "uncertified", "optimal", "2"]
    comparison.write(tmp_path)
    written = {row["solver"]: row for row in written_rows(tmp_path)}
    assert list(written) == list(rows) == list(comparison.to_frame().solver)
    assert float(written["native"]["objective"]) == rows["native"].objective
    assert written["dies"]["objective"] == ""
    for name in ("accuracy.png", "profile.png"):
        assert (tmp_path / name).read_bytes().startswith(b"\x89PNG")


def test_constraints_and_their_own_variables_reach_the_other_process():
    level = cp.Variable()
    problem = PROBLEM.subject_to(equal=lambda X: [X[0, 1] == level, X[0, 2] == level])
    (trial,) = covopt.compare(problem, MATRIX, solvers="clarabel")
    # Projecting on X₁₂ = X₁₃ alone gives ½ for both, and with X₂₃ = 1 that is semidefinite.
    assert trial.certified
    assert trial.objective == pytest.approx(0.5, abs=1e-5)


def test_checkpoints_stop_the_solver_early():
    matrix = np.triu(np.random.default_rng(0).uniform(-1, 1, (150, 150)), 1)
    data = matrix + matrix.T + np.eye(150)
    (trial,) = covopt.compare({"big": (PROBLEM, data)}, solvers=["native"], checkpoints=8)
    assert (trial.problem, trial.certified, len(trial.curve)) == ("big", True, 8)
    assert max(error for _, error in trial.curve) > 1e-6


def timed(problem, solver, seconds, outcome=Outcome.CERTIFIED):
    measures = {"relative_gap": 1e-8, "infeasibility": 0.0, "setup_seconds": 1.0}
    return Trial(problem, solver, outcome, solve_seconds=seconds - 1, **measures)


TRIALS = (
    *(timed("p", "a", 2), timed("p", "b", 6)),
    *(timed("q", "a", 1, Outcome.UNCERTIFIED), timed("q", "b", 5)),
    *(Trial("r", "a", Outcome.CRASHED), Trial("r", "b", Outcome.TIME_OUT)),
    *(Trial(problem, "c", Outcome.DECLINED) for problem in "pqr"),
)


def test_the_profile_counts_only_certified_answers():
    ratios = plots.time_ratios(TRIALS)
    assert (list(ratios["a"]), list(ratios["b"])) == ([1, np.inf, np.inf], [3, 1, np.inf])
    a, b = Comparison(TRIALS, 1e-6).plot_profile().axes[0].lines
    np.testing.assert_allclose(a.get_ydata(), [1 / 3, 1 / 3])
    np.testing.assert_allclose(b.get_xydata()[:2], [[1, 1 / 3], [3, 2 / 3]])


def test_the_accuracy_plot_accounts_for_every_trial():
    axes = Comparison(TRIALS, 1e-6).plot_accuracy().axes[0]
    legend = [text.get_text() for text in axes.get_legend().get_texts()]
    assert legend == ["a (1 crashed)", "b (1 time-out)", "tolerance 1e-06"]
    hollow = [line for line in axes.lines if line.get_markerfacecolor() == "white"]
    assert [line.get_xydata().tolist() for line in hollow] == [[[1, 1e-8]]]


def test_names_stay_text_and_nothing_need_be_certified(tmp_path):
    trials = tuple(replace(trial, problem="=$\\x$\x1b") for trial in TRIALS[-1:])
    comparison = Comparison(trials, 1e-6)
    comparison.write(tmp_path)
    assert "\x1b" not in comparison.summary()
    assert written_rows(tmp_path)[0]["problem"].startswith("'=$")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((PROBLEM,), {}, "Give the data"),
        ((PROBLEMS, MATRIX), {}, "single problem"),
        (({"a": PROBLEM},), {}, "pair"),
        (([PROBLEM],), {}, "list holds paths"),
        (([],), {}, "no problem"),
        (("absent.toml",), {}, "no problem file or folder"),
        ((PROBLEMS / "plugins",), {}, "no problem file"),
        ((PROBLEM, MATRIX), {"solvers": ["clarabell"]}, "Did you mean 'clarabel'"),
        ((PROBLEM, MATRIX), {"solvers": ["scs", "SCS"]}, "twice"),
        ((PROBLEM, MATRIX), {"solvers": []}, "no solver"),
        ((PROBLEM, MATRIX), {"solvers": [covopt.Solver]}, "instance of Solver"),
        ((PROBLEM, MATRIX), {"time_limit": 0}, "time_limit"),
        ((PROBLEM, MATRIX), {"checkpoints": -1}, "checkpoints"),
        ((PROBLEM, -MATRIX), {"solvers": "native"}, "not positive"),
    ],
)
def test_bad_input(arguments, options, message):
    with pytest.raises(covopt.InputError, match=message):
        covopt.compare(*arguments, **options)


def test_a_solver_that_cannot_travel_is_refused():
    solver = scripted("waits")
    solver.lock = threading.Lock()
    with pytest.raises(covopt.InputError, match="another process"):
        covopt.compare(PROBLEM, MATRIX, solvers=[solver])


def problem_file(path, extra):
    data = f"[data]\nvalues = {MATRIX.tolist()}\n"
    path.write_text(f'problem = "nearest-correlation"\n{data}{extra}\n')


def test_the_command_checks_a_folder_against_its_expected_objectives(cli, tmp_path):
    problem_file(tmp_path / "right.toml", f"[expected]\nobjective = {OPTIMUM}\ntolerance = 1e-4")
    problem_file(tmp_path / "wrong.toml", "[expected]\nobjective = 0.2")
    status, printed = cli("compare", tmp_path, "--solvers", "native", "--out", tmp_path / "out")
    assert (status, printed.count("NOT as expected (0.2)")) == (4, 1)
    found = {row["problem"]: row["as_expected"] for row in written_rows(tmp_path / "out")}
    assert found == {"right": "True", "wrong": "False"}


def test_the_command_takes_a_problems_options(cli, tmp_path):
    np.savetxt(tmp_path / "m.csv", MATRIX, delimiter=",", header="a,b,c", comments="")
    command = ("compare", "nearest-correlation", tmp_path / "m.csv", "--solvers", "native")
    status, printed = cli(*command, "--min-eigenvalue", 0.5)
    objective = covopt.solve(covopt.NearestCorrelation(0.5), MATRIX).objective
    assert status == 0
    assert f"native certified optimal {objective:.9g}" in printed


def test_the_command_reports_that_there_is_no_solution(cli, tmp_path):
    problem_file(tmp_path / "stuck.toml", f"[parameters]\nfixed = {[[1] * 3] * 3}")
    status, printed = cli("compare", tmp_path / "stuck.toml", "--solvers", "native")
    assert status == 3
    assert "native no solution" in printed


def test_the_stopwatch_charges_each_second_once(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    with stopwatch() as seconds:
        with phase("solve"):
            clock[0] += 10
            charge("set-up", 3)
            with phase("set-up"):
                clock[0] += 2
        clock[0] += 100
    assert seconds == {"set-up": 5, "solve": 7}
