"""Sparse precision matrices."""

from covopt.formulations.precision.aclime import Aclime
from covopt.formulations.precision.clime import Clime
from covopt.formulations.precision.graphical_lasso import GraphicalLasso
from covopt.formulations.precision.neighborhood import NeighborhoodLasso, ScaledLasso, Tiger
from covopt.formulations.precision.symmetric_clime import SymmetricClime

__all__ = [
    "Aclime",
    "Clime",
    "GraphicalLasso",
    "NeighborhoodLasso",
    "ScaledLasso",
    "SymmetricClime",
    "Tiger",
]
