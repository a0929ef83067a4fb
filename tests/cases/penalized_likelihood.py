import cvxpy as cp
import numpy as np
from inputs import chain, correlation, covariance, spread

import covopt
from cases import Case


def penalized_minimum(S, lam):
    """The value and the minimiser, by majorising the concave log det with its tangent."""
    p, weights = len(S), lam * (1 - np.eye(len(S)))
    sigma, slope = cp.Variable((p, p), symmetric=True), cp.Parameter((p, p), value=np.linalg.inv(S))
    penalty = cp.sum(cp.multiply(weights, cp.abs(sigma)))
    surrogate = cp.sum(cp.multiply(slope, sigma)) + cp.matrix_frac(np.linalg.cholesky(S), sigma)
    problem = cp.Problem(cp.Minimize(surrogate + penalty), [sigma << 2 * S])
    for _ in range(60):
        problem.solve("CLARABEL", tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        slope.value = np.linalg.inv(sigma.value)
    ratio = slope.value @ S
    return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p + penalty.value, sigma.value


def interior_minimum(S, lam, step=0.05):
    """By proximal gradient, whose entries are good to rounding, as the next weights need them."""
    sigma, weights = S, lam * (1 - np.eye(len(S)))
    for _ in range(20_000):
        inverse = np.linalg.inv(sigma)
        sigma = sigma - step * (inverse - inverse @ S @ inverse)
        sigma -= np.clip(sigma, -step * weights, step * weights)
    assert np.linalg.eigvalsh(2 * S - sigma)[0] > 0
    ratio, penalty = inverse @ S, np.vdot(weights, np.abs(sigma))
    return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(S) + penalty, sigma


def scad_minimum(R, lam):
    value, sigma = interior_minimum(R, lam)
    for _ in range(2):
        size = np.abs(sigma)
        weights = np.where(size <= lam, lam, np.maximum(3.7 * lam - size, 0) / 2.7)
        value, sigma = interior_minimum(R, weights)
    return value


WEAK = spread(covariance(chain(60, 5, rho=0.35)), 0.2)
STRONG = correlation(covariance(chain(60, 5)))

CASES = [
    Case(
        "penalised likelihood on the boundary",
        lambda c: covopt.PenalizedMle(1.5),
        STRONG,
        lambda: penalized_minimum(STRONG, 1.5)[0],
    ),
    Case(
        "penalised likelihood in given units",
        lambda c: covopt.PenalizedMle(0.15 / c, standardize=False),
        WEAK,
        lambda: penalized_minimum(WEAK, 0.15)[0],
    ),
    Case(
        "scad likelihood",
        lambda c: covopt.ReweightedMle(0.15),
        WEAK,
        lambda: scad_minimum(correlation(WEAK), 0.15),
    ),
]
