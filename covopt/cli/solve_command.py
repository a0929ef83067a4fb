"""Solve a problem on a data file, or run a problem file."""

import argparse
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from covopt._utils.errors import InputError, UncertifiedWarning
from covopt._utils.phrases import listing
from covopt.cli.early_failure import clearing_on_failure
from covopt.cli.invocation import command_line
from covopt.cli.options import Section
from covopt.cli.status import EXPLANATION, Status
from covopt.core import registry
from covopt.core.parameters import formula, parameters_of
from covopt.core.result import Result
from covopt.io.folder import adopt, clear
from covopt.io.jobs import Job, build_job, read_job
from covopt.io.output_names import ALL_FILES, FILES
from covopt.io.outputs import check_destination, write_result
from covopt.io.sources import DataOptions
from covopt.report.writing import format_of
from covopt.structures import Structure
from covopt.workflows.definiteness import REPAIRS
from covopt.workflows.solve import solve
from covopt.workflows.tuning.rules import rules
from covopt.workflows.tuning.tune import tune


def run(arguments: Sequence[str]) -> Status:
    with clearing_on_failure(arguments):
        job, parsed = _read(arguments)
        _check_outputs(job, parsed)
    if parsed.out:
        clear(parsed.out, job.inputs)
    return _solve(job, parsed)


def _read(arguments: Sequence[str]) -> tuple[Job, argparse.Namespace]:
    target = arguments[0] if arguments else ""
    if target and not target.startswith("-") and not target.lower().endswith(".toml"):
        about = formula(registry.problems[target])
        parser = _parser(f"covopt solve {target}", about, "%(prog)s FILE [options]")
        job, parsed = job_from_options(parser, target, arguments[1:], _parse)
        tuned = job.problem.tuned
        if parsed.tuning and isinstance(getattr(parsed, f"problem.{tuned}", None), int | float):
            parser.error(f"--tune chooses {tuned}; give the candidates with --values")
    else:
        parser = _parser(
            "covopt solve",
            f"{__doc__}\n\n'covopt list' names the problems, and 'covopt solve PROBLEM --help' "
            "gives their options.",
            usage="%(prog)s PROBLEM FILE [options]\n       %(prog)s PROBLEM_FILE.toml [options]",
        )
        parser.add_argument("file", type=Path, metavar="PROBLEM_FILE.toml")
        parsed = _parse(parser, arguments)
        job = read_job(parsed.file)
    return job, parsed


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
    add("--report", type=Path, metavar="FILE", help="Write a report: .html, .md or .tex.")
    add("--save", type=Path, metavar="FILE", help="Save the result, for 'covopt verify'.")
    add("--solver", default="auto", metavar="NAME", help="See 'covopt list'. Default: auto.")
    add("--tol", type=float, default=1e-6, help="The certificate's tolerance. Default: 1e-6.")
    add("--time-limit", type=float, metavar="SECONDS", help="Then return the best point so far.")
    add(
        "--repair",
        nargs="?",
        const=True,
        default=False,
        choices=list(REPAIRS),
        help="Make the estimate positive definite. Default: nearest for a covariance, shift (which "
        "keeps zeros) for a precision matrix.",
    )
    return parser


def _parse(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """Parse, with the arguments of `tune` as `tuning`. They come last, to yield on a clash."""
    section = Section(parser, "tuning")
    section.add_registry(rules, option="tune")
    add = section.add_option
    add("values", type=float, nargs="+", metavar="NUMBER", help="Try these, not the default grid.")
    add("grid_size", type=int, metavar="N", help="The size of the default grid. Default: 20.")
    add("jobs", type=int, metavar="N", help="Processes for folds and subsamples; -1 for all cores.")
    parsed = parser.parse_args(arguments)
    given = section.values(parsed)
    if given and "name" not in given:
        parser.error(f"--tune is needed for {listing(name.replace('_', '-') for name in given)}")
    keywords = {"name": "rule", "grid_size": "size"}
    parsed.tuning = {keywords.get(name, name): value for name, value in given.items()}
    return parsed


def job_from_options(
    parser: argparse.ArgumentParser,
    name: str,
    arguments: Sequence[str],
    parse: Callable[..., argparse.Namespace] = argparse.ArgumentParser.parse_args,
) -> tuple[Job, argparse.Namespace]:
    """Add FILE and the options of the problem, its structure, data and pilot, and parse."""
    kind = registry.problems[name]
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
    parsed = parse(parser, arguments)
    sections = {
        "problem": name,
        "parameters": problem.values(parsed) | dict.fromkeys(structured, structure.values(parsed)),
        "data": {"file": parsed.file, **data.values(parsed)},
    }
    if recipe := pilot.values(parsed):
        sections["pilot"] = recipe
    return build_job(sections, Path()), parsed


def _named_outputs(parsed: argparse.Namespace) -> list[Path]:
    return [file for file in (parsed.report, parsed.save) if file]


def _check_outputs(job: Job, parsed: argparse.Namespace) -> None:
    if parsed.out:
        check_destination(parsed.out, job.inputs)
    for file in _named_outputs(parsed):
        check_destination(file.parent, job.inputs, [file.name])
        if file.is_dir():
            raise InputError(f"{file} is a folder. Name a file.")
        if parsed.out and file.parent.resolve() == parsed.out.resolve() and file.name in ALL_FILES:
            raise InputError(f"--out writes {file} too. Choose another name.")
    if parsed.report:
        format_of(parsed.report)
        if parsed.save and parsed.save.resolve() == parsed.report.resolve():
            raise InputError("--report and --save name the same file.")


def _write_outputs(result: Result, parsed: argparse.Namespace) -> list[str]:
    written = []
    if parsed.out:
        written.append(f"Wrote {listing(write_result(result, parsed.out))} in {parsed.out}.")
    if parsed.save:
        result.save(parsed.save)
        rows = ", with the observations" if result.problem.reads_observations else ""
        written.append(f"Saved the result in {parsed.save}{rows}.")
    if parsed.report:
        result.report(parsed.report, command=command_line.get())
        written.append(f"Wrote the report {parsed.report}.")
    if parsed.out:
        adopt(parsed.out, _named_outputs(parsed))
    return written


def _solve(job: Job, parsed: argparse.Namespace) -> Status:
    effort = {name: getattr(parsed, name) for name in ("solver", "tol", "time_limit", "repair")}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UncertifiedWarning)  # reported below
        tuning = tune(job.problem, job.pilot, **effort, **parsed.tuning) if parsed.tuning else None
        result = tuning.result if tuning else solve(job.problem, job.pilot, **effort)
    written = _write_outputs(result, parsed)
    print((tuning or result).summary(), *written, sep="\n")
    if not result.certificate.certified:
        print(
            f"covopt: not certified; the solver's status is {result.run.status!r}.", file=sys.stderr
        )
        return Status.UNCERTIFIED
    if job.expected is None or tuning:
        return Status.OK
    met = job.expected.is_met_by(result.objective)
    print(f"The objective is {'as' if met else 'NOT as'} expected ({job.expected.objective:.10g}).")
    return Status.OK if met else Status.UNEXPECTED_OBJECTIVE
