"""Solve random problems with every estimator, and count what goes wrong.

Most problems have added constraints or a penalty, and uneven variances. The entries and edges of a
strongly convex estimator are held against an optimum in multiple precision; any other answer
against Clarabel's and feasible points near the two. Each is also held against its constraints, its
saved copy, and, if nothing was added, the answer on reordered and rescaled columns.

The exit status is 1 after any false claim, mismatch or crash, or if 0.5% of the answers or more are
uncertified. To run one problem again: stress.py 1 --only NAME --seed SEED.
"""

import argparse
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from stress_checks import (
    FalseBound,
    FalseCertificate,
    FalseEdge,
    FalseRefusal,
    Mismatch,
    attempt,
    check_answer,
    check_lower_bound,
    check_refusal,
    check_saving,
    check_symmetry,
    for_refused_stage,
)
from stress_draws import Draw, draw
from stress_entries import (
    check_constraints,
    check_edges,
    check_entries,
    check_no_solution,
    reference_for,
)

import covopt
from covopt.core.summary import describe


class Outcome(Enum):
    CERTIFIED = "certified"
    NO_SOLUTION = "no solution"
    REFUSED = "refused"
    UNCERTIFIED = "uncertified"
    FALSE_CERTIFICATE = "false certificate"
    FALSE_BOUND = "false bound"
    FALSE_EDGE = "false edge"
    FALSE_REFUSAL = "false no solution"
    MISMATCH = "mismatch"
    CRASH = "crash"


FAILED_CHECKS = {
    FalseCertificate: Outcome.FALSE_CERTIFICATE,
    FalseBound: Outcome.FALSE_BOUND,
    FalseEdge: Outcome.FALSE_EDGE,
    FalseRefusal: Outcome.FALSE_REFUSAL,
    Mismatch: Outcome.MISMATCH,
}
FAULTS = (*FAILED_CHECKS.values(), Outcome.CRASH)


class Verdict(NamedTuple):
    """`has_reference` says whether an answer passed against the multiple-precision optimum."""

    name: str
    seed: int
    outcome: Outcome
    reason: str
    has_reference: bool = False


def examine(case: Draw, seed: int) -> tuple[Outcome, str, bool]:
    """How a problem ends if every check passes, why, and whether it had a reference optimum."""
    try:
        result = attempt(case.problem, case.pilot)
    except covopt.InputError as error:
        return Outcome.REFUSED, str(error), False
    except covopt.SolverError as error:
        return Outcome.UNCERTIFIED, str(error), False
    except covopt.NoSolutionError as error:
        check = partial(check_no_solution, additions=case.additions)
        for_refused_stage(case.problem, case.pilot, error, check)
        check_refusal(case.problem, case.pilot, error)
        return Outcome.NO_SOLUTION, str(error), False
    has_reference = _check_optimality(case, result)
    has_function = any(callable(one.spelling) for one in case.additions.values())
    check_saving(result, case.problem if has_function else None)
    if not result.certificate.certified:
        return Outcome.UNCERTIFIED, f"{result.certificate}; {result.run.status}", has_reference
    rng, p = np.random.default_rng(seed), case.pilot.p
    if case.permutable or case.rescalable:
        order = rng.permutation(p) if case.permutable else np.arange(p)
        scales = 10 ** rng.uniform(-2, 2, p) if case.rescalable else np.ones(p)
        check_symmetry(case.problem, result, order, scales)
    return Outcome.CERTIFIED, "", has_reference


def _check_optimality(case: Draw, result: covopt.Result) -> bool:
    """Judge by the reference optimum, or else by Clarabel. Returns whether it was the former."""
    check_constraints(result, case.additions)
    best = reference_for(result, case.additions)
    if best is None:
        check_answer(result)
        return False
    check_entries(result, best)
    check_edges(result, best)
    check_lower_bound(result, best.objective)
    for earlier in result.stages[:-1]:
        check_answer(earlier)
    return True


def judge(name: str, seed: int, drawn_by: Callable[[str, int], Draw] = draw) -> Verdict:
    try:
        case = drawn_by(name, seed)
    except covopt.InputError as error:  # options that exclude each other
        return Verdict(name, seed, Outcome.REFUSED, str(error))
    has_reference = False
    try:
        outcome, reason, has_reference = examine(case, seed)
    except tuple(FAILED_CHECKS) as error:
        outcome, reason = FAILED_CHECKS[type(error)], str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome, reason = Outcome.CRASH, f"{error!r} in {place.filename}, line {place.lineno}"
    return Verdict(name, seed, outcome, f"{_described(case)}\n    {reason}", has_reference)


def _described(case: Draw) -> str:
    problem = describe(case.problem.without(*case.additions))
    heading = f"{problem} on {case.pilot}, variances {case.spread():.0e} apart"
    return "\n    + ".join([heading, *(one.text for one in case.additions.values())])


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
            rerun = f"--only {verdict.name} --seed {verdict.seed}"
            print(f"{verdict.outcome.value} ({rerun}): {verdict.reason}", flush=True)
    print(f"Passed against the reference optimum: {sum(v.has_reference for v in verdicts)}")
    print(report(verdicts))
    totals = Counter(verdict.outcome.value for verdict in verdicts)
    answers = totals["certified"] + totals["uncertified"]
    too_many = totals["uncertified"] >= max(0.005 * answers, 1)
    return int(too_many or any(totals[fault.value] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
