"""How widely a maximum of the likelihood is known to be the best."""

from dataclasses import replace
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix
from covopt.core.certificate import Certificate
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.structures.surface import Position


def global_bound(
    instance: LikelihoodInstance, position: Position | None, multiplier: Any = None
) -> float:
    """A lower bound on F over the whole model, valid for any position and multiplier of Σ ⪯ 2S."""
    if instance.model is None:
        return -np.inf
    if position is None:
        return 0.0
    half_space, shift = instance.half_space(position, 0.0 if multiplier is None else multiplier)
    return shift + half_space.global_bound(goal=position.value - shift - 1e-10)


def with_global_bound(
    certificate: Certificate, instance: LikelihoodInstance, solution: Matrix, multiplier: Any
) -> Certificate:
    bound = global_bound(instance, instance.position(solution), multiplier)
    return with_condition(certificate, instance, bound)


def with_condition(
    certificate: Certificate, instance: LikelihoodInstance, bound: float
) -> Certificate:
    """With the global bound, if S allows one, and the mean that all of it is conditional on."""
    return replace(
        certificate,
        global_lower_bound=bound if np.isfinite(bound) else None,
    )


def reaches(bound: float, objective: float, tol: float) -> bool:
    return bool(np.isfinite(objective)) and abs(objective - bound) <= tol * max(1.0, abs(objective))


def graded_by(certificate: Certificate, bound: float, **changes: Any) -> Certificate:
    """The certificate for another lower bound on F."""
    gap = certificate.objective - bound
    relative_gap = abs(gap) / max(1.0, abs(certificate.objective))
    return replace(
        certificate,
        certified=bool(max(relative_gap, certificate.infeasibility) <= certificate.tol),
        lower_bound=bound,
        gap=gap,
        relative_gap=relative_gap,
        **changes,
    )
