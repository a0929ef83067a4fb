"""How long one call of an iterative proximal map may run."""

_ENTRIES_A_CALL = 2 * 10**7


def most_iterations(size: int) -> int:
    """Fewer on more entries, so that a solver soon gets to check its time limit.

    The next call goes on from where this one stopped.
    """
    return min(max(_ENTRIES_A_CALL // max(size, 1), 20), 5000)
