import cvxpy as cp
import numpy as np
from inputs import correlation

import covopt
from cases import Case, minimum
from cases.clime import INDEFINITE, WIDE, R, S, clime


def graphical_lasso(matrix, lam, zeros=None, diagonal=False):
    """The optimal value and the optimiser."""
    W = cp.Variable(matrix.shape, symmetric=True)
    penalty = lam * (1 - (not diagonal) * np.eye(len(matrix)))
    objective = cp.trace(matrix @ W) - cp.log_det(W) + cp.sum(cp.abs(cp.multiply(penalty, W)))
    held = [] if zeros is None else [W[np.triu(zeros)] == 0]
    return minimum(objective, *held), W.value


def by_proximal_gradient(matrix, lam, step=0.01):
    """The same with entries good to rounding, as the weights of a later stage need them."""
    W, penalty = np.eye(len(matrix)), lam * (1 - np.eye(len(matrix)))
    for _ in range(40_000):
        W = W - step * (matrix - np.linalg.inv(W))
        W -= np.clip(W, -step * penalty, step * penalty)
    return np.vdot(matrix, W) - np.linalg.slogdet(W)[1] + np.vdot(penalty, np.abs(W)), W


def scad(size, lam):
    return np.where(size <= lam, lam, np.maximum(3.7 * lam - size, 0) / 2.7)


def mcp(size, lam):
    return np.maximum(lam - size / 3, 0)


def reweighted(matrix, lam, slope, start_lam):
    start = np.abs(clime(matrix, start_lam))
    fit = None, np.minimum(start, start.T)
    for _ in range(2):
        fit = by_proximal_gradient(matrix, slope(np.abs(fit[1]), lam))
    return fit


def adaptive(matrix, lam):
    return graphical_lasso(matrix, lam / np.sqrt(np.abs(np.linalg.inv(matrix))))


def d_trace(matrix, lam, floor):
    W, identity = cp.Variable(matrix.shape, symmetric=True), np.eye(len(matrix))
    loss = sum(cp.quad_form(column, cp.psd_wrap(matrix)) for column in W) / 2 - cp.trace(W)
    penalty = lam * cp.sum(cp.abs(cp.multiply(1 - identity, W)))
    return minimum(loss + penalty, W >> floor * identity), W.value


def case(name, problem, matrix, optimum, **more):
    return Case(name, problem, matrix, lambda: optimum()[0], power=-1, **more)


DISTANCE = np.abs(np.subtract.outer(range(9), range(9)))
FAR, RISING = DISTANCE > 5, 0.04 * np.maximum(DISTANCE - 1, 0)

CASES = [
    case(
        "adaptive graphical lasso",
        lambda c: covopt.AdaptiveGraphicalLasso(0.05),
        S,
        lambda: adaptive(R, 0.05),
    ),
    case(
        "graphical scad",
        lambda c: covopt.ReweightedGraphicalLasso(0.1, start_lam=0.12),
        S,
        lambda: reweighted(R, 0.1, scad, 0.12),
    ),
    case(
        "graphical mcp",
        lambda c: covopt.ReweightedGraphicalLasso(0.15, "mcp", start_lam=0.1),
        S,
        lambda: reweighted(R, 0.15, mcp, 0.1),
    ),
    case("d-trace", lambda c: covopt.DTrace(0.1), S, lambda: d_trace(R, 0.1, 1e-4)),
    case(
        "d-trace in given units, on its floor",
        lambda c: covopt.DTrace(0.1, 0.2 / c, standardize=False),
        S,
        lambda: d_trace(S, 0.1, 0.2),
    ),
    case(
        "d-trace with more columns than rows",
        lambda c: covopt.DTrace(0.6),
        WIDE,
        lambda: d_trace(WIDE, 0.6, 1e-4),
        n=8,
    ),
    case(
        "graphical lasso", lambda c: covopt.GraphicalLasso(0.1), S, lambda: graphical_lasso(R, 0.1)
    ),
    case(
        "graphical lasso in given units, with the diagonal",
        lambda c: covopt.GraphicalLasso(0.2 * c, penalize_diagonal=True, standardize=False),
        S,
        lambda: graphical_lasso(S, 0.2, diagonal=True),
    ),
    case(
        "graphical lasso with a penalty matrix and zeros",
        lambda c: covopt.GraphicalLasso(RISING, zeros=FAR),
        S,
        lambda: graphical_lasso(R, RISING, FAR),
    ),
    case(
        "graphical lasso with more columns than rows",
        lambda c: covopt.GraphicalLasso(0.1),
        WIDE,
        lambda: graphical_lasso(WIDE, 0.1),
        n=8,
    ),
    case(
        "graphical lasso on an indefinite pilot",
        lambda c: covopt.GraphicalLasso(0.15),
        INDEFINITE,
        lambda: graphical_lasso(correlation(INDEFINITE), 0.15),
    ),
]
