"""Where the nodes of a network go: each in a cell of its own, so that no two labels overlap.

A force-directed layout proposes the places, and an assignment moves them as little as possible
onto cells that are staggered like bricks. Nodes without an edge stand in rows underneath.
"""

from math import ceil, sqrt
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Matrix

_CELLS_A_NODE, _ASPECT = 3.2, 1.25
# The pull towards the centre, against a typical edge's 1. It keeps the components together.
_GRAVITY = 0.06


class Layout(NamedTuple):
    """The nodes' centres in a rectangle from the origin, and the height of the unlinked rows."""

    places: Matrix
    width: float
    height: float
    shelf: float


def lay_out(strengths: Any, groups: Indices, cell: tuple[float, float]) -> Layout:
    """Places for the nodes of a sparse adjacency matrix, in the units of `cell`."""
    (wide, high), degrees = cell, np.diff(strengths.indptr)
    linked, alone = np.flatnonzero(degrees), np.flatnonzero(degrees == 0)
    cells = _CELLS_A_NODE * len(linked)
    columns = max(ceil(sqrt(_ASPECT * (cells + len(alone)) * high / wide)), 2)
    rows, places = ceil(cells / columns), np.zeros((len(degrees), 2))

    # These rows have no edges between them, so they can stand closer.
    line, column = np.divmod(np.arange(len(alone)), columns)
    lines = ceil(len(alone) / columns)
    places[alone[np.argsort(groups[alone], kind="stable")]] = np.column_stack(
        [(column + 0.75) * wide, (lines - line - 0.5) * 0.75 * high]
    )
    shelf = 0.75 * high * lines
    bottom = shelf + (high if lines else 0.0)
    if rows:
        row, column = np.divmod(np.arange(rows * columns), columns)
        bricks = np.column_stack([(column + 0.5 + row % 2 / 2) * wide, (row + 0.5) * high + bottom])
        wanted = _by_forces(abs(strengths[linked][:, linked]))
        wanted = bricks.min(axis=0) + wanted * np.ptp(bricks, axis=0)
        moves = scipy.spatial.distance.cdist(wanted, bricks, "sqeuclidean")
        places[linked] = bricks[scipy.optimize.linear_sum_assignment(moves)[1]]
    return Layout(places, (columns + 0.5) * wide, bottom + rows * high, shelf)


def _by_forces(sizes: Any) -> Matrix:
    """Fruchterman and Reingold's layout, spread over the unit square."""
    import networkx as nx

    count = sizes.shape[0]
    graph = nx.from_scipy_sparse_array((sizes / sizes.data.mean()).sqrt())
    graph.add_weighted_edges_from((count, node, _GRAVITY) for node in range(count))
    found = nx.spring_layout(graph, iterations=300 if count < 499 else 50, seed=0)
    places = np.array([found[node] for node in range(count)])
    places -= np.median(places, axis=0)
    # Outliers would squeeze the rest together, so the distances from the centre are evened out.
    radii = np.maximum(np.linalg.norm(places, axis=1), 1e-12)
    even = np.sqrt((radii.argsort().argsort() + 0.5) / count)
    places *= ((0.3 * radii / radii.max() + 0.7 * even) / radii)[:, None]
    spread: Matrix = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-12)
    return spread
