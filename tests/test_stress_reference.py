"""The multiple-precision reference of problems/stress.py, against closed forms and Clarabel."""

import cvxpy as cp
import numpy as np
import pytest
import stress_additions as added
from inputs import chain
from stress_checks import distance_between
from stress_reference.formulas import program_of
from stress_reference.program import Program, constant
from stress_reference.solve import feasible_point, optimum

import covopt
from covopt import Pilot, structures

PILOT = covopt.pilots.sample(chain(40, 4) * [1.0, 2.0, 0.7, 1.5])
INDEFINITE = Pilot(np.array([[1, 0.9, 0.9], [0.9, 1, -0.5], [0.9, -0.5, 1]]))
SCALES = np.outer(*2 * [[1e-3, 1.0, 30.0, 1e2]])
UNEVEN = Pilot(PILOT.matrix * SCALES, n=40)


def test_soft_thresholding_with_variances_1e10_apart():
    A, lam = UNEVEN.matrix, 0.5 * SCALES
    expected = np.sign(A) * np.maximum(np.abs(A) - lam * (1 - np.eye(4)), 0)
    found = optimum(program_of(covopt.Threshold(lam, level="universal"), UNEVEN)).matrix
    assert (expected == 0).any()
    assert np.abs(found / SCALES)[expected == 0].max() < 1e-30
    assert distance_between(found, expected) < 1e-15


def test_the_inverse_with_variances_1e10_apart():
    best = optimum(program_of(covopt.GraphicalLasso(0.0, standardize=False), UNEVEN))
    assert distance_between(best.matrix, np.linalg.inv(PILOT.matrix) / SCALES) < 1e-13
    assert best.objective == pytest.approx(4 + np.linalg.slogdet(UNEVEN.matrix)[1], abs=1e-12)


def test_clipped_eigenvalues():
    values, vectors = np.linalg.eigh(INDEFINITE.matrix)
    found = optimum(program_of(covopt.NearestPsd(), INDEFINITE)).matrix
    assert distance_between(found, vectors * np.maximum(values, 0) @ vectors.T) < 1e-14


@pytest.mark.parametrize("excess", [0.0, 2.0**-40])
def test_a_single_feasible_point_and_none(excess):
    """Of the correlation matrices, only that of all ones has entries that sum to p²."""
    program = program_of(covopt.NearestCorrelation(min_eigenvalue=0.0), INDEFINITE)
    program.nonnegative(program.X.sum(axis=(0, 1)) - constant(9 + excess))
    if excess:
        assert feasible_point(program) is None
        assert optimum(program) is None
    else:
        np.testing.assert_allclose(feasible_point(program), 1.0, atol=1e-14)
        np.testing.assert_allclose(optimum(program).matrix, 1.0, atol=1e-14)


def test_equations_that_leave_no_freedom_or_conflict():
    program = program_of(covopt.ShiftEigenvalues(), INDEFINITE)
    program.zero(program.X[0, 1])
    np.testing.assert_allclose(optimum(program).matrix, np.eye(3), atol=1e-30)
    program.zero(program.X[0, 2] - constant(0.1))
    assert feasible_point(program) is None


def assert_agrees_with_clarabel(problem, pilot, program):
    result = covopt.solve(problem, pilot, solver="clarabel")
    best = optimum(program)
    assert distance_between(best.matrix, result.estimate) < 1e-3
    assert best.objective == pytest.approx(result.objective, abs=1e-5)
    return best


@pytest.mark.parametrize(
    "problem",
    [
        covopt.Banding(1, min_eigenvalue=0.6),
        covopt.Tapering(4, min_eigenvalue=0.6, standardize=False),
        covopt.ConvexBanding(0.1),
        covopt.GraphBanding(0.1),
        covopt.GraphBanding(0.1, local=True, max_depth=2),
        covopt.PdThreshold(0.1, 0.6, unit_diagonal=True),
        covopt.Threshold(0.2, "scad"),
        covopt.Threshold(0.2, "mcp", "adaptive"),
        covopt.Threshold(0.2, "adaptive-lasso", "universal"),
        covopt.NearestCorrelation(0.6, weights=1.0 + np.add.outer(range(4), range(4))),
        covopt.NearestCorrelation(0.6, keep_variances=True),
        covopt.ShiftEigenvalues(0.6),
        covopt.LeastSquares(structures.toeplitz(4), unbiased=True),
        covopt.GraphicalLasso(0.1, penalize_diagonal=True),
        covopt.DTrace(0.1, 0.8, ridge=0.1),
    ],
    ids=lambda problem: problem.name,
)
def test_each_formula(problem):
    assert_agrees_with_clarabel(problem, PILOT, program_of(problem, PILOT))


def setting(seed, is_precision=False):
    guess = np.linalg.inv(PILOT.matrix) if is_precision else PILOT.matrix
    rng = np.random.default_rng(seed)
    return added.Setting(rng, list(PILOT.labels), guess, is_precision, lambda size: 1.0)


@pytest.mark.parametrize("kind", dict.fromkeys(added.CONSTRAINTS), ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("base", [covopt.NearestPsd(), covopt.GraphicalLasso(0.0)], ids=["Σ", "W"])
def test_a_binding_constraint_means_what_it_spells(kind, base):
    """On a pilot with correlations of both signs, so that any sign can bind."""
    pilot = Pilot(PILOT.matrix * np.outer(*2 * [[1, -1, 1, 1]]), n=40, labels=PILOT.labels)
    free = covopt.solve(base, pilot).estimate

    def violation(addition, matrix):
        program = Program(matrix, matrix.diagonal())
        addition.meaning(program, program.X)
        return program.violation()

    draws = (kind(setting(seed, base.estimates == "precision")) for seed in range(50))
    addition = next(one for one in draws if violation(one, free) > 0.02)
    program = program_of(base, pilot)
    addition.meaning(program, program.X)
    best = assert_agrees_with_clarabel(base.subject_to(added=addition.spelling), pilot, program)
    assert violation(addition, best.matrix) < 1e-14


@pytest.mark.parametrize("text", added.PENALTIES)
def test_a_penalty_means_what_it_spells(text):
    _, function, add = added.PENALTIES[text]
    program = Program(np.eye(3), np.ones(3))
    program.add_squares(0.5, program.X - constant(INDEFINITE.matrix))
    add(program, program.X, 0.2)
    X = cp.Variable((3, 3), symmetric=True)
    objective = cp.sum_squares(X - INDEFINITE.matrix) / 2 + 0.2 * function(X)
    value = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    assert optimum(program).objective == pytest.approx(value, abs=1e-6)
