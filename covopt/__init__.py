"""Certified estimates of covariance and precision matrices, by convex optimisation."""

from importlib import import_module
from typing import TYPE_CHECKING

from covopt import constraints, pilots, structures, theory
from covopt._utils.errors import (
    InputError,
    NoSolutionError,
    SolverError,
    UncertifiedWarning,
    VerificationError,
)
from covopt._utils.versions import VERSION
from covopt.comparison import Comparison, compare
from covopt.core import registry
from covopt.core.certificate import Certificate
from covopt.core.declaration import Declaration
from covopt.core.instance import Instance
from covopt.core.network import Network
from covopt.core.pilot import Pilot
from covopt.core.plugins import load_plugin
from covopt.core.problem import BoundedProblem, Point, Problem, StagedProblem
from covopt.core.result import Result
from covopt.core.solver import Attempt, Budget, Solver
from covopt.formulations.covariance import (
    Banding,
    ConvexBanding,
    GraphBanding,
    PdThreshold,
    Tapering,
    Threshold,
    VaryingBanding,
)
from covopt.formulations.likelihood import (
    LeastSquares,
    Mle,
    MleDelta2S,
    PenalizedMle,
    ReweightedMle,
    likelihood_ratio_test,
)
from covopt.formulations.precision import (
    Aclime,
    AdaptiveGraphicalLasso,
    Clime,
    DantzigSelector,
    DTrace,
    GraphicalLasso,
    NeighborhoodLasso,
    ReweightedGraphicalLasso,
    ReweightedNeighborhoodLasso,
    ScaledLasso,
    SymmetricClime,
    Tiger,
)
from covopt.formulations.repair import (
    ClipEigenvalues,
    NearestCorrelation,
    NearestPsd,
    ShiftEigenvalues,
)
from covopt.report import plots
from covopt.storage import load, verify
from covopt.workflows import simulate
from covopt.workflows.solve import solve
from covopt.workflows.tuning.path import Path, path
from covopt.workflows.tuning.resampled_rules import CrossValidation, Stars
from covopt.workflows.tuning.rules import Ebic, EdgeCount
from covopt.workflows.tuning.stability import compare_graphs, edge_stability
from covopt.workflows.tuning.tune import Tuning, tune
from covopt.workflows.underlying import to_cvxpy

if TYPE_CHECKING:
    from covopt import sklearn as sklearn
else:

    def __getattr__(name: str) -> object:
        # scikit-learn is slow to import, so `covopt.sklearn` is loaded on first use.
        if name == "sklearn":
            return import_module("covopt.sklearn")
        raise AttributeError(f"module 'covopt' has no attribute {name!r}")


__version__ = VERSION

__all__ = [
    "Aclime",
    "AdaptiveGraphicalLasso",
    "Attempt",
    "Banding",
    "BoundedProblem",
    "Budget",
    "Certificate",
    "Clime",
    "ClipEigenvalues",
    "Comparison",
    "ConvexBanding",
    "CrossValidation",
    "DTrace",
    "DantzigSelector",
    "Declaration",
    "Ebic",
    "EdgeCount",
    "GraphBanding",
    "GraphicalLasso",
    "InputError",
    "Instance",
    "LeastSquares",
    "Mle",
    "MleDelta2S",
    "NearestCorrelation",
    "NearestPsd",
    "NeighborhoodLasso",
    "Network",
    "NoSolutionError",
    "Path",
    "PdThreshold",
    "PenalizedMle",
    "Pilot",
    "Point",
    "Problem",
    "Result",
    "ReweightedGraphicalLasso",
    "ReweightedMle",
    "ReweightedNeighborhoodLasso",
    "ScaledLasso",
    "ShiftEigenvalues",
    "Solver",
    "SolverError",
    "StagedProblem",
    "Stars",
    "SymmetricClime",
    "Tapering",
    "Threshold",
    "Tiger",
    "Tuning",
    "UncertifiedWarning",
    "VaryingBanding",
    "VerificationError",
    "compare",
    "compare_graphs",
    "constraints",
    "edge_stability",
    "likelihood_ratio_test",
    "load",
    "load_plugin",
    "path",
    "pilots",
    "plots",
    "registry",
    "simulate",
    "solve",
    "structures",
    "theory",
    "to_cvxpy",
    "tune",
    "verify",
]
