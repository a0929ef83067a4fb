"""Lists of terms that a specialised kernel takes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covopt._utils.arrays import Vector, nonzero_places
from covopt.core.solver import Budget
from covopt.modeling.spectra import identity_multiple
from covopt.solvers.adapters.alarm import alarm
from covopt.solvers.adapters.floor import nearest_with_held
from covopt.solvers.adapters.graphical_lasso import wanted_gap
from covopt.terms.maps import Entries
from covopt.terms.model import Model, Part
from covopt.terms.spectral import Spectral


class Found(NamedTuple):
    x: Vector
    multipliers: list[Vector]
    steps: int


class Direct(NamedTuple):
    """A spectral term of factor·X + shift·I, for the symmetric matrix X itself."""

    term: Spectral
    factor: float
    shift: float

    @property
    def floor(self) -> float:
        """The lower limit on the eigenvalues of X."""
        return (self.term.lower - self.shift) / self.factor


class SpecialCase(NamedTuple):
    """`run` gives None if it finds no start."""

    name: str
    run: Callable[[Model, Budget], Found | None]


def special_case(model: Model) -> SpecialCase | None:
    """The kernels take one variable, with entrywise terms and one spectral term."""
    if len(model.parts) != 1 or model.span.stop < model.layout.width:
        return None
    direct = direct_spectral(model, model.parts[0])
    if direct and _is_graphical(model, direct):
        return SpecialCase("block coordinate descent", partial(_by_block_descent, direct))
    if direct and _is_nearest_correlation(model, direct):
        return SpecialCase("semismooth Newton", partial(_by_newton, direct))
    return None


def direct_spectral(model: Model, part: Part) -> Direct | None:
    term, argument = part
    if not (isinstance(term, Spectral) and isinstance(argument, Entries)):
        return None
    is_matrix = argument.span == model.span and model.span in model.layout.symmetric
    if not is_matrix or np.ndim(argument.factors) or argument.factors <= 0:
        return None
    shift = identity_multiple(argument.offset, argument.size)
    return None if shift is None else Direct(term, float(argument.factors), shift)


def _matrix(model: Model, values: Any) -> NDArray[Any]:
    """Row-major, as the kernels take it; `Model.on_matrix` is column-major."""
    return np.broadcast_to(values, model.layout.width).reshape(model.side, -1)


def _is_graphical(model: Model, direct: Direct) -> bool:
    """log det with a linear term, ℓ1 levels, signs and zeros."""
    base = model.base
    if not direct.term.is_smooth or direct.shift or np.any(base.weight):
        return False
    are_signs = all(np.all(np.isinf(side) | np.equal(side, 0)) for side in (base.lower, base.upper))
    return are_signs and bool((_matrix(model, base.upper).diagonal() > 0).all())


def _by_block_descent(direct: Direct, model: Model, budget: Budget) -> Found | None:
    """A sign makes the dual's box one-sided (Lauritzen and Zwiernik 2022).

    No definite C has |Cᵢⱼ| above √(CᵢᵢCⱼⱼ), so the open side may end there. The box then has a
    centre and a half-width, which is all that the kernel knows of.
    """
    from covopt.solvers.native import block_descent, definite_start

    base, weight = model.base, direct.term.log_weight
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
    multiplier = (fit.covariance + fit.covariance.T).ravel() * (-weight / 2 / direct.factor)
    return Found(base.project(fit.precision.ravel()), [multiplier], fit.sweeps)


def _is_nearest_correlation(model: Model, direct: Direct) -> bool:
    """An unweighted squared distance with a floor and held entries, the diagonal among them."""
    base = model.base
    if not direct.term.is_floor or base.has_levels:
        return False
    held = _matrix(model, np.equal(base.lower, base.upper))
    is_free = _matrix(model, np.isinf(base.lower) & np.isinf(base.upper))
    weights = _matrix(model, base.weight)[~held]
    is_even = weights.size > 0 and weights.min() == weights.max() > 0
    is_above = (_matrix(model, base.lower).diagonal() > direct.floor).all()
    return bool(is_even and is_above and (held | is_free).all())


def _by_newton(direct: Direct, model: Model, budget: Budget) -> Found:
    base = model.base
    held = _matrix(model, np.equal(base.lower, base.upper))
    weight = float(_matrix(model, base.weight)[~held].max())
    target = np.where(held, _matrix(model, base.lower), _matrix(model, base.force) / weight)
    solution, multiplier, steps, _ = nearest_with_held(target, held, direct.floor, budget)
    y = multiplier.ravel().astype(float) * (-weight / direct.factor)
    return Found(base.project(solution.ravel()), [y], steps)
