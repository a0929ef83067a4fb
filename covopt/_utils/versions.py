"""The versions of the software behind a result."""

import platform
from functools import cache

VERSION = "0.1.0"

_LIBRARIES = ("numpy", "scipy", "numba", "cvxpy", "clarabel", "scs", "highspy")


@cache
def versions() -> dict[str, str]:
    from importlib.metadata import version

    libraries = {name: version(name) for name in _LIBRARIES}
    return {"covopt": VERSION, "python": platform.python_version(), **libraries}
