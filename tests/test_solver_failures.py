"""What the libraries underneath do at their edges, and that none of it becomes a wrong answer."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from inputs import chain
from scipy.optimize import linprog

import covopt


def nearly_singular(seed):
    """CLIME on a regular pilot, whose least eigenvalue is 1e-9 or less."""
    rng = np.random.default_rng(seed)
    p, noise = int(rng.integers(5, 16)), 10.0 ** -rng.integers(2, 7)
    table = rng.normal(size=(40, 3)) @ rng.normal(size=(3, p)) + noise * rng.normal(size=(40, p))
    return covopt.Clime([0.01, 0.1, 0.3][seed % 3]), table


@pytest.mark.parametrize("seed", [23, 26, 59, 251, 254])
def test_a_huge_solution_is_not_taken_for_none(seed):
    """HiGHS says that there is none."""
    with pytest.raises(covopt.SolverError, match="no proof"):
        covopt.solve(*nearly_singular(seed), solver="highs")


@pytest.mark.parametrize("seed", [23, 26, 59, 254])
def test_a_huge_solution_that_is_missed_is_uncertified(seed):
    with pytest.warns(covopt.UncertifiedWarning):
        assert not covopt.solve(*nearly_singular(seed)).certificate.certified


def test_a_huge_solution_that_is_found_is_right():
    """A column is R⁻¹(e + u) with |u| ≤ λ, which is a well-scaled linear program in u."""
    problem, table = nearly_singular(251)
    inverse = np.linalg.inv(np.corrcoef(table.T))
    p, size = len(inverse), np.abs(inverse).max()
    B, sizes = inverse / size, np.eye(p)
    costs, rows = np.r_[np.zeros(p), np.ones(p)], np.block([[B, -sizes], [-B, -sizes]])
    bounds = [(-problem.lam, problem.lam)] * p + [(0, None)] * p
    optimum = size * sum(linprog(costs, rows, np.r_[-b, b], bounds=bounds).fun for b in B.T)
    result = covopt.solve(problem, table)
    assert result.certificate.certified
    assert result.objective == pytest.approx(optimum, rel=2e-6)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_scs(monkeypatch):
    import scs

    solve = scs.SCS.solve

    def interrupted(*arguments, **options):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        monkeypatch.undo()
        return solve(*arguments, **options)

    monkeypatch.setattr(scs.SCS, "solve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        covopt.solve(covopt.GraphicalLasso(0.1), chain(200, 80), solver="scs")


@pytest.mark.parametrize("solver", ["native", "highs"])
def test_limits_in_single_precision(solver):
    limits = {"tol": np.float32(1e-6), "time_limit": np.float32(60)}
    result = covopt.solve(covopt.Clime(0.2), chain(40, 4), solver=solver, **limits)
    assert result.certificate.certified
    assert type(result.certificate.tol) is float


def test_an_infinite_bound_is_named():
    limits = np.where(np.eye(4), np.inf, 0.5)
    with pytest.raises(covopt.InputError, match="'cap' holds infinity"):
        covopt.solve(covopt.PdThreshold(0.2).subject_to(cap=lambda X: limits >= X), chain(40, 4))


def test_a_kernel_is_compiled_again_when_a_part_in_another_file_changes(tmp_path):
    (tmp_path / "entry.py").write_text(
        "from covopt._utils.jit import kernel\nfrom piece import value\n"
        "@kernel\ndef run():\n    return value()\nprint(run())"
    )
    for number in ("1", "20"):
        (tmp_path / "piece.py").write_text(
            f"from covopt._utils.jit import part\n@part\ndef value():\n    return {number}"
        )
        command = [sys.executable, "entry.py"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == number
