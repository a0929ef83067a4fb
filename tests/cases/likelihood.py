import cvxpy as cp
import numpy as np
import scipy
from inputs import chain, covariance, spread

import covopt
from cases import ALL_CONIC, Case, minimum
from covopt import structures


def restricted_minimum(S, basis, offset=0.0, nonneg=False):
    """By majorisation: linearise the concave log det, and solve the convex rest, repeatedly."""
    p, root = len(S), np.linalg.cholesky(S)
    v, slope = cp.Variable(len(basis), nonneg=nonneg), cp.Parameter((p, p), value=np.linalg.inv(S))
    sigma = offset + sum(v[i] * generator for i, generator in enumerate(basis))
    surrogate = cp.sum(cp.multiply(slope, sigma)) + cp.matrix_frac(root, sigma)
    problem = cp.Problem(cp.Minimize(surrogate), [sigma << 2 * S])
    for _ in range(80):
        problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        slope.value = np.linalg.inv(sigma.value)
    return np.trace(slope.value @ S) - np.linalg.slogdet(slope.value @ S)[1] - p


def entries(mask):
    pairs = np.argwhere(np.triu(mask))
    return [np.minimum(np.outer(*E[[i, j]]) + np.outer(*E[[j, i]]), 1) for i, j in pairs]


E = np.eye(4)
LAGS = [np.minimum(np.eye(4, k=k) + np.eye(4, k=-k), 1) for k in range(4)]
LARGE, SMALL = covariance(chain(200, 4)), covariance(chain(9, 4, seed=2))
PATH = LAGS[0] + LAGS[1]

CASES = [
    Case(
        "toeplitz, interior",
        lambda c: covopt.MleDelta2S(structures.toeplitz(4)),
        LARGE,
        lambda: restricted_minimum(LARGE, LAGS),
    ),
    Case(
        "graph, on the boundary",
        lambda c: covopt.MleDelta2S(structures.graph(PATH)),
        spread(SMALL),
        lambda: restricted_minimum(SMALL, entries(PATH)),
    ),
    Case(
        "linear, with an offset",
        lambda c: covopt.MleDelta2S(structures.linear(entries(1 - E), offset=c * E)),
        LARGE,
        lambda: restricted_minimum(LARGE, entries(1 - E), E),
    ),
]

# A tree with a polytomy, on data that push the branch above 0 and 3 to zero.
NEWICK = "((0,3),1,2);"
BRANCHES = [np.outer(u, u) for u in (np.ones(4), E[0] + E[3], *E)]


def unrestricted_minimum(S, basis, lower=None):
    """By a general quasi-Newton method, from the diagonal."""

    def objective(v):
        values = scipy.linalg.eigvalsh(np.tensordot(v, basis, 1), S)
        return np.sum(np.log(values) + 1 / values - 1) if values[0] > 0 else 1e3

    start = [float(np.count_nonzero(G) == np.count_nonzero(np.diag(G))) for G in basis]
    bounds = [(lower, None)] * len(basis)
    options = {"ftol": 1e-15, "maxiter": 1000}
    return scipy.optimize.minimize(
        objective, start, method="SLSQP", bounds=bounds, options=options
    ).fun


def least_distance(S, basis, nonneg=False):
    v = cp.Variable(len(basis), nonneg=nonneg)
    return minimum(cp.sum_squares(sum(v[i] * G for i, G in enumerate(basis)) - S) / 2)


MILD = covariance(chain(200, 4, rho=0.4))
CLIMBERS = (*ALL_CONIC, "scoring")
CASES += [
    Case(
        "tree on Δ2S, with a branch at zero",
        lambda c: covopt.MleDelta2S(structures.tree(NEWICK)),
        LARGE,
        lambda: restricted_minimum(LARGE, BRANCHES, nonneg=True),
    ),
    Case(
        "toeplitz, proved global",
        lambda c: covopt.Mle(structures.toeplitz(4)),
        LARGE,
        lambda: unrestricted_minimum(LARGE, LAGS),
        solvers=CLIMBERS,
    ),
    Case(
        "tree, proved global with a branch at zero",
        lambda c: covopt.Mle(structures.tree(NEWICK)),
        MILD,
        lambda: unrestricted_minimum(MILD, BRANCHES, lower=0),
        solvers=CLIMBERS,
    ),
    Case(
        "least squares, banded toeplitz",
        lambda c: covopt.LeastSquares(structures.toeplitz(4, bandwidth=2)),
        LARGE,
        lambda: least_distance(LARGE, LAGS[:3]),
    ),
    Case(
        "unbiased least squares, tree",
        lambda c: covopt.LeastSquares(structures.tree(NEWICK), unbiased=True),
        LARGE,
        lambda: least_distance(LARGE * 60 / 59, BRANCHES, nonneg=True),
    ),
]
