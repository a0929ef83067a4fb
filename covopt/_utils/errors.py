"""What covopt raises and warns."""

from collections.abc import Hashable, Iterable


class InputError(ValueError):
    """The data or a parameter cannot be used. The message names the cause."""


class DeclinedError(InputError):
    """The requested solver does not take the problem, for this `reason`."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class UnheldConstraintError(InputError):
    """A constraint cannot be made to hold on the estimate."""


class VerificationError(InputError):
    """A saved result claims something that does not hold on its own data."""


class NoSolutionError(Exception):
    """The problem is infeasible or unbounded.

    `columns` are the labels involved, and `constraints` the names of the constraints in conflict.
    Where a larger penalty cures it, `least_lam` is the infimum: every λ above it works.
    """

    def __init__(
        self,
        message: str,
        *,
        least_lam: float | None = None,
        columns: Iterable[Hashable] = (),
        constraints: Iterable[str] = (),
    ) -> None:
        super().__init__(message)
        self.least_lam = least_lam
        self.columns = tuple(columns)
        self.constraints = tuple(constraints)


class SolverError(RuntimeError):
    """The solver returned neither a point nor a proof that there is none. It ended in `status`."""

    def __init__(self, message: str, status: str = "") -> None:
        super().__init__(message)
        self.status = status


class ConeError(DeclinedError, SolverError):
    """A cvxpy solver turns out, on compiling the problem, not to take its cones."""


class UncertifiedWarning(UserWarning):
    """The answer misses the tolerance."""
