"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    UNCERTIFIED = 1
    BAD_INPUT = 2
    NO_SOLUTION = 3
    UNEXPECTED_OBJECTIVE = 4
    REJECTED = 5
    INTERRUPTED = 130


EXPLANATION = (
    "exit status: 0 certified, 1 not certified, 2 bad input, 3 no solution exists, "
    "4 not the objective that the problem file expects, 5 a saved result's claim is false"
)
