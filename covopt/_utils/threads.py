"""Sharing independent pieces of work among threads."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def thread_count() -> int:
    """The cores at hand, capped by OMP_NUM_THREADS, which joblib sets in its workers."""
    import numba

    cores = int(numba.config.NUMBA_NUM_THREADS)
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdigit() else cores


def map_blocks(work: Callable[[slice], T], count: int, block: int) -> list[T]:
    """Run `work` on consecutive slices of range(count). Ctrl-C takes effect between slices."""
    slices = [slice(start, min(start + block, count)) for start in range(0, count, block)]
    threads = min(thread_count(), len(slices) // 2)
    if threads <= 1:
        return [work(part) for part in slices]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))
