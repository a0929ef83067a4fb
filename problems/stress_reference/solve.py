"""The optimum of a program, and whether it has a feasible point."""

from typing import NamedTuple

import numpy as np
from flint import arb, ctx

from stress_reference.cones import Cone, Orthant, SecondOrder, Semidefinite
from stress_reference.interior_point import iterates
from stress_reference.numbers import BITS, max_abs, midpoints, precise, product, to_flint, zeros
from stress_reference.program import Affine, Program, TooLargeError, constant, flat

# The gap at which to stop, over the least curvature. Entries are then right to about its root.
GAP = 1e-36
# A violation that counts as none. Cones are widened by it, so that they leave an interior.
NEGLIGIBLE = 1e-50
# The least eigenvalue that counts as positive, and the violation that the feasibility test ignores.
DEFINITE, FEASIBLE = 1e-20, 1e-30
MOST_VARIABLES = 150


class Optimum(NamedTuple):
    matrix: np.ndarray
    objective: float


class Reduced:
    """A program in the variables that its equations leave free."""

    def __init__(self, program: Program) -> None:
        self.program, self.width = program, len(program.values)
        self.basis, self.inconsistency = _solutions_of(program.equations, self.width)
        if self.basis.shape[1] > MOST_VARIABLES:
            raise TooLargeError

    def rows(self, expression: Affine) -> np.ndarray:
        """Each entry's constant, and its coefficients for the free variables."""
        return product(flat(expression)[:, : self.width], self.basis)

    def cones(self) -> list[Cone]:
        program = self.program
        # The row 1 ≥ 0 gives μ a meaning where there is no other constraint.
        cones = [Orthant(self.rows(np.array([constant(1.0), *program.inequalities])))]
        cones += [SecondOrder(self.rows(ball)) for ball in program.balls]
        cones += [Semidefinite(self.rows(matrix)) for matrix in program.matrix_inequalities]
        for cone in cones:
            cone.h = cone.h + precise(NEGLIGIBLE * cone.identity)
        return cones + [Semidefinite(self.rows(matrix), weight=1) for matrix in program.log_dets]

    def quadratic(self) -> np.ndarray:
        """The symmetric Q for which the objective's quadratic part is ½ (1, x)ᵀQ(1, x)."""
        half = zeros(self.basis.shape[1], self.basis.shape[1])
        half[0] = self.rows(self.program.linear)[0]
        for left, right in self.program.products:
            half += product(self.rows(left).T, self.rows(right))
        return half + half.T

    def matrix(self, x: np.ndarray) -> np.ndarray:
        entries = self.rows(self.program.X) @ np.append(arb(1), x)
        return entries.astype(float).reshape(self.program.p, self.program.p)


def optimum(program: Program) -> Optimum | None:
    """The minimiser; None if the program is infeasible or unbounded, or the method fails."""
    with ctx.workprec(BITS):
        reduced = Reduced(program)
        if reduced.inconsistency > FEASIBLE:
            return None
        Q, cones, goal = reduced.quadratic(), reduced.cones(), GAP * _least_curvature(program)
        for size in (1e2, 1e16):
            for newton in iterates(Q[1:, 1:], Q[0, 1:], cones, size):
                if newton.gap() <= goal and newton.infeasibility() <= GAP:
                    point = newton.point
                    return Optimum(reduced.matrix(point.x), _objective(Q, cones, point))
            if feasible_point(program) is None:
                break
    return None


def feasible_point(program: Program) -> np.ndarray | None:
    """A matrix that meets the constraints, found by minimising t subject to s + te ∈ K, t ≥ −1."""
    with ctx.workprec(BITS):
        reduced = Reduced(program)
        if reduced.inconsistency > FEASIBLE:
            return None
        cones, n = [_with_margin(cone, reduced) for cone in reduced.cones()], reduced.basis.shape[1]
        # The ridge only keeps the Newton system regular in variables that no constraint holds.
        ridge, last = precise(1e-80 * np.eye(n)), precise(np.eye(n)[-1])
        for newton in iterates(ridge, last, cones, 1e16):
            violation = newton.point.x[-1] + 100 * newton.infeasibility()
            if violation <= FEASIBLE:
                return reduced.matrix(newton.point.x[:-1])
            if newton.gap() <= 1e-6 * FEASIBLE and newton.infeasibility() <= 1e-6 * FEASIBLE:
                return None
    raise ArithmeticError("The reference could not decide whether the constraints can be met.")


def _with_margin(cone: Cone, reduced: Reduced) -> Cone:
    """The constraint s + te ∈ K, with t as a last variable."""
    rows = zeros(len(cone.h), reduced.basis.shape[1] + 1)
    rows[:, 0] = cone.h - precise(DEFINITE * cone.weight * cone.identity)
    rows[:, 1 + cone.columns] = cone.G
    rows[:, -1] = precise(1.0 * cone.identity)
    return type(cone)(rows)


def _solutions_of(equations: list[Affine], width: int) -> tuple[np.ndarray, float]:
    """A matrix B whose B(1, y) are all the solutions (1, x), and how far the equations conflict."""
    basis, inconsistency = precise(np.eye(width)), 0.0
    for equation in equations:
        used = np.flatnonzero(equation)
        row = precise(equation[used]) @ basis[used] if used.size else zeros(basis.shape[1])
        if max_abs(row[1:]) <= NEGLIGIBLE**2:
            inconsistency = max(inconsistency, abs(float(row[0])))
            continue
        pivot = 1 + np.abs(row[1:].astype(float)).argmax()
        changed = np.flatnonzero(basis[:, pivot].astype(float))
        update = np.outer(basis[changed, pivot], row / row[pivot])
        basis[changed] = midpoints(basis[changed] - update)
        basis = np.delete(basis, pivot, axis=1)
    return basis, inconsistency


def _least_curvature(program: Program) -> float:
    """The least weight on the square of a variable; a log determinant counts as 1."""
    weights = sum((left * right).sum(axis=0)[1:] for left, right in program.products)
    positive = [weight for weight in np.ravel(weights) if weight > 0]
    return min([*positive, 1.0] if program.log_dets or not positive else positive)


def _objective(Q: np.ndarray, cones: list[Cone], point) -> float:
    extended = np.append(arb(1), point.x)
    value = extended @ Q @ extended / 2
    for cone, s in zip(cones, point.s, strict=True):
        if cone.weight:
            value -= to_flint(cone.square(s)).det().log()
    return float(value)
