"""Timing two sides in one run, on one thread each, and printing the table."""

import os
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from threadpoolctl import threadpool_limits


def timed(call: Callable[[], Any], budget: float = 2.0, threads: int = 1) -> tuple[float, Any]:
    """The median seconds of up to 7 calls within the budget, and the last call's value.

    A call that fits the budget is first run untimed, so that compilation is left out.
    """
    os.environ["OMP_NUM_THREADS"] = str(threads)
    seconds: list[float] = []
    with threadpool_limits(threads):
        while len(seconds) < 8 and sum(seconds) < budget:
            started = time.perf_counter()
            value = call()
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds[1:] or seconds), value


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table, printed row by row as the measurements come in."""
    print("|", " | ".join(header), "|")
    print("|" + " --- |" * len(header))
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print()
