"""The process in which a trial runs: a warm-up, then timed runs."""

import faulthandler
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import IO

from covopt._utils.errors import DeclinedError, InputError, NoSolutionError, SolverError
from covopt._utils.stopwatch import stopwatch
from covopt.comparison.memory import volunteer_for_eviction, watch_memory
from covopt.comparison.trial import Files, Outcome, Task, Trial
from covopt.core import registry
from covopt.core.result import Result
from covopt.workflows.solve import budget_for, solve_within

_START_UP_SECONDS = 120.0
_WARM_UP_SECONDS = 5.0
_MOST_RUNS, _REPEAT_SECONDS = 5, 0.5


@dataclass(frozen=True)
class _Runner:
    task: Task
    grace: float
    overdue: IO[str]

    def measure(self) -> Trial:
        """The run of median time, after one that loads the libraries and compiles the kernels."""
        warm_up = self.run(min(self.task.time_limit, _WARM_UP_SECONDS))
        if warm_up.outcome in (Outcome.DECLINED, Outcome.BAD_INPUT):
            return warm_up
        runs = [self.first_timed_run()]
        while len(runs) < _MOST_RUNS and sum(run.seconds for run in runs) < _REPEAT_SECONDS:
            runs.append(self.run(self.task.time_limit))
        median = sorted(runs, key=lambda run: run.seconds)[(len(runs) - 1) // 2]
        return replace(median, peak_bytes=runs[0].peak_bytes, curve=self.curve(median))

    def first_timed_run(self) -> Trial:
        # A warm-up that was cut short may not have reached every kernel.
        for _ in range(3):
            peak = watch_memory()
            with _watching_numba() as compiled:
                trial = replace(self.run(self.task.time_limit), peak_bytes=peak())
            if not compiled():
                return trial
        return replace(trial, message=f"Every run compiles, which is timed. {trial.message}")

    def curve(self, whole: Trial) -> tuple[tuple[float, float], ...]:
        """The error when the solver is stopped after 1/2, 1/4, … of its time."""
        limits = [whole.seconds / 2**k for k in range(self.task.checkpoints, 0, -1)]
        return tuple(sorted((r.seconds, r.error) for r in map(self.run, limits) if r.kind))

    def run(self, limit: float) -> Trial:
        task, budget = self.task, budget_for(self.task.tol, limit)
        # A solver may ignore the shorter limit of a warm-up or a checkpoint, and still be in time.
        _end_by_force_after(task.time_limit + self.grace, self.overdue)
        with stopwatch() as seconds:
            try:
                trial = _judged(task, solve_within(task.problem, task.pilot, task.solver, budget))
            except DeclinedError as error:
                return task.ended(Outcome.DECLINED, error.reason)
            except InputError as error:
                return task.ended(Outcome.BAD_INPUT, str(error))
            except NoSolutionError as error:
                trial = task.ended(Outcome.NO_SOLUTION, str(error))
            except SolverError as error:
                trial = replace(task.ended(Outcome.FAILED, str(error)), claimed=error.status)
        trial = replace(trial, setup_seconds=seconds["set-up"], solve_seconds=seconds["solve"])
        if trial.outcome in (Outcome.UNCERTIFIED, Outcome.FAILED) and budget.expired():
            return replace(trial, outcome=Outcome.TIME_OUT)
        return trial


def _judged(task: Task, result: Result) -> Trial:
    certificates = [stage.certificate for stage in _stages(result)]
    return replace(
        task.ended(Outcome.CERTIFIED if result.certificate.certified else Outcome.UNCERTIFIED),
        claimed=str(result.run.status),
        objective=float(result.objective),
        relative_gap=float(max(c.relative_gap for c in certificates)),
        infeasibility=float(max(c.infeasibility for c in certificates)),
        kind="bound" if all(c.kind == "bound" for c in certificates) else "residual",
        iterations=int(result.run.iterations),
    )


def _stages(result: Result) -> list[Result]:
    return [result, *(inner for stage in result.stages for inner in _stages(stage))]


@contextmanager
def _watching_numba() -> Iterator[Callable[[], bool]]:
    """Whether numba compiled or loaded a kernel within the block."""
    if "numba" not in sys.modules:
        yield lambda: "numba" in sys.modules
        return
    from numba.core import event

    with event.install_recorder("numba:compiler_lock") as recorder:
        yield lambda: bool(recorder.buffer)


def _end_by_force_after(seconds: float, overdue: IO[str]) -> None:
    """This watchdog needs neither the GIL nor the parent, so it ends any hang."""
    faulthandler.dump_traceback_later(min(seconds, 1e6), exit=True, file=overdue)


def _settled_in(task: Task) -> Task:
    """Give this process the caller's solver."""
    solver = task.plug_in
    if solver is not None and task.solver not in registry.solvers:
        registry.solvers.register(task.solver)(lambda: solver)
    return task


def main(folder: str, grace: str) -> None:
    files = Files.within(folder)
    faulthandler.enable()
    volunteer_for_eviction()
    with files.overdue.open("w") as overdue:
        _end_by_force_after(_START_UP_SECONDS, overdue)
        task = _settled_in(pickle.loads(files.parcel.read_bytes()).content)
        try:
            trial = _Runner(task, float(grace), overdue).measure()
        except BaseException as error:  # a panic in a Rust solver is no Exception
            traceback.print_exc()
            trial = task.ended(Outcome.CRASHED, f"{type(error).__name__}: {error}")
        files.trial.write_bytes(pickle.dumps(trial))
        # Threads that a solver left running must not keep the process alive.
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
