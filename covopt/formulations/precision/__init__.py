"""Sparse precision matrices."""

from covopt.formulations.precision.aclime import Aclime
from covopt.formulations.precision.clime import Clime
from covopt.formulations.precision.d_trace import DTrace
from covopt.formulations.precision.dantzig import DantzigSelector
from covopt.formulations.precision.graphical_lasso import GraphicalLasso
from covopt.formulations.precision.neighborhood import NeighborhoodLasso, ScaledLasso, Tiger
from covopt.formulations.precision.reweighted import (
    AdaptiveGraphicalLasso,
    ReweightedGraphicalLasso,
    ReweightedNeighborhoodLasso,
)
from covopt.formulations.precision.symmetric_clime import SymmetricClime

__all__ = [
    "Aclime",
    "AdaptiveGraphicalLasso",
    "Clime",
    "DTrace",
    "DantzigSelector",
    "GraphicalLasso",
    "NeighborhoodLasso",
    "ReweightedGraphicalLasso",
    "ReweightedNeighborhoodLasso",
    "ScaledLasso",
    "SymmetricClime",
    "Tiger",
]
