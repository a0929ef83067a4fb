"""Refusing work that would not fit in memory, before any of it is allocated."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from covopt._utils.errors import InputError

# Asking the system takes longer than a small solve, and this much is always there.
_SURELY_FREE = 2**26
_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
# By controller, for cgroup v2 and v1: where its groups lie, and the file with a group's limit.
_LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def free_bytes() -> float:
    """What this process can still allocate, within the machine, its own cap and its container."""
    import psutil

    process, room = psutil.Process(), [float(psutil.virtual_memory().available)]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - process.memory_info().vms)
    room += [limit - process.memory_info().rss for limit in _cgroup_limits()]
    return min(room)


def _cgroup_limits() -> Iterator[int]:
    """The limits on the process's control group and on those above it.

    A container often sees its own group as the root, whatever path is named for it.
    """
    groups = _own_groups()
    for controller, (mount, file) in _LIMIT_FILES.items():
        own = Path(groups.get(controller, "").lstrip("/"))
        for group in (own, *own.parents):
            with contextlib.suppress(OSError, ValueError):  # no such group, or no limit
                yield int((_CGROUPS / mount / group / file).read_text())


def _own_groups() -> dict[str, str]:
    """The path of the process's group for each controller. That of cgroup v2 has no name."""
    try:
        lines = [line.split(":", 2) for line in _MEMBERSHIP.read_text().splitlines()]
        return {name: path for _, names, path in lines for name in names.split(",")}
    except (OSError, ValueError):
        return {}


def fits(size: float) -> bool:
    return size <= _SURELY_FREE or size <= free_bytes()


def shortage(size: float) -> str:
    return f"{size / 1e9:,.1f} GB of memory, and {free_bytes() / 1e9:,.1f} GB are free"


def require_memory(size: float, what: str, advice: str = "Use fewer columns.") -> None:
    if not fits(size):
        raise InputError(f"{what} needs about {shortage(size)}. {advice}".strip())
