"""Least squares with λ times a norm of the off-diagonal entries, and its dual bound."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from covopt._utils.arrays import Mask, Matrix, inner
from covopt.certification.curvature import Minimiser, SquaredDistance
from covopt.core.parameters import require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import Point
from covopt.formulations.covariance.optional_floor import OptionalFloor, PatternInstance
from covopt.formulations.precision.levels import downward_from


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupInstance(PatternInstance):
    lam: float


Grouped = TypeVar("Grouped", bound=GroupInstance)


class GroupPenalized(OptionalFloor[Grouped]):
    """For Z ⪰ 0 and U in λ times the dual ball, the optimum is ≥ ½‖A‖² − ½‖A + Z − U‖² + ε tr Z.

    Parameters
    ----------
    lam
        The penalty. Default: √(log p / n), times the mean variance unless standardize is on.
    min_eigenvalue
        If given, the constraint X ⪰ εI is added.
    standardize
        Solve on the correlation scale and map back, so that lam and the floor have no units.
    """

    lam: float | None

    @abstractmethod
    def dual_part(self, instance: Grouped, target: Matrix) -> Matrix:
        """A U near `target` with ⟨U, X⟩ ≤ penalty(X) for every X that has the required zeros."""

    @abstractmethod
    def proximal_point(self, instance: Grouped, target: Matrix) -> Minimiser:
        """argmin ½‖X − target‖² + penalty(X), with a proved gap."""

    @abstractmethod
    def emptying(self, instance: Grouped) -> float:
        """A well-scaled λ from which on only the diagonal is left."""

    def validate(self) -> None:
        super().validate()
        require_nonnegative(lam=self.lam)

    def group_instance(self, pilot: Pilot, zeros: Mask) -> GroupInstance:
        base, size, floor = self.scaled(pilot)
        lam = self.lam
        chosen: dict[str, Any] = {}
        if lam is None:
            variance = size * float(np.abs(base.matrix.diagonal()).mean())
            lam = chosen["lam"] = pilot.rate("The default lam") * variance
        return base.extended(GroupInstance, floor=floor, zeros=zeros, lam=lam / size, chosen=chosen)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        instance = replace(self, lam=0.0).prepare(pilot)  # type: ignore[call-arg]
        return downward_from(np.array(self.emptying(instance) * self.scaled(pilot)[1]), size)

    def curvature(self, instance: Grouped, point: Point) -> SquaredDistance:
        def minimise(force: Matrix, solution: Matrix) -> Minimiser:
            return self.proximal_point(instance, instance.matrix + force)

        return replace(super().curvature(instance, point), minimise=minimise, entrywise=False)

    def dual_value(self, instance: Grouped, multiplier: Matrix) -> float:
        push = multiplier - self.dual_part(instance, instance.matrix + multiplier)
        pairing = inner(push, instance.matrix + push / 2)
        return instance.floor * float(np.trace(multiplier)) - pairing
