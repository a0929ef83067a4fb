"""Where the time of a solve goes. Nothing is recorded unless a comparison is listening."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeAlias

Phase: TypeAlias = Literal["set-up", "solve"]

_seconds: ContextVar[dict[Phase, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def stopwatch() -> Iterator[dict[Phase, float]]:
    """The seconds that the block spends in each phase."""
    seconds: dict[Phase, float] = {"set-up": 0.0, "solve": 0.0}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def phase(name: Phase) -> Iterator[None]:
    """Charge the block's time to a phase, less what is charged from within it."""
    started = _uncharged()
    try:
        yield
    finally:
        charge(name, _uncharged() - started)


def charge(name: Phase, seconds: float) -> None:
    """Charge time that was measured elsewhere."""
    if (totals := _seconds.get()) is not None:
        totals[name] += seconds


def _uncharged() -> float:
    return time.perf_counter() - sum((_seconds.get() or {}).values())
