"""Every registered problem, with every solver that accepts it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from cases import all_cases

import covopt
from covopt.core.certificate import certify

CASES = all_cases()
PAIRS = [(case, solver) for case in CASES for solver in ("native", *case.solvers)]
each_case = pytest.mark.parametrize("case", CASES, ids=str)
each_pair = pytest.mark.parametrize(("case", "solver"), PAIRS, ids=str)


@cache
def solved(case, solver, units=1.0):
    pilot = covopt.Pilot(units * case.matrix, n=case.n)
    return covopt.solve(case.problem(units), pilot, solver=solver)


@cache
def optimum(case):
    return case.optimum()


def scale_of(matrix):
    diagonal = np.abs(np.diag(matrix))
    root = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max()))
    return np.outer(root, root)


def assert_same_entries(a, b):
    """Within 1e-4 on the correlation scale."""
    assert np.abs((a - b) / scale_of(b)).max() < 1e-4


def test_every_registered_problem_has_a_case():
    assert {case.problem(1.0).name for case in CASES} == set(covopt.registry.problems)


@each_case
def test_auto_is_native(case):
    assert solved(case, "auto").solver == "native"


@each_case
def test_the_other_solvers_decline(case):
    for solver in set(covopt.registry.solvers) - {"native", *case.solvers}:
        with pytest.raises(covopt.InputError, match="declines"):
            solved(case, solver)


@each_pair
def test_objective_and_bound_bracket_an_independent_optimum(case, solver):
    certificate, size = solved(case, solver).certificate, max(1, abs(optimum(case)))
    assert certificate.certified
    assert certificate.kind == "bound"
    assert certificate.objective == pytest.approx(optimum(case), abs=1e-6 * size)
    assert certificate.lower_bound <= optimum(case) + 1e-8 * size


@pytest.mark.parametrize(("case", "solver"), [p for p in PAIRS if p[1] != "native"], ids=str)
def test_entries_zeros_and_multipliers_agree_with_native(case, solver):
    result, native = solved(case, solver), solved(case, "native")
    assert_same_entries(result.solution, native.solution)
    assert np.array_equal(result.estimate == 0, native.estimate == 0)
    for name, dual in native.duals.items():
        np.testing.assert_allclose(result.duals[name], dual, atol=1e-3 * max(1, abs(dual).max()))


@each_pair
def test_a_perturbed_answer_fails(case, solver):
    result = solved(case, solver)
    solution, scale = result.solution, scale_of(result.solution)
    noise = np.random.default_rng(0).standard_normal(solution.shape)
    assert result.certify(solution).certified
    for wrong in (
        solution + 0.01 * (noise + noise.T) * scale,
        solution + 0.01 * np.triu(noise, 1) * scale,
        0.98 * solution,
        1.02 * solution,
        np.diag(np.diag(solution)),
    ):
        assert not result.certify(wrong).certified


@each_case
def test_the_bound_holds_for_any_multipliers(case):
    problem, instance, point = solved(case, "native").scaled
    rng = np.random.default_rng(1)
    for size in np.logspace(-6, 2, 17):
        duals = {
            name: dual * (1 + size * rng.standard_normal()) + size * rng.standard_normal(dual.shape)
            for name, dual in point.duals.items()
        }
        bound = certify(problem, instance, replace(point, duals=duals), 1e-6).lower_bound
        assert bound <= optimum(case) + 1e-8 * max(1, abs(optimum(case)))


@each_pair
@pytest.mark.parametrize("units", [1e-4, 1e4])
def test_units_do_not_matter(case, solver, units):
    result, plain = solved(case, solver, units), solved(case, solver)
    assert result.certificate.certified
    assert_same_entries(result.estimate / units**case.power, plain.estimate)
    assert np.array_equal(result.estimate == 0, plain.estimate == 0)
