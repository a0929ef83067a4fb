"""One check, and how it fails."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from covopt._utils.errors import UncertifiedWarning


class Check(NamedTuple):
    """One check on one case. Calling it raises `AssertionError` if the case fails."""

    function: Callable[..., None]
    arguments: tuple[Any, ...]

    def __call__(self) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("error", UncertifiedWarning)
            self.function(*self.arguments)

    def __str__(self) -> str:
        return "-".join(map(str, (self.function.__name__, *self.arguments)))


def require(holds: Any, complaint: str) -> None:
    # Not `assert`, which `python -O` drops.
    if not holds:
        raise AssertionError(complaint)
