import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from inputs import chain
from threadpoolctl import threadpool_info, threadpool_limits

import covopt
from covopt.workflows.tuning.parallel import Workers
from covopt.workflows.tuning.stability import edge_stability
from covopt.workflows.tuning.tune import tune

TABLE = chain(100, 8)


def outputs(**options):
    return [
        tune(covopt.Clime(), TABLE, "cv", size=4, **options).fold_scores,
        tune(covopt.Clime(), TABLE, "stars", size=4, subsamples=4, **options).scores,
        edge_stability(covopt.Clime(), TABLE, resamples=6, **options).frequency,
    ]


def report_from_workers(jobs):
    def report(_):
        from covopt._utils.threads import thread_count

        blas = (pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        return os.getpid(), max(thread_count(), *blas)

    processes, threads = zip(*Workers(jobs).map(report, range(4), "test"), strict=True)
    return set(processes), set(threads)


def test_processes_agree_with_one(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # joblib would hand this to its workers
    np.testing.assert_equal(outputs(jobs=2), outputs())
    processes, threads = report_from_workers(2)
    assert os.getpid() not in processes
    assert threads == {1}


def test_thread_limits_are_lifted_afterwards(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    with threadpool_limits(2), joblib.parallel_config("threading"):
        before = [pool["num_threads"] for pool in threadpool_info()]
        assert report_from_workers(2)[1] == {1}
        assert [pool["num_threads"] for pool in threadpool_info()] == before
    assert os.environ["OMP_NUM_THREADS"] == "2"


def test_dask_cluster_agrees_with_one_process():
    from distributed import Client, LocalCluster

    expected = outputs()
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # The scheduler serves status pages even without a dashboard: keep them off its fixed port.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, scheduler_kwargs=quiet, **local) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        np.testing.assert_equal(outputs(), expected)
        processes, threads = report_from_workers(None)
    assert os.getpid() not in processes
    assert threads == {1}


def test_no_progress_bar_off_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("covopt.workflows.tuning.parallel._QUIET_SECONDS", 0)
    outputs()
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("jobs", ["1", "2"])
def test_progress_bar_and_ctrl_c(tmp_path, jobs):
    import pty
    import termios

    np.savetxt(tmp_path / "t.csv", chain(60, 12), delimiter=",")
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    options = ["--no-header", "--tune", "stars", "--subsamples", "20000", "--jobs", jobs]
    process = subprocess.Popen(
        [sys.executable, "-m", "covopt", "solve", "clime", tmp_path / "t.csv", *options],
        stderr=terminal,
        cwd=Path(__file__).parents[1],
        # A shell that runs the tests in the background has them ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )

    def shows(text):
        shown, deadline = b"", time.monotonic() + 60
        while text not in shown and time.monotonic() < deadline:
            shown += os.read(screen, 4096) if select.select([screen], [], [], 0.1)[0] else b""
        return text in shown

    try:
        assert shows(b"/20000")
        process.send_signal(signal.SIGINT)
        assert shows(b"Interrupted")
        assert process.wait(30) == 130
    finally:
        process.kill()
        os.close(screen)
        os.close(terminal)


def test_overlapping_runs_give_the_threads_back(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    with joblib.parallel_config(backend="threading"):
        first, second = (Workers(2).map(abs, [1, 2], "") for _ in range(2))
        assert (next(first), next(second), list(first), list(second)) == (1, 1, [2], [2])
    assert os.environ["OMP_NUM_THREADS"] == "4"


def test_a_backend_that_cannot_stream():
    with joblib.parallel_config(backend="multiprocessing"):
        assert list(Workers(2).map(abs, [-1, -2], "")) == [1, 2]
