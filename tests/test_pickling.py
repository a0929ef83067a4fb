"""A pickled result comes back whole and usable, in this process and in a fresh one."""

import pickle
import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from inputs import mixed

import covopt
from covopt import constraints, structures

ROWS = mixed(4, decades=0.5)


def local_model():
    class Local(covopt.Problem):
        def declare(self, instance):
            X = cp.Variable((instance.p, instance.p), PSD=True)
            return covopt.Declaration(X, cp.sum_squares(X - instance.matrix) + cp.trace(X) / 4)

    return Local()


PROBLEMS = {
    "plain": covopt.GraphicalLasso(0.1),
    "stages": covopt.AdaptiveGraphicalLasso(0.1),
    "structure": covopt.Mle(structures.compound_symmetry(4)),
    "affine lambda": covopt.GraphicalLasso(0.1).subject_to(c=lambda X: cp.trace(X) <= 5),
    "curved lambda": covopt.PdThreshold(0.1).subject_to(c=lambda X: cp.norm(X[0]) <= 0.05),
    "other variable": covopt.PdThreshold(0.1).subject_to(c=constraints.ConditionNumber(5)),
    "penalty": covopt.PdThreshold(0.1).penalized_by(c=lambda X: cp.sum_squares(X)),
    "local class": local_model(),
}

USE = """
import pickle, sys
found = {}
for name, result in pickle.load(sys.stdin.buffer).items():
    found[name] = (
        result.summary(),
        result.certify(result.solution).certified,
        result.certify(1.1 * result.solution).certified,
        [effect.cost for effect in result.constraints.values()],
    )
pickle.dump(found, sys.stdout.buffer)
"""


@pytest.fixture(scope="module")
def results():
    return {name: covopt.solve(problem, ROWS) for name, problem in PROBLEMS.items()}


@pytest.mark.parametrize("name", PROBLEMS)
def test_in_this_process(results, name):
    result = results[name]
    back = pickle.loads(pickle.dumps(result))
    np.testing.assert_array_equal(back.estimate, result.estimate)
    assert (back.certificate, back.summary()) == (result.certificate, result.summary())
    assert back.certify(back.solution).certified


def test_in_another_process(results):
    run = subprocess.run(
        [sys.executable, "-c", USE], input=pickle.dumps(results), capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
    found = pickle.loads(run.stdout)
    for name, result in results.items():
        costs = pytest.approx([effect.cost for effect in result.constraints.values()], rel=1e-5)
        assert found[name] == (result.summary(), True, False, costs), name


def test_a_path_and_a_tuning():
    problem = covopt.GraphicalLasso().subject_to(c=lambda X: X[0, 1] == 0)
    path = covopt.path(problem, ROWS, [0.3, 0.1])
    assert [r.summary() for r in pickle.loads(pickle.dumps(path))] == [r.summary() for r in path]
    tuning = covopt.tune(problem, ROWS, "ebic", values=[0.3, 0.1])
    assert pickle.loads(pickle.dumps(tuning)).result.summary() == tuning.result.summary()


SEND = """
import pickle, sys, covopt, cvxpy as cp, numpy as np
level = cp.Variable()
problem = covopt.PdThreshold(0.1).subject_to(c=lambda X: [X[0, 1] == level, level >= 0.3])
pickle.dump(covopt.solve(problem, covopt.Pilot(np.eye(3))), sys.stdout.buffer)
"""
SOLVE_AGAIN = """
import pickle, sys, covopt
result = pickle.load(sys.stdin.buffer)
print(covopt.solve(result.problem, result.pilot).estimate[0, 1])
"""


def test_a_captured_variable_keeps_apart_from_those_of_another_process():
    """Both processes are fresh, so cvxpy counts its ids from 1 in each."""
    sent = subprocess.run([sys.executable, "-c", SEND], capture_output=True, check=True).stdout
    run = subprocess.run([sys.executable, "-c", SOLVE_AGAIN], input=sent, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    assert float(run.stdout) == pytest.approx(0.3, rel=1e-5)
