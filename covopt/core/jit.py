"""The numba options that all kernels use.

Sums may be reordered so that they vectorise; infinities and NaN keep their meaning.
"""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """An entry point: compiled on first use, cached on disk, and run without the GIL.

    The cache watches only the entry point's own file. An installation renews that file; after an
    edit to a part that lives in another, run the tests, which discard what is stale.
    """
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each process compiles
        compiled.enable_caching()
    return cast(F, compiled)


def part(function: F) -> F:
    """A part of a kernel. It may not allocate; called from Python, it runs uncompiled.

    That spares the wrappers and reference counts, which otherwise dominate compilation.
    """
    return cast(F, numba.extending.register_jitable(_nrt=False, **_OPTIONS)(function))
