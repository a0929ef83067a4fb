"""The Gaussian likelihood of a linear covariance model, on the region where it is convex."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from covopt._utils.arrays import Array, Matrix
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import columns_named
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading
from covopt.formulations.likelihood.base import LikelihoodInstance, LikelihoodProblem
from covopt.formulations.likelihood.definite import require_definite
from covopt.formulations.likelihood.inference import read_fit
from covopt.formulations.likelihood.quadratic import quadratic_model
from covopt.formulations.likelihood.scope import global_bound, priced_tilt, with_global_bound
from covopt.structures.likelihood import CEILING
from covopt.structures.whitened import WhitenedModel

# An eigenvalue of X this close to 2 counts as on the boundary.
BOUNDARY_WIDTH = 1e-5
BOUNDARY_NOTE = "The boundary Σ ⪯ 2S is active: the unrestricted optimum lies outside it."


@registry.problems.register("mle-delta2s")
@dataclass(frozen=True, eq=False)
class MleDelta2S(LikelihoodProblem):
    """Gaussian maximum likelihood for a linear covariance model, restricted to Σ ⪯ 2S.

        minimise    F = log det Σ + tr(Σ⁻¹S) − log det S − p      (the deviance is n F)
        subject to  Σ = G₀ + Σ vᵢGᵢ,   0 ≺ Σ ⪯ 2S

    F is convex on that region, called Δ2S (Zwiernik, Uhler and Richards 2017). The certificate's
    scope is "delta2s": a better fit may lie outside, and as a rule does if the boundary is active.
    Its `global_lower_bound` says how much better at most.
    """

    def check_singular(self, matrix: Matrix, pilot: Pilot) -> None:
        require_definite(matrix, pilot)

    def declare(self, instance: LikelihoodInstance) -> Declaration:
        declaration, whitened = quadratic_model(instance, whitened_model(instance))
        ceiling = whitened << CEILING * np.eye(instance.p)
        return replace(declaration, constraints={**declaration.constraints, "ceiling": ceiling})

    def infeasibility(self, instance: LikelihoodInstance, solution: Matrix) -> float:
        above = _excess(instance, solution * instance.units.solution)
        return max(above, super().infeasibility(instance, solution))

    def lower_bound(self, instance: LikelihoodInstance, point: Point) -> float:
        """The Fenchel bound at Y = ∇F + Z, with Z the multiplier of the ceiling."""
        if (position := instance.position(point.solution)) is None:
            return 0.0
        half_space, _ = instance.half_space(position, point.duals.get("ceiling", 0.0), point.tilt)
        return half_space.delta2s_bound()

    def refute(self, instance: LikelihoodInstance, ray: Array) -> None:
        model = whitened_model(instance)
        if not model.is_separated_by(ray):
            return
        # The ray's weight on each variance says which columns the conflict lies in.
        unwhiten = model.inverse_root / np.sqrt(model.projection.weights)
        weights = np.abs(unwhiten.T @ ray @ unwhiten).max(axis=0)
        columns = [instance.pilot.labels[j] for j in np.flatnonzero(weights > 0.1 * weights.max())]
        raise NoSolutionError(
            f"No matrix of the {self.structure.name} model satisfies 0 ≺ Σ ⪯ 2S; the conflict "
            f"involves {columns_named(columns)}. If the model fixes entries, check that they are "
            "in the units of the data. Mle looks beyond that region.",
            columns=columns,
        )

    def qualify(
        self, instance: LikelihoodInstance, point: Point, certificate: Certificate
    ) -> Certificate:
        position, tilt = (
            instance.position(point.solution),
            priced_tilt(self, instance, point, certificate),
        )
        bound = global_bound(instance, position, point.duals.get("ceiling", 0.0), tilt)
        return replace(with_global_bound(self, instance, certificate, bound), scope="delta2s")

    def interpret(self, instance: LikelihoodInstance, solution: Matrix, point: Point) -> Reading:
        active = _excess(instance, solution) > -BOUNDARY_WIDTH
        reading = read_fit(instance, solution, restricted=active or bool(self.constraints))
        notes = (BOUNDARY_NOTE, *reading.notes) if active else reading.notes
        return Reading(solution, notes, {**reading.details, "boundary_active": active})


def whitened_model(instance: LikelihoodInstance) -> WhitenedModel:
    """`MleDelta2S.prepare` has made sure that there is one."""
    return cast(WhitenedModel, instance.model)


def _excess(instance: LikelihoodInstance, covariance: Matrix) -> float:
    """By how much the largest eigenvalue of X exceeds 2."""
    return float(np.linalg.eigvalsh(whitened_model(instance).whiten(covariance))[-1]) - CEILING
