"""Certified estimates of covariance and precision matrices, by convex optimisation."""

from covopt import pilots, structures
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.errors import InputError, NoSolutionError, SolverError, UncertifiedWarning
from covopt.core.instance import Instance
from covopt.core.pilot import Pilot
from covopt.core.problem import BoundedProblem, Point, Problem, StagedProblem
from covopt.core.result import Result
from covopt.core.solver import Attempt, Budget, Solver
from covopt.formulations.aclime import Aclime
from covopt.formulations.clime import Clime
from covopt.formulations.mle_delta2s import MleDelta2S
from covopt.formulations.nearest_correlation import NearestCorrelation
from covopt.formulations.nearest_psd import NearestPsd
from covopt.formulations.pd_threshold import PdThreshold
from covopt.formulations.symmetric_clime import SymmetricClime
from covopt.workflows.solve import solve

__version__ = "0.1.0"

__all__ = [
    "Aclime",
    "Attempt",
    "BoundedProblem",
    "Budget",
    "Certificate",
    "Clime",
    "Declaration",
    "InputError",
    "Instance",
    "MleDelta2S",
    "NearestCorrelation",
    "NearestPsd",
    "NoSolutionError",
    "PdThreshold",
    "Pilot",
    "Point",
    "Problem",
    "Result",
    "Solver",
    "SolverError",
    "StagedProblem",
    "SymmetricClime",
    "UncertifiedWarning",
    "pilots",
    "registry",
    "solve",
    "structures",
]
