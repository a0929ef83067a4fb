"""From problems and solvers, however they are given, to one trial a pair."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from covopt._utils.errors import InputError
from covopt.comparison.results import Comparison, Place
from covopt.comparison.trial import Outcome, Task, Trial, run_trial
from covopt.core import registry
from covopt.core.parameters import require_count
from covopt.core.problem import Estimator
from covopt.core.solver import Solver
from covopt.io.jobs import Expected, Job, read_job
from covopt.solvers.selection import solver_named
from covopt.workflows.solve import as_pilot, budget_for
from covopt.workflows.tuning.parallel import with_progress

Problems: TypeAlias = Estimator | Mapping[str, tuple[Estimator, Any]] | Place | Sequence[Place]

TIME_LIMIT = 60.0


def compare(
    problem: Problems,
    data: Any = None,
    *,
    solvers: Iterable[str | Solver] | None = None,
    tol: float = 1e-6,
    time_limit: float | None = TIME_LIMIT,
    checkpoints: int = 0,
    progress: bool = True,
) -> Comparison:
    """Run several solvers, each in a fresh process, and judge all by the same certificate.

    Parameters
    ----------
    problem
        An estimator; a mapping from names to (estimator, data); or a problem file, a folder of
        them, or a list of either.
    data
        For a single estimator, as in `solve`.
    solvers
        Names, as in `solve`, or instances of `Solver`. By default all that are registered.
    tol
        The certificate's tolerance.
    time_limit
        Seconds for one run. A solver that ignores it is ended by force 30 seconds later.
    checkpoints
        Also stop each solver after 1/2, 1/4, … of its time, this often, for the accuracy plot.
    progress
        Show a progress bar, if standard error is a terminal.

    A solver that crashes, runs out of time or declines gets a row that says so.
    """
    return compare_jobs(_jobs(problem, data), solvers, tol, time_limit, checkpoints, progress)


def compare_jobs(
    jobs: Mapping[str, Job],
    solvers: Iterable[str | Solver] | None,
    tol: float,
    time_limit: float | None,
    checkpoints: int,
    progress: bool,
) -> Comparison:
    budget_for(tol, time_limit)
    require_count(0, checkpoints=checkpoints)
    named, limit = _by_name(solvers), math.inf if time_limit is None else time_limit
    tasks = [
        Task(label, job.problem, job.pilot, name, solver, tol, limit, checkpoints)
        for label, job in jobs.items()
        for name, solver in named.items()
    ]
    finished = with_progress(map(run_trial, tasks), len(tasks), "trials" if progress else None)
    trials = [_against(jobs[trial.problem].expected, trial) for trial in finished]
    if all(trial.outcome is Outcome.BAD_INPUT for trial in trials):
        raise InputError(trials[0].message)
    return Comparison(tuple(trials), tol)


def read_jobs(places: Iterable[Place]) -> dict[str, Job]:
    """Problem files, and those directly in folders, by name; by path if names are shared."""
    files: dict[Path, Path] = {}
    for place in map(Path, places):
        found = sorted(place.glob("*.toml")) if place.is_dir() else [place]
        if not found:
            raise InputError(f"There is no problem file (*.toml) in {place}.")
        if not place.exists():
            raise InputError(f"There is no problem file or folder {place}.")
        files |= {file.resolve(): file for file in found}
    distinct = len({file.stem for file in files.values()}) == len(files)
    return {file.stem if distinct else str(file): read_job(file) for file in files.values()}


def _jobs(problem: Problems, data: Any) -> dict[str, Job]:
    if not isinstance(problem, Mapping | str | os.PathLike | list | tuple):
        if data is None:
            raise InputError("Give the data too: compare(problem, data).")
        job = _job(problem, data)
        return {job.problem.name: job}
    if data is not None:
        raise InputError("Data go with a single problem, such as Clime(lam=0.1), and only there.")
    if not problem:
        raise InputError("There is no problem to compare the solvers on.")
    if isinstance(problem, Mapping):
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in problem.values()):
            raise InputError("Each name must map to a pair (problem, data).")
        return {str(name): _job(*pair) for name, pair in problem.items()}
    places = problem if isinstance(problem, list | tuple) else [problem]
    if not all(isinstance(place, str | os.PathLike) for place in places):
        raise InputError("A list holds paths. Give several problems as {name: (problem, data)}.")
    return read_jobs(places)


def _job(problem: Any, data: Any) -> Job:
    return Job(problem, as_pilot(problem, data), inputs=())


def _by_name(solvers: Iterable[str | Solver] | None) -> dict[str, Solver | None]:
    """Each solver's name, with the solver itself unless the name is enough."""
    if solvers is None:
        solvers = sorted(registry.solvers, key=lambda name: name != "native")
    named: dict[str, Solver | None] = {}
    for given in [solvers] if isinstance(solvers, str | Solver) else solvers:
        name, solver = _named(given)
        if name in named:
            raise InputError(f"The solver {name!r} is given twice.")
        named[name] = solver
    if not named:
        raise InputError("There is no solver to compare.")
    return named


def _named(solver: Any) -> tuple[str, Solver | None]:
    if isinstance(solver, Solver):
        # A dataclass shows its settings, which tells two variants apart.
        return repr(solver) if is_dataclass(solver) else f"{type(solver).__name__}()", solver
    if not isinstance(solver, str):
        raise InputError(f"A solver is a name or an instance of Solver, not {solver!r:.60}.")
    if solver == "auto":
        return solver, None
    name, found = solver_named(solver)
    return name, found if name in registry.solvers else None


def _against(expected: Expected | None, trial: Trial) -> Trial:
    if expected is None or not trial.certified:
        return trial
    if expected.is_met_by(trial.objective):
        return replace(trial, as_expected=True)
    message = f"The objective is NOT as expected ({expected.objective:.10g}). {trial.message}"
    return replace(trial, as_expected=False, message=message.strip())
