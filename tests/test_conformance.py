"""Every registered problem, with every solver that accepts it."""

import pytest
from cases import all_cases

import covopt
from covopt import conformance

CASES = all_cases()


def test_every_registered_problem_has_a_case():
    assert {case.problem(1.0).name for case in CASES} == set(covopt.registry.problems)


def test_every_case_has_a_native_algorithm_and_a_proved_bound():
    assert [case for case in CASES if not case.native or case.kind != "bound"] == []


@pytest.mark.parametrize("check", conformance.checks(CASES), ids=str)
def test_conformance(check):
    check()
