"""A few of the random problems of problems/stress.py, and proof that its checks can fail."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import stress
import stress_checks as checks
import stress_entries as entries
from inputs import chain
from stress_additions import Addition
from stress_draws import draw, plain_draw

import covopt
from covopt import constraints

TABLE = chain(40, 5)
REFUSAL = covopt.NoSolutionError("None exists.")
NO_EDGES = Addition(
    "no edges", constraints.Banded(0), lambda program, X: program.zero(X[np.triu_indices(5, 1)])
)


@pytest.fixture(scope="module")
def fit():
    """A result with zeros and edges, and its reference optimum."""
    result = covopt.solve(covopt.GraphicalLasso(0.2), TABLE, tol=1e-10)
    assert 0 < result.edge_count < 10
    return result, entries.reference_for(result, {})


def forged(result, estimate, error_bound=None, undecided=None):
    """What the checks read of a result, certified to 1e-6, with these claims."""
    certificate = SimpleNamespace(
        certified=True, tol=1e-6, infeasibility=0.0, error_bound=error_bound
    )
    network = SimpleNamespace(undecided=undecided)
    kept = {name: getattr(result, name) for name in ("problem", "pilot", "labels")}
    return SimpleNamespace(estimate=estimate, certificate=certificate, network=network, **kept)


@pytest.mark.parametrize("name", list(covopt.registry.problems))
def test_random_problems(name):
    # Added constraints may conflict, so the plain problem is the one that must have an answer.
    verdicts = [stress.judge(name, 0), stress.judge(name, 1), stress.judge(name, 0, plain_draw)]
    assert [v for v in verdicts if v.outcome in (stress.Outcome.UNCERTIFIED, *stress.FAULTS)] == []
    assert stress.Outcome.CERTIFIED in {verdict.outcome for verdict in verdicts}


def test_a_conic_climb_that_ends_singular():
    assert stress.judge("mle", 160, plain_draw).outcome not in stress.FAULTS


def test_the_counts_are_printed(capsys):
    assert stress.main(["3", "--only", "clip-eigenvalues"]) == 0
    assert capsys.readouterr().out.split()[-11:] == ["all", "3", *"000000000"]


@pytest.mark.parametrize("field", ["lower_bound", "objective"])
def test_a_false_certificate_is_caught(field):
    result = covopt.solve(covopt.GraphicalLasso(0.1), TABLE)
    checks.check_answer(result)
    claim = replace(result.certificate, **{field: result.objective + 1e-4})
    with pytest.raises(checks.FalseCertificate):
        checks.check_answer(replace(result, certificate=claim))


def test_most_draws_have_additions_and_some_are_very_uneven():
    cases = [draw("nearest-psd", seed) for seed in range(100)]
    assert 50 <= sum(bool(case.additions) for case in cases) <= 70
    assert 1e9 < max(case.spread() for case in cases if not case.problem.standardize) <= 1e10


def test_a_lower_bound_above_the_optimum_is_caught(fit):
    result, best = fit
    checks.check_lower_bound(result, best.objective)
    with pytest.raises(checks.FalseCertificate):
        checks.check_lower_bound(result, best.objective - 1e-6)


def test_wrong_entries_and_a_false_error_bound_are_caught(fit):
    result, best = fit
    entries.check_entries(forged(result, 1.0001 * best.matrix, error_bound=2e-4), best)
    with pytest.raises(checks.FalseBound):
        entries.check_entries(forged(result, 1.0001 * best.matrix, error_bound=5e-5), best)
    with pytest.raises(checks.FalseCertificate):
        entries.check_entries(forged(result, 1.003 * best.matrix), best)


@pytest.mark.parametrize("is_edge", [False, True])
def test_a_false_edge_is_caught_unless_it_is_undecided(fit, is_edge):
    result, best = fit
    i, j = np.argwhere(np.triu((result.estimate != 0) == is_edge, 1))[0]
    wrong = result.estimate.copy()
    wrong[i, j] = wrong[j, i] = 0.0 if is_edge else 1e-12
    pair = (result.labels[j], result.labels[i])
    entries.check_edges(forged(result, wrong, undecided=[pair]), best)
    with pytest.raises(checks.FalseEdge):
        entries.check_edges(forged(result, wrong, undecided=[]), best)


def test_a_constraint_broken_in_a_small_entry_is_caught(fit):
    estimate = np.diag([1e10, 1e10, 1.0, 1e-6, 1e-6])
    estimate[0, 1] = estimate[1, 0] = 1.0
    entries.check_constraints(forged(fit[0], estimate), {"added": NO_EDGES})
    estimate[3, 4] = estimate[4, 3] = 1e-10
    with pytest.raises(checks.FalseCertificate):
        entries.check_constraints(forged(fit[0], estimate), {"added": NO_EDGES})


@pytest.mark.parametrize(
    "problem",
    [
        covopt.PdThreshold(),
        covopt.GraphicalLasso(),
        covopt.Clime(0.6),
        covopt.DantzigSelector(0.9),
        covopt.Aclime(delta2=4.0),
        covopt.ReweightedNeighborhoodLasso(),
        covopt.PenalizedMle(),
    ],
    ids=lambda problem: problem.name,
)
def test_a_false_claim_that_constraints_conflict_is_caught(problem):
    result = covopt.solve(problem, TABLE)
    stage = result.stages[-1] if result.stages else result
    limited = stage.problem.subject_to(added=NO_EDGES.spelling)
    with pytest.raises(checks.FalseRefusal):
        entries.check_no_solution(limited, stage.pilot, REFUSAL, {"added": NO_EDGES})


def test_a_true_claim_that_constraints_conflict_passes():
    problem, pilot = covopt.Clime(0.01), covopt.pilots.sample(TABLE)
    limited = problem.subject_to(added=NO_EDGES.spelling)
    entries.check_no_solution(limited, pilot, REFUSAL, {"added": NO_EDGES})


def test_a_false_refusal_is_caught():
    with pytest.raises(checks.FalseRefusal):
        checks.check_refusal(covopt.Clime(0.1), TABLE, REFUSAL)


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
