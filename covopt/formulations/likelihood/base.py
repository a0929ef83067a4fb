"""What the estimators for a linear covariance model share."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from covopt._utils.arrays import Array, Matrix, largest
from covopt._utils.errors import InputError
from covopt._utils.phrases import listing
from covopt.core.instance import Instance, Units, power_of_two
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, SmoothProblem
from covopt.core.table import is_unlabelled
from covopt.core.tilt import NO_TILT, Tilt
from covopt.formulations.likelihood.definite import is_definite, noise_floor
from covopt.formulations.likelihood.means import Mean, free_mean
from covopt.structures import Structure, likelihood
from covopt.structures.halfspace import HalfSpace
from covopt.structures.projection import Projection
from covopt.structures.surface import Position, Surface
from covopt.structures.whitened import WhitenedModel


@dataclass(frozen=True, eq=False)
class Structured(Estimator):
    """An estimator for a linear covariance model.

    Parameters
    ----------
    structure
        The linear model.
    mean
        Estimate the mean from the sample, or take it as known to be zero.
    groups
        One label a row, for a separate mean in each group. On the command line and in a problem
        file: the name of a column of the data file.
    """

    structure: Structure
    mean: Literal["sample", "zero"] = field(default="sample", kw_only=True)
    groups: str | Array | None = field(default=None, kw_only=True)

    def matching_notes(self, pilot: Pilot) -> tuple[str, ...]:
        """A word of warning if the structure names its variables and the data do not."""
        own = self.structure.labels
        if not is_unlabelled(pilot.labels) or set(map(str, own)) == set(map(str, pilot.labels)):
            return ()
        return (f"The columns have no labels, so they were taken to be {listing(own)}, in turn.",)

    @property
    def reads_observations(self) -> bool:
        return self.mean == "zero" or self.groups is not None

    def mean_model(self, pilot: Pilot) -> Mean:
        return free_mean(pilot, self.mean == "zero", self.groups)


@dataclass(frozen=True, eq=False, kw_only=True)
class LikelihoodInstance(Instance):
    """The likelihood in the user's units, and the point at which `declare` expands it.

    `model` is whitened by the scatter about the free means, and None if that is singular.
    """

    structure: Structure
    mean: Mean
    surface: Surface
    model: WhitenedModel | None
    centre: Matrix

    def position(self, solution: Matrix) -> Position | None:
        """The position of a well-scaled matrix; None unless it is positive definite."""
        return self.surface.of(solution * self.units.solution)

    def half_space(
        self, position: Position, multiplier: Any = 0.0, tilt: Tilt = NO_TILT
    ) -> tuple[HalfSpace, float]:
        """The model's half-space with about the normal ∇F + Z, and what to add to its bounds.

        That is zero unless the mean has a design, about which S is larger than about free means.
        """
        model, shift = self.model, 0.0
        if model is None:
            raise TypeError("A singular S cannot whiten.")
        if self.mean.design is not None:
            model = WhitenedModel(self.structure, position.scatter)
            shift = model.log_det - self.surface.baseline
        gradient = likelihood.gradient(model.root.T @ position.precision @ model.root)
        slack = model.projection.on_bounds(position.covariance)
        tilt = Tilt(tilt.matrix / self.units.solution, tilt.constant) if tilt else tilt
        return model.half_space(gradient + multiplier, slack, tilt), shift


class LikelihoodProblem(Structured, SmoothProblem[LikelihoodInstance]):
    """Minimise F over the model. Where S is singular, log det Diag(S) stands in for log det S."""

    takes_tilt = True
    arrays = 35

    def prepare(self, pilot: Pilot) -> LikelihoodInstance:
        structure, mean = self.structure.matched(pilot.labels), self.mean_model(pilot)
        pilot.deviations()  # refuses variances that are not positive
        variances = mean.within.diagonal()
        deviations = power_of_two(np.sqrt(variances))
        scale = np.outer(deviations, deviations)
        matrix = mean.within / scale
        if model := WhitenedModel(structure, mean.within) if is_definite(matrix) else None:
            surface = Surface(model.projection, mean.scatter, model.log_det)
        else:
            self.check_singular(matrix, pilot)
            projection = Projection(structure, 1 / variances)
            surface = Surface(projection, mean.scatter, float(np.log(variances).sum()))
        return LikelihoodInstance(
            pilot=pilot,
            matrix=matrix,
            units=Units(solution=scale),
            notes=self.matching_notes(pilot),
            structure=structure,
            mean=mean,
            surface=surface,
            model=model,
            centre=mean.within if model else np.diag(variances),
        )

    def check_singular(self, matrix: Matrix, pilot: Pilot) -> None:
        """Refuse a well-scaled S that is not positive definite, if the problem cannot use it."""
        if (least := np.linalg.eigvalsh(matrix)[0]) < -max(noise_floor(matrix), 1e-10):
            raise InputError(
                f"The pilot has a negative eigenvalue (about {least:.2g} on the correlation "
                "scale), so it has no likelihood. Repair it first, with NearestPsd."
            )

    def least_nonzeros(self, instance: LikelihoodInstance) -> float:
        """The whitened generators are dense."""
        return (10.0 + instance.structure.size) * instance.p**2

    def start(self, instance: LikelihoodInstance) -> Matrix:
        return instance.centre / instance.units.solution

    def expanded_at(self, instance: LikelihoodInstance, solution: Matrix) -> LikelihoodInstance:
        return replace(instance, centre=solution * instance.units.solution)

    def restore(self, instance: LikelihoodInstance, solution: Matrix) -> Matrix:
        return instance.surface.projection.onto_model(solution, instance.units.solution)

    def objective(self, instance: LikelihoodInstance, solution: Matrix) -> float:
        position = instance.position(solution)
        return position.value if position else np.inf

    def infeasibility(self, instance: LikelihoodInstance, solution: Matrix) -> float:
        return largest(self.restore(instance, solution) - solution)
