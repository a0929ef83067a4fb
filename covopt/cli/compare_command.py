"""Compare solvers on one problem, or on folders of problem files."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from covopt._utils.phrases import listing
from covopt.cli.early_failure import clearing_on_failure
from covopt.cli.solve_command import job_from_options
from covopt.cli.status import Status
from covopt.comparison.results import Comparison
from covopt.comparison.runs import TIME_LIMIT, compare_jobs, read_jobs
from covopt.comparison.trial import Outcome
from covopt.core import registry
from covopt.core.parameters import formula
from covopt.io.folder import clear
from covopt.io.jobs import Job
from covopt.io.output_names import COMPARISON_FILES
from covopt.io.outputs import check_destination

_EXPLANATION = (
    "exit status: 0 some solver certified each problem, 1 on some problem none did, 2 bad input,\n"
    "3 no solution exists, 4 a certified objective is not the one that its problem file expects"
)


def run(arguments: Sequence[str]) -> Status:
    with clearing_on_failure(arguments):
        jobs, parsed = _parse(arguments)
        inputs = [path for job in jobs.values() for path in job.inputs]
        if parsed.out:
            check_destination(parsed.out, inputs, COMPARISON_FILES)
    if parsed.out:
        clear(parsed.out, inputs)
    solvers = parsed.solvers and [name for word in parsed.solvers for name in word.split(",")]
    comparison = compare_jobs(
        jobs, solvers, parsed.tol, parsed.time_limit, parsed.checkpoints, progress=True
    )
    print(comparison.summary())
    if parsed.out:
        comparison.write(parsed.out)
        print(f"\nWrote {listing(COMPARISON_FILES)} in {parsed.out}.")
    return _status(comparison)


def _parse(arguments: Sequence[str]) -> tuple[dict[str, Job], argparse.Namespace]:
    target = arguments[0] if arguments else "-"
    is_place = target.startswith("-") or target.lower().endswith(".toml") or Path(target).is_dir()
    if target in registry.problems or not (is_place or Path(target).name != target):
        about = formula(registry.problems[target])
        parser = _parser(f"covopt compare {target}", about, "%(prog)s FILE [options]")
        job, parsed = job_from_options(parser, target, arguments[1:])
        return {target: job}, parsed
    parser = _parser(
        "covopt compare",
        f"{__doc__}\n\n'covopt compare PROBLEM --help' gives a problem's options.",
        "%(prog)s PROBLEM FILE [options]\n       %(prog)s PROBLEM_FILE.toml|FOLDER ... [options]",
    )
    parser.add_argument("places", nargs="+", type=Path, metavar="PROBLEM_FILE.toml|FOLDER")
    parsed = parser.parse_args(arguments)
    return read_jobs(parsed.places), parsed


def _parser(prog: str, description: str, usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=prog,
        usage=usage,
        description=description,
        epilog=_EXPLANATION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help=f"Write {listing(COMPARISON_FILES)} here.")
    add(
        "--solvers",
        action="extend",
        nargs="+",
        metavar="NAME",
        help="Default: all that 'covopt list' shows. '--plugin FILE' adds your own.",
    )
    add("--tol", type=float, default=1e-6, help="The certificate's tolerance. Default: 1e-6.")
    add(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="SECONDS",
        help=f"For one run of one solver. Default: {TIME_LIMIT:g}.",
    )
    add(
        "--checkpoints",
        type=int,
        default=0,
        metavar="N",
        help="Also stop each solver after 1/2, 1/4, ... of its time, N times, for accuracy.png.",
    )
    return parser


def _status(comparison: Comparison) -> Status:
    if any(trial.as_expected is False for trial in comparison):
        return Status.UNEXPECTED_OBJECTIVE
    solved = {trial.problem for trial in comparison if trial.certified}
    others = {trial.outcome for trial in comparison if trial.problem not in solved}
    if Outcome.BAD_INPUT in others:
        return Status.BAD_INPUT
    if Outcome.NO_SOLUTION in others:
        return Status.NO_SOLUTION
    return Status.UNCERTIFIED if others else Status.OK
