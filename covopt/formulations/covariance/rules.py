"""Thresholding rules: each is the minimiser of ½(x − z)² + penalty(x), entry by entry.

Antoniadis and Fan (2001); Rothman, Levina and Zhu (2009).
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from covopt._utils.arrays import Array, inner, soft_threshold
from covopt._utils.errors import DeclinedError
from covopt.core.declaration import Expression
from covopt.formulations.penalties import FLAT_FROM, Concave, slope

RuleName: TypeAlias = Literal["soft", "hard", "scad", "mcp", "adaptive-lasso"]

# The adaptive lasso's weight is infinite at z = 0, which no conic solver takes.
_LARGEST_WEIGHT = 1e4


@dataclass(frozen=True, eq=False)
class Rule(ABC):
    """The entries z and their levels l."""

    z: Array
    level: Array

    @property
    def modulus(self) -> float:
        """The least curvature of the objective; zero if it is not convex."""
        return 1.0

    @abstractmethod
    def minimiser(self) -> Array: ...

    @abstractmethod
    def penalty(self, x: Array) -> float: ...

    @abstractmethod
    def lower_bound(self) -> float:
        """A bound on the objective that would hold even if `minimiser` were wrong."""

    @abstractmethod
    def declare(self, x: Expression) -> Expression:
        """The objective in cvxpy, for a vector x."""

    def objective(self, x: Array) -> float:
        change = x - self.z
        return inner(change, change) / 2 + self.penalty(x)

    def _bound_by_curvature(self, x: Array, slopes: Array) -> float:
        """f(x) − ‖g‖²/(2μ), for the shortest subgradient g of a μ-strongly convex f."""
        pull = x - self.z
        shortest = np.where(x == 0, soft_threshold(pull, slopes), pull + np.sign(x) * slopes)
        return self.objective(x) - inner(shortest, shortest) / (2 * self.modulus)


class Soft(Rule):
    """The penalty l|x|."""

    def minimiser(self) -> Array:
        return soft_threshold(self.z, self.level)

    def penalty(self, x: Array) -> float:
        return inner(self.level, np.abs(x))

    def lower_bound(self) -> float:
        return self._bound_by_curvature(self.minimiser(), self.level)

    def declare(self, x: Expression) -> Expression:
        import cvxpy as cp

        penalised = np.flatnonzero(self.level)
        fit = cp.sum_squares(x - self.z) / 2
        return fit + self.level[penalised] @ cp.abs(x[penalised]) if penalised.size else fit


class Hard(Rule):
    """The penalty l²/2 for each nonzero x."""

    @property
    def modulus(self) -> float:
        return 0.0

    def minimiser(self) -> Array:
        return np.where(np.abs(self.z) > self.level, self.z, 0.0)

    def penalty(self, x: Array) -> float:
        return inner(self.level**2 / 2, (x != 0).astype(float))

    def lower_bound(self) -> float:
        """An entry costs z²/2 if it is zero, and at least l²/2 if it is not."""
        return float(np.minimum(self.z**2, self.level**2).sum()) / 2

    def declare(self, x: Expression) -> Expression:
        raise DeclinedError(
            "Hard thresholding is not convex, so every conic solver declines it and it takes no "
            "constraints. The rules 'mcp' and 'scad' also leave large entries as they are.",
            "it is not convex",
        )


@dataclass(frozen=True, eq=False)
class Folded(Rule):
    """SCAD and MCP: the penalty l|x| − ((|x| − sl)₊² − (|x| − al)₊²) / (2(a − s)).

    s is 1 for SCAD and 0 for MCP. The penalty is concave in |x|, but bends less than the fit does,
    so that their sum is convex.
    """

    name: Concave

    @property
    def knots(self) -> tuple[float, float]:
        """s and a: the multiples of the level between which the penalty flattens."""
        return float(self.name == "scad"), FLAT_FROM[self.name]

    @property
    def modulus(self) -> float:
        s, a = self.knots
        return 1 - 1 / (a - s)

    def minimiser(self) -> Array:
        (s, a), size = self.knots, np.abs(self.z)
        between = ((a - s) * size - a * self.level) / (a - s - 1)
        shrunk = np.maximum(np.maximum(size - self.level, between), 0)
        return np.asarray(np.sign(self.z) * np.minimum(shrunk, size) + 0.0)

    def penalty(self, x: Array) -> float:
        s, a = self.knots
        size = np.minimum(np.abs(x), a * self.level)
        bent = np.maximum(size - s * self.level, 0)
        return inner(self.level, size) - inner(bent, bent) / (2 * (a - s))

    def lower_bound(self) -> float:
        x = self.minimiser()
        return self._bound_by_curvature(x, slope(self.name, x, self.level))

    def declare(self, x: Expression) -> Expression:
        """As a sum of convex terms, by x² − (|x| − t)₊² = min over u of (x − u)² + 2t|u|."""
        import cvxpy as cp

        (s, a), penalised = self.knots, np.flatnonzero(self.level)
        bend = np.where(self.level > 0, 1 / (a - s), 0.0)
        squares = cp.sum_squares(cp.multiply(np.sqrt(1 - bend), x))
        objective = squares / 2 - self.z @ x + inner(self.z, self.z) / 2
        if not penalised.size:
            return objective
        part, level = x[penalised], self.level[penalised]
        # (|x| − al)₊² is the squared distance to [−al, al].
        flat = cp.Variable(penalised.size, bounds=[-a * level, a * level])
        objective += level @ cp.abs(part) + cp.sum_squares(part - flat) / (2 * (a - s))
        if s:
            u = cp.Variable(penalised.size)
            objective += cp.sum_squares(part - u) / (2 * (a - s)) + s * level / (a - s) @ cp.abs(u)
        return objective


def rule_for(name: RuleName, z: Array, level: Array, exponent: float) -> Rule:
    if name == "scad" or name == "mcp":
        return Folded(z, level, name)
    if name == "adaptive-lasso":
        with np.errstate(all="ignore"):
            level = level * np.fmin((level / np.abs(z)) ** exponent, _LARGEST_WEIGHT)
    return Hard(z, level) if name == "hard" else Soft(z, level)
