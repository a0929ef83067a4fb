"""The checks on a problem and the solvers that accept it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from covopt._utils.arrays import Matrix
from covopt._utils.errors import DeclinedError, InputError
from covopt._utils.phrases import counted
from covopt.certification.judging import certify
from covopt.conformance.check import Check, require
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.workflows.solve import solve

ALL_CONIC = ("clarabel", "scs")
LINEAR = (*ALL_CONIC, "highs")


@dataclass(frozen=True, eq=False)
class Case:
    """A problem on a small matrix, with an optimum that was found without covopt.

    Parameters
    ----------
    name
        For messages.
    problem
        `problem(c)` is the problem for the pilot c·matrix, with its parameters converted.
    matrix
        The pilot's matrix. The solution should be unique, and not diagonal.
    optimum
        `optimum()` is the optimal objective, good to 1e-8, from the published definition.
    n
        The pilot's sample size.
    power
        The power of c in the estimate: 1 for a covariance, −1 for a precision, 0 for a correlation.
    solvers
        Those besides native that accept the problem.
    native
        Whether a native solver has to take the problem. It may do so anyway.
    kind
        The least that the certificate has to be: "bound", or "residual".
    """

    name: str
    problem: Callable[[float], Estimator]
    matrix: Matrix
    optimum: Callable[[], float]
    n: int = 60
    power: int = 1
    solvers: tuple[str, ...] = ALL_CONIC
    native: bool = True
    kind: str = "bound"

    def __repr__(self) -> str:
        return self.name

    @property
    def accepting(self) -> tuple[str, ...]:
        """All solvers that accept it. The others are held against the first."""
        return ("native", *self.solvers) if self.native else self.solvers


def minimum(objective: Any, *constraints: Any) -> float:
    """The optimal value of a cvxpy problem written by hand."""
    import cvxpy as cp

    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    require(problem.status.startswith("optimal"), f"The reference is {problem.status}.")
    return float(problem.value)


def problem_checks(case: Case) -> Iterator[Check]:
    if not case.accepting:
        raise InputError(f"The case {case.name!r} names no solver.")
    yield Check(auto_picks_a_solver_that_accepts, (case,))
    yield Check(the_other_solvers_decline, (case,))
    if case.kind == "bound":
        yield Check(the_bound_holds_at_any_point, (case,))
        yield Check(the_error_bound_covers_the_distance, (case,))
    for solver in case.accepting:
        yield Check(objective_and_bound_bracket_the_optimum, (case, solver))
        yield Check(a_perturbed_answer_fails, (case, solver))
        yield from (Check(units_do_not_matter, (case, solver, units)) for units in (1e-4, 1e4))
    for solver in case.accepting[1:]:
        yield Check(entries_zeros_and_multipliers_agree, (case, solver))


def auto_picks_a_solver_that_accepts(case: Case) -> None:
    """It is native wherever there is a native algorithm."""
    picked = _solved(case, "auto").solver
    require(
        picked == "native" or (not case.native and picked in case.solvers), f"It picks {picked}."
    )


def the_other_solvers_decline(case: Case) -> None:
    for solver in sorted(set(registry.solvers) - {"native", *case.solvers}):
        try:
            _solved(case, solver)
        except InputError as error:
            require(isinstance(error, DeclinedError), f"{solver} fails instead: {error}")
        else:
            raise AssertionError(f"{solver} accepts the problem, but the case does not say so.")


def objective_and_bound_bracket_the_optimum(case: Case, solver: str) -> None:
    certificate, optimum = _solved(case, solver).certificate, _optimum(case)
    require(certificate.certified, f"The answer is {certificate}.")
    require(certificate.kind in ("bound", case.kind), f"The certificate is a {certificate.kind}.")
    require(
        abs(certificate.objective - optimum) <= 1e-6 * max(1, abs(optimum)),
        f"The objective is {certificate.objective:.10g}, and the optimum {optimum:.10g}.",
    )
    _require_below_optimum(case, certificate.lower_bound)


def entries_zeros_and_multipliers_agree(case: Case, solver: str) -> None:
    result, first = _solved(case, solver), _solved(case, case.accepting[0])
    _require_same_entries(result.solution, first.solution)
    _require_same_zeros(result.estimate, first.estimate)
    for name, dual in first.duals.items():
        require(name in result.duals, f"There is no multiplier for {name!r}.")
        tolerance = 1e-3 * max(1, np.abs(dual).max())
        np.testing.assert_allclose(result.duals[name], dual, atol=tolerance, err_msg=name)


def a_perturbed_answer_fails(case: Case, solver: str) -> None:
    result = _solved(case, solver)
    solution, scale = result.solution, _scale_of(result.solution)
    noise = np.random.default_rng(0).standard_normal(solution.shape)
    require(result.certify(solution).certified, "The solution itself fails when judged again.")
    for change, wrong in {
        "with symmetric noise": solution + 0.01 * (noise + noise.T) * scale,
        "with noise in one triangle": solution + 0.01 * np.triu(noise, 1) * scale,
        "times 0.98": 0.98 * solution,
        "times 1.02": 1.02 * solution,
        "cut to its diagonal": np.diag(np.diag(solution)),
    }.items():
        require(not result.certify(wrong).certified, f"The solution {change} is certified too.")


def the_bound_holds_at_any_point(case: Case) -> None:
    """Many bounds take their dual point from the solution, so that is perturbed too."""
    for _, judged in _judged_nearby(case):
        # A local bound speaks only of the neighbourhood of the perturbed point.
        bound = judged.global_lower_bound if judged.scope == "local" else judged.lower_bound
        _require_below_optimum(case, -np.inf if bound is None else bound)


def the_error_bound_covers_the_distance(case: Case) -> None:
    """Both points are within their bounds of one optimum, so within the sum of each other.

    A point that is infeasible has its bound for other constraints, so only those that meet `tol`
    are held to it.
    """
    result = _solved(case, case.accepting[0])
    problem, instance, point = result.scaled
    own, sizes = result.certificate.error_bound, problem.entry_sizes(instance, point.solution)
    for solution, judged in _judged_nearby(case):
        bound = judged.error_bound
        require((bound is None) == (own is None), "Only some solutions have an error bound.")
        if own is not None and bound is not None and judged.infeasibility <= judged.tol:
            beyond = np.abs(solution - point.solution) - own * sizes
            distance = (beyond / problem.entry_sizes(instance, solution)).max()
            require(
                distance <= bound + judged.infeasibility,
                f"A solution {distance:.1e} from the optimum has the error bound {bound:.1e}.",
            )


@cache
def _judged_nearby(case: Case) -> list[tuple[Matrix, Certificate]]:
    """Well-scaled solutions and their certificates, with the solution or multipliers perturbed."""
    problem, instance, point = _solved(case, case.accepting[0]).scaled
    rng, exact = np.random.default_rng(1), point.solution
    judged = []
    for size in np.logspace(-6, 2, 17):
        duals = {
            name: dual * (1 + size * rng.standard_normal())
            + size * rng.standard_normal(np.shape(dual))
            for name, dual in point.duals.items()
        }
        noise = size * rng.standard_normal(exact.shape)
        noise = (noise + noise.T) / 2
        shaken = exact + noise * _scale_of(exact)
        # The last three tend to stay feasible, where a bound claims most.
        for solution in (
            exact,
            shaken,
            problem.restore(instance, shaken),
            problem.restore(instance, exact * (1 + noise)),
            exact * (1 + size),
        ):
            for multipliers in (point.duals, duals) if duals else (duals,):
                moved = replace(point, solution=solution, duals=multipliers)
                judged.append((solution, certify(problem, instance, moved, 1e-6)))
    return judged


def units_do_not_matter(case: Case, solver: str, units: float) -> None:
    result, plain = _solved(case, solver, units), _solved(case, solver)
    require(result.certificate.certified, f"The answer is {result.certificate}.")
    _require_same_entries(result.estimate / units**case.power, plain.estimate)
    _require_same_zeros(result.estimate, plain.estimate)


@cache
def _solved(case: Case, solver: str, units: float = 1.0) -> Result:
    return solve(case.problem(units), Pilot(units * case.matrix, n=case.n), solver=solver)


@cache
def _optimum(case: Case) -> float:
    return case.optimum()


def _scale_of(matrix: Matrix) -> Matrix:
    diagonal = np.abs(np.diag(matrix))
    root = np.sqrt(np.where(diagonal > 0, diagonal, diagonal.max()))
    return np.outer(root, root)


def _require_below_optimum(case: Case, bound: float) -> None:
    optimum = _optimum(case)
    require(
        bound <= optimum + 1e-8 * max(1, abs(optimum)),
        f"The lower bound {bound:.10g} is above the optimum {optimum:.10g}.",
    )


def _require_same_entries(a: Matrix, b: Matrix) -> None:
    distance = np.abs((a - b) / _scale_of(b)).max()
    require(distance < 1e-4, f"Entries differ by {distance:.1e} on the correlation scale.")


def _require_same_zeros(a: Matrix, b: Matrix) -> None:
    count = int(np.count_nonzero((a == 0) != (b == 0)))
    require(count == 0, f"The zeros differ in {counted(count, 'place')}.")
