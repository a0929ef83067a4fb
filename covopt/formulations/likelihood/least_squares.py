"""The least-squares estimator of a linear covariance model."""

from dataclasses import dataclass, replace

import numpy as np

from covopt._utils.arrays import Matrix, inner, is_positive_definite, relative_size, symmetric_part
from covopt._utils.errors import InputError
from covopt.certification.curvature import Minimiser, SquaredDistance
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance, given_scale
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Reading
from covopt.formulations.likelihood.base import Structured
from covopt.formulations.likelihood.means import Mean
from covopt.structures.likelihood import CEILING
from covopt.structures.projection import Projection


@dataclass(frozen=True, eq=False, kw_only=True)
class ProjectionInstance(Instance):
    """`matrix` is the well-scaled target. `projection` and `mean` are in the user's units."""

    projection: Projection
    mean: Mean


@registry.problems.register("least-squares")
@dataclass(frozen=True, eq=False)
class LeastSquares(Structured, BoundedProblem[ProjectionInstance]):
    """The matrix of a linear covariance model that is nearest to S. It may be indefinite.

        minimise    ½‖Σ − cS‖²   (Frobenius norm, in the units of the data)
        subject to  Σ = G₀ + Σ vᵢGᵢ

    Parameters
    ----------
    unbiased
        Take c = n / (n − k) for k estimated mean vectors, as Anderson (1970) did, and not c = 1.
        Bounds on the parameters bring some bias back.
    """

    unbiased: bool = False

    takes_tilt = True

    def prepare(self, pilot: Pilot) -> ProjectionInstance:
        structure, mean = self.structure.matched(pilot.labels), self.mean_model(pilot)
        factor = 1.0
        if self.unbiased:
            n = pilot.sample_size("The unbiased estimator")
            if n <= len(mean.groups):
                raise InputError("The unbiased estimator needs more rows than groups.")
            factor = n / (n - len(mean.groups))
        base, size = given_scale(Pilot(factor * mean.within), "covariance", degree=2)
        projection = Projection(structure, np.full(pilot.p, 1 / size))
        return base.extended(
            ProjectionInstance,
            pilot=pilot,
            notes=self.matching_notes(pilot),
            projection=projection,
            mean=mean,
        )

    def declare(self, instance: ProjectionInstance) -> Declaration:
        import cvxpy as cp

        structure, upper = instance.projection.structure, np.triu_indices(instance.p)
        sizes = structure.norms(np.eye(instance.p))
        generators = np.array([structure.combine(v)[upper] for v in np.diag(1 / sizes)])
        parameters = cp.Variable(structure.size)
        covariance = cp.Variable((instance.p, instance.p), symmetric=True)
        fixed = (structure.offset / instance.units.solution)[upper]
        constraints = {"model": covariance[upper] == fixed + parameters @ generators}
        if structure.nonnegative.any():
            constraints["nonnegative"] = parameters[np.flatnonzero(structure.nonnegative)] >= 0
        return Declaration(
            covariance, cp.sum_squares(covariance - instance.matrix) / 2, constraints
        )

    def restore(self, instance: ProjectionInstance, solution: Matrix) -> Matrix:
        return instance.projection.onto_model(solution, instance.units.solution)

    def objective(self, instance: ProjectionInstance, solution: Matrix) -> float:
        return inner(solution - instance.matrix, solution - instance.matrix) / 2

    def infeasibility(self, instance: ProjectionInstance, solution: Matrix) -> float:
        astray = self.restore(instance, solution) - solution
        return relative_size(astray, self.variable_scales(instance, solution))

    def lower_bound(self, instance: ProjectionInstance, point: Point) -> float:
        """⟨Y, G₀⟩ − ⟨U, cS⟩ − ½‖U‖² for U = Y − tilt near Σ − cS, and Y in the dual cone."""
        projection, size = instance.projection, instance.units.solution
        gradient = symmetric_part(point.solution) - instance.matrix + point.tilt.matrix
        dual = _in_dual_cone(instance, gradient, point.solution)
        slope = dual - point.tilt.matrix
        level = inner(dual, projection.structure.offset / size) + point.tilt.constant
        return level - inner(slope, instance.matrix + slope / 2)

    def curvature(self, instance: ProjectionInstance, point: Point) -> SquaredDistance:
        projection, size = instance.projection, instance.units.solution
        structure = projection.structure

        def minimise(force: Matrix, solution: Matrix) -> Minimiser:
            gradient = solution - instance.matrix - force
            dual = _in_dual_cone(instance, gradient, solution)
            products = structure.adjoint(dual) * projection.on_bounds(solution * size)
            slack = abs(float(products @ projection.read(solution * size))) / float(size)
            return Minimiser(solution, inner(gradient - dual, gradient - dual) / 2 + slack)

        levels = np.where(structure.free_entries() | (structure.offset != 0), 0.0, np.inf)
        return SquaredDistance(
            target=instance.matrix, minimise=minimise, levels=levels, entrywise=False
        )

    def qualify(
        self, instance: ProjectionInstance, point: Point, certificate: Certificate
    ) -> Certificate:
        return replace(certificate, conditional_on=instance.mean.condition)

    def interpret(self, instance: ProjectionInstance, solution: Matrix, point: Point) -> Reading:
        structure, estimates = instance.projection.structure, instance.projection.read(solution)
        definite = is_positive_definite(solution)
        details = {
            "parameters": dict(zip(structure.parameter_names(), estimates.tolist(), strict=True)),
            "positive_definite": definite,
            "inside_delta2s": definite
            and is_positive_definite(CEILING * instance.mean.within - solution),
            **structure.describe(estimates),
        }
        note = "The estimate is not positive definite. Mle gives one that is."
        return Reading(solution, () if definite else (note,), details)


def _in_dual_cone(instance: ProjectionInstance, gradient: Matrix, solution: Matrix) -> Matrix:
    """A Y near the gradient with ⟨Y, Σ − G₀⟩ ≥ 0 on the whole model."""
    projection = instance.projection
    slack, dual = projection.on_bounds(solution * instance.units.solution), gradient
    for _ in range(2):  # the second pass removes the rounding of the first
        excess = projection.dual_excess(projection.structure.adjoint(dual), slack)
        dual = dual - projection.dual_with(excess)
    return dual
