"""The time limit for compiled kernels, which cannot read a clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import TIMEOUT_MAX, Timer

import numpy as np

from covopt._utils.arrays import Mask
from covopt.core.solver import Budget


@contextmanager
def alarm(budget: Budget) -> Iterator[Mask]:
    """An array of one flag, which is set when the time is up. Kernels run without the GIL."""
    halt = np.array([budget.expired()])
    if budget.remaining() > TIMEOUT_MAX:
        yield halt
        return
    timer = Timer(budget.remaining(), halt.fill, [True])
    timer.start()
    try:
        yield halt
    finally:
        timer.cancel()
