"""How widely a maximum of the likelihood is known to be the best."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt.certification.judging import assigned
from covopt.core.certificate import Certificate
from covopt.core.problem import Point
from covopt.core.tilt import NO_TILT, Tilt
from covopt.formulations.likelihood.base import LikelihoodInstance, LikelihoodProblem
from covopt.modeling.pricing import priced_additions, tilt_of
from covopt.structures.surface import Position


def global_bound(
    instance: LikelihoodInstance,
    position: Position | None,
    multiplier: Any = 0.0,
    tilt: Tilt = NO_TILT,
) -> float:
    """A lower bound on F over the whole model, valid for any position and multiplier of Σ ⪯ 2S."""
    if instance.model is None:
        return -np.inf
    if position is None:
        return 0.0
    half_space, shift = instance.half_space(position, multiplier, tilt)
    return shift + half_space.global_bound(goal=position.value - shift - 1e-10)


def priced_tilt(
    problem: LikelihoodProblem, instance: LikelihoodInstance, point: Point, certificate: Certificate
) -> Tilt:
    """The tilt behind a certificate's bound, if added constraints were priced into it."""
    if not problem.constraints or certificate.kind != "bound":
        return NO_TILT
    declaration = assigned(problem, instance, point)[0]
    return tilt_of(priced_additions(declaration, point.duals), declaration.variable)


def with_global_bound(
    problem: LikelihoodProblem, instance: LikelihoodInstance, certificate: Certificate, bound: float
) -> Certificate:
    """With the bound, if it is one on this objective, and the mean that all is conditional on."""
    applies = (
        np.isfinite(bound) and problem.keeps_its_formulas() and not problem.has_added_penalty()
    )
    return replace(
        certificate,
        global_lower_bound=bound if applies else None,
        conditional_on=instance.mean.condition,
    )


def reaches(bound: float | None, objective: float, tol: float) -> bool:
    return bound is not None and abs(objective - bound) <= tol * max(1.0, abs(objective))


def graded_by(certificate: Certificate, bound: float, **changes: Any) -> Certificate:
    """The certificate for another lower bound on F."""
    gap = certificate.objective - bound
    relative_gap = abs(gap) / max(1.0, abs(certificate.objective))
    changes |= {"lower_bound": bound, "gap": gap, "relative_gap": relative_gap}
    return replace(certificate, **changes).graded()
