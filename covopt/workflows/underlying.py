"""The cvxpy problem behind an estimator."""

from typing import Any, NamedTuple

from covopt.core.declaration import Expression
from covopt.core.problem import Estimator, Problem, SmoothProblem
from covopt.core.result import Result
from covopt.modeling.balancing import balanced_additions
from covopt.workflows.solve import as_pilot, solve


class Underlying(NamedTuple):
    """A well-scaled `cvxpy.Problem`, and its matrix as an expression in the user's units."""

    problem: Any
    matrix: Expression


def to_cvxpy(problem: Estimator | Result, data: Any = None) -> Underlying:
    """What conic solvers are given, with the added constraints and penalties.

    For a likelihood it is the quadratic model: at Σ = S for a problem with its data, and at the
    solution for a result. For a staged estimator it is the last stage, so the others are solved.
    """
    import cvxpy as cp

    if isinstance(problem, Problem):
        stage, instance = problem, problem.prepare(as_pilot(problem, data))
    else:
        result = problem if isinstance(problem, Result) else solve(problem, data)
        stage, instance, point = result.scaled
        if isinstance(stage, SmoothProblem):
            instance = stage.expanded_at(instance, point.solution)
    declaration = balanced_additions(stage.declaration(instance), instance.units)
    matrix = cp.multiply(instance.units.solution, declaration.variable)
    return Underlying(declaration.to_cvxpy(), matrix)
