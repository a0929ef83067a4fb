import cvxpy as cp
import numpy as np
from inputs import chain, covariance, spread

import covopt
from cases import Case
from covopt import structures


def restricted_minimum(S, basis, offset=0.0):
    """By majorisation: linearise the concave log det, and solve the convex rest, repeatedly."""
    p, root = len(S), np.linalg.cholesky(S)
    v, slope = cp.Variable(len(basis)), cp.Parameter((p, p), value=np.linalg.inv(S))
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
