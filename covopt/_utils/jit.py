"""The numba options that all kernels use.

Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
"""

import contextlib
import zlib
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}
_parts: list[Callable[..., Any]] = []


def kernel(function: F) -> F:
    """An entry point: compiled on first use, cached on disk, and run without the GIL."""
    if numba.config.DISABLE_JIT:
        # Compiled code wraps integers and divides by zero in silence, and kernels count on that.
        return np.errstate(all="ignore")(function)
    # numba's cache watches only this function's file, so the other sources go into its name.
    sources = b"".join(Path(file).read_bytes() for file in sorted(_sources(function, {__file__})))
    function.__qualname__ += f"_{zlib.crc32(sources):x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled.enable_caching()
    return cast(F, _interruptible(compiled))


def _interruptible(compiled: Callable[..., Any]) -> Callable[..., Any]:
    """Let Ctrl-C out as itself.

    A signal that came during a kernel is handled while numba builds the arrays to return. If they
    stand in a tuple, numba misses the exception, and Python wraps it in a `SystemError`.
    """

    @wraps(compiled, updated=())
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return compiled(*arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None

    return call


def part(function: F) -> F:
    """A part of a kernel. It may not allocate; called from Python, it runs uncompiled.

    That spares the wrappers and reference counts, which otherwise dominate compilation.
    """
    _parts.append(function)
    return cast(F, numba.extending.register_jitable(_nrt=False, **_OPTIONS)(function))


def _sources(function: Any, files: set[str]) -> set[str]:
    """Add the function's file, and those of the parts that it can reach."""
    if (file := function.__code__.co_filename) not in files:
        files.add(file)
        for other in list(function.__globals__.values()):
            if any(other is known for known in _parts):
                _sources(other, files)
    return files
