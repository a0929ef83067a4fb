"""`solver=` takes an instance wherever it takes a name."""

import numpy as np
import pytest
from inputs import correlation, covariance, mixed

import covopt

ROWS = mixed()


def soft(matrix, lam):
    shrunk = np.sign(matrix) * np.maximum(np.abs(matrix) - lam, 0)
    return np.where(np.eye(len(matrix)), matrix, shrunk)


class Soft(covopt.Solver):
    def __init__(self, factor=1.0):
        self.factor, self.calls = factor, 0

    def declines(self, problem, instance):
        return None if isinstance(problem, covopt.Threshold) else "it only thresholds"

    def solve(self, problem, instance, budget):
        self.calls += 1
        solution = soft(instance.matrix, self.factor * problem.lam)
        return covopt.Attempt(covopt.Point(solution), "optimal")


def assert_by_soft(result):
    assert result.certificate.certified
    assert result.solver == "Soft"
    expected = soft(correlation(covariance(ROWS)), result.problem.lam)
    np.testing.assert_allclose(result.estimate, expected, atol=1e-12)


def test_solve_and_save(tmp_path):
    solver = Soft()
    covopt.solve(covopt.Threshold(0.2), ROWS, solver=solver).save(tmp_path / "fit.npz")
    assert solver.calls == 1
    assert_by_soft(covopt.load(tmp_path / "fit.npz"))


def test_path():
    results = list(covopt.path(covopt.Threshold(), ROWS, [0.3, 0.1], solver=Soft()))
    assert len(results) == 2
    for result in results:
        assert_by_soft(result)


@pytest.mark.parametrize("jobs", [1, 2])
def test_tune(jobs, tmp_path):
    tuning = covopt.tune(covopt.Threshold(), ROWS, values=[0.3, 0.1], solver=Soft(), jobs=jobs)
    tuning.result.save(tmp_path / "fit.npz")
    assert_by_soft(tuning.result)
    assert_by_soft(covopt.load(tmp_path / "fit.npz"))


def test_its_answer_is_still_judged():
    with pytest.warns(covopt.UncertifiedWarning, match="Soft"):
        result = covopt.solve(covopt.Threshold(0.2), ROWS, solver=Soft(factor=2))
    assert not result.certificate.certified


def test_it_may_decline():
    with pytest.raises(covopt.InputError, match="it only thresholds"):
        covopt.solve(covopt.Clime(0.2), ROWS, solver=Soft())


@pytest.mark.parametrize("solver", [Soft, 3, None], ids=["class", "number", "none"])
def test_anything_else_is_refused(solver):
    with pytest.raises(covopt.InputError, match="solver"):
        covopt.solve(covopt.Threshold(0.2), ROWS, solver=solver)
