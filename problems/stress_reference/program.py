"""A small modelling layer for conic quadratic programs in a matrix.

An affine expression is an array with one more axis, the last: its constant, then its coefficient
for each variable. So expressions are indexed, added and scaled as NumPy arrays are.
"""

from typing import TypeAlias

import numpy as np

Affine: TypeAlias = np.ndarray
WIDTH = 400


class TooLargeError(Exception):
    """The program has more variables than multiple precision can afford."""


def constant(values) -> Affine:
    return np.multiply.outer(values, np.eye(1, WIDTH)[0])


def times(factors, expression: Affine) -> Affine:
    """The product entry by entry."""
    return np.asarray(factors, dtype=float)[..., None] * expression


def identity_times(scalar: Affine, p: int) -> Affine:
    return np.multiply.outer(np.eye(p), scalar)


def flat(expression: Affine) -> Affine:
    return expression.reshape(-1, WIDTH)


def magnitude(expression: Affine) -> np.ndarray:
    """The sum of the sizes of the terms in each entry, or 1 if it has none."""
    total = np.abs(expression).sum(axis=-1)
    return np.where(total > 0, total, 1.0)


def power_of_two(sizes) -> np.ndarray:
    """The nearest power of two, by which one can scale without rounding."""
    return np.exp2(np.round(np.log2(sizes)))


class Program:
    """Minimise a quadratic, less any log determinants, over equations and cones.

    `X` is the unknown matrix in the user's units. `guess` is a matrix of about the right size, and
    `variances` are the positive sizes of its diagonal. Every variable is scaled to be about 1, and
    every constraint is equilibrated, so that violations have no units.
    """

    def __init__(self, guess: np.ndarray, variances: np.ndarray, symmetric: bool = True) -> None:
        self.guess, self.p = guess, len(guess)
        self.values = [1.0]  # the constant's, then each variable's at the guess
        self.linear = constant(0.0)
        self.products: list[tuple[Affine, Affine]] = []
        self.equations: list[Affine] = []
        self.inequalities: list[Affine] = []
        self.balls: list[Affine] = []
        self.matrix_inequalities: list[Affine] = []
        self.log_dets: list[Affine] = []
        deviations = power_of_two(np.sqrt(variances))
        self.sizes = np.outer(deviations, deviations)
        self.X = self.symmetric(self.sizes, guess) if symmetric else self.variables(self.sizes)

    def variables(self, sizes, guess=0.0) -> Affine:
        """New variables, one for each of these typical sizes."""
        sizes, first = power_of_two(sizes), len(self.values)
        if first + sizes.size > WIDTH:
            raise TooLargeError
        self.values.extend(np.ravel(guess / sizes))
        return times(sizes, np.eye(sizes.size, WIDTH, first).reshape(*sizes.shape, WIDTH))

    def symmetric(self, sizes: np.ndarray, guess=0.0) -> Affine:
        """A new symmetric matrix of variables."""
        upper, matrix = np.triu_indices(len(sizes)), np.zeros((*sizes.shape, WIDTH))
        entries = self.variables(sizes[upper], np.broadcast_to(guess, sizes.shape)[upper])
        matrix[upper] = matrix[upper[::-1]] = entries
        return matrix

    def zero(self, expression: Affine) -> None:
        self.equations.extend(_unit_rows(expression))

    def nonnegative(self, expression: Affine) -> None:
        self.inequalities.extend(_unit_rows(expression))

    def norm_at_most(self, expression: Affine, radius: Affine) -> None:
        """‖expression‖₂ ≤ radius."""
        cone = np.vstack([radius, flat(expression)])
        self.balls.append(cone / power_of_two(magnitude(cone).max()))

    def semidefinite(self, matrix: Affine) -> None:
        self.matrix_inequalities.append(_equilibrated(matrix)[0])

    def add(self, expression: Affine) -> None:
        """Add the sum of the entries to the objective."""
        self.linear = self.linear + flat(expression).sum(axis=0)

    def add_products(self, left: Affine, right: Affine) -> None:
        """Add Σ leftₖ·rightₖ. The sum of all such terms must be convex."""
        self.products.append((flat(left), flat(right)))

    def add_squares(self, weights, expression: Affine) -> None:
        self.add_products(times(weights, expression), expression)

    def add_absolute(self, weights, expression: Affine) -> None:
        """Add Σ weightₖ·|expressionₖ|."""
        weights = np.broadcast_to(weights, expression.shape[:-1])
        entries = expression[weights > 0]
        sizes = self.variables(magnitude(entries))
        self.nonnegative(sizes - entries)
        self.nonnegative(sizes + entries)
        self.add(times(weights[weights > 0], sizes))

    def add_norm(self, weight: float, expression: Affine) -> None:
        """Add weight·‖expression‖₂."""
        size = self.variables(magnitude(expression).max())
        self.norm_at_most(expression, size)
        self.add(weight * size)

    def subtract_log_det(self, matrix: Affine) -> None:
        scaled, deviations = _equilibrated(matrix)
        self.log_dets.append(scaled)
        self.add(constant(-2 * np.log(deviations)))

    def violation(self) -> float:
        """How far the guess is from feasible, in the sizes of the terms of each constraint."""
        width, values = len(self.values), np.array(self.values)

        def at_guess(expressions):
            return [expression[..., :width] @ values for expression in expressions]

        return max(
            [
                0.0,
                *(abs(value) for value in at_guess(self.equations)),
                *(-value for value in at_guess(self.inequalities)),
                *(np.linalg.norm(cone[1:]) - cone[0] for cone in at_guess(self.balls)),
                *(-np.linalg.eigvalsh(m)[0] for m in at_guess(self.matrix_inequalities)),
            ]
        )


def _unit_rows(expression: Affine) -> Affine:
    rows = flat(expression)
    return times(1 / power_of_two(magnitude(rows)), rows)


def _equilibrated(matrix: Affine) -> tuple[Affine, np.ndarray]:
    """D⁻¹MD⁻¹ for the symmetric part M, with a diagonal of about 1; and D."""
    deviations = power_of_two(np.sqrt(magnitude(matrix).diagonal()))
    symmetric = (matrix + matrix.swapaxes(0, 1)) / 2
    return times(1 / np.outer(deviations, deviations), symmetric), deviations
