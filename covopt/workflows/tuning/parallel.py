"""Independent tasks through joblib, each on one thread, with a progress bar on a terminal."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import TypeVar

from covopt.core.errors import InputError

Task = TypeVar("Task")
T = TypeVar("T")

_QUIET_SECONDS = 1.0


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

        if effective_n_jobs(self.jobs) == 1:
            yield from with_progress(map(work, tasks), len(tasks), self.title(title))
            return
        calls = (delayed(_alone)(work, task) for task in tasks)
        # Held here too, for backends whose workers are threads of this process.
        with _one_thread(), closing(Parallel(self.jobs, return_as="generator")(calls)) as outcomes:
            yield from with_progress(outcomes, len(tasks), self.title(title))


def _alone(work: Callable[[Task], T], task: Task) -> T:
    with _one_thread():
        return work(task)


@contextmanager
def _one_thread() -> Iterator[None]:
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
