"""Refusing work that would not fit in memory, before any of it is allocated."""

import contextlib
from pathlib import Path

from covopt.core.errors import InputError

# Asking the system takes longer than a small solve, and this much is always there.
_SURELY_FREE = 2**26
_CONTAINER = Path("/sys/fs/cgroup")


def free_bytes() -> float:
    """What this process can still allocate, within the machine, its own cap and its container."""
    import psutil

    process, room = psutil.Process(), [float(psutil.virtual_memory().available)]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    with contextlib.suppress(OSError, ValueError):  # no container, or one without a limit
        room.append(int((_CONTAINER / "memory.max").read_text()) - process.memory_info().rss)
    return min(room)


def fits(size: float) -> bool:
    return size <= _SURELY_FREE or size <= free_bytes()


def shortage(size: float) -> str:
    return f"{size / 1e9:,.1f} GB of memory, and {free_bytes() / 1e9:,.1f} GB are free"


def require_memory(size: float, what: str, advice: str = "Use fewer columns.") -> None:
    if not fits(size):
        raise InputError(f"{what} needs about {shortage(size)}. {advice}".strip())
