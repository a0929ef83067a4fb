"""What the gap of a model proves about the entries and edges of its matrix."""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import EPS, Mask, Matrix, Vector, largest
from covopt.certification.accuracy import SETTLED, Pattern, held_at_zero
from covopt.certification.curvature import log_det_radius
from covopt.certification.term_bound import Dual
from covopt.terms.maps import Entries
from covopt.terms.model import Model, Part
from covopt.terms.spectral import Spectral, as_matrix


class Radii(NamedTuple):
    """Bounds on the error of each entry, and of the pull on it from a log determinant.

    `known` is that term's number, if the pull is all of its multiplier.
    """

    entries: Matrix
    pulls: Matrix | float = 0.0
    known: int | None = None


def radii(model: Model, x: Vector, dual: Dual | None, gap: float) -> Radii | None:
    """None unless the objective has a square or a log determinant of the matrix itself."""
    base = model.base
    is_held = model.on_matrix(np.equal(base.lower, base.upper))
    weights = np.where(is_held, np.inf, model.on_matrix(base.weight))
    # Restoring a structure can move a held entry off its value.
    missed = np.abs(np.where(is_held, model.matrix_of(x) - model.on_matrix(base.lower), 0.0))
    found = Radii(np.sqrt(2 * min(gap, 1e100) / weights) + missed) if weights.all() else None
    for number, (term, argument) in enumerate(model.parts):
        if not (isinstance(term, Spectral) and term.log_weight and isinstance(argument, Entries)):
            continue
        if argument.span == model.span and np.all(argument.factors):
            factors = np.abs(as_matrix(np.broadcast_to(argument.factors, argument.size)))
            share, z = gap / term.log_weight + 64 * EPS**2, as_matrix(argument.at(x))
            pull = z if dual is None else as_matrix(dual.multipliers[number])
            entries = np.minimum(
                log_det_radius(share, z) / factors, found.entries if found else np.inf
            )
            return Radii(
                entries, log_det_radius(share, pull) * factors, number if term.is_smooth else None
            )
    return found


def pattern(model: Model, x: Vector, dual: Dual, bounds: Radii, tol: float) -> Pattern:
    """A zero is proved if it is fixed, or if the pull on it stays within its level."""
    base = model.base
    lower, upper = model.on_matrix(base.lower), model.on_matrix(base.upper)
    others = [number for number in range(len(model.parts)) if number != bounds.known]
    tied = _touched(model, [model.parts[number] for number in others])
    margin = bounds.pulls + tied * model.on_matrix(base.weight) * np.minimum(bounds.entries, 1e100)
    if all(_is_settled(model.parts[k], x, dual.multipliers[k], SETTLED * tol) for k in others):
        tied[:] = False
    pull = model.on_matrix(dual.multipliers[-1] + base.force)
    zero = held_at_zero(pull, margin, model.on_matrix(base.level), lower, upper)
    nonzero = np.abs(model.matrix_of(x)) > bounds.entries
    return Pattern(zero & (~tied | (lower == upper)) & ~nonzero, nonzero)


def _touched(model: Model, parts: list[Part]) -> Mask:
    used = np.zeros(model.layout.width)
    for _, argument in parts:
        if isinstance(argument, Entries):
            used[argument.span] += np.abs(argument.factors)
        else:
            used[argument.matrix.indices] = 1.0
    return model.matrix_of(model.layout.symmetrised(used)) > 0


def _is_settled(part: Part, x: Vector, y: Vector, level: float) -> bool:
    """Whether y is exactly a subgradient once the term's argument moves by this share."""
    z, reach = part.map.at(x), largest(x) * float(np.sqrt(np.max(part.map.row_squares())))
    size = max(largest(z), reach) or 1.0
    step = size / max(largest(y), 1e-3 / size)
    return largest(part.term.prox(z + step * y, step) - z) <= level * size
