"""The unrestricted Gaussian likelihood of a linear covariance model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector
from covopt._utils.errors import InputError, NoSolutionError
from covopt._utils.phrases import columns_named, counted, listing
from covopt.certification.judging import declared_minimum
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.parameters import columnwise, require_count
from covopt.core.pilot import Pilot
from covopt.core.problem import Point, Reading
from covopt.formulations.likelihood.base import LikelihoodInstance, LikelihoodProblem
from covopt.formulations.likelihood.definite import noise_floor
from covopt.formulations.likelihood.inference import read_fit
from covopt.formulations.likelihood.means import Mean, polynomial, with_design
from covopt.formulations.likelihood.quadratic import quadratic_model
from covopt.formulations.likelihood.scope import (
    global_bound,
    graded_by,
    priced_tilt,
    reaches,
    with_global_bound,
)
from covopt.structures.whitened import WhitenedModel


@dataclass(frozen=True, eq=False)
class Optimum:
    """A local optimum, and how many starts led to it."""

    objective: float
    parameters: Vector
    starts: int


@dataclass(frozen=True, eq=False)
class Summit(Point):
    """A point with the record of the search for it.

    `path` holds F along the climb. The hint "witness" is a well-scaled matrix with a multiplier of
    Σ ⪯ 2S, from which to draw a second global bound.
    """

    path: tuple[float, ...] = ()
    optima: tuple[Optimum, ...] = ()
    starts: int = 1


@registry.problems.register("mle")
@dataclass(frozen=True, eq=False)
class Mle(LikelihoodProblem):
    """Gaussian maximum likelihood for a linear covariance model.

        minimise    F = log det Σ + tr(Σ⁻¹S) − log det S − p      (the deviance is n F)
        subject to  Σ = G₀ + Σ vᵢGᵢ ≻ 0

    F is convex only on Δ2S = {Σ ⪯ 2S} (Zwiernik, Uhler and Richards 2017). The scope is "global"
    if a half-space around the model proves that no Σ is better. Otherwise the answer is the best
    from several starts, with the scope "delta2s" inside that region and "local" outside it.

    Parameters
    ----------
    starts
        How many starts to climb from, unless a proof of global optimality ends the search sooner.
    initial
        The first start: a matrix whose nearest in the model is positive definite. Default: least
        squares, shrunk as far as needed.
    times
        One time a variable, such as 8,10,12,14. The mean is then a polynomial in time (a growth
        curve), with its own coefficients in each group, fitted by GLS.
    degree
        The degree of that polynomial. Default: 1.
    design
        In place of times: any design for the mean, with one row a variable and one column a term.
    """

    starts: int = 20
    initial: Matrix | None = field(default=None, kw_only=True)
    times: list[float] | Vector | None = field(default=None, kw_only=True)
    degree: int | None = field(default=None, kw_only=True)
    design: Mapping[str, Any] | Matrix | None = field(default=None, kw_only=True)

    def validate(self) -> None:
        require_count(starts=self.starts)
        require_count(0, degree=self.degree or 0)
        if (self.times is not None) + (self.design is not None) + (self.mean == "zero") > 1:
            raise InputError("Give only one of times, design and mean='zero'.")
        if self.degree is not None and self.times is None:
            raise InputError("degree is that of a polynomial in time, so it needs times.")

    @property
    def reads_observations(self) -> bool:
        return super().reads_observations or self.times is not None or self.design is not None

    def mean_model(self, pilot: Pilot) -> Mean:
        mean = super().mean_model(pilot)
        if self.times is not None:
            times = columnwise(self.times, pilot.labels, "times")
            return with_design(
                mean, pilot, polynomial(times, 1 if self.degree is None else self.degree)
            )
        return mean if self.design is None else with_design(mean, pilot, self.design)

    def declare(self, instance: LikelihoodInstance) -> Declaration:
        return quadratic_model(instance, WhitenedModel(instance.structure, instance.centre))[0]

    def lower_bound(self, instance: LikelihoodInstance, point: Point) -> float:
        """The half-space bound over the whole model, from the point and from its witness."""
        bound = global_bound(instance, instance.position(point.solution), tilt=point.tilt)
        if "witness" in point.hints and instance.mean.design is None:
            matrix, multiplier = point.hints["witness"]
            bound = max(bound, global_bound(instance, instance.position(matrix), multiplier))
        return bound

    def qualify(
        self, instance: LikelihoodInstance, point: Point, certificate: Certificate
    ) -> Certificate:
        """The widest scope in which the point is shown to be optimal."""
        position, is_bound = instance.position(point.solution), certificate.kind == "bound"
        if position is None or not np.isfinite(certificate.objective):
            return replace(certificate, scope="local")
        # A bound that knows nothing of the added constraints still holds with them.
        bound = certificate.lower_bound if is_bound else self.lower_bound(instance, point)
        certificate = with_global_bound(self, instance, certificate, bound)
        if reaches(certificate.global_lower_bound, certificate.objective, certificate.tol):
            return certificate
        inside = instance.model is not None and position.inside_delta2s
        if not is_bound:
            return replace(certificate, scope="delta2s" if inside else "local")
        if inside:
            tilt = priced_tilt(self, instance, point, certificate)
            half_space, shift = instance.half_space(position, tilt=tilt)
            return graded_by(certificate, shift + half_space.delta2s_bound(), scope="delta2s")
        nearby, residual = -np.inf, 0.0
        if not self.constraints:
            nearby = position.value - position.newton_decrease()
        else:
            nearby, residual, *_ = declared_minimum(self, instance, point)
        residual = max(residual, certificate.infeasibility)
        return graded_by(
            certificate, nearby, scope="local", kind="residual", infeasibility=residual
        )

    def refute(self, instance: LikelihoodInstance, ray: Array) -> None:
        """The ray is a Σ of the model that has become singular only where S is singular too."""
        if self.constraints or instance.model is not None:
            return
        values, vectors = np.linalg.eigh(ray)
        null = vectors[:, values < 1e-9 * values[-1]]
        if not null.size or np.abs(null.T @ instance.matrix @ null).max() > 1e-9:
            return
        rank = np.count_nonzero(np.linalg.eigvalsh(instance.matrix) > noise_floor(instance.matrix))
        columns = [
            instance.pilot.labels[j] for j in np.flatnonzero(np.abs(null).max(axis=1) > 1e-3)
        ]
        raise NoSolutionError(
            f"The maximum likelihood estimate does not exist: S has rank {rank} of {instance.p}, "
            f"and the likelihood of the {self.structure.name} model grows without limit as Σ "
            f"becomes singular in {columns_named(columns)}. It needs more rows or a smaller model.",
            columns=columns,
        )

    def interpret(self, instance: LikelihoodInstance, solution: Matrix, point: Point) -> Reading:
        reading = read_fit(instance, solution, restricted=bool(self.constraints))
        if not isinstance(point, Summit):
            return reading
        optima = [_described(optimum, instance) for optimum in point.optima]
        details = {**reading.details, "starts": point.starts, "optima": optima, "path": point.path}
        notes = reading.notes
        if len(optima) > 1:
            key = "deviance" if "deviance" in optima[0] else "objective"
            found = listing(f"{optimum[key]:.7g} ({optimum['starts']})" for optimum in optima)
            notes += (
                f"The likelihood has several maxima, and this is the best from "
                f"{counted(point.starts, 'start')}. Their {key}s, with how often each was reached: "
                f"{found}.",
            )
            if optima[0]["starts"] == 1:
                notes += ("Only one start reached the best, so more starts may find a better one.",)
        return Reading(solution, notes, details)


def _described(optimum: Optimum, instance: LikelihoodInstance) -> dict[str, Any]:
    record, n = dict(vars(optimum)), instance.pilot.n
    if n is not None and instance.model is not None:
        record["deviance"] = n * optimum.objective
    return record | {"parameters": optimum.parameters.tolist()}
