"""Compiled kernels let Ctrl-C through, and give the same answers uncompiled."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from inputs import chain

import covopt
from covopt import pilots


def answers():
    """Something from every kernel."""
    table = chain(60, 5)
    holes = np.where(np.random.default_rng(0).random(table.shape) < 0.1, np.nan, table)
    mixed = np.column_stack(
        [table[:, 0] > 0, table[:, 1].clip(0), table[:, 2].round(), table[:, 3]]
    )
    made = {
        "kendall": pilots.kendall(table),
        # Products of counts in long ties overflow the 16 bits of the counts themselves.
        "long ties": pilots.kendall(chain(900, 3) > 0, scale="unit"),
        "spearman": pilots.spearman(holes, missing="pairwise"),
        "latent": pilots.latent(mixed),
        "huber": pilots.huber(table),
        "truncated": pilots.truncated(table),
    }
    problems = (
        "Clime",
        "DantzigSelector",
        "GraphicalLasso",
        "Tiger",
        "NeighborhoodLasso",
        "DTrace",
    )
    solved = {
        name: covopt.solve(getattr(covopt, name)(lam=0.1), table, solver="native")
        for name in (*problems, "ConvexBanding", "VaryingBanding", "PenalizedMle")
    }
    return {n: p.matrix for n, p in made.items()} | {n: r.estimate for n, r in solved.items()}


def test_uncompiled_kernels_agree(tmp_path):
    script = "import sys, numpy, test_kernels; numpy.savez(sys.argv[1], **test_kernels.answers())"
    subprocess.run(
        [sys.executable, "-W", "error::RuntimeWarning", "-c", script, tmp_path / "plain.npz"],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        check=True,
    )
    plain = np.load(tmp_path / "plain.npz")
    for name, compiled in answers().items():
        np.testing.assert_allclose(plain[name], compiled, rtol=0, atol=1e-7, err_msg=name)


@pytest.fixture
def ctrl_c_after():
    """Ctrl-C's own handler, on a timer of processor time, which a busy machine leaves alone."""
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    yield lambda seconds: signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, before)


@pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")
@pytest.mark.parametrize("name", ["clime", "dantzig-selector"])
def test_ctrl_c_in_the_homotopy(cli, ctrl_c_after, monkeypatch, tmp_path, name):
    from covopt.solvers.native import homotopy

    covopt.solve(covopt.Clime(0.1), chain(20, 3))  # compiles
    solve_columns = homotopy.solve_columns

    def interrupted(*arguments):
        ctrl_c_after(0.005)
        return solve_columns(*arguments)

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(homotopy, "solve_columns", interrupted)
    np.save(tmp_path / "rows.npy", chain(300, 200))
    outcome = cli("solve", name, tmp_path / "rows.npy", "--lam", "0.005")
    assert outcome == (130, "covopt: Interrupted.")


@pytest.mark.skipif(os.name != "posix", reason="needs an interval timer")
def test_ctrl_c_in_a_kernel_that_returns_several_arrays(ctrl_c_after):
    from covopt.pilots.kernels.midranks import shared_rank_moments

    levels = np.random.default_rng(0).integers(2000, size=(150, 2000))
    shared_rank_moments(levels[:2])  # compiles
    ctrl_c_after(0.005)
    with pytest.raises(KeyboardInterrupt):
        shared_rank_moments(levels)
