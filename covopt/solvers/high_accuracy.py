"""covopt's own interior-point method, for small problems whose scales lie far apart."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Matrix, Vector, largest
from covopt.certification.rays import farkas_ray
from covopt.certification.residuals import kkt_error, objective_unit
from covopt.core.instance import Instance
from covopt.core.problem import Problem
from covopt.core.solver import Budget
from covopt.modeling.cones import (
    ExponentialCone,
    NonnegativeCone,
    SecondOrderCone,
    SemidefiniteCone,
    ZeroCone,
)
from covopt.modeling.conic import ConicForm
from covopt.modeling.standard_form import StandardForm
from covopt.solvers.conic import ConicSolver
from covopt.solvers.footprint import footprint
from covopt.solvers.native.path_following import Program, iterates
from covopt.solvers.native.scalings import (
    NonnegativeScaling,
    Scaling,
    SecondOrderScaling,
    SemidefiniteScaling,
)

# Each step factors a dense block of side²/2 rows for each semidefinite cone.
_LARGEST_SIDE, _MOST_ROWS = 64, 30_000
# The error, in units of the least variable, at which it stops; and the steps it waits for progress.
_GOAL, _PATIENCE = 1e-24, 15
# Short of this error, it starts again with larger slacks and multipliers.
_ACCEPTED = 1e-10
_STARTS = ((10.0, 10.0), (1e2, 1e8), (1e8, 1e8), (1e3, 1e18))


class HighAccuracy(ConicSolver):
    """It takes the symmetric cones, and exponential ones that are logarithms in the objective."""

    least_variance = 1e-12

    def objection(self, conic: ConicForm) -> str | None:
        size = footprint(conic)
        if len(set(conic.declaration.variable.shape)) > 1:
            return "it takes no single columns"
        if max(size.sides, default=0) > _LARGEST_SIDE or size.rows > _MOST_ROWS:
            return "it is too large"
        return None if _logarithms(conic.standard) else "it has an exponential or a power cone"

    def noise(self, sizes: Matrix, tol: float) -> Matrix:
        """Zeroing a large variable's entry must not show at the scale of the least."""
        return np.asarray(np.maximum(min(1e-7, tol) * sizes.min(), 1e-14 * sizes))

    def run(
        self, problem: Problem[Any], instance: Instance, conic: ConicForm, budget: Budget
    ) -> tuple[str, int]:
        """The start has to exceed the solution, whose size is not known, so it grows as needed."""
        search, steps = _Search(problem, instance, conic), 0
        for primal, dual in _STARTS:
            steps += search.follow(primal, dual, budget)
            if search.error <= min(budget.tol, _ACCEPTED) or search.has_ray or budget.expired():
                break
        if search.best is None:
            return "failed (the Newton system is singular)", steps
        conic.take(*search.best)
        if search.has_ray:
            return "infeasible", steps
        if search.error <= budget.tol:
            return "optimal", steps
        if search.violation(search.best[0]) <= 1e-6:
            # Newton's method gains nothing from an inexact model, and each costs several runs.
            return "optimal_inaccurate" if conic.centre is None else "stalled", steps
        return "time limit" if budget.expired() else "infeasible_or_unbounded", steps


class _Search:
    """The best point of any run. Without a solution, the multipliers run off along a ray."""

    def __init__(self, problem: Problem[Any], instance: Instance, conic: ConicForm) -> None:
        self._problem, self._instance, self._conic = problem, instance, conic
        self._form, self._reduced = conic.standard, _Reduced(conic.standard)
        self._guess = self._sizes(np.zeros(len(self._form.q)))
        self.best: tuple[Vector, Vector] | None = None
        self.error, self.has_ray = np.inf, False

    def _sizes(self, x: Vector) -> Vector:
        entry_sizes = self._problem.entry_sizes(self._instance, self._conic.matrix_of(x))
        return self._conic.sizes(x, entry_sizes)

    def violation(self, x: Vector) -> float:
        form = self._form
        return form.violation(form.G @ x + form.h, form.row_scales(self._sizes(x)))

    def _error(self, x: Vector, y: Vector, mu: float) -> float:
        form, sizes = self._form, self._sizes(x)
        unit = objective_unit(form, y, sizes, self._conic.columns)
        unit = min(unit, self._instance.units.least_objective)
        return max(kkt_error(form, x, y, sizes, unit), mu / unit)

    def follow(self, primal: float, dual: float, budget: Budget) -> int:
        """One run, from these multiples of the data's sizes. Returns the number of steps."""
        form, guess = self._form, self._guess
        slack = primal * (largest(form.row_scales(guess)) or 1.0)
        multiplier = dual * (
            largest(np.abs(form.q) + abs(form.P) @ np.maximum(guess, slack)) or 1.0
        )
        steps, last_gain, least_mu, y = 0, 0, np.inf, None
        for steps, iterate in enumerate(iterates(self._reduced.program(guess), slack, multiplier)):
            x, y = self._reduced.restored(iterate.x, iterate.y)
            if (error := self._error(x, y, iterate.mu)) < self.error:
                self.error, self.best = error, (x, y)
            if iterate.mu < least_mu / 2:
                last_gain, least_mu = steps, iterate.mu
            if error <= _GOAL or steps - last_gain > _PATIENCE or budget.expired():
                break
        if y is not None and self.error > _ACCEPTED and farkas_ray(form, y, guess) is not None:
            self.best, self.has_ray = (x, y), True
        return steps


class _Logarithms(NamedTuple):
    """Exponential cones (t, 1, z) whose t is used by the objective alone, so that t = log z."""

    rows: Indices
    columns: Indices


def _logarithms(form: StandardForm) -> _Logarithms | None:
    """None if there is any other cone that is not symmetric."""
    known = (ZeroCone, NonnegativeCone, SecondOrderCone, SemidefiniteCone, ExponentialCone)
    if not all(isinstance(block.cone, known) for block in form.blocks):
        return None
    rows = _rows_of(form, ExponentialCone).reshape(-1, 3)
    firsts, seconds = form.G[rows[:, 0]], form.G[rows[:, 1]]
    if (np.diff(firsts.indptr) != 1).any() or (firsts.data != 1).any() or seconds.nnz:
        return None
    columns = firsts.indices
    is_alone = form.G[:, columns].nnz == len(columns) and not form.P[:, columns].nnz
    is_plain = (form.h[rows[:, :2]] == [0, 1]).all() and (form.q[columns] < 0).all()
    return _Logarithms(rows, columns) if is_alone and is_plain else None


def _rows_of(form: StandardForm, kind: type) -> Indices:
    chosen = np.zeros(len(form.h), dtype=bool)
    for block in form.blocks:
        chosen[block.rows] = isinstance(block.cone, kind)
    return np.flatnonzero(chosen)


class _Reduced:
    """The form without dependent equations, and with logarithms in place of exponential cones."""

    def __init__(self, form: StandardForm) -> None:
        if (logarithms := _logarithms(form)) is None:
            raise TypeError("The form has a cone that the method does not take.")
        self._form, self._logarithms = form, logarithms
        self._columns = np.setdiff1d(np.arange(len(form.q)), logarithms.columns)
        equations = _rows_of(form, ZeroCone)
        self._equations = equations[_independent(form.G[equations])]
        self._linear = np.append(logarithms.rows[:, 2], _rows_of(form, NonnegativeCone))
        curved = [_rows_of(form, kind) for kind in (SecondOrderCone, SemidefiniteCone)]
        self._rows = np.concatenate([self._equations, self._linear, *curved])

    def program(self, sizes: Vector) -> Program:
        form, rows, columns = self._form, self._rows, self._columns
        scalings: list[Scaling] = [NonnegativeScaling(len(self._linear))] * bool(len(self._linear))
        for kind, scaling in (
            (SecondOrderCone, SecondOrderScaling),
            (SemidefiniteCone, SemidefiniteScaling),
        ):
            for block in (block for block in form.blocks if isinstance(block.cone, kind)):
                scalings += [scaling(len(cone)) for cone in block.of(form.h)]
        # The row 1 ≥ 0 gives every program a barrier parameter.
        G = scipy.sparse.vstack(
            [form.G[rows][:, columns], scipy.sparse.csr_array((1, len(columns)))]
        )
        weights, first = np.zeros(len(rows) + 1), len(self._equations)
        weights[first : first + len(self._logarithms.columns)] = -form.q[self._logarithms.columns]
        return Program(
            P=form.P[columns][:, columns],
            q=form.q[columns],
            G=scipy.sparse.csr_array(G),
            h=np.append(form.h[rows], sizes.max()),
            equations=first,
            scalings=[*scalings, NonnegativeScaling(1)],
            logarithms=weights,
            sizes=sizes[columns],
        )

    def restored(self, reduced_x: Vector, reduced_y: Vector) -> tuple[Vector, Vector]:
        form, (rows, columns) = self._form, self._logarithms
        x, y = np.zeros(len(form.q)), np.zeros(len(form.h))
        x[self._columns], y[self._rows] = reduced_x, reduced_y[:-1]
        x[columns] = np.log(np.maximum(form.G[rows[:, 2]] @ x + form.h[rows[:, 2]], 1e-300))
        y[rows[:, 0]] = slopes = form.q[columns]
        y[rows[:, 1]] = slopes + scipy.special.rel_entr(-slopes, y[rows[:, 2]])
        return x, y


def _independent(rows: Any) -> Indices:
    """A largest independent set of the rows, judged after equilibrating them."""
    matrix = rows[:, np.unique(rows.indices)].toarray()
    if not matrix.size:
        return np.zeros(0, dtype=np.int64)
    for _ in range(4):
        for axis in (1, 0):
            matrix /= np.maximum(np.abs(matrix).max(axis=axis, keepdims=True), 1e-300)
    triangle, order = scipy.linalg.qr(matrix.T, mode="r", pivoting=True)
    return np.sort(order[: np.count_nonzero(np.abs(triangle.diagonal()) > 1e-13)])
