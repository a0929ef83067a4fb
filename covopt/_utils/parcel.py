"""Sending cvxpy objects to another process.

cvxpy tells variables, parameters and constraints apart by ids, which each process counts from 1.
A constraint's function may capture some of the sender's, which the receiver must not issue again.
"""

import importlib
import sys
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_IDS = "cvxpy.lin_ops.lin_utils"
# A reused worker keeps the variables of the modules that it has imported, so its ids must also
# stay clear of those that the sender issues later. cvxpy's C++ core holds an id in 31 bits.
_FIRST_IN_WORKERS = 2**30


class _Reservation:
    """Wherever it is unpickled, it keeps new ids apart from those of the sender."""

    def __reduce__(self) -> tuple[Any, ...]:
        ids = sys.modules.get(_IDS)
        return (_reserve, (ids.ID_COUNTER.count,)) if ids else (_Reservation, ())


def _reserve(taken: int) -> _Reservation:
    counter, first = importlib.import_module(_IDS).ID_COUNTER, max(taken, _FIRST_IN_WORKERS)
    if counter.count < first:
        counter.count = first
    return _Reservation()


@dataclass(frozen=True, kw_only=True)
class Parcel(Generic[T]):
    """Content that may hold cvxpy objects, safe to unpickle in another process."""

    # It comes first, since unpickling the content may import modules that make variables.
    _reservation: _Reservation = field(default_factory=_Reservation)
    content: T
