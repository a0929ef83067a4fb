"""Points of a model from which to climb the likelihood."""

from collections.abc import Iterator

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, Vector, is_positive_definite
from covopt._utils.errors import InputError
from covopt.core.parameters import entrywise
from covopt.core.pilot import Pilot
from covopt.structures.likelihood import CEILING
from covopt.structures.projection import Projection
from covopt.structures.structure import Structure

# The share of the way to the edge of the positive definite cone, or of Δ2S, that a start may go.
_BOLDNESS = 0.9


def shrinkage_start(structure: Structure, pilot: Pilot, target: Matrix | None = None) -> Matrix:
    """The least-squares fit on the correlation scale, shrunk toward a target and into Δ2S.

    This is where `Mle` starts. With an offset, or a singular S, it is only made positive definite.

    Parameters
    ----------
    target
        A positive definite matrix of the model. Default: the nearest to the diagonal of S.
    """
    if not isinstance(pilot, Pilot):
        raise InputError("pilot must be a Pilot, such as pilots.sample(table) or Pilot(S).")
    structure, variances = structure.matched(pilot.labels), pilot.deviations() ** 2
    projection = Projection(structure, 1 / variances)
    aim = np.diag(variances) if target is None else entrywise(target, pilot.labels, "target")
    centre = projection.read(aim)
    if not is_positive_definite(structure.matrix(centre)):
        raise InputError("Give a target in the model that is positive definite.")
    definite = is_positive_definite(pilot.matrix - 1e-12 * np.diag(variances))
    return structure.matrix(shrinkage(projection, pilot.matrix, centre, definite))


def shrinkage(projection: Projection, scatter: Matrix, centre: Vector, definite: bool) -> Vector:
    """s((1 − t)Σ₀ + tΣ̄), for the least-squares fit Σ̄ and a positive definite Σ₀ of the model.

    Proposition 3.13 of Zwiernik, Uhler and Richards (2017): t < 1 where Σ̄ is not positive definite,
    and s < 1 where the blend is not below 2S. Scaling needs G₀ = 0 and a `definite` S.
    """
    structure = projection.structure
    blend = toward(structure, centre, structure.clipped(projection.parameters_of(scatter)) - centre)
    matrix = structure.matrix(blend)
    if structure.offset.any() or not definite or is_positive_definite(CEILING * scatter - matrix):
        return blend
    last = (structure.p - 1,) * 2
    top = scipy.linalg.eigvalsh(matrix, scatter, subset_by_index=last, check_finite=False)[0]
    return blend * (_BOLDNESS * CEILING / float(top))


def toward(structure: Structure, centre: Vector, direction: Vector) -> Vector:
    """centre + t·direction for about the largest t ≤ 1 that keeps Σ well inside the cone."""
    margin = (1 - _BOLDNESS) / 100 * structure.matrix(centre)
    for length in 0.5 ** np.arange(60):
        parameters = structure.clipped(centre + length * direction)
        if is_positive_definite(structure.matrix(parameters) - margin):
            return parameters if length == 1 else centre + _BOLDNESS * (parameters - centre)
    return centre


def scattered(projection: Projection, centre: Vector) -> Iterator[Vector]:
    """Endless varied starts, the same on every call and in any units.

    They lie on opposite pairs of rays from the centre, at lengths from 1 to 1,000 on the
    correlation scale, unless the edge of the cone comes first. The rays point along the model's
    part of random correlation patterns of low rank, half of them with random variances too.
    """
    structure, rng = projection.structure, np.random.default_rng(0)
    deviations = 1 / np.sqrt(projection.weights)
    scale = np.outer(deviations, deviations)
    while True:
        for with_variances in (False, True):
            factor = rng.standard_normal((structure.p, rng.integers(1, 4)))
            pattern = factor @ factor.T
            np.fill_diagonal(pattern, rng.standard_normal(structure.p) * with_variances)
            direction = projection.coordinates(pattern * scale)
            size = np.abs(structure.combine(direction) / scale).max()
            for sign in (1, -1) if size > 1e-12 else ():
                yield toward(structure, centre, sign * 10 ** rng.uniform(0, 3) / size * direction)
        if structure.nonnegative.any():
            # Optima often differ in which parameters are zero, and rays seldom vary that.
            sizes = 10 ** rng.uniform(-3, 0.5, structure.size) / structure.norms(
                np.diag(projection.weights)
            )
            yield toward(structure, centre, np.where(structure.nonnegative, sizes - centre, 0.0))
