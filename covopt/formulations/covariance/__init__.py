"""Sparse and banded covariance matrices."""

from covopt.formulations.covariance.banding import Banding, Tapering
from covopt.formulations.covariance.convex_banding import ConvexBanding
from covopt.formulations.covariance.graph_banding import GraphBanding
from covopt.formulations.covariance.pd_threshold import PdThreshold
from covopt.formulations.covariance.threshold import Threshold
from covopt.formulations.covariance.varying_banding import VaryingBanding

__all__ = [
    "Banding",
    "ConvexBanding",
    "GraphBanding",
    "PdThreshold",
    "Tapering",
    "Threshold",
    "VaryingBanding",
]
