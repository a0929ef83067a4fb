"""A few of the random problems of problems/stress.py, and proof that its checks can fail."""

from dataclasses import replace

import numpy as np
import pytest
import stress
import stress_checks as checks
from inputs import chain

import covopt

TABLE = chain(40, 5)


@pytest.mark.parametrize("name", list(covopt.registry.problems))
def test_random_problems(name):
    verdicts = [stress.judge(name, seed) for seed in range(2)]
    assert [v for v in verdicts if v.outcome in (stress.Outcome.UNCERTIFIED, *stress.FAULTS)] == []
    assert stress.Outcome.CERTIFIED in {verdict.outcome for verdict in verdicts}


def test_a_conic_climb_that_ends_singular():
    assert stress.judge("mle", 160).outcome not in stress.FAULTS


def test_the_counts_are_printed(capsys):
    assert stress.main(["3", "--only", "shift-eigenvalues"]) == 0
    assert capsys.readouterr().out.split()[-8:] == ["all", "3", *"000000"]


@pytest.mark.parametrize("field", ["lower_bound", "objective"])
def test_a_false_certificate_is_caught(field):
    result = covopt.solve(covopt.GraphicalLasso(0.1), TABLE)
    checks.check_answer(result)
    forged = replace(result.certificate, **{field: result.objective + 1e-4})
    with pytest.raises(checks.FalseCertificate):
        checks.check_answer(replace(result, certificate=forged))


def test_a_false_refusal_is_caught():
    with pytest.raises(checks.FalseCertificate):
        checks.check_refusal(covopt.Clime(0.1), TABLE, covopt.NoSolutionError("None exists."))


@pytest.mark.parametrize(
    ("problem", "order", "scales"),
    [
        (covopt.Banding(1), [0, 2, 4, 1, 3], np.ones(5)),
        (covopt.GraphicalLasso(0.1, standardize=False), np.arange(5), np.arange(1.0, 6)),
    ],
)
def test_a_missing_symmetry_is_caught(problem, order, scales):
    with pytest.raises(checks.Mismatch):
        checks.check_symmetry(problem, covopt.solve(problem, TABLE), order, scales)
