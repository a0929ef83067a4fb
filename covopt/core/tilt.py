"""Added constraints times their multipliers: the linear term that they add to the Lagrangian."""

from dataclasses import dataclass

import numpy as np

from covopt._utils.arrays import Matrix


@dataclass(frozen=True, eq=False)
class Tilt:
    """⟨matrix, X⟩ + constant, which is at most zero wherever the added constraints hold.

    So the minimum of the objective plus any non-negative multiple of it, without those
    constraints, bounds the minimum with them.
    """

    matrix: Matrix | float
    constant: float

    def __bool__(self) -> bool:
        return self is not NO_TILT

    def at(self, solution: Matrix) -> float:
        return self.constant + float(np.sum(self.matrix * solution)) if self else 0.0


NO_TILT = Tilt(0.0, 0.0)
