"""The feasible sets of estimators that have no reference optimum, for judging "no solution"."""

import numpy as np

from stress_reference.formulas import (
    correlations,
    empty_program,
    on_its_scale,
    require_floor,
    require_structure,
)
from stress_reference.program import Program, constant, times


def _definite(program: Program, problem, pilot) -> None:
    """X ≻ 0, which is the domain of log det."""
    program.subtract_log_det(program.X)


def _below_twice_the_pilot(program: Program, problem, pilot) -> None:
    program.semidefinite(constant(2 * pilot.matrix) - program.X)


def _near_inverse(program: Program, problem, pilot) -> None:
    """|AW − I| ≤ λ; for symmetric CLIME, with the symmetric part of AW."""
    W, A = on_its_scale(program, problem, pilot)
    identity = np.eye(program.p)
    error = np.tensordot(A + problem.ridge * identity, W, 1) - constant(identity)
    if problem.name == "symmetric-clime":
        error = ((error + error.swapaxes(0, 1)) / 2)[np.triu_indices(program.p)]
    program.nonnegative(constant(problem.lam) + np.array([error, -error]))


def _near_inverse_adaptively(program: Program, problem, pilot) -> None:
    """ACLIME's second stage: |HW − I|ᵢⱼ ≤ δ r √(Sᵢᵢoⱼ), with W on its own pilot's scale."""
    W, identity = (
        times(np.outer(problem.deviations, problem.deviations), program.X),
        np.eye(pilot.p),
    )
    error = np.tensordot(pilot.matrix + problem.ridge * identity, W, 1) - constant(identity)
    rate = np.sqrt(np.log(pilot.p) / pilot.n)
    limits = problem.delta * rate * np.sqrt(np.outer(pilot.matrix.diagonal(), problem.diagonal))
    program.nonnegative(constant(limits) + np.array([error, -error]))


def _small_residuals(program: Program, problem, pilot) -> None:
    """|AV|ᵢⱼ ≤ λ for i ≠ j, with Vⱼⱼ = 1. V stands in for W, whose zeros and signs it shares."""
    A = correlations(pilot) if problem.standardize else pilot.matrix
    V, apart = times(1 / program.sizes.diagonal(), program.X), ~np.eye(pilot.p, dtype=bool)
    covariances, limits = np.tensordot(A, V, 1)[apart], (problem.lam * apart)[apart]
    program.nonnegative(constant(limits) + np.array([covariances, -covariances]))
    program.zero(V[~apart] - constant(1.0))


# Their solutions are not symmetric, and an added limit binds both triangles.
BY_COLUMNS = ("AclimeColumns", "clime", "dantzig-selector")
REGIONS = {
    "AclimeColumns": [_near_inverse_adaptively],
    "WeightedNeighborhoodLasso": [_definite],
    "dantzig-selector": [_small_residuals],
    "clime": [_near_inverse],
    "d-trace": [require_floor],
    "mle": [_definite, require_structure],
    "mle-delta2s": [_definite, require_structure, _below_twice_the_pilot],
    "nearest-psd": [require_floor],
    "neighborhood-lasso": [_definite],
    "penalized-mle": [_definite, _below_twice_the_pilot],
    "scaled-lasso": [_definite],
    "symmetric-clime": [_near_inverse],
    "tiger": [_definite],
    "varying-banding": [_definite],
}


def region_of(problem, pilot) -> Program:
    """A program whose feasible points are feasible for the problem without its additions."""
    program = empty_program(problem, pilot, symmetric=problem.name not in BY_COLUMNS)
    for require in REGIONS[problem.name]:
        require(program, problem, pilot)
    return program
