"""The Gaussian likelihood of a linear covariance model, on the region where it is convex."""

from dataclasses import dataclass, replace

import numpy as np

from covopt.core import registry
from covopt.core.arrays import Array, Matrix, largest, rounding_level, symmetric_part
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.errors import NoSolutionError
from covopt.core.instance import Instance, Units, power_of_two
from covopt.core.phrases import columns_named
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading, SmoothProblem
from covopt.structures import Structure, likelihood
from covopt.structures.likelihood import CEILING
from covopt.structures.whitened import WhitenedModel

# An eigenvalue of X this close to 2 counts as on the boundary.
_BOUNDARY_WIDTH = 1e-5


@dataclass(frozen=True, eq=False, kw_only=True)
class LikelihoodInstance(Instance):
    """The whitened model, and the whitened point at which `declare` expands the objective."""

    model: WhitenedModel
    centre: Matrix

    def whiten(self, solution: Matrix) -> Matrix:
        return self.model.whiten(solution * self.units.solution)


@registry.problems.register("mle-delta2s")
@dataclass(frozen=True, eq=False)
class MleDelta2S(SmoothProblem[LikelihoodInstance]):
    """Gaussian maximum likelihood for a linear covariance model, restricted to Σ ⪯ 2S.

        minimise    F = log det Σ + tr(Σ⁻¹S) − log det S − p      (the deviance is n F)
        subject to  Σ = G₀ + Σ vᵢGᵢ,   0 ≺ Σ ⪯ 2S

    F is convex on that region, called Δ2S (Zwiernik, Uhler and Richards 2017). The certificate's
    scope is "delta2s": a better fit may lie outside, and as a rule does if the boundary is active.

    Parameters
    ----------
    structure
        The linear model.
    """

    structure: Structure

    def prepare(self, pilot: Pilot) -> LikelihoodInstance:
        structure = self.structure.matched(pilot.labels)
        deviations = power_of_two(pilot.deviations())
        scale = np.outer(deviations, deviations)
        matrix = pilot.matrix / scale
        _require_definite(matrix, pilot)
        return LikelihoodInstance(
            pilot=pilot,
            matrix=matrix,
            units=Units(solution=scale),
            model=WhitenedModel(structure, pilot.matrix),
            centre=np.eye(pilot.p),
        )

    def start(self, instance: LikelihoodInstance) -> Matrix:
        return instance.matrix

    def expanded_at(self, instance: LikelihoodInstance, solution: Matrix) -> LikelihoodInstance:
        return replace(instance, centre=instance.whiten(solution))

    def declare(self, instance: LikelihoodInstance) -> Declaration:
        """F's second-order model at `instance.centre`, in orthonormal coordinates of the model."""
        import cvxpy as cp

        p, root = instance.p, instance.model.root
        origin, directions = _orthonormal_frame(instance.model, instance.centre)
        step = cp.Variable(len(directions))

        def along(matrices: Array) -> cp.Expression:
            return cp.reshape(step @ matrices.reshape(len(matrices), -1), (p, p), order="C")

        whitened = origin + along(directions)
        scaled_root = root / np.sqrt(np.diag(instance.units.solution))[:, None]
        in_model = scaled_root @ origin @ scaled_root.T + along(
            scaled_root @ directions @ scaled_root.T
        )
        constant, slope, factor = _quadratic_model(instance.centre, origin, directions)
        covariance, upper = cp.Variable((p, p), symmetric=True), np.triu_indices(p)
        return Declaration(
            covariance,
            constant + slope @ step + cp.sum_squares(factor @ step) / 2,
            {
                "model": covariance[upper] == in_model[upper],
                "ceiling": whitened << CEILING * np.eye(p),
                "definite": whitened >> 0,
            },
        )

    def restore(self, instance: LikelihoodInstance, solution: Matrix) -> Matrix:
        """The nearest matrix of the model, so that its zeros and equal entries are exact."""
        model, scale = instance.model, instance.units.solution
        return model.structure.matrix(model.parameters_of(solution * scale)) / scale

    def objective(self, instance: LikelihoodInstance, solution: Matrix) -> float:
        return likelihood.value(np.linalg.eigvalsh(instance.whiten(solution)))

    def infeasibility(self, instance: LikelihoodInstance, solution: Matrix) -> float:
        above = np.linalg.eigvalsh(instance.whiten(solution))[-1] - CEILING
        return max(float(above), largest(self.restore(instance, solution) - solution))

    def lower_bound(self, instance: LikelihoodInstance, point: Point) -> float:
        """The Fenchel bound at Y = ∇F + Z, with Z the multiplier of the ceiling."""
        if not np.isfinite(self.objective(instance, point.solution)):
            return 0.0
        gradient = likelihood.gradient(np.linalg.inv(instance.whiten(point.solution)))
        dual = symmetric_part(gradient + point.duals.get("ceiling", 0.0))
        return max(0.0, likelihood.delta2s_bound(instance.model, dual))

    def refute(self, instance: LikelihoodInstance, ray: Array) -> None:
        if not likelihood.separates(instance.model, ray):
            return
        # The ray's weight on each variance says which columns the conflict lies in.
        unwhiten = instance.model.inverse_root * instance.pilot.deviations()
        weights = np.abs(unwhiten.T @ ray @ unwhiten).max(axis=0)
        columns = [instance.pilot.labels[j] for j in np.flatnonzero(weights > 0.1 * weights.max())]
        raise NoSolutionError(
            f"No matrix of the {self.structure.name} model satisfies 0 ≺ Σ ⪯ 2S; the conflict "
            f"involves {columns_named(columns)}. If the model fixes entries, check that they are "
            "in the units of the data.",
            columns=columns,
        )

    def qualify(
        self, instance: LikelihoodInstance, point: Point, certificate: Certificate
    ) -> Certificate:
        return replace(certificate, scope="delta2s")

    def interpret(self, instance: LikelihoodInstance, solution: Matrix, point: Point) -> Reading:
        model, n = instance.model, instance.pilot.n
        eigenvalues = np.linalg.eigvalsh(model.whiten(solution))
        active = bool(eigenvalues[-1] > CEILING - _BOUNDARY_WIDTH)
        values = model.parameters_of(solution).tolist()
        details = {
            "parameters": dict(zip(model.structure.parameter_names(), values, strict=True)),
            "boundary_active": active,
        }
        if n is not None:
            details["deviance"] = n * likelihood.value(eigenvalues)
        note = "The boundary Σ ⪯ 2S is active: the unrestricted maximum lies outside it."
        return Reading(solution, (note,) if active else (), details)


def _require_definite(matrix: Matrix, pilot: Pilot) -> None:
    values, vectors = np.linalg.eigh(matrix)
    null = values <= 100 * rounding_level(matrix)
    if null.any():
        involved = np.linalg.norm(vectors[:, null], axis=1) > 1e-6
        columns = [pilot.labels[j] for j in np.flatnonzero(involved)]
        raise NoSolutionError(
            f"The pilot is not positive definite ({np.count_nonzero(~null)} of {pilot.p} "
            "eigenvalues are positive), so no Σ satisfies 0 ≺ Σ ⪯ 2S. It needs more rows than "
            f"columns, and no column that others determine. Involved: {columns_named(columns)}.",
            columns=columns,
        )


def _orthonormal_frame(model: WhitenedModel, centre: Matrix) -> tuple[Matrix, Array]:
    """The whitened model's point nearest to `centre`, and orthonormal matrices that span it."""
    generators = np.array([model.combine(unit).ravel() for unit in np.eye(model.structure.size)])
    rows = np.linalg.qr(generators.T)[0].T
    nearest = model.offset + (rows @ (centre - model.offset).ravel() @ rows).reshape(centre.shape)
    return symmetric_part(nearest), rows.reshape(-1, *centre.shape)


def _quadratic_model(
    centre: Matrix, origin: Matrix, directions: Array
) -> tuple[float, Array, Matrix]:
    """c, b and R such that F(origin + Σ uᵢDᵢ) ≈ c + b·u + ½‖Ru‖², to second order at `centre`."""
    values, vectors = np.linalg.eigh(centre)
    weights = np.sqrt(np.maximum(likelihood.curvature(values), 0))
    gradient = likelihood.gradient(np.linalg.inv(centre)).ravel()
    flat = directions.reshape(len(directions), -1)
    bent = (weights * (vectors.T @ directions @ vectors)).reshape(flat.shape)
    bent_origin = (weights * (vectors.T @ (origin - centre) @ vectors)).ravel()
    constant = gradient @ (origin - centre).ravel() + bent_origin @ bent_origin / 2
    slope = flat @ gradient + bent @ bent_origin
    factor = np.asarray(np.linalg.qr(bent.T, mode="r"))
    return likelihood.value(values) + float(constant), slope, factor
