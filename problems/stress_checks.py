"""What must hold of any answer. A check that fails raises one of the errors below."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import covopt
from covopt import InputError, NoSolutionError, Pilot, Result, SolverError
from covopt.certification.judging import certify
from covopt.core.problem import Estimator
from covopt.workflows.solve import as_pilot

TIME_LIMIT = 60.0
# On the well-scaled problem: what counts as feasible, and what rounding may add to a proved bound.
FEASIBLE, ROUNDING = 1e-11, 1e-8


class FalseCertificate(AssertionError):
    """A certified answer, or a bound on the objective, is contradicted."""


class FalseBound(AssertionError):
    """An entry is further from the optimum than the error bound allows."""


class FalseEdge(AssertionError):
    """A pair that is not listed as undecided is on the wrong side of zero."""


class FalseRefusal(AssertionError):
    """A problem that has a solution is said to have none."""


class Mismatch(AssertionError):
    """Two answers that should be the same differ."""


def attempt(problem: Estimator, data: Any, solver: str = "auto") -> Result:
    """Solve, with NumPy's warnings as errors and no NaN let through."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("ignore", covopt.UncertifiedWarning)
        result = covopt.solve(problem, data, solver=solver, time_limit=TIME_LIMIT)
        result.summary()
    certificate = result.certificate
    numbers = [certificate.objective, certificate.lower_bound, certificate.infeasibility]
    if np.isnan(numbers).any() or not np.isfinite([result.solution, result.estimate]).all():
        raise FloatingPointError("The result holds NaN or infinity.")
    return result


def second_opinion(problem: Estimator, data: Any, solver: str) -> Result | None:
    """The solver's answer, unless it declines the problem or finds no point."""
    try:
        return attempt(problem, data, solver)
    except (InputError, SolverError):
        return None


def check_answer(result: Result, solver: str = "clarabel") -> None:
    """Hold each stage against a conic solver's answer and against points around the two."""
    for stage in _stages(result):
        try:
            rival = second_opinion(stage.problem, stage.pilot, solver)
        except NoSolutionError as error:
            if stage.certificate.certified:
                raise FalseRefusal(f"Certified, but {solver} says: {error}") from error
            continue
        check_bound(stage, rival or stage)
        if rival is not None:
            check_bound(rival, stage)
            check_objectives(stage, rival, FalseCertificate)


def check_refusal(problem: Estimator, data: Any, error: NoSolutionError) -> None:
    """A conic solver finds no certified answer either, and a penalty above the least one works."""
    for_refused_stage(problem, as_pilot(problem, data), error, _check_refused)


def _check_refused(problem: Estimator, data: Pilot, error: NoSolutionError) -> None:
    try:
        rival = second_opinion(problem, data, "clarabel")
    except NoSolutionError:
        rival = None
    # Within rounding of the edge, both the refusal and a certificate are true.
    lam = getattr(problem, "lam", None)
    at_edge = error.least_lam is not None and abs(error.least_lam - (lam or 0)) < FEASIBLE
    if rival is not None and rival.certificate.certified and not at_edge:
        raise FalseRefusal(f"Clarabel's answer is certified, but: {error}")
    # Added constraints may conflict for reasons of their own.
    if error.least_lam is not None and hasattr(problem, "lam") and not problem.constraints:
        try:
            attempt(replace(problem, lam=1.02 * error.least_lam + 1e-3), data)
        except NoSolutionError as again:
            raise Mismatch(f"Above the least lam, {error.least_lam}: {again}") from again


def for_refused_stage(
    problem: Estimator, pilot: Pilot, error: NoSolutionError, check: Callable[..., None]
) -> None:
    """Call `check(problem, pilot, error)`; for a staged problem, on the stage that is refused.

    Where a stage has many optima, another solver would go on to a different problem.
    """
    if not isinstance(problem, covopt.StagedProblem):
        check(problem, pilot, error)
        return

    def solve(stage: Estimator, stage_pilot: Pilot) -> Result:
        try:
            return attempt(stage, stage_pilot)
        except NoSolutionError as error:
            for_refused_stage(stage, stage_pilot, error, check)
            raise

    with suppress(NoSolutionError):
        problem.run(pilot, solve)


def _stages(result: Result) -> Iterator[Result]:
    if not result.stages:
        yield result
    for stage in result.stages:
        yield from _stages(stage)


def check_bound(result: Result, other: Result) -> None:
    """No feasible point is below the bound: not the other answer, nor any tried near the two."""
    problem, instance, point = result.scaled
    certificate, rival = result.certificate, other.scaled[2].solution
    bound = certificate.global_lower_bound if _is_local(result) else certificate.lower_bound
    if bound is None or certificate.kind != "bound":
        return
    noise = np.random.default_rng(0).standard_normal(rival.shape)
    shaken = (point.solution * (1 + size * (noise + noise.T)) for size in (1e-4, -1e-4, 0.03))
    for candidate in (rival, (rival + point.solution) / 2, *shaken):
        restored = replace(point, solution=problem.restore(instance, candidate))
        judged = certify(problem, instance, restored, certificate.tol)
        if judged.infeasibility <= FEASIBLE and bound - judged.objective > ROUNDING * _size(result):
            raise FalseCertificate(
                f"{result.solver}'s bound {bound:.12g} is above the objective "
                f"{judged.objective:.12g} of a feasible point."
            )


def check_lower_bound(result: Result, optimum: float) -> None:
    """A proved bound is not above the optimum."""
    bound = result.certificate.lower_bound
    if result.certificate.kind == "bound" and bound - optimum > ROUNDING * _size(result):
        raise FalseCertificate(f"The bound {bound:.12g} is above the optimum {optimum:.12g}.")


def _is_local(result: Result) -> bool:
    """Whether the certificate leaves room for a better point, as the likelihood's may."""
    return isinstance(result.problem, covopt.Mle) and result.certificate.scope != "global"


def _size(result: Result) -> float:
    """The most that `tol` can be relative to, in the user's units."""
    units = result.scaled[1].units
    return float(max(units.objective, abs(result.objective - units.shift)))


def _are_comparable(*results: Result) -> bool:
    return all(result.certificate.certified and not _is_local(result) for result in results)


def check_objectives(a: Result, b: Result, fault: type[AssertionError]) -> None:
    """Certified answers lie within the tolerance of one optimum, so within twice that apart."""
    allowed = 2 * a.certificate.tol * max(_size(a), _size(b))
    if _are_comparable(a, b) and abs(a.objective - b.objective) > allowed:
        raise fault(
            f"{a.solver} is certified at {a.objective:.10g}, and {b.solver} at {b.objective:.10g}."
        )


def check_symmetry(problem: Estimator, result: Result, order: Any, scales: Any) -> None:
    """Rescaling the columns and reordering them does the same to the estimate."""
    pilot, outer = result.pilot, np.outer(scales, scales)
    labels = [pilot.labels[j] for j in order]
    table = pilot.table and replace(
        pilot.table, values=(pilot.table.values * scales)[:, order], labels=tuple(labels)
    )
    matrix = (pilot.matrix * outer)[np.ix_(order, order)]
    moved = pilot.recipe(table) if table else Pilot(matrix, pilot.n, labels)
    try:
        other = attempt(problem, moved)
    except (InputError, NoSolutionError) as error:
        raise Mismatch(f"With its columns moved the problem is refused: {error}") from error
    # Later stages depend on the entries of earlier ones, which are less exact than objectives.
    check_objectives(next(_stages(result)), next(_stages(other)), Mismatch)
    if _are_comparable(result, other) and _has_one_optimum(pilot):
        back = other.to_frame().loc[list(pilot.labels), list(pilot.labels)].to_numpy()
        distance = distance_between(back / outer ** power_of(problem), result.estimate)
        if distance > 1e-3:
            raise Mismatch(f"With its columns moved the estimate differs by {distance:.1e}.")


def check_saving(result: Result, problem: Estimator | None = None) -> None:
    """A saved result comes back the same, and its certificate can be recomputed.

    `problem` is needed if it has a function of the user's.
    """
    with tempfile.TemporaryDirectory() as folder:
        result.save(file := Path(folder, "result.npz"))
        try:
            loaded, recomputed = covopt.load(file, problem), covopt.verify(file, problem)
        except covopt.VerificationError as error:
            raise Mismatch(f"The saved result does not verify: {error}") from error
    same = np.array_equal(loaded.estimate, result.estimate) and loaded.summary() == result.summary()
    if not same or recomputed.certified != result.certificate.certified:
        raise Mismatch("Saving and loading changed the result.")


def power_of(problem: Estimator) -> int:
    """The power of the pilot's units in the estimate."""
    if isinstance(problem, covopt.NearestCorrelation) and not problem.keep_variances:
        return 0
    return 1 if problem.estimates == "covariance" else -1


def distance_between(a: Any, b: Any) -> float:
    """The largest difference, on the correlation scale of the second matrix."""
    diagonal = np.abs(np.diag(b))
    root = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max() or 1.0))
    return float(np.abs((a - b) / np.outer(root, root)).max())


def _has_one_optimum(pilot: Pilot) -> bool:
    """Singular pilots leave flat directions, and tied correlations tied vertices."""
    correlation = pilot.matrix / np.outer(pilot.deviations(), pilot.deviations())
    sizes = np.sort(np.abs(correlation[np.triu_indices(pilot.p, 1)]))
    return bool(np.abs(np.linalg.eigvalsh(correlation)).min() > 1e-2 and all(np.diff(sizes) > 1e-9))
