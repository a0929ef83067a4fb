"""Solve random problems with every estimator, and count what goes wrong.

Each answer is held against Clarabel's, feasible points near the two, its saved copy, and the answer
on reordered and rescaled columns. The exit status is 1 after a false certificate, a mismatch or a
crash, or if 0.5% of the answers or more are uncertified.
"""

import argparse
import sys
import traceback
from collections import Counter
from enum import Enum
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from stress_checks import (
    FalseCertificate,
    Mismatch,
    attempt,
    check_answer,
    check_refusal,
    check_saving,
    check_symmetry,
)
from stress_draws import Draw, draw

import covopt
from covopt.core.summary import describe


class Outcome(Enum):
    CERTIFIED = "certified"
    NO_SOLUTION = "no solution"
    REFUSED = "refused"
    UNCERTIFIED = "uncertified"
    FALSE_CERTIFICATE = "false certificate"
    MISMATCH = "mismatch"
    CRASH = "crash"


FAULTS = (Outcome.FALSE_CERTIFICATE, Outcome.MISMATCH, Outcome.CRASH)


class Verdict(NamedTuple):
    name: str
    seed: int
    outcome: Outcome
    reason: str


def examine(case: Draw, seed: int) -> tuple[Outcome, str]:
    """How a problem ends, if every check passes."""
    try:
        result = attempt(case.problem, case.pilot)
    except covopt.InputError as error:
        return Outcome.REFUSED, str(error)
    except covopt.NoSolutionError as error:
        check_refusal(case.problem, case.pilot, error)
        return Outcome.NO_SOLUTION, str(error)
    check_answer(result)
    check_saving(result)
    if not result.certificate.certified:
        return Outcome.UNCERTIFIED, f"{result.certificate}; {result.run.status}"
    rng, p = np.random.default_rng(seed), case.pilot.p
    if case.permutable or case.rescalable:
        order = rng.permutation(p) if case.permutable else np.arange(p)
        scales = 10 ** rng.uniform(-2, 2, p) if case.rescalable else np.ones(p)
        check_symmetry(case.problem, result, order, scales)
    return Outcome.CERTIFIED, ""


def judge(name: str, seed: int) -> Verdict:
    try:
        case = draw(name, seed)
    except covopt.InputError as error:  # options that exclude each other
        return Verdict(name, seed, Outcome.REFUSED, str(error))
    try:
        outcome, reason = examine(case, seed)
    except FalseCertificate as error:
        outcome, reason = Outcome.FALSE_CERTIFICATE, str(error)
    except Mismatch as error:
        outcome, reason = Outcome.MISMATCH, str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome, reason = Outcome.CRASH, f"{error!r} in {place.filename}, line {place.lineno}"
    return Verdict(name, seed, outcome, f"{describe(case.problem)} on {case.pilot}: {reason}")


def report(verdicts: list[Verdict]) -> str:
    """The counts by estimator and in all."""
    counts = Counter((verdict.name, verdict.outcome) for verdict in verdicts)
    names = sorted({verdict.name for verdict in verdicts})
    rows = [[name, *(counts[name, outcome] for outcome in Outcome)] for name in names]
    rows.append(["all", *map(sum, list(zip(*rows, strict=True))[1:])])
    width = max(map(len, names)) + 2
    lines = [["", *(outcome.value for outcome in Outcome)], *rows]
    return "\n".join(
        name.ljust(width)
        + "  ".join(str(cell).rjust(len(o.value)) for cell, o in zip(cells, Outcome, strict=True))
        for name, *cells in lines
    )


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", type=int, help="The number of problems.")
    parser.add_argument("--only", nargs="+", choices=list(covopt.registry.problems), metavar="NAME")
    parser.add_argument("--seed", type=int, default=0, help="Each estimator's first seed.")
    parser.add_argument("--jobs", type=int, default=1, help="Processes; -1 for all cores.")
    parsed = parser.parse_args(arguments)
    if parsed.count < 1:
        parser.error("count must be 1 or more")
    names = parsed.only or list(covopt.registry.problems)
    tasks = (
        delayed(judge)(names[k % len(names)], parsed.seed + k // len(names))
        for k in range(parsed.count)
    )
    verdicts = []
    for verdict in Parallel(parsed.jobs, return_as="generator")(tasks):
        verdicts.append(verdict)
        if verdict.outcome in (Outcome.UNCERTIFIED, *FAULTS):
            print(f"{verdict.outcome.value}, seed {verdict.seed}: {verdict.reason}", flush=True)
    print(report(verdicts))
    totals = Counter(verdict.outcome.value for verdict in verdicts)
    answers = totals["certified"] + totals["uncertified"]
    too_many = totals["uncertified"] >= max(0.005 * answers, 1)
    return int(too_many or any(totals[fault.value] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
