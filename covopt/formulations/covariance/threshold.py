"""Generalised thresholding."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from covopt._utils.arrays import Matrix, inner, relative_asymmetry
from covopt._utils.errors import InputError
from covopt.certification.curvature import Minimiser, SquaredDistance
from covopt.core import registry
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance
from covopt.core.parameters import entrywise, require_nonnegative
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.covariance.rules import Rule, RuleName, rule_for
from covopt.formulations.floor import covariance_scale
from covopt.formulations.precision.levels import downward_from
from covopt.pilots.pairs import pair_counts


@dataclass(frozen=True, eq=False, kw_only=True)
class RuleInstance(Instance):
    """`rule` is for the matrix as a flat vector, with the level zero on the diagonal."""

    rule: Rule


@registry.problems.register("threshold")
@dataclass(frozen=True, eq=False)
class Threshold(BoundedProblem[RuleInstance]):
    """A sparse covariance matrix, by thresholding each entry. It need not be semidefinite.

        minimise    ½‖X − A‖² + Σ penalty(Xᵢⱼ; lᵢⱼ)   over i ≠ j, both triangles

        lᵢⱼ = λ√(AᵢᵢAⱼⱼ)   correlation level (Fan, Liao and Mincheva 2013)
              λ√θᵢⱼ        adaptive level; θᵢⱼ is the variance of the product of the centred
                           columns i and j (Cai and Liu 2011)
              λ            universal level, in the units of A (Bickel and Levina 2008)

    The first two are solved on the correlation scale. Rothman, Levina and Zhu (2009).

    Parameters
    ----------
    lam
        λ: a number, or a symmetric matrix whose diagonal is ignored. Default: multiplier times
        √(log p / n), and times the mean variance at the universal level.
    rule
        All set the entries within the level to zero. "soft" shrinks the rest by the level, "hard"
        keeps them, and the others lie between. All but "hard" can take constraints.
    level
        How the level varies from entry to entry. "adaptive" needs the observations.
    multiplier
        The constant in the default λ; it has no effect if lam is given.
    exponent
        The η of the adaptive lasso, whose penalty is l·min((l/|Aᵢⱼ|)^η, 10⁴)·|Xᵢⱼ|.
    """

    lam: float | Matrix | None = None
    rule: RuleName = "soft"
    level: Literal["correlation", "adaptive", "universal"] = "correlation"
    multiplier: float = 2.0
    exponent: float = 1.0

    @property
    def takes_tilt(self) -> bool:  # type: ignore[override]
        return self.rule != "hard"

    def validate(self) -> None:
        require_nonnegative(lam=self.lam, multiplier=self.multiplier, exponent=self.exponent)

    @property
    def reads_observations(self) -> bool:
        return self.level == "adaptive"

    def _scaled(self, pilot: Pilot) -> tuple[Instance, Matrix | float]:
        """The well-scaled data, and the levels there at λ = 1."""
        base, size = covariance_scale(pilot, standardize=self.level != "universal")
        return base, _product_deviations(pilot) if self.level == "adaptive" else 1 / size

    def grid(self, pilot: Pilot, size: int) -> Sequence[float]:
        base, unit = self._scaled(pilot)
        entering = np.abs(np.triu(base.matrix, 1)) / np.where(unit > 0, unit, np.inf)
        return downward_from(entering, size)

    def prepare(self, pilot: Pilot) -> RuleInstance:
        base, unit = self._scaled(pilot)
        lam = self.lam
        chosen: dict[str, Any] = {}
        if lam is None:
            lam = self.multiplier * pilot.rate("The default lam")
            if self.level == "universal":
                lam *= float(np.abs(pilot.matrix.diagonal()).mean())
            chosen["lam"] = lam
        levels = entrywise(lam, pilot.labels, "lam") * unit
        np.fill_diagonal(levels, 0.0)
        rule = rule_for(self.rule, base.matrix.ravel(), levels.ravel(), self.exponent)
        return base.extended(RuleInstance, rule=rule, chosen=chosen)

    def declare(self, instance: RuleInstance) -> Declaration:
        import cvxpy as cp

        X = cp.Variable((instance.p, instance.p), symmetric=True)
        return Declaration(X, instance.rule.declare(cp.vec(X, order="C")))

    def objective(self, instance: RuleInstance, solution: Matrix) -> float:
        return instance.rule.objective(solution.ravel())

    def infeasibility(self, instance: RuleInstance, solution: Matrix) -> float:
        return relative_asymmetry(solution, self.variable_scales(instance, solution))

    def lower_bound(self, instance: RuleInstance, point: Point) -> float:
        """A tilt t only moves the entries: ½(x − z)² + tx = ½(x − (z − t))² + t(z − t/2)."""
        rule = instance.rule
        if not point.tilt:
            return rule.lower_bound()
        t = np.ravel(point.tilt.matrix)
        moved = replace(rule, z=rule.z - t)
        return moved.lower_bound() + inner(t, rule.z - t / 2) + point.tilt.constant

    def curvature(self, instance: RuleInstance, point: Point) -> SquaredDistance | None:
        rule, shape = instance.rule, instance.matrix.shape

        def minimise(force: Matrix, solution: Matrix) -> Minimiser:
            return Minimiser(replace(rule, z=rule.z + force.ravel()).minimiser().reshape(shape))

        if not rule.modulus:
            return None
        levels = rule.level.reshape(shape)
        return SquaredDistance(
            target=instance.matrix, minimise=minimise, levels=levels, modulus=rule.modulus
        )

    def interpret(self, instance: RuleInstance, solution: Matrix, point: Point) -> Reading:
        notes = []
        if self.rule == "hard":
            notes.append("The hard rule is not convex; it is minimised exactly, entry by entry.")
        elif self.rule in ("scad", "mcp") and not self.constraints:
            notes.append(
                f"The {self.rule.upper()} penalty is not convex, though its sum with the fit is; "
                "that is minimised exactly, entry by entry."
            )
        if instance.p > 1 and not np.triu(solution, 1).any():
            notes.append("Only the diagonal is left; a smaller lam would keep some pairs.")
        return Reading(solution, tuple(notes))


def _product_deviations(pilot: Pilot) -> Matrix:
    """√θ on the correlation scale, each pair over the rows that it shares."""
    if pilot.table is None:
        raise InputError(
            "The adaptive level needs the observations, not only a matrix. Pass the table, or use "
            "level='correlation'."
        )
    values, counts = pilot.table.values, pair_counts(pilot.table)
    scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    squares = scores**2
    variances = squares.T @ squares / counts - (scores.T @ scores / counts) ** 2
    return np.asarray(np.sqrt(np.maximum(variances, 0)))
