"""Independent tasks through joblib, each on one thread, with a progress bar on a terminal."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TypeVar

from covopt._utils.errors import InputError
from covopt._utils.parcel import Parcel
from covopt.core.additions import Rule
from covopt.core.problem import Estimator

Task = TypeVar("Task")
T = TypeVar("T")

_QUIET_SECONDS = 1.0
_TURN = threading.RLock()


def with_progress(items: Iterable[T], total: int | None, title: str | None) -> Iterator[T]:
    """The items, counted on standard error if that is a terminal and they are slow to come."""
    if title is None or sys.stderr is None or not sys.stderr.isatty():
        yield from items
        return
    from tqdm import tqdm

    yield from tqdm(items, title, total, leave=False, delay=_QUIET_SECONDS)


@dataclass(frozen=True)
class Workers:
    """`jobs` is joblib's `n_jobs`; None leaves it, and the backend, to `joblib.parallel_config`."""

    jobs: int | None = None
    progress: bool = True

    def __post_init__(self) -> None:
        if self.jobs is not None and (not isinstance(self.jobs, Integral) or self.jobs == 0):
            raise InputError(f"jobs must be a count, or -1 for all cores, not {self.jobs!r}.")

    def title(self, text: str) -> str | None:
        return text if self.progress else None

    def map(self, work: Callable[[Task], T], tasks: Sequence[Task], title: str) -> Iterator[T]:
        """`work(task)` for each task, in order. An error or Ctrl-C cancels the rest."""
        from joblib import Parallel, delayed, effective_n_jobs
        from joblib.parallel import get_active_backend

        if effective_n_jobs(self.jobs) == 1:
            yield from with_progress(map(work, tasks), len(tasks), self.title(title))
            return
        parcel = Parcel(content=work)
        calls = (delayed(_alone)(parcel, task) for task in tasks)
        streams = get_active_backend()[0].supports_return_generator
        parallel = Parallel(self.jobs, return_as="generator" if streams else "list")
        # Held here too, for backends whose workers are threads of this process.
        with _ONE_THREAD:
            outcomes = parallel(calls)
            with closing(outcomes) if streams else nullcontext():
                yield from with_progress(outcomes, len(tasks), self.title(title))


def _alone(work: Parcel[Callable[[Task], T]], task: Task) -> T:
    with _ONE_THREAD:
        return work.content(task)


def taking_turns(problem: Estimator, work: Callable[[Task], T]) -> Callable[[Task], T]:
    """The work, for one thread of a process at a time if the problem has functions of the user's.

    A cvxpy variable that such a function captures is shared by the threads, and each solve
    stores its answer in it.
    """
    if all(isinstance(added, Rule) for added in problem.constraints.values()):
        return work
    return partial(_in_turn, work)


def _in_turn(work: Callable[[Task], T], task: Task) -> T:
    with _TURN:
        return work(task)


class _OneThread:
    """The limit is for the whole process: the first thread in sets it, the last out lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(_limited())
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._undo.close()


_ONE_THREAD = _OneThread()


@contextmanager
def _limited() -> Iterator[None]:
    """One thread for BLAS, and for the kernels, which obey OMP_NUM_THREADS."""
    import scipy.linalg  # noqa: F401  # its BLAS must be loaded to be limited
    from threadpoolctl import threadpool_limits

    before, os.environ["OMP_NUM_THREADS"] = os.environ.get("OMP_NUM_THREADS"), "1"
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        if before is None:
            os.environ.pop("OMP_NUM_THREADS", None)
        else:
            os.environ["OMP_NUM_THREADS"] = before
