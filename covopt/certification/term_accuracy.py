"""What the gap of a model proves about the entries and edges of its matrix."""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Mask, Matrix, Vector, largest
from covopt.certification.accuracy import SETTLED, Pattern
from covopt.certification.curvature import log_det_radius
from covopt.certification.term_bound import Dual
from covopt.terms.maps import Entries
from covopt.terms.model import Model, Part
from covopt.terms.spectral import Spectral, as_matrix


class Radii(NamedTuple):
    """Bounds on the error of each entry, and of the pull on it from the term that curves."""

    entries: Matrix
    pulls: Matrix
    curved: Part | None = None


def radii(model: Model, x: Vector, dual: Dual | None, gap: float) -> Radii | None:
    """None unless the objective is a square or a log determinant in the matrix itself."""
    base, width = model.base, model.layout.width
    is_held = model.matrix_of(np.broadcast_to(np.equal(base.lower, base.upper), width))
    weights = np.where(is_held, np.inf, model.matrix_of(np.broadcast_to(base.weight, width)))
    found = [Radii(np.sqrt(2 * min(gap, 1e100) / weights), 0 * is_held)] if weights.all() else []
    for number, (term, argument) in enumerate(model.parts):
        is_direct = isinstance(argument, Entries) and argument.span == model.span
        if isinstance(term, Spectral) and term.log_weight and is_direct and np.all(argument[1]):
            factors = np.abs(as_matrix(np.broadcast_to(argument[1], argument.size)))
            share, z = gap / term.log_weight + 64 * EPS**2, as_matrix(argument.at(x))
            pull = z if dual is None else as_matrix(dual.multipliers[number])
            entries, pulls = (
                log_det_radius(share, z) / factors,
                log_det_radius(share, pull) * factors,
            )
            found.append(Radii(entries, pulls, model.parts[number] if term.is_smooth else None))
    if found and found[-1].curved is None and weights.all():
        found[-1] = found[-1]._replace(entries=np.minimum(found[0].entries, found[-1].entries))
    return found[-1] if found else None


def pattern(model: Model, x: Vector, dual: Dual, bounds: Radii, tol: float) -> Pattern:
    """A zero is proved if it is fixed, or if the pull on it stays within its level."""
    base, width = model.base, model.layout.width
    weight, level, lower, upper, pull = (
        model.matrix_of(np.broadcast_to(part, width))
        for part in (
            base.weight,
            base.level,
            base.lower,
            base.upper,
            dual.multipliers[-1] + base.force,
        )
    )
    others = [
        (part, y)
        for part, y in zip(model.parts, dual.multipliers, strict=False)
        if part is not bounds.curved
    ]
    tied = _touched(model, [part for part, _ in others])
    margin = bounds.pulls + tied * weight * bounds.entries
    if all(_is_settled(part, x, y, SETTLED * tol) for part, y in others):
        tied[:] = False
    cannot_rise, cannot_fall = (
        (pull + margin <= level) | (upper == 0),
        (pull - margin >= -level) | (lower == 0),
    )
    zero = cannot_rise & cannot_fall & (lower <= 0) & (upper >= 0) & (~tied | (lower == upper))
    return Pattern(zero, np.abs(model.matrix_of(x)) > bounds.entries)


def _touched(model: Model, parts: list[Part]) -> Mask:
    used = np.zeros(model.layout.width)
    for part in parts:
        used[part.map.sparse(model.layout.width).matrix.indices] = 1.0
    return model.matrix_of(model.layout.symmetrised(used)) > 0


def _is_settled(part: Part, x: Vector, y: Vector, level: float) -> bool:
    """Whether y is exactly a subgradient once the term's argument moves by this share."""
    z = part.map.at(x)
    size = max(largest(z), largest(x) * float(np.sqrt(np.max(part.map.row_squares())))) or 1.0
    step = size / max(largest(y), 1e-3)
    return largest(part.term.prox(z + step * y, step) - z) <= level * size
