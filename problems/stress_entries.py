"""Hold an answer's entries, edges and constraints, or a refusal, against the reference."""

from collections.abc import Mapping

import numpy as np
from stress_additions import Addition
from stress_checks import FalseBound, FalseCertificate, FalseEdge, FalseRefusal, attempt
from stress_reference.formulas import has_formula, is_regular, natural_variances, program_of
from stress_reference.program import Program, TooLargeError, constant
from stress_reference.regions import BY_COLUMNS, REGIONS, region_of
from stress_reference.solve import Optimum, feasible_point, optimum

from covopt import NoSolutionError, Pilot, Result, SolverError
from covopt.core.problem import Estimator

Additions = Mapping[str, Addition]

# The multiple of a tolerance or an infeasibility that another choice of scale could explain.
SLACK = 10
# On the correlation scale: what rounding the data may do to the optimum, and what counts as zero.
ROUNDING, ZERO = 1e-10, 1e-16
# Entries this many times their natural size may owe their existence to rounding a singular pilot.
HUGE = 1e8


def with_additions(program: Program, problem: Estimator, additions: Additions) -> Program:
    for name in problem.constraints:
        additions[name].meaning(program, program.X)
    return program


def reference_for(result: Result, additions: Additions) -> Optimum | None:
    """The optimum of the last stage, if it has a formula that the reference can solve."""
    stage = result.stages[-1] if result.stages else result
    if not has_formula(stage.problem, stage.pilot):
        return None
    try:
        program = with_additions(program_of(stage.problem, stage.pilot), stage.problem, additions)
        best = optimum(program)
    except TooLargeError:
        return None
    # A certified answer may be right where the constraints conflict by less than the tolerance.
    if best is None and stage.certificate.certified and feasible_point(program) is not None:
        raise ArithmeticError("The problem is feasible, but the reference finds no optimum.")
    return best


def variances_of(result: Result) -> np.ndarray:
    """The estimate's diagonal, with the pilot's where that is zero but for rounding."""
    diagonal = np.abs(result.estimate.diagonal())
    natural = natural_variances(result.problem, result.pilot)
    return np.where(diagonal > 100 * ZERO * natural, diagonal, natural)


def check_constraints(result: Result, additions: Additions) -> None:
    """A certified estimate meets each added constraint, on the scale of the entries in each row."""
    for addition in additions.values():
        if addition.is_penalty or not result.certificate.certified:
            continue
        program = Program(result.estimate, variances_of(result))
        addition.meaning(program, program.X)
        if (violation := program.violation()) > SLACK * result.certificate.tol:
            raise FalseCertificate(f"The estimate breaks {addition.text} by {violation:.1e}.")


def check_entries(result: Result, best: Optimum) -> None:
    """The entries are within 2√tol if certified, and within the error bound in any case."""
    certificate, root = result.certificate, np.sqrt(variances_of(result))
    errors = np.abs(result.estimate - best.matrix) / np.outer(root, root)
    i, j = np.unravel_index(errors.argmax(), errors.shape)
    finding = (
        f"The entry ({result.labels[i]}, {result.labels[j]}) is {result.estimate[i, j]:.9g}, not "
        f"{best.matrix[i, j]:.9g}: off by {errors[i, j]:.1e}. It is {certificate}."
    )
    if certificate.certified and errors[i, j] > 2 * np.sqrt(certificate.tol):
        raise FalseCertificate(finding)
    bound = certificate.error_bound
    if bound is not None and errors[i, j] > bound + SLACK * certificate.infeasibility + ROUNDING:
        raise FalseBound(f"{finding} Its error bound is {bound:.1e}.")


def check_edges(result: Result, best: Optimum) -> None:
    """A pair that is zero in only one of the estimate and the optimum is listed as undecided."""
    undecided = result.network.undecided
    if undecided is None:
        return
    listed = set(map(frozenset, undecided))
    natural = natural_variances(result.problem, result.pilot)
    root = np.sqrt(np.maximum(variances_of(result), natural))
    found, true = (np.abs(m) / np.outer(root, root) for m in (result.estimate, best.matrix))
    # Between ZERO and its hundredfold an entry may be either, by the rounding of the data.
    wrong = ((found == 0) & (true > 100 * ZERO)) | ((true < ZERO) & (found > 100 * ZERO))
    for i, j in np.argwhere(np.triu(wrong, 1)):
        pair = (result.labels[i], result.labels[j])
        if frozenset(pair) not in listed:
            raise FalseEdge(
                f"The pair {pair} is taken as proved at {result.estimate[i, j]:.3g}, but the "
                f"optimum has {best.matrix[i, j]:.3g}."
            )


def check_no_solution(
    problem: Estimator, pilot: Pilot, error: NoSolutionError, additions: Additions
) -> None:
    """The reference finds no solution either."""
    try:
        point = _witness(problem, pilot, additions)
    except TooLargeError:
        return
    if point is not None:
        raise FalseRefusal(f"The reference finds a solution, but: {error}")


def _witness(problem: Estimator, pilot: Pilot, additions: Additions) -> np.ndarray | None:
    """A matrix that shows that the problem has a solution."""
    if problem.name == "graphical-lasso":
        program = with_additions(program_of(problem, pilot), problem, additions)
        if is_regular(pilot.matrix):
            return feasible_point(program)
        best = optimum(program)
        is_sound = best is not None and (np.abs(best.matrix) < HUGE * program.sizes).all()
        return best.matrix if is_sound else None
    filled = _with_defaults(problem, pilot)
    if filled is not None and has_formula(filled, pilot):
        return feasible_point(with_additions(program_of(filled, pilot), problem, additions))
    if filled is None or problem.name not in REGIONS:
        return None
    # It has an optimum without the additions, so with them it can only be infeasible.
    program = with_additions(region_of(filled, pilot), problem, additions)
    if problem.name in BY_COLUMNS:
        for name in problem.constraints:
            additions[name].meaning(program, program.X.swapaxes(0, 1))
    if problem.estimates == "precision" and not is_regular(pilot.matrix):
        program.nonnegative(constant(HUGE * program.sizes) + np.array([program.X, -program.X]))
    return feasible_point(program)


def _with_defaults(problem: Estimator, pilot: Pilot) -> Estimator | None:
    """The problem with its defaults filled in, which takes a solve without the additions."""
    if problem.name == "nearest-correlation":  # it has none, and its fixed entries may conflict
        return problem
    try:
        return attempt(problem.without(*problem.constraints), pilot).problem
    except (NoSolutionError, SolverError):
        return None
