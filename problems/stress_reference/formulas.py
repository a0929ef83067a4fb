"""The published formula of each strongly convex estimator, written out as a program.

A formula takes the program, the problem with its defaults filled in, and the pilot.
"""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from stress_reference.program import Affine, Program, constant, magnitude, times


def by_label(values, pilot) -> np.ndarray:
    """A number or a matrix, as a matrix in the pilot's order."""
    if isinstance(values, pd.DataFrame):
        values = values.loc[list(pilot.labels), list(pilot.labels)]
    return np.broadcast_to(np.asarray(values, dtype=float), pilot.matrix.shape)


def deviation_products(pilot) -> np.ndarray:
    """√(AᵢᵢAⱼⱼ)."""
    variances = pilot.matrix.diagonal()
    return np.sqrt(np.outer(variances, variances))


def correlations(pilot) -> np.ndarray:
    return pilot.matrix / deviation_products(pilot)


def is_regular(matrix: np.ndarray) -> bool:
    """Whether a matrix with a positive diagonal is positive definite by more than rounding."""
    root = np.sqrt(matrix.diagonal())
    return bool(np.linalg.eigvalsh(matrix / np.outer(root, root))[0] > 1e-8)


def is_standardized(problem) -> bool:
    """Whether the estimator is defined on the correlation scale."""
    in_given_units = problem.name == "least-squares" or getattr(problem, "level", "") == "universal"
    return getattr(problem, "standardize", not in_given_units)


def is_correlation(problem) -> bool:
    """Whether the estimate stays on the correlation scale."""
    return not getattr(problem, "keep_variances", True)


def on_its_scale(program: Program, problem, pilot) -> tuple[Affine, np.ndarray]:
    """The unknown and the pilot, on the scale of the estimator's formula."""
    if not is_standardized(problem):
        return program.X, pilot.matrix
    power = 0 if is_correlation(problem) else 1 if problem.estimates == "precision" else -1
    return times(deviation_products(pilot) ** power, program.X), correlations(pilot)


def require_floor(program: Program, problem, pilot) -> None:
    """X ⪰ εI on the formula's scale. Scaling I is exact, where scaling X would bend the cone."""
    floor = getattr(problem, "min_eigenvalue", None)
    if floor is not None:
        unit = natural_variances(problem, pilot) if is_standardized(problem) else np.ones(pilot.p)
        program.semidefinite(program.X - constant(floor * np.diag(unit)))


def require_structure(program: Program, problem, pilot) -> None:
    """X = G₀ + Σ vᵢGᵢ."""
    structure = problem.structure.matched(pilot.labels)
    generators = np.array([structure.combine(unit) for unit in np.eye(structure.size)])
    v = program.variables([program.sizes[generator != 0].max() for generator in generators])
    model = constant(structure.offset) + np.tensordot(generators, v, (0, 0))
    program.zero((program.X - model)[np.triu_indices(program.p)])
    program.nonnegative(v[structure.nonnegative])


def _lags(p: int) -> np.ndarray:
    return np.abs(np.subtract.outer(np.arange(p), np.arange(p)))


def _add_lasso(program: Program, X: Affine, lam) -> None:
    """Σ λᵢⱼ|Xᵢⱼ| over i ≠ j."""
    program.add_absolute(2 * np.triu(lam * np.ones(X.shape[:2]), 1), X)


def nearest(program: Program, problem, pilot, weights=1.0) -> tuple[Affine, np.ndarray]:
    """½ Σ wᵢⱼ(Xᵢⱼ − Aᵢⱼ)², with X ⪰ εI if the problem has a floor."""
    X, A = on_its_scale(program, problem, pilot)
    program.add_squares(weights / 2, X - constant(A))
    require_floor(program, problem, pilot)
    return X, A


def pd_threshold(program: Program, problem, pilot) -> None:
    X, A = nearest(program, problem, pilot)
    _add_lasso(program, X, by_label(problem.lam, pilot))
    if problem.unit_diagonal:
        program.zero((X - constant(A))[np.diag_indices(program.p)])


def threshold(program: Program, problem, pilot) -> None:
    X, A = nearest(program, problem, pilot)
    levels = by_label(problem.lam, pilot)
    if problem.level == "adaptive":
        levels = levels * _deviations_of_products(pilot.table.values)
    if problem.rule == "adaptive-lasso":
        with np.errstate(all="ignore"):
            levels = levels * np.fmin((levels / np.abs(A)) ** problem.exponent, 1e4)
    if problem.rule in ("scad", "mcp"):
        pairs = np.triu(levels, 1) > 0
        knots = (1.0, 3.7) if problem.rule == "scad" else (0.0, 3.0)
        _add_folded(program, X[pairs], levels[pairs], *knots)
    else:
        _add_lasso(program, X, levels)


def _deviations_of_products(rows: np.ndarray) -> np.ndarray:
    scores = (rows - np.nanmean(rows, axis=0)) / np.nanstd(rows, axis=0)
    return np.nanstd(scores[:, :, None] * scores[:, None, :], axis=0)


def _add_folded(program: Program, x: Affine, level: np.ndarray, s: float, a: float) -> None:
    """Twice the penalty whose slope is l up to sl, and falls from there to zero at al.

    With b = 1/(a − s), the penalty plus bx²/2 is convex. It is the least cost of covering |x| by
    three pieces: up to sl, from there to al, and beyond.
    """
    b = 1 / (a - s)
    first = program.variables(level) if s else 0 * x
    middle, last = program.variables(level), program.variables(magnitude(x))
    covered = first + middle + last
    program.nonnegative(np.array([covered - x, covered + x, middle, last]))
    program.nonnegative(constant((a - s) * level) - middle)
    if s:
        program.nonnegative(np.array([first, constant(s * level) - first]))
    program.add(times(2 * level, first + a * b * (middle + last)))
    program.add_squares(b, np.array([first, last]))
    program.add_squares(-b, x)


def banding(program: Program, problem, pilot) -> None:
    X, _ = nearest(program, problem, pilot)
    program.zero(X[np.triu(_lags(program.p) > problem.bandwidth)])


def tapering(program: Program, problem, pilot) -> None:
    X, _ = nearest(program, problem, pilot)
    w = np.clip(2 - 2 * _lags(program.p) / max(problem.bandwidth, 1), 0, 1)
    program.add_squares((1 / w[w > 0] - 1) / 2, X[w > 0])
    program.zero(X[np.triu(w == 0)])


def convex_banding(program: Program, problem, pilot) -> None:
    X, _ = nearest(program, problem, pilot)
    m = program.p - _lags(program.p)
    for last in range(1, program.p):
        group = np.triu(m <= last)
        weights = np.sqrt(2 * last) / (last - m[group] + 1)
        program.add_norm(np.sqrt(2) * problem.lam, times(weights, X[group]))


def graph_banding(program: Program, problem, pilot) -> None:
    X, _ = nearest(program, problem, pilot)
    p = program.p
    graph = _lags(p) == 1 if problem.graph is None else by_label(problem.graph, pilot) != 0
    distances = np.triu(shortest_path(np.ascontiguousarray(graph), unweighted=True))
    owners = [np.logical_or.outer(row, row) for row in np.eye(p)] if problem.local else [True]
    total = np.zeros_like(X)
    for owned in owners:
        for depth in range(1, (problem.max_depth or p) + 1):
            if (owned & (distances == depth)).any():
                group = owned & (distances > 0) & (distances <= depth)
                part = program.variables(magnitude(X[group]))
                # Both |g| and ‖V‖² count each pair twice.
                program.add_norm(2 * problem.lam * np.sqrt(group.sum()), part)
                total[group] += part
    program.zero((X - total)[np.triu_indices(p, 1)])


def nearest_correlation(program: Program, problem, pilot) -> None:
    weights = by_label(1.0 if problem.weights is None else problem.weights, pilot)
    X, R = nearest(program, problem, pilot, weights)
    fixed = by_label(0.0 if problem.fixed is None else problem.fixed, pilot) + np.eye(program.p)
    program.zero((X - constant(R))[np.triu(fixed) > 0])


def shift_eigenvalues(program: Program, problem, pilot) -> None:
    X, R = nearest(program, problem, pilot)
    alpha = program.variables(1.0)
    segment = constant(R) + times(np.eye(program.p) - R, alpha)
    program.zero((X - segment)[np.triu_indices(program.p)])
    program.nonnegative(np.array([alpha, constant(1.0) - alpha]))


def least_squares(program: Program, problem, pilot) -> None:
    factor = pilot.n / (pilot.n - 1) if problem.unbiased else 1.0
    program.add_squares(0.5, program.X - constant(factor * pilot.matrix))
    require_structure(program, problem, pilot)


def graphical_lasso(program: Program, problem, pilot) -> None:
    W, A = on_its_scale(program, problem, pilot)
    lam = problem.lam
    if lam is None:  # a problem without a solution has no result to fill it in
        lam = min(np.sqrt(np.log(program.p) / pilot.n), 0.5)
        lam = lam if problem.standardize else lam * deviation_products(pilot)
    lam = by_label(lam, pilot)
    zeros = by_label(0.0 if problem.zeros is None else problem.zeros, pilot) != 0
    program.add(times(A + problem.penalize_diagonal * np.diag(lam.diagonal()), W))
    program.subtract_log_det(W)
    _add_lasso(program, W, lam * ~zeros)
    program.zero(W[np.triu(zeros)])


def d_trace(program: Program, problem, pilot) -> None:
    W, A = on_its_scale(program, problem, pilot)
    program.add_products(np.tensordot(A + problem.ridge * np.eye(program.p), W, 1) / 2, W)
    program.add(-np.trace(W))
    _add_lasso(program, W, problem.lam)
    require_floor(program, problem, pilot)


FORMULAS = {
    "banding": banding,
    "clip-eigenvalues": nearest,
    "convex-banding": convex_banding,
    "d-trace": d_trace,
    "graph-banding": graph_banding,
    "graphical-lasso": graphical_lasso,
    "least-squares": least_squares,
    "nearest-correlation": nearest_correlation,
    "nearest-psd": nearest,
    "pd-threshold": pd_threshold,
    "shift-eigenvalues": shift_eigenvalues,
    "tapering": tapering,
    "threshold": threshold,
}


def has_formula(problem, pilot) -> bool:
    """Whether the problem is one of these, with options that keep it strongly convex."""
    if problem.name == "d-trace":
        A = correlations(pilot) if problem.standardize else pilot.matrix
        return is_regular(A + problem.ridge * np.eye(pilot.p))
    is_hard = getattr(problem, "rule", "") == "hard"
    is_frobenius = getattr(problem, "norm", "frobenius") == "frobenius"
    return problem.name in FORMULAS and is_frobenius and not is_hard


def empty_program(problem, pilot, symmetric: bool = True) -> Program:
    variances = natural_variances(problem, pilot)
    return Program(np.diag(variances), variances, symmetric)


def natural_variances(problem, pilot) -> np.ndarray:
    """The size of the estimate's diagonal, as the pilot has it."""
    power = 0 if is_correlation(problem) else -1 if problem.estimates == "precision" else 1
    return pilot.matrix.diagonal() ** power


def program_of(problem, pilot) -> Program:
    """The problem's formula, without its added constraints and penalties."""
    program = empty_program(problem, pilot)
    FORMULAS[problem.name](program, problem, pilot)
    return program
