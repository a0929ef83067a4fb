"""cvxpy objects that a constraint's function captures keep their identity in workers."""

import contextlib
import sys

import cvxpy as cp
import joblib
import numpy as np
import pytest
from inputs import chain

import covopt

TABLE = chain(60, 4)


def captured():
    """Objects with the ids that a fresh process issues first, as at the top of a script."""
    levels = [cp.Variable(var_id=k) for k in range(1, 31)]
    limits = [cp.Parameter(value=0.5, id=k) for k in range(31, 41)]
    return covopt.PdThreshold().subject_to(
        tied=lambda X: [
            X[0, 1] == cp.sum(cp.hstack(levels)) / 100,
            X[2, 3] == levels[0],
            cp.abs(cp.hstack(levels)) <= cp.sum(cp.hstack(limits)) / 10,
        ]
    )


@pytest.fixture(autouse=True)
def ids_as_if_issued():
    for _ in range(40):
        cp.Variable()


@contextlib.contextmanager
def backend(name):
    with contextlib.ExitStack() as stack:
        if name == "loky":  # its workers are reused, and fresh ones are needed
            joblib.externals.loky.get_reusable_executor().shutdown()
        elif name == "threading":
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(1e-5)
        else:
            from distributed import Client, LocalCluster

            local = {"host": "127.0.0.1", "dashboard_address": None}
            quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
            cluster = LocalCluster(
                n_workers=1, threads_per_worker=2, scheduler_kwargs=quiet, **local
            )
            stack.enter_context(Client(stack.enter_context(cluster)))
        stack.enter_context(joblib.parallel_config(name, n_jobs=2))
        yield


def scores():
    return covopt.tune(captured(), TABLE, "cv", values=[0.2, 0.1]).fold_scores


@pytest.mark.parametrize("name", ["loky", "threading", "dask"])
def test_tuning_in_workers_agrees_with_one_process(name):
    expected = scores()
    assert np.isfinite(expected).all()
    with backend(name):
        np.testing.assert_allclose(scores(), expected, rtol=1e-9)


def test_a_comparison_agrees_with_one_process():
    (trial,) = covopt.compare(captured(), TABLE, solvers="clarabel")
    assert trial.certified
    assert trial.objective == pytest.approx(covopt.solve(captured(), TABLE).objective, rel=1e-6)
