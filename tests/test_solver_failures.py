"""What the libraries underneath do at their edges, and that none of it becomes a wrong answer."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from inputs import chain

import covopt


@pytest.mark.parametrize("solver", ["auto", "highs"])
@pytest.mark.parametrize("seed", [23, 26, 59, 251, 254])
def test_a_huge_solution_is_not_taken_for_none(seed, solver):
    rng = np.random.default_rng(seed)
    p, noise = int(rng.integers(5, 16)), 10.0 ** -rng.integers(2, 7)
    table = rng.normal(size=(40, 3)) @ rng.normal(size=(3, p)) + noise * rng.normal(size=(40, p))
    is_regular = np.linalg.eigvalsh(np.corrcoef(table.T))[0] > 1e-10
    with warnings.catch_warnings(), contextlib.suppress(covopt.SolverError):
        warnings.simplefilter("ignore", covopt.UncertifiedWarning)
        try:
            covopt.solve(covopt.Clime([0.01, 0.1, 0.3][seed % 3]), table, solver=solver)
        except covopt.NoSolutionError as error:
            if is_regular or "singular" not in str(error):
                raise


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
