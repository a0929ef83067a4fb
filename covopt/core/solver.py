"""What a solver is given and what it returns. It never grades itself."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, Any

from covopt._utils.arrays import Array
from covopt.core.instance import Instance
from covopt.core.problem import Point, Problem

if TYPE_CHECKING:
    from covopt.modeling.conic import ConicForm


@dataclass(frozen=True)
class Budget:
    """The tolerance of the certificate to come, and a deadline on `time.monotonic`.

    Along a path, `start` is the point of the same problem at the previous penalty, and in
    `kept` a solver may leave, under its class, what will serve again at the next.
    """

    tol: float
    deadline: float = inf
    start: Point | None = None
    kept: dict[type, Any] | None = None

    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def expired(self) -> bool:
        return self.remaining() <= 0

    def status(self, converged: bool) -> str:
        """The word for how an iteration ended."""
        return "optimal" if converged else "time limit" if self.expired() else "stalled"


@dataclass(frozen=True, eq=False)
class Attempt:
    """A solver's best point, and its own opinion of it as `status`.

    A solver that doubts there is a solution adds a `ray` for `BoundedProblem.refute` to check.
    The cvxpy route gives the `unsolved` conic form, whose multipliers may be a ray.
    One that only guessed at its gap may offer to `resume`, in case the certificate fails. It is
    then told the least tolerance that its point meets.
    """

    point: Point | None
    status: str
    iterations: int = 0
    ray: Array | None = None
    unsolved: "ConicForm | None" = None
    resume: Callable[[float], "Attempt"] | None = None
    # Whether its multipliers are exactly stationary at each nonzero, so that none is noise.
    has_exact_zeros: bool = False


class Solver(ABC):
    """Takes a problem, or declines it with a reason."""

    @abstractmethod
    def declines(self, problem: Problem[Any], instance: Instance) -> str | None:
        """Why this solver cannot take the problem, or None if it can."""

    @abstractmethod
    def solve(self, problem: Problem[Any], instance: Instance, budget: Budget) -> Attempt:
        """Propose a primal and a dual point for the well-scaled problem."""

    def second_try(self) -> "Solver | None":
        """The same solver with slower, more careful settings, for when the first answer fails."""
        return None
