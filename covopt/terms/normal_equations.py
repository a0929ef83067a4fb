"""Least squares over the maps of a model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Mask, Vector, semidefinite_solver
from covopt.terms.maps import Entries, Layout, Map

# A row with more entries than this may go into a low-rank update; and the most rows that do.
_DENSE, _MOST_DENSE = 16, 2000
_MOST_NONZEROS = 4e7
_LARGEST_BLOCK = 4


class TooDenseError(Exception):
    """The maps' Gram matrix would not be sparse."""


class NormalEquations:
    """Solves Σ AₖᵀDiag(wₖ)Aₖ·x = r, for x and r with symmetric matrices, on the `free` entries.

    That is a division where all rows have one entry. Otherwise it takes one sparse factorisation,
    with the few dense rows as a low-rank update.
    """

    def __init__(
        self, layout: Layout, maps: Sequence[Map], weights: Sequence[Any], free: Mask | None = None
    ) -> None:
        self._layout, self._free = layout, free
        self.diagonal, blocks = np.zeros(layout.width), []
        for one, weight in zip(maps, weights, strict=True):
            if isinstance(one, Entries):
                self.diagonal[one.span] += weight * one.row_squares()
                continue
            matrix = one.scaled(np.sqrt(np.broadcast_to(weight, one.size))).matrix
            if free is not None:
                matrix.data *= free[matrix.indices]
                matrix.eliminate_zeros()
            if np.diff(matrix.indptr).max(initial=0) <= 1:
                self.diagonal += np.bincount(matrix.indices, matrix.data**2, layout.width)
            else:
                blocks.append(layout.folded(matrix))
        layout.symmetrised(self.diagonal)
        self.is_diagonal = not blocks
        self._rows = scipy.sparse.vstack(blocks, "csr") if blocks else None
        self._solve: Callable[[Vector], Vector] | None = None

    def solve(self, right: Vector) -> Vector:
        right = right if self._free is None else right * self._free
        if self._rows is None:
            return right / np.where(self.diagonal > 0, self.diagonal, np.inf)
        unknowns = self._layout.unknowns
        if self._solve is None:
            self._solve = _factorised(_totals(unknowns, self.diagonal), self._rows)
        return self._solve(_totals(unknowns, right))[unknowns]


def dense_rows(counts: Any) -> Mask:
    """Those to keep out of the factorisation, given each row's number of entries."""
    dense: Mask = counts > max(_DENSE, np.count_nonzero(counts > _DENSE) / 4)
    dense &= np.count_nonzero(dense) <= _MOST_DENSE
    if (counts[~dense].astype(float) ** 2).sum() > _MOST_NONZEROS:
        raise TooDenseError
    return dense


def _totals(groups: Any, values: Vector) -> Vector:
    return np.asarray(np.bincount(groups, values), dtype=float)


def _factorised(diagonal: Vector, rows: Any) -> Callable[[Vector], Vector]:
    dense = dense_rows(np.diff(rows.indptr))
    sparse, wide = rows[~dense], rows[dense]
    gram = sparse.T @ sparse
    # The ridge lets unknowns that nothing determines stay at zero.
    full = diagonal + gram.diagonal() + wide.power(2).sum(axis=0)
    diagonal = np.where(diagonal > 0, diagonal, np.where(full > 0, 1e-11 * full, 1.0))
    matrix = scipy.sparse.csr_array(gram + scipy.sparse.diags_array(diagonal))
    inverse = _block_inverse(matrix)
    solve: Callable[[Any], Any] = _sparse_solver(matrix) if inverse is None else inverse.dot
    if not dense.any():
        return solve
    spread = solve(wide.T.toarray() if inverse is None else wide.T)
    small = semidefinite_solver(np.eye(wide.shape[0]) + wide @ spread)

    def woodbury(right: Vector) -> Vector:
        plain = solve(right)
        return np.asarray(plain - spread @ small(wide @ plain))

    return woodbury


def _sparse_solver(matrix: Any) -> Any:
    options = {"diag_pivot_thresh": 0.0, "options": {"SymmetricMode": True}}
    return scipy.sparse.linalg.splu(matrix.tocsc(), "COLAMD", **options).solve


def _block_inverse(matrix: Any) -> Any:
    """The inverse, if the unknowns fall into small groups, as under a sum of matrices."""
    count, groups = scipy.sparse.csgraph.connected_components(matrix, directed=False)
    sizes = np.bincount(groups)
    if (side := int(sizes.max())) > _LARGEST_BLOCK:
        return None
    order, places = np.argsort(groups, kind="stable"), np.empty_like(groups)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    members = np.full((count, side), -1)
    members[groups, places] = np.arange(len(groups))
    entries, blocks = matrix.tocoo(), np.tile(np.eye(side), (count, 1, 1))
    blocks[groups[entries.row], places[entries.row], places[entries.col]] = entries.data
    inverses = 1 / blocks if side == 1 else np.linalg.inv(blocks)
    rows, columns = np.broadcast_arrays(members[:, :, None], members[:, None, :])
    used = (rows >= 0) & (columns >= 0)
    return scipy.sparse.csr_array((inverses[used], (rows[used], columns[used])), matrix.shape)
