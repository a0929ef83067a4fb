"""Linear covariance models, Σ = G₀ + Σ vᵢGᵢ."""

from covopt.structures.general import linear
from covopt.structures.patterns import correlation, graph, toeplitz
from covopt.structures.structure import Structure

__all__ = ["Structure", "correlation", "graph", "linear", "toeplitz"]
