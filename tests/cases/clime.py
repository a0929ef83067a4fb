import cvxpy as cp
import numpy as np
from inputs import chain, correlation, covariance, factor, invalid_correlation, spread
from scipy.optimize import linprog

import covopt
from cases import LINEAR, Case, minimum


def least_l1(rows, bounds):
    """argmin ‖w‖₁ subject to rows @ w ≤ bounds."""
    found = linprog(np.ones(2 * rows.shape[1]), np.hstack([rows, -rows]), bounds)
    assert found.status == 0
    return np.subtract(*np.split(found.x, 2))


def clime(matrix, bounds):
    bounds = np.broadcast_to(bounds, matrix.shape)
    rows = np.vstack([matrix, -matrix])
    pairs = zip(bounds.T, np.eye(len(matrix)), strict=True)
    return np.column_stack([least_l1(rows, np.r_[b + e, b - e]) for b, e in pairs])


def aclime(matrix, n, ridge, delta2=1.0):
    p, variances = len(matrix), np.diag(matrix)
    rate, ridged, diagonal = np.sqrt(np.log(p) / n), matrix + ridge * np.eye(p), []
    for j, e in enumerate(np.eye(p)):
        moving = np.outer(2 * rate * np.maximum(variances, variances[j]), e)
        first = least_l1(np.vstack([ridged - moving, -ridged - moving]), np.r_[e, -e])
        diagonal.append(first[j] if variances[j] <= 1 / rate else rate)
    return clime(ridged, delta2 * rate * np.sqrt(np.outer(variances, diagonal)))


def robust_aclime(matrix, n):
    p = len(matrix)
    values, vectors = np.linalg.eigh(matrix)
    reach = np.abs((vectors * np.maximum(1 / n - values, 0)) @ vectors.T).max()
    X, t = cp.Variable((p, p), symmetric=True), cp.Variable()
    objective = t + 0.1 * cp.sum_squares(X - matrix) / (2 * reach * p**2)
    bounds = [X - matrix <= t, matrix - X <= t, X >> np.eye(p) / n]
    cp.Problem(cp.Minimize(objective), bounds).solve("SCS", eps=1e-12)
    return aclime(X.value, n, ridge=0)


def symmetric_clime(matrix, lam):
    W = cp.Variable(matrix.shape)
    residual = (matrix @ W + W @ matrix) / 2 - np.eye(len(matrix))
    return minimum(cp.sum(cp.abs(W)), residual <= lam, -residual <= lam)


def precision_case(name, problem, matrix, optimum, **more):
    return Case(name, problem, matrix, optimum, **{"power": -1, "solvers": LINEAR, **more})


def l1(matrix):
    return np.abs(matrix).sum()


S = spread(covariance(factor(60, 9)))
R = correlation(S)
WIDE = correlation(covariance(chain(8, 12)))
INDEFINITE = 0.7 * invalid_correlation(6, seed=3) + 0.3 * np.eye(6)

CASES = [
    precision_case("clime", lambda c: covopt.Clime(0.1), S, lambda: l1(clime(R, 0.1))),
    precision_case(
        "clime in given units, with a ridge",
        lambda c: covopt.Clime(0.15, ridge=0.05 * c, symmetrize="average", standardize=False),
        S,
        lambda: l1(clime(S + 0.05 * np.eye(9), 0.15)),
    ),
    precision_case(
        "clime with more columns than rows",
        lambda c: covopt.Clime(0.45),
        WIDE,
        lambda: l1(clime(WIDE, 0.45)),
        n=8,
    ),
    precision_case(
        "symmetric clime", lambda c: covopt.SymmetricClime(0.1), S, lambda: symmetric_clime(R, 0.1)
    ),
    precision_case(
        "symmetric clime in given units",
        lambda c: covopt.SymmetricClime(0.2, standardize=False),
        S,
        lambda: symmetric_clime(S, 0.2),
    ),
    precision_case("aclime", lambda c: covopt.Aclime(), S, lambda: l1(aclime(R, 60, 1 / 60))),
]

# Its stages amplify the projection's error, so it has tests of its own.
ROBUST = Case("robust", None, INDEFINITE, lambda: robust_aclime(INDEFINITE, 60))
