"""Solve a problem on a CSV file, or run a problem file."""

import argparse
import inspect
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from covopt.cli.options import Section
from covopt.cli.status import EXPLANATION, Status
from covopt.core import registry
from covopt.core.errors import UncertifiedWarning
from covopt.core.parameters import parameters_of
from covopt.core.phrases import listing
from covopt.io.jobs import Job, build_job, read_job
from covopt.io.outputs import FILES, check_destination, write_result
from covopt.io.sources import DataOptions
from covopt.structures import Structure
from covopt.workflows.solve import solve


def run(arguments: Sequence[str]) -> Status:
    target = arguments[0] if arguments else ""
    if target and not target.startswith("-") and not target.endswith(".toml"):
        job, parsed = _from_options(target, arguments[1:])
    else:
        parser = _parser(
            "covopt solve",
            f"{__doc__}\n\n'covopt list' names the problems, and 'covopt solve PROBLEM --help' "
            "gives their options.",
            usage="%(prog)s PROBLEM FILE [options]\n       %(prog)s PROBLEM_FILE.toml [options]",
        )
        parser.add_argument("file", type=Path, metavar="PROBLEM_FILE.toml")
        parsed = parser.parse_args(arguments)
        job = read_job(parsed.file)
    return _solve(job, parsed)


def _parser(prog: str, description: str, usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=prog,
        usage=usage,
        description=description,
        epilog=EXPLANATION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--out", type=Path, metavar="DIR", help=f"Write {listing(FILES)} here.")
    add("--solver", default="auto", metavar="NAME", help="See 'covopt list'. Default: auto.")
    add("--tol", type=float, default=1e-6, help="The certificate's tolerance. Default: 1e-6.")
    add("--time-limit", type=float, metavar="SECONDS", help="Then return the best point so far.")
    return parser


def _from_options(name: str, arguments: Sequence[str]) -> tuple[Job, argparse.Namespace]:
    kind = registry.problems[name]
    formula = inspect.cleandoc(kind.__doc__ or "").partition("Parameters\n---")[0]
    parser = _parser(f"covopt solve {name}", formula, "%(prog)s FILE [options]")
    parser.add_argument("file", metavar="FILE", help="A CSV table of observations, or a matrix.")
    problem, structure, data, pilot = (
        Section(parser, title) for title in ("problem", "structure", "data", "pilot")
    )
    structured = [p.name for p in parameters_of(kind) if Structure in p.kinds]
    problem.add(p for p in parameters_of(kind) if p.name not in structured)
    data.add(parameters_of(DataOptions))
    if structured:
        structure.add_registry(registry.structures, required=True)
    pilot.add_registry(registry.pilots)
    parsed = parser.parse_args(arguments)
    sections = {
        "problem": name,
        "parameters": problem.values(parsed) | dict.fromkeys(structured, structure.values(parsed)),
        "data": {"file": parsed.file, **data.values(parsed)},
    }
    if recipe := pilot.values(parsed):
        sections["pilot"] = recipe
    return build_job(sections, Path()), parsed


def _solve(job: Job, parsed: argparse.Namespace) -> Status:
    if parsed.out:
        check_destination(parsed.out, job.inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UncertifiedWarning)  # reported below
        result = solve(
            job.problem,
            job.pilot,
            solver=parsed.solver,
            tol=parsed.tol,
            time_limit=parsed.time_limit,
        )
    if parsed.out:
        write_result(result, parsed.out)
    print(result.summary())
    if parsed.out:
        print(f"Wrote {listing(FILES)} in {parsed.out}.")
    if not result.certificate.certified:
        print(
            f"covopt: not certified; the solver's status is {result.run.status!r}.", file=sys.stderr
        )
        return Status.UNCERTIFIED
    if job.expected is None:
        return Status.OK
    met = job.expected.is_met_by(result.objective)
    print(f"The objective is {'as' if met else 'NOT as'} expected ({job.expected.objective:.10g}).")
    return Status.OK if met else Status.UNEXPECTED_OBJECTIVE
