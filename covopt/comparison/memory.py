"""Peak memory as the operating system counts it, so that native libraries are included."""

import contextlib
import ctypes
import gc
import math
import re
import sys
from collections.abc import Callable
from pathlib import Path

_PROCESS = Path("/proc/self")


def watch_memory() -> Callable[[], float]:
    """A function that gives the most bytes by which this process has grown since this call.

    That needs Linux. Other Unix systems give the peak of the whole process, and Windows NaN.
    """
    gc.collect()
    try:
        # Memory that was freed but kept would be used again without counting.
        with contextlib.suppress(AttributeError, TypeError):
            ctypes.CDLL(None).malloc_trim(0)
        (_PROCESS / "clear_refs").write_text("5")  # resets the high-water mark
        before = _bytes("VmRSS")
    except OSError:
        return _lifetime_peak
    return lambda: max(_bytes("VmHWM") - before, 0.0)


def volunteer_for_eviction() -> None:
    """If Linux runs out of memory, have it end this process and not the user's session."""
    with contextlib.suppress(OSError):
        (_PROCESS / "oom_score_adj").write_text("1000")


def _bytes(field: str) -> float:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+) kB", (_PROCESS / "status").read_text())
    return 1024.0 * int(kilobytes)


def _lifetime_peak() -> float:
    if sys.platform == "win32":
        return math.nan
    import resource

    unit = 1.0 if sys.platform == "darwin" else 1024.0
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
