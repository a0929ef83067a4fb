import cvxpy as cp
import numpy as np

import covopt
from cases import LINEAR, minimum
from cases.clime import WIDE, R, S
from cases.graphical_lasso import case, mcp, scad


def by_column(matrix, column_problem):
    """The summed optimal values, and the coefficients by column.

    `column_problem(y, X, b, others)` gives an objective and constraints; XᵀX is the matrix.
    """
    values, vectors = np.linalg.eigh(matrix)
    data = (vectors * np.sqrt(np.maximum(values, 0))).T
    total, coefficients = 0.0, np.zeros_like(matrix)
    for j in range(len(matrix)):
        others, b = np.delete(np.arange(len(matrix)), j), cp.Variable(len(matrix) - 1)
        total += minimum(*column_problem(data[:, j], data[:, others], b, (others, j)))
        coefficients[others, j] = b.value
    return total, coefficients


def neighborhood(matrix, lam):
    lam = np.broadcast_to(lam, matrix.shape)
    return by_column(
        matrix, lambda y, X, b, at: [cp.sum_squares(y - X @ b) / 2 + lam[at] @ cp.abs(b)]
    )


def tiger(matrix, lam):
    return by_column(matrix, lambda y, X, b, at: [cp.norm(y - X @ b) + lam * cp.norm1(b)])


def scaled_lasso(matrix, lam):
    def column(y, X, b, at):
        s, sizes = cp.Variable(), np.linalg.norm(X, axis=0)
        return [cp.quad_over_lin(y - X @ b, s) / 2 + s / 2 + lam * sizes @ cp.abs(b)]

    return by_column(matrix, column)


def dantzig(matrix, lam):
    def column(y, X, b, at):
        return cp.norm1(b), X.T @ (y - X @ b) <= lam, X.T @ (X @ b - y) <= lam

    return by_column(matrix, column)


def reweighted(matrix, lam, slope):
    fit = neighborhood(matrix, lam)
    for _ in range(2):
        fit = neighborhood(matrix, slope(np.abs(fit[1]), lam))
    return fit


CASES = [
    case(
        "dantzig", lambda c: covopt.DantzigSelector(0.1), S, lambda: dantzig(R, 0.1), solvers=LINEAR
    ),
    case(
        "dantzig in given units",
        lambda c: covopt.DantzigSelector(0.2 * c, standardize=False),
        S,
        lambda: dantzig(S, 0.2),
        solvers=LINEAR,
    ),
    case(
        "neighborhood with scad",
        lambda c: covopt.ReweightedNeighborhoodLasso(0.08),
        S,
        lambda: reweighted(R, 0.08, scad),
    ),
    case(
        "neighborhood with mcp",
        lambda c: covopt.ReweightedNeighborhoodLasso(0.1, "mcp"),
        S,
        lambda: reweighted(R, 0.1, mcp),
    ),
    case("neighborhood", lambda c: covopt.NeighborhoodLasso(0.1), S, lambda: neighborhood(R, 0.1)),
    case(
        "neighborhood in given units",
        lambda c: covopt.NeighborhoodLasso(0.2 * c, standardize=False),
        S,
        lambda: neighborhood(S, 0.2),
    ),
    case("tiger", lambda c: covopt.Tiger(0.15), S, lambda: tiger(R, 0.15)),
    case(
        "tiger in given units",
        lambda c: covopt.Tiger(0.2 * c**0.5, standardize=False),
        S,
        lambda: tiger(S, 0.2),
    ),
    case(
        "tiger with more columns than rows",
        lambda c: covopt.Tiger(0.5),
        WIDE,
        lambda: tiger(WIDE, 0.5),
        n=8,
    ),
    case(
        "scaled lasso in given units",
        lambda c: covopt.ScaledLasso(0.2, standardize=False),
        S,
        lambda: scaled_lasso(S, 0.2),
    ),
]
