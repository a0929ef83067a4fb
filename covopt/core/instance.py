"""A problem's data on a scale that suits solvers, and the way back to the user's units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from covopt._utils.arrays import EPS, Array, Matrix, Vector, largest
from covopt.core.pilot import Pilot

Target: TypeAlias = Literal["covariance", "precision"]
Extended = TypeVar("Extended", bound="Instance")
Scale = TypeVar("Scale", float, Array)


@dataclass(frozen=True, eq=False)
class Units:
    """The factors that turn well-scaled quantities into the user's, entry by entry.

    The user's objective is `objective`·(well-scaled objective) + `shift`. `dual` is the factor
    for the multipliers of the problem's own constraints.

    Where the columns could not be evened out, `spreads` has each one's well-scaled standard
    deviation. `least_objective` is the objective's natural size for the least variable or weight,
    and infinite if that is not known. `is_assumed` says that the problem did not choose its scale.
    """

    solution: Matrix | float = 1.0
    objective: float = 1.0
    shift: float = 0.0
    dual: Matrix | float = 1.0
    spreads: Vector | float = 1.0
    least_objective: float = 1.0
    is_assumed: bool = False

    def entry_sizes(self) -> Matrix:
        """The natural size of each entry of the well-scaled solution."""
        return np.outer(self.spreads, self.spreads)


@dataclass(frozen=True, eq=False, kw_only=True)
class Instance:
    """What a problem is solved on. Problems subclass it to add their own arrays.

    `matrix` is the well-scaled pilot. `chosen` holds the parameters that were left to the data.
    """

    pilot: Pilot
    matrix: Matrix
    units: Units = field(default_factory=Units)
    chosen: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # The terms of the problems that were compiled on it.
    compiled: dict[int, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "compiled": {}}

    @property
    def p(self) -> int:
        return len(self.matrix)

    def extended(self, kind: type[Extended], **fields: Any) -> Extended:
        """The same data as a subclass, with its further or changed fields."""
        own = {name: value for name, value in vars(self).items() if name != "compiled"}
        return kind(**{**own, **fields})


def deviations_of(solution: Matrix, data: Matrix, target: Target) -> Vector:
    """√|Xᵢᵢ|. Where that is zero, the variance in `data` stands in, inverted for a precision."""
    variances, diagonal = np.abs(data.diagonal()), np.abs(solution.diagonal())
    variances = np.where(variances > 0, variances, variances.max() or 1.0)
    natural = variances if target == "covariance" else 1 / variances
    return np.sqrt(np.where(diagonal > 64 * EPS * natural, diagonal, natural))


def correlation_scale(pilot: Pilot, target: Target) -> Instance:
    """R = D⁻¹AD⁻¹, with a covariance mapped back as DXD and a precision as D⁻¹XD⁻¹."""
    deviations = pilot.deviations()
    if (pilot.matrix.diagonal() == 1).all():
        return Instance(pilot=pilot, matrix=pilot.matrix)
    scale = np.outer(deviations, deviations)
    np.fill_diagonal(scale, pilot.matrix.diagonal())
    return Instance(
        pilot=pilot,
        matrix=pilot.matrix / scale,
        units=Units(solution=scale if target == "covariance" else 1 / scale),
        notes=("Solved on the correlation scale, to which the parameters and objective refer.",),
    )


def power_of_two(size: Scale) -> Scale:
    """The nearest power of two: scaling by it loses no digit."""
    result: Scale = np.exp2(np.round(np.log2(size)))
    return result


def given_scale(pilot: Pilot, target: Target, degree: int) -> tuple[Instance, float]:
    """A/c and the one size c, for a problem that changes if its columns are rescaled apart.

    `degree` is that of the objective in the solution. Constraints count as having the solution's
    units for a covariance, and none for a precision.
    """
    size = float(np.abs(pilot.matrix.diagonal()).mean()) or largest(pilot.matrix) or 1.0
    size = float(power_of_two(size))
    factor = size if target == "covariance" else 1 / size
    objective = factor**degree
    dual = objective / size if target == "covariance" else objective
    units = Units(solution=factor, objective=objective, dual=dual)
    variances = np.abs(pilot.matrix.diagonal()) / size
    if target == "covariance" and variances.any():
        least = min(float(variances[variances > 0].min()), 1.0)
        spreads = np.sqrt(np.clip(variances, least, 1.0))
        units = replace(units, spreads=spreads, least_objective=max(least**degree, 1e-200))
    return Instance(pilot=pilot, matrix=pilot.matrix / size, units=units), size
