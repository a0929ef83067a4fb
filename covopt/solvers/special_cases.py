"""Lists of terms that a specialised kernel takes. Each returns x, the multipliers and its steps."""

from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix, Vector, inner, nonzero_places, shifted
from covopt.core.solver import Budget
from covopt.modeling.spectra import identity_multiple
from covopt.solvers.adapters.alarm import alarm
from covopt.solvers.adapters.graphical_lasso import wanted_gap
from covopt.solvers.native.correlation_newton import nearest_semidefinite
from covopt.terms.maps import Entries
from covopt.terms.model import Model
from covopt.terms.spectral import Spectral

Found = tuple[Vector, list[Vector], int] | None


def _only_spectral(model: Model) -> tuple[Spectral, float, float] | None:
    """The term, c and d, if the model's one variable X has one other term, of cX + dI."""
    if (
        len(model.parts) != 1
        or model.layout.symmetric != (model.span,)
        or model.span.stop < model.layout.width
    ):
        return None
    term, argument = model.parts[0]
    if not (isinstance(term, Spectral) and isinstance(argument, Entries)) or np.ndim(
        argument.factors
    ):
        return None
    shift = identity_multiple(argument.offset, argument.size)
    return (
        None if shift is None or argument.factors <= 0 else (term, float(argument.factors), shift)
    )


def _matrix(model: Model, values: Any) -> Matrix:
    return np.broadcast_to(values, model.layout.width).reshape(model.side, -1)


def is_graphical(model: Model) -> bool:
    """log det with a linear term, ℓ1 levels, signs and zeros."""
    found, base = _only_spectral(model), model.base
    if not found or not found[0].is_smooth or found[2] or np.any(base.weight):
        return False
    are_signs = all(np.all(np.isinf(side) | np.equal(side, 0)) for side in (base.lower, base.upper))
    return are_signs and bool((_matrix(model, base.upper).diagonal() > 0).all())


def by_block_descent(model: Model, budget: Budget) -> Found:
    """A sign makes the dual's box one-sided (Lauritzen and Zwiernik 2022).

    No definite C has |Cᵢⱼ| above √(CᵢᵢCⱼⱼ), so the open side may end there. The box then has a
    centre and a half-width, which is all that the kernel knows of.
    """
    from covopt.solvers.native import block_descent, definite_start

    (term, argument), base = model.parts[0], model.base
    weight = term.log_weight  # type: ignore[attr-defined]
    centre, width = _matrix(model, base.slope / weight), _matrix(model, base.level / weight)
    if (centre.diagonal() + width.diagonal() <= 0).any():
        return None
    if (covariance := definite_start.nearby(centre, width, None)) is None:
        return None
    if base.has_bounds:
        root = np.sqrt(covariance.diagonal())
        reach = np.outer(root, root) + np.abs(centre)
        np.fill_diagonal(reach, 0.0)
        above, below = (
            reach * (_matrix(model, side) == 0) / 2 for side in (base.upper, base.lower)
        )
        centre, width = centre + above - below, width + above + below
    with alarm(budget) as halt:
        gap = wanted_gap(budget.tol, model.side) / max(weight, 1.0)
        fit = block_descent.maximise_determinant(
            centre, width, covariance, None, gap, budget.expired, halt
        )
    # Exact on the support, so that the gap is of second order in what error remains.
    support = nonzero_places(fit.precision)
    fit.covariance[support] = centre[support] + np.copysign(width[support], fit.precision[support])
    multiplier = (fit.covariance + fit.covariance.T).ravel() * (-weight / 2 / argument[1])
    return base.project(fit.precision.ravel()), [multiplier], fit.sweeps


def is_nearest_correlation(model: Model) -> bool:
    """An unweighted squared distance with a floor, a held diagonal and perhaps other held entries."""
    found, base = _only_spectral(model), model.base
    if (
        not found
        or found[0].name != "eigenvalue bounds"
        or found[0].upper < np.inf
        or base.has_levels
    ):
        return False
    held = _matrix(model, np.equal(base.lower, base.upper))
    is_free = held | _matrix(model, np.isinf(base.lower) & np.isinf(base.upper))
    weights = _matrix(model, base.weight)[~held]
    floor = (found[0].lower - found[2]) / found[1]
    is_even = weights.size > 0 and weights.min() == weights.max() > 0
    return bool(is_even and is_free.all() and (_matrix(model, base.lower).diagonal() > floor).all())


def by_newton(model: Model, budget: Budget) -> Found:
    base, (term, factor, shift) = model.base, _only_spectral(model)  # type: ignore[misc]
    held, floor = _matrix(model, np.equal(base.lower, base.upper)), (term.lower - shift) / factor
    weight = float(_matrix(model, base.weight)[~held].max())
    target = shifted(
        np.where(held, _matrix(model, base.lower), _matrix(model, base.force) / weight), -floor
    )
    # Rescaling repairs the diagonal at a second-order cost. Other held entries have to be met outright.
    size = float(target.diagonal().min())
    accuracy = size * min(budget.tol, 1e-6) * (10 if np.count_nonzero(held) == model.side else 1e-5)
    farthest = np.abs(target) + target.diagonal().max()
    above, multiplier, steps, _ = nearest_semidefinite(
        target, held, accuracy, inner(farthest, farthest) / 2, budget.expired
    )
    factors = np.sqrt(target.diagonal() / np.maximum(above.diagonal(), 1e-100))
    solution = shifted(above * np.outer(factors, factors), floor)
    return (
        base.project(solution.ravel()),
        [multiplier.ravel().astype(float) * (-weight / factor)],
        steps,
    )


SPECIAL_CASES = (
    ("block coordinate descent", is_graphical, by_block_descent),
    ("semismooth Newton", is_nearest_correlation, by_newton),
)
