"""Recompute the certificate of a saved result, with no solver."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from covopt._utils.errors import InputError
from covopt.cli.status import EXPLANATION, Status
from covopt.core.plugins import load_plugin
from covopt.core.problem import Estimator
from covopt.core.summary import aligned, describe, objective_in_brief, sample_in_brief
from covopt.storage.saved import EARLIER, verified

_LIMITS = "This does not prove who made the file, or that its data are what it says they are."


def run(arguments: Sequence[str]) -> Status:
    parser = argparse.ArgumentParser(
        prog="covopt verify", description=f"{__doc__} {_LIMITS}", epilog=EXPLANATION
    )
    parser.add_argument("file", type=Path, metavar="FILE", help="From result.save or --save.")
    parser.add_argument(
        "--problem",
        metavar="FILE.py:NAME",
        help="Run this Python file, and take its variable NAME as the problem. It is needed if the "
        "problem has a function of your own.",
    )
    parsed = parser.parse_args(arguments)
    result = verified(parsed.file, _problem(parsed.problem) if parsed.problem else None)
    certificate = result.certificate
    rows = [
        ("problem", describe(result.problem)),
        ("data", sample_in_brief(result.pilot)),
        ("objective", objective_in_brief(certificate)),
        ("recomputed", str(certificate)),
    ]
    remarks = [note for note in result.notes if note.startswith(EARLIER)]
    print(aligned(rows), *(remarks or ["That is what the file claims."]), _LIMITS, sep="\n")
    return Status.OK if certificate.certified else Status.UNCERTIFIED


def _problem(place: str) -> Estimator:
    file, _, name = place.rpartition(":")
    problem = getattr(load_plugin(file), name, None) if file else None
    if not isinstance(problem, Estimator):
        raise InputError(f"--problem takes FILE.py:NAME, where NAME is a problem; {place} is not.")
    return problem
