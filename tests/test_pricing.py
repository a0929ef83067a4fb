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


@pytest.mark.parametrize(("number", "case"), list(enumerate(all_cases())), ids=str)
def test_the_bound_survives_affine_constraints(number, case):
    plain = covopt.solve(case.problem(1.0), covopt.Pilot(case.matrix, n=case.n))
    if not getattr(plain.scaled.problem, "takes_tilt", False):
        pytest.skip("under added constraints its certificate is a residual")
    result = cut_off(plain, list(FORMS.values())[number % 3])
    assert result.certificate.kind == "bound"
    assert result.certificate.lower_bound > plain.objective
    assert not result.certify(plain.solution).certified

    # Any multipliers give a bound, so none may pass the value of the feasible point in hand.
    (problem, instance, point), rng = result.scaled, np.random.default_rng(0)
    for size, names in product([1e-4, 1e-2, 0.3, 3.0], [["cut"], point.duals]):
        duals = {**point.duals, **{n: perturbed(point.duals[n], size, rng) for n in names}}
        bound = certify(problem, instance, replace(point, duals=duals), 1e-6).lower_bound
        assert bound <= result.objective + 1e-7 * max(1, abs(result.objective))
