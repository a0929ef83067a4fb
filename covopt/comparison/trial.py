"""One solver on one problem, in a process of its own, so that a crash or a hang is only a row."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from enum import StrEnum
from math import nan
from pathlib import Path
from typing import NamedTuple

from covopt._utils.errors import InputError
from covopt._utils.parcel import Parcel
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator
from covopt.core.solver import Solver

# Seconds past its time limit after which a run is ended by force. Compilation must fit in them.
GRACE = 30.0
_LOG_TAIL = 4000


class Outcome(StrEnum):
    """What covopt found, whatever the solver claimed."""

    CERTIFIED = "certified"
    UNCERTIFIED = "uncertified"
    TIME_OUT = "time-out"
    NO_SOLUTION = "no solution"
    FAILED = "failed"
    CRASHED = "crashed"
    DECLINED = "declined"
    BAD_INPUT = "bad input"


@dataclass(frozen=True)
class Trial:
    """One row of a comparison. What could not be measured is NaN or None.

    `claimed` and `iterations` are the solver's word. `relative_gap` and `infeasibility` are the
    certificate's, and the worst of all stages. `curve` has (seconds, error) for runs that were cut
    short. `as_expected` is whether a certified objective is the one in the problem file, and `log`
    is the end of what the process printed.
    """

    problem: str
    solver: str
    outcome: Outcome
    claimed: str = ""
    objective: float = nan
    relative_gap: float = nan
    infeasibility: float = nan
    kind: str = ""
    setup_seconds: float = nan
    solve_seconds: float = nan
    iterations: int | None = None
    peak_bytes: float = nan
    as_expected: bool | None = None
    message: str = ""
    curve: tuple[tuple[float, float], ...] = ()
    log: str = ""

    @property
    def certified(self) -> bool:
        return self.outcome is Outcome.CERTIFIED

    @property
    def seconds(self) -> float:
        return self.setup_seconds + self.solve_seconds

    @property
    def error(self) -> float:
        """What the tolerance bounds: the larger of the relative gap and the infeasibility."""
        return max(self.relative_gap, self.infeasibility)


@dataclass(frozen=True)
class Task:
    """What a trial is to do. `label` names the problem in its row.

    `plug_in` is the solver itself, for one that a fresh process would not know by name.
    """

    label: str
    problem: Estimator
    pilot: Pilot
    solver: str
    plug_in: Solver | None
    tol: float
    time_limit: float
    checkpoints: int = 0

    def ended(self, outcome: Outcome, message: str = "") -> Trial:
        return Trial(self.label, self.solver, outcome, message=message)


class Files(NamedTuple):
    """How the two processes talk. The worker writes to `overdue` only as it is ended by force."""

    parcel: Path
    trial: Path
    overdue: Path
    log: Path

    @classmethod
    def within(cls, folder: str) -> "Files":
        return cls(*(Path(folder) / name for name in cls._fields))


def run_trial(task: Task) -> Trial:
    # A fresh interpreter, unlike multiprocessing's, neither reruns the caller's script nor
    # inherits its threads and its memory.
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    with tempfile.TemporaryDirectory(prefix="covopt-") as folder:
        files = Files.within(folder)
        files.parcel.write_bytes(_packed(task))
        with files.log.open("wb") as log:
            status = subprocess.call(
                [sys.executable, "-P", "-m", "covopt.comparison.worker", folder, str(GRACE)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONPATH": search_path, "PYTHONUNBUFFERED": "1"},
            )
        return _read_back(task, files, status)


def _packed(task: Task) -> bytes:
    """By cloudpickle, which carries lambdas and the classes of a script or notebook."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(Parcel(content=task)))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"{task.label} and the solver {task.solver!r} must be sent to another process, but "
            f"they refer to something that cannot be: {error}."
        ) from error


def _read_back(task: Task, files: Files, status: int) -> Trial:
    log = _text(files.log)[-_LOG_TAIL:]
    if status == 0 and files.trial.exists():
        trial: Trial = pickle.loads(files.trial.read_bytes())
    elif stack := _text(files.overdue):
        message = f"Ended by force, {GRACE:g} s after its time limit."
        trial, log = task.ended(Outcome.TIME_OUT, message), log + stack
    else:
        trial = task.ended(Outcome.CRASHED, _cause_of_death(status))
    return replace(trial, log=log)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def _cause_of_death(status: int) -> str:
    if status >= 0:
        return f"The process exited with status {status} and no answer."
    hint = " The system does that when memory runs out." if -status == signal.SIGKILL else ""
    return f"The process was ended by signal {-status} ({signal.strsignal(-status)}).{hint}"
