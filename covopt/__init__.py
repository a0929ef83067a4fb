"""Certified estimates of covariance and precision matrices, by convex optimisation."""

from covopt import pilots, structures, theory
from covopt.core import constraints, registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.errors import InputError, NoSolutionError, SolverError, UncertifiedWarning
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Problem, StagedProblem
from covopt.core.result import Result
from covopt.core.solver import Attempt, Budget, Solver
from covopt.formulations import covariance, likelihood, precision, repair
from covopt.formulations.covariance import *  # noqa: F403
from covopt.formulations.likelihood import *  # noqa: F403
from covopt.formulations.likelihood.penalized import PenalizedMle, ReweightedMle
from covopt.formulations.precision import *  # noqa: F403
from covopt.formulations.repair import *  # noqa: F403
from covopt.workflows import simulate
from covopt.workflows.solve import solve
from covopt.workflows.underlying import to_cvxpy

__version__ = "0.1.0"

__all__ = [
    "Attempt",
    "BoundedProblem",
    "Budget",
    "Certificate",
    "Declaration",
    "InputError",
    "Instance",
    "NoSolutionError",
    "PenalizedMle",
    "Pilot",
    "Point",
    "Problem",
    "Result",
    "ReweightedMle",
    "Solver",
    "SolverError",
    "StagedProblem",
    "UncertifiedWarning",
    "constraints",
    "pilots",
    "registry",
    "simulate",
    "solve",
    "structures",
    "theory",
    "to_cvxpy",
]
__all__ += covariance.__all__
__all__ += likelihood.__all__
__all__ += precision.__all__
__all__ += repair.__all__
