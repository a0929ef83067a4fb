from itertools import product

import cvxpy as cp
import numpy as np
from inputs import chain, correlation, covariance, spread
from scipy import optimize

import covopt
from cases import Case, minimum

P = 6
S = spread(covariance(chain(40, P, seed=4, rho=0.6)), 0.3)
R = correlation(S)
SINGULAR = covariance(chain(5, P, seed=1))
LAG = np.abs(np.subtract.outer(range(P), range(P)))
RING = np.minimum(LAG, P - LAG)


def scad(t, level):
    """Fan and Li (2001), equation 2.7 integrated."""
    if t <= level:
        return level * t
    return (7.4 * level * t - t**2 - level**2) / 5.4 if t <= 3.7 * level else 2.35 * level**2


def mcp(t, level):
    return level * t - t**2 / 6 if t <= 3 * level else 1.5 * level**2


def entrywise(matrix, penalty):
    """Each entry by a scalar search; `penalty(t, z)` is for |x| = t at the entry z."""

    def least(z):
        def cost(t):
            return (t - z) ** 2 / 2 + penalty(t, z)

        inner = optimize.minimize_scalar(cost, bounds=(0, z), options={"xatol": 1e-12})
        return min(inner.fun, cost(0), cost(z))

    return sum(map(least, np.abs(matrix[LAG > 0])))


def fitted(X, matrix, penalty, floor, *constraints):
    floored = [] if floor is None else [X >> floor * np.eye(P)]
    return minimum(cp.sum_squares(X - matrix) / 2 + penalty, *floored, *constraints)


def weighted(matrix, weights, floor=None):
    X = cp.Variable((P, P), symmetric=True)
    ridge = sum((1 / w - 1) * X[place] ** 2 for place, w in np.ndenumerate(weights) if w)
    return fitted(X, matrix, ridge / 2, floor, X[np.triu(weights == 0)] == 0)


def convex_banding(matrix, lam, floor=None):
    X, penalty = cp.Variable((P, P), symmetric=True), 0
    for k in range(1, P):
        parts = [np.sqrt(2 * k) / (k - m + 1) * X[P - m == LAG] for m in range(1, k + 1)]
        penalty += cp.norm(cp.hstack(parts))
    return fitted(X, matrix, lam * penalty, floor)


def graph_banding(matrix, lam, distances, local, floor=None):
    """One matrix for each group, as published."""
    X, penalty = cp.diag(cp.Variable(P)), 0
    rows = [np.arange(P) == j for j in range(P)] if local else [np.ones(P, dtype=bool)]
    for row, depth in product(rows, range(1, distances.max() + 1)):
        group = (row[:, None] | row) & (distances > 0) & (distances <= depth)
        V = cp.multiply(group, cp.Variable((P, P), symmetric=True))
        X, penalty = X + V, penalty + np.sqrt(group.sum()) * cp.norm(V, "fro")
    return fitted(X, matrix, lam * penalty, floor)


def varying_banding(matrix, lam, power=0):
    values, vectors = np.linalg.eigh(matrix)
    root, objective = vectors * np.sqrt(values.clip(0)), 0
    for i in range(P):
        row = cp.Variable(i + 1)
        objective += cp.sum_squares(row @ root[: i + 1]) - 2 * cp.log(row[i])
        for k in range(i):
            objective += lam * cp.norm(row[: k + 1] / np.arange(k + 1, 0, -1) ** power)
    return minimum(objective)


RULES = {
    "soft": lambda t, z: 0.14 * t,
    "scad": lambda t, z: scad(t, 0.14),
    "mcp": lambda t, z: mcp(t, 0.14),
    "adaptive-lasso": lambda t, z: 0.14**2 / z * t,
    "hard": lambda t, z: 0.14**2 / 2 * (t > 0),
}

CASES = [
    *(
        Case(
            f"{rule} thresholding",
            lambda c, rule=rule: covopt.Threshold(0.14, rule),
            S,
            lambda rule=rule: entrywise(R, RULES[rule]),
            **({"solvers": ()} if rule == "hard" else {}),
        )
        for rule in RULES
    ),
    Case(
        "universal thresholding",
        lambda c: covopt.Threshold(0.14 * c, level="universal"),
        S,
        lambda: entrywise(S, RULES["soft"]),
    ),
    Case("banding", lambda c: covopt.Banding(1), S, lambda: weighted(R, 1.0 * (LAG <= 1))),
    Case(
        "tapering above a floor",
        lambda c: covopt.Tapering(6, min_eigenvalue=0.4),
        S,
        lambda: weighted(R, np.clip(2 - LAG / 3, 0, 1), 0.4),
    ),
    Case("convex banding", lambda c: covopt.ConvexBanding(0.2), S, lambda: convex_banding(R, 0.2)),
    Case(
        "convex banding above a floor, in given units",
        lambda c: covopt.ConvexBanding(0.02 * c, 0.4 * c, standardize=False),
        S,
        lambda: convex_banding(S, 0.02, 0.4),
    ),
    Case(
        "graph banding",
        lambda c: covopt.GraphBanding(0.25, RING == 1),
        S,
        lambda: graph_banding(R, 0.25, RING, local=False),
    ),
    Case(
        "local graph banding above a floor",
        lambda c: covopt.GraphBanding(0.15, local=True, max_depth=4, min_eigenvalue=0.5),
        S,
        lambda: graph_banding(R, 0.15, LAG * (LAG <= 4), local=True, floor=0.5),
    ),
    Case(
        "varying banding",
        lambda c: covopt.VaryingBanding(0.2),
        S,
        lambda: varying_banding(R, 0.2),
        power=-1,
    ),
    Case(
        "weighted varying banding, singular and in given units",
        lambda c: covopt.VaryingBanding(0.4 * c**0.5, weighted=True, standardize=False),
        SINGULAR,
        lambda: varying_banding(SINGULAR, 0.4, power=2),
        n=5,
        power=-1,
    ),
]
