import cvxpy as cp
import numpy as np
from inputs import correlation

import covopt
from cases import Case, minimum
from cases.clime import INDEFINITE, WIDE, R, S


def graphical_lasso(matrix, lam, zeros=None, diagonal=False):
    """The optimal value and the optimiser."""
    W = cp.Variable(matrix.shape, symmetric=True)
    penalty = lam * (1 - (not diagonal) * np.eye(len(matrix)))
    objective = cp.trace(matrix @ W) - cp.log_det(W) + cp.sum(cp.abs(cp.multiply(penalty, W)))
    held = [] if zeros is None else [W[np.triu(zeros)] == 0]
    return minimum(objective, *held), W.value


def case(name, problem, matrix, optimum, **more):
    return Case(name, problem, matrix, lambda: optimum()[0], power=-1, **more)


DISTANCE = np.abs(np.subtract.outer(range(9), range(9)))
FAR, RISING = DISTANCE > 5, 0.04 * np.maximum(DISTANCE - 1, 0)

CASES = [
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
