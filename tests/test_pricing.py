"""Under added affine constraints, the certificate of a problem that takes a tilt stays a bound."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

import cvxpy as cp
import numpy as np
import pytest
from cases import all_cases

import covopt
from covopt.certification.judging import certify

FORMS = {
    "inequality": lambda excess: excess <= 0,
    "equation": lambda excess: [excess == 0, excess <= 1e3],
    "matrix inequality": lambda excess: cp.diag(cp.hstack([-excess, 1.0])) >> 0,
}

CASES = {case.name: case for case in all_cases()}
# By name, so that an estimator that loses a capability fails here. A new case must take any cut.
ON_ENTRIES = ["clime", "clime with more columns than rows", "aclime"]
ON_SIGNS = [n for n in CASES if n.startswith(("dantzig", "neighborhood", "tiger", "scaled lasso"))]
ON_BANDS = [name for name in CASES if "varying banding" in name]
WITHOUT_TILT = [name for name in CASES if "likelihood" in name]
FREE = [
    name
    for name in CASES
    if name not in (*ON_ENTRIES, *ON_SIGNS, *ON_BANDS, *WITHOUT_TILT, "hard thresholding")
]


def cut_off(plain, form):
    """The last stage, with the first entry that can be moved held away from its optimum."""
    problem, instance, _ = plain.scaled
    X, diagonal = plain.solution, np.abs(np.diag(plain.solution))
    size = np.sqrt(diagonal + 0.1 * diagonal.mean())
    for (i, j), sign in product([(-1, 0), (1, 0), (-1, -1), (0, 0)], [1, -1]):

        def cut(V, i=i, j=j, sign=sign):
            return form(sign * (V[i, j] - X[i, j]) / (size[i] * size[j]) + 0.02)

        with suppress(covopt.NoSolutionError):
            return covopt.solve(problem.subject_to(cut=cut), instance.pilot)
    raise AssertionError("no entry can be moved")


def perturbed(dual, size, rng):
    if isinstance(dual, list):
        return [perturbed(part, size, rng) for part in dual]
    return dual * (1 + size * rng.standard_normal()) + size * rng.standard_normal(np.shape(dual))


def assert_priced(result, plain):
    assert result.certificate.certified
    assert result.certificate.kind == "bound"
    assert result.certificate.lower_bound > plain.objective
    assert not result.certify(plain.solution).certified

    # Any multipliers give a bound, so none may pass the value of the feasible point in hand.
    (problem, instance, point), rng = result.scaled, np.random.default_rng(0)
    for size, names in product([1e-4, 1e-2, 0.3, 3.0], [["cut"], point.duals]):
        duals = {**point.duals, **{n: perturbed(point.duals[n], size, rng) for n in names}}
        bound = certify(problem, instance, replace(point, duals=duals), 1e-6).lower_bound
        assert bound <= result.objective + 1e-7 * max(1, abs(result.objective))


def solved(case):
    return covopt.solve(case.problem(1.0), covopt.Pilot(case.matrix, n=case.n))


def with_cut(plain, cut):
    problem, instance, _ = plain.scaled
    return covopt.solve(problem.subject_to(cut=cut), instance.pilot)


def weak_pair(plain):
    """The row, column and value of the third weakest edge. Linear programs need the strong ones."""
    rows, columns, _ = plain.network.pairs()
    i, j = rows[-3:][0], columns[-3:][0]
    return i, j, plain.estimate[i, j]


def numbered(names):
    """Each case, with a number that picks the form of its cut."""
    assert set(names) <= CASES.keys()
    return pytest.mark.parametrize(("number", "name"), list(enumerate(names)))


@numbered(FREE)
def test_the_bound_survives_affine_constraints(number, name):
    plain = solved(CASES[name])
    assert_priced(cut_off(plain, list(FORMS.values())[number % 3]), plain)


@numbered(ON_ENTRIES)
def test_the_bound_survives_limits_on_entries(number, name):
    plain = solved(CASES[name])
    i, j, value = weak_pair(plain)
    form = FORMS[["inequality", "equation"][number % 2]]
    result = with_cut(plain, lambda V: form(V[i, j] / value - 0.9))
    assert_priced(result, plain)
    assert result.estimate[i, j] / value <= 0.9 + 1e-6


@numbered(ON_SIGNS)
def test_the_bound_survives_zeros_and_signs(number, name):
    plain = solved(CASES[name])
    i, j, value = weak_pair(plain)
    result = with_cut(plain, lambda V: V[i, j] / value <= 0 if number % 2 else V[i, j] == 0)
    assert_priced(result, plain)
    assert result.estimate[i, j] / value <= 0


@pytest.mark.parametrize("name", ON_BANDS)
def test_the_bound_survives_a_band(name):
    plain = solved(CASES[name])
    result = with_cut(plain, covopt.constraints.Banded(1))
    assert_priced(result, plain)
    assert not np.triu(result.estimate, 2).any()


@pytest.mark.parametrize("name", ON_SIGNS + ON_BANDS)
@pytest.mark.parametrize("form", FORMS)
def test_what_cannot_be_carried_to_the_estimate_is_refused(name, form):
    plain = solved(CASES[name])
    i, j, value = weak_pair(plain)
    with pytest.raises(covopt.InputError, match=r"'cut' cannot be held.*GraphicalLasso"):
        with_cut(plain, lambda V: FORMS[form](V[i, j] / value - 0.9))


@pytest.mark.parametrize("name", ON_ENTRIES)
def test_what_symmetrising_breaks_is_refused(name):
    plain = solved(CASES[name])
    with pytest.raises(covopt.InputError, match=r"'cut' cannot be held.*SymmetricClime"):
        with_cut(plain, lambda V: cp.sum(V) == 0.8 * plain.estimate.sum())


@pytest.mark.parametrize("name", WITHOUT_TILT)
def test_a_penalised_likelihood_is_certified_under_a_cut(name):
    plain = solved(CASES[name])
    result = cut_off(plain, FORMS["inequality"])
    assert result.certificate.certified
    assert result.objective > plain.objective
    assert not result.certify(plain.solution).certified


def test_hard_thresholding_takes_no_cut():
    with pytest.raises(covopt.InputError, match="not convex"):
        cut_off(solved(CASES["hard thresholding"]), FORMS["inequality"])
