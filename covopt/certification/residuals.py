"""The KKT residuals of a point of the conic form, each against the scale of its own terms."""

from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import (
    EPS,
    Indices,
    Matrix,
    Vector,
    is_positive_definite,
    largest,
    shifted,
)
from covopt.core.declaration import Expression
from covopt.core.instance import Units
from covopt.modeling.cones import ZeroCone, share
from covopt.modeling.conic import ConicForm
from covopt.modeling.expressions import value_of
from covopt.modeling.standard_form import StandardForm, stacked
from covopt.modeling.violations import Assignment

# Terms that cancel in a residual excuse only this share of what they would as its scale.
_CANCELLING = 1e-5
# Where the mean term exceeds the least by this much, the gap cannot tell whether the returned
# matrix is the one that the residuals speak of, so the two are compared.
_UNEVEN = 100
# The least eigenvalue, on the correlation scale, that is more than a solver's rounding.
_SINGULAR = 1e-13


class Residuals(NamedTuple):
    """`error` compares with the tolerance. `unit` is the least of the objective's natural sizes,
    and `rounding` is that of the dual value."""

    dual_value: float
    error: float
    unit: float = 1.0
    rounding: float = 0.0


NO_RESIDUALS = Residuals(-np.inf, np.inf)


def residuals(conic: ConicForm, solution: Matrix, entry_sizes: Matrix, units: Units) -> Residuals:
    """Of the point that the form holds. The dual value is L(x, y) − |∇ₓL|·|x|."""
    if (y := conic.dual()) is None or not np.isfinite(y).all():
        return NO_RESIDUALS
    form, x = conic.standard, conic.primal()
    y, sizes = form.into_dual(y), conic.sizes(x, entry_sizes)
    unit = min(units.least_objective, objective_unit(form, y, sizes, conic.columns))
    gradient = form.P @ x + form.q - form.G.T @ y
    value = form.objective(x) - y @ (form.G @ x + form.h) - np.abs(gradient) @ np.abs(x)
    terms = float(_terms(form, y, sizes).sum())
    error = kkt_error(form, x, y, sizes, unit)
    if terms > _UNEVEN * len(x) * unit:
        error = max(error, largest((solution - conic.matrix_of(x)) / entry_sizes) ** 2)
    return Residuals(float(value), error, unit, 16 * EPS * terms)


def has_singular_log_det(expression: Expression, assignment: Assignment) -> bool:
    """Whether some log det is of a matrix that only rounding keeps definite.

    Its residuals can be small although every feasible matrix is singular.
    """
    import cvxpy as cp

    if not isinstance(expression, cp.log_det):
        return any(has_singular_log_det(argument, assignment) for argument in expression.args)
    matrix = value_of(expression.args[0], assignment.values(expression.args[0]))
    return not is_positive_definite(shifted(matrix, -_SINGULAR * matrix.diagonal()))


def kkt_error(form: StandardForm, x: Vector, y: Vector, sizes: Vector, unit: float) -> float:
    """(10r)², for the largest relative residual r, since r is of the order of the entries' error.

    Stationarity is judged for each unknown, and feasibility and complementarity for each row. A
    sum over all of them would let large variables hide the errors of small ones.
    """
    s, scales, magnitudes = form.G @ x + form.h, form.row_scales(sizes), form.magnitudes(y)
    natural = np.abs(form.q) + abs(form.P) @ sizes + unit / sizes
    cancelling = abs(form.G).T @ magnitudes
    errors = [share(form.P @ x + form.q - form.G.T @ y, natural + _CANCELLING * cancelling)]
    for block in form.blocks:
        if not isinstance(block.cone, ZeroCone):
            product = block.cone.product(block.of(s), block.of(y))
            terms = block.cone.product(block.of(scales), np.abs(block.of(y)))
            errors.append(share(product, terms + unit / 100))
    return (10 * max(largest(stacked(errors)), form.violation(s, scales))) ** 2


def _terms(form: StandardForm, y: Vector, sizes: Vector) -> Vector:
    """The sum of the Lagrangian's absolute terms in each unknown."""
    slopes = np.abs(form.q) + abs(form.P) @ sizes + abs(form.G).T @ form.magnitudes(y)
    return np.asarray(sizes * slopes)


def objective_unit(form: StandardForm, y: Vector, sizes: Vector, columns: Indices) -> float:
    """What the Lagrangian's terms in the matrix's least important entry amount to.

    It scales with the objective, so a constant factor changes no verdict.
    """
    terms = _terms(form, y, sizes)
    diagonal, entries = columns.diagonal(), columns[columns >= 0]
    # A variance that the objective ignores has no terms to speak of.
    evenness = sizes[entries].min() / sizes[entries].max()
    unit = max(float(terms[diagonal].min()), float(terms.max()) * evenness**2)
    squares = (form.P.diagonal() * sizes**2)[entries]
    return min(unit, float(squares[squares > 0].min(initial=np.inf))) or 1.0
