import cvxpy as cp
import numpy as np
from inputs import correlation, covariance, factor, invalid_correlation, spread

import covopt
from cases import Case, minimum

P = 10
S = spread(covariance(factor(6, P, seed=1)), 0.3)
A = invalid_correlation(P)
OFF = 1 - np.eye(P)
LEVELS = np.random.default_rng(0).uniform(0, 0.15, (P, P))
LEVELS += LEVELS.T
FIXED = np.eye(P, k=1) + np.eye(P, k=-1) > 0
FIXED[4:], FIXED[:, 4:] = False, False


def threshold(matrix, lam, floor, hold_diagonal=False):
    X = cp.Variable((P, P), symmetric=True)
    objective = cp.sum_squares(X - matrix) / 2 + cp.sum(cp.multiply(lam * OFF, cp.abs(X)))
    held = [cp.diag(X) == np.diag(matrix)] if hold_diagonal else []
    return minimum(objective, X >> floor * np.eye(P), *held)


def nearest_correlation(floor, weights=1.0, fixed=False):
    X, held = cp.Variable((P, P), symmetric=True), np.triu(np.eye(P) + fixed) > 0
    objective = cp.sum(cp.multiply(weights, cp.square(X - A))) / 2
    return minimum(objective, X >> floor * np.eye(P), X[held] == A[held])


def nearest_psd(matrix, norm, floor):
    values, vectors = np.linalg.eigh(matrix)
    lifts = np.maximum(floor - values, 0)
    if norm == "frobenius":
        return lifts @ lifts / 2
    if norm == "spectral":
        return lifts.max() + 0.01 * np.mean(lifts**2) / (2 * lifts.max())
    X, reach = cp.Variable((P, P), symmetric=True), np.abs((vectors * lifts) @ vectors.T).max()
    objective = cp.max(cp.abs(X - matrix)) + 0.01 * cp.mean(cp.square(X - matrix)) / (2 * reach)
    return minimum(objective, X >> floor * np.eye(P))


def shift(floor):
    c = (floor - np.linalg.eigvalsh(A)[0]) / (1 - floor)
    return np.sum(((A + c * np.eye(P)) / (1 + c) - A) ** 2) / 2


CASES = [
    Case("shift", lambda c: covopt.ShiftEigenvalues(0.05), spread(A), lambda: shift(0.05)),
    Case(
        "clip on the correlation scale",
        lambda c: covopt.ClipEigenvalues(0.05, standardize=True),
        spread(A),
        lambda: nearest_psd(A, "frobenius", 0.05),
    ),
    Case(
        "threshold",
        lambda c: covopt.PdThreshold(0.15, 0.2),
        S,
        lambda: threshold(correlation(S), 0.15, 0.2),
    ),
    Case(
        "threshold per entry, unit diagonal",
        lambda c: covopt.PdThreshold(LEVELS, 0.2, unit_diagonal=True),
        S,
        lambda: threshold(correlation(S), LEVELS, 0.2, hold_diagonal=True),
    ),
    Case(
        "threshold in given units",
        lambda c: covopt.PdThreshold(0.2 * c, 0.3 * c, standardize=False),
        S,
        lambda: threshold(S, 0.2, 0.3),
    ),
    Case(
        "nearest correlation",
        lambda c: covopt.NearestCorrelation(),
        spread(A),
        lambda: nearest_correlation(1e-8),
        power=0,
    ),
    Case(
        "nearest correlation, fixed entries",
        lambda c: covopt.NearestCorrelation(0.01, fixed=FIXED, keep_variances=True),
        spread(A),
        lambda: nearest_correlation(0.01, fixed=FIXED),
    ),
    Case(
        "nearest correlation, weights",
        lambda c: covopt.NearestCorrelation(0.01, fixed=FIXED, weights=100 * LEVELS),
        A,
        lambda: nearest_correlation(0.01, 100 * LEVELS, FIXED),
        power=0,
    ),
    *(
        Case(
            f"nearest psd, {norm}",
            lambda c, norm=norm: covopt.NearestPsd(norm, 0.05 * c),
            3 * A,
            lambda norm=norm: nearest_psd(3 * A, norm, 0.05),
        )
        for norm in ("frobenius", "max", "spectral")
    ),
]
