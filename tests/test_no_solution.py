"""Only a checked ray makes a `NoSolutionError`, and a large or distant solution is still one."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from inputs import mixed

import covopt
from covopt import NoSolutionError, constraints

ROWS = mixed(4)
UNEVEN = mixed(4, decades=2.5)
PROBLEMS = pytest.mark.parametrize(
    "problem", [covopt.PdThreshold(0.1), covopt.GraphicalLasso(0.1)], ids=lambda p: p.name
)
SINGULAR = covopt.GraphicalLasso(0.6).subject_to(constraints.Equal([(0, 0), (1, 1), (0, 1)]))
TABLES = pytest.mark.parametrize("rows", [ROWS, UNEVEN], ids=["even", "uneven"])


@PROBLEMS
@TABLES
@pytest.mark.parametrize("floor", [3.0, 1e4])
def test_a_high_floor_is_met(problem, rows, floor):
    result = covopt.solve(problem.subject_to(constraints.Eigenvalues(lower=floor)), rows)
    root = np.sqrt(result.estimate.diagonal())
    excess = (result.estimate - floor * np.eye(4)) / np.outer(root, root)
    assert np.linalg.eigvalsh(excess)[0] == pytest.approx(0, abs=1e-5)


@PROBLEMS
@pytest.mark.parametrize("value", [1e3, 1e6])
def test_a_distant_entry_is_reached(problem, value):
    result = covopt.solve(problem.subject_to(constraints.Fixed([(0, 0, value)])), ROWS)
    assert result.estimate[0, 0] == pytest.approx(value, rel=1e-6)


CONFLICTS = {
    "two limits": {"low": lambda X: X[0, 1] >= 2, "high": lambda X: X[0, 1] <= 1},
    "trace and floor": {
        "low": constraints.Eigenvalues(lower=100),
        "high": constraints.Trace(upper=300),
    },
    "beyond definiteness": {
        "low": constraints.Fixed([(0, 1, 2.0)]),
        "high": constraints.Bounds(upper=1.0, pairs=[(0, 0), (1, 1)]),
    },
}


@PROBLEMS
@TABLES
@pytest.mark.parametrize("conflict", CONFLICTS)
def test_a_conflict_is_proved_and_named(problem, rows, conflict):
    with pytest.raises(NoSolutionError) as caught:
        covopt.solve(problem.subject_to(**CONFLICTS[conflict]), rows)
    assert {"low", "high"} <= set(caught.value.constraints)


@dataclass(frozen=True)
class Slope(covopt.Problem):
    """The trace is rewarded, up to a cap if there is one."""

    factor: float = 1.0
    cap: float | None = None
    standardize: bool = False

    def declare(self, instance):
        X = cp.Variable((instance.p, instance.p), symmetric=True)
        rules = {"definite": X >> 0}
        if self.cap is not None:
            rules["cap"] = cp.diag(X) <= self.cap
        loss = cp.sum_squares(cp.upper_tri(X - instance.matrix)) - cp.trace(X)
        return covopt.Declaration(X, self.factor * loss, rules)


@pytest.mark.parametrize("factor", [1e-8, 1.0, 1e8])
def test_an_unbounded_model_is_called_so(factor):
    with pytest.raises(NoSolutionError, match="unbounded"):
        covopt.solve(Slope(factor), ROWS)


@pytest.mark.parametrize("cap", [10.0, 1e6])
def test_a_distant_cap_is_not_called_unbounded(cap):
    result = covopt.solve(Slope(cap=cap), ROWS)
    np.testing.assert_allclose(result.estimate.diagonal(), cap, rtol=1e-5)


def test_a_solvers_word_is_no_proof():
    class Gloomy(covopt.Solver):
        def declines(self, problem, instance):
            return None

        def solve(self, problem, instance, budget):
            return covopt.Attempt(None, "infeasible", ray=np.ones((instance.p, instance.p)))

    with pytest.raises(covopt.SolverError, match="found no point"):
        covopt.solve(covopt.Clime(0.1), ROWS, solver=Gloomy())


@pytest.mark.parametrize("spread", [1.0, 2e4])
def test_constraints_that_leave_only_singular_matrices(spread):
    with pytest.raises(NoSolutionError, match="no positive definite matrix satisfies 'equal'"):
        covopt.solve(SINGULAR, mixed(2) * [1.0, spread])
