"""The checks that problems, solvers and pilots must pass: covopt's own, and plug-ins.

Write a `Case` for each problem or a `PilotCase` for each pilot, and `run` the cases; or, under
pytest:

    @pytest.mark.parametrize("check", conformance.checks(CASES), ids=str)
    def test_conformance(check):
        check()
"""

from collections.abc import Iterable

from covopt._utils.errors import InputError
from covopt._utils.phrases import counted
from covopt.conformance.check import Check, require
from covopt.conformance.pilots import PilotCase, pilot_checks
from covopt.conformance.problems import ALL_CONIC, LINEAR, Case, minimum, problem_checks

__all__ = ["ALL_CONIC", "LINEAR", "Case", "Check", "PilotCase", "checks", "minimum", "run"]


def checks(cases: Iterable[Case | PilotCase]) -> list[Check]:
    """Every check that applies to the cases. Nothing is solved until one is called."""
    return [
        check
        for case in cases
        for check in (pilot_checks(case) if isinstance(case, PilotCase) else problem_checks(case))
    ]


def run(cases: Iterable[Case | PilotCase]) -> int:
    """Run all checks and return their number, or raise `AssertionError` listing the failures."""
    every, failures = checks(cases), []
    if not every:
        raise InputError("There is no case to check.")
    for check in every:
        try:
            check()
        except Exception as error:
            failures.append(f"{check}: {type(error).__name__}: {' '.join(str(error).split())}")
    headline = f"{len(failures)} of {counted(len(every), 'check')} failed:"
    require(not failures, "\n".join([headline, *failures]))
    return len(every)
