"""Linear covariance models, Σ = G₀ + Σ vᵢGᵢ."""

from covopt.structures.entries import correlation, diagonal, graph, unstructured
from covopt.structures.general import linear, variance_components
from covopt.structures.patterns import circular, compound_symmetry, spherical, toeplitz
from covopt.structures.starts import shrinkage_start
from covopt.structures.structure import Structure
from covopt.structures.trees import tree

__all__ = [
    "Structure",
    "circular",
    "compound_symmetry",
    "correlation",
    "diagonal",
    "graph",
    "linear",
    "shrinkage_start",
    "spherical",
    "toeplitz",
    "tree",
    "unstructured",
    "variance_components",
]
