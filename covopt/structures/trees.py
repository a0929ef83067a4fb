"""Brownian motion on a tree: two leaves covary by the length of the path that they share."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from covopt.core import registry
from covopt.core.arrays import Indices, Matrix, Vector
from covopt.core.errors import InputError
from covopt.core.phrases import columns_named, listing
from covopt.core.table import Labels, is_unlabelled
from covopt.structures.newick import Topology, parse, write
from covopt.structures.structure import Structure


class Tree(Structure):
    """One parameter a branch, whose generator is 1 on the pairs of leaves below it.

    The generators are never stored: on a ladder they have p³/3 entries. In preorder, the leaves
    below node k are those from `_first[k]` up to `_stop[k]`.
    """

    def __init__(self, topology: Topology, root_branch: bool) -> None:
        self.topology = topology
        self._parents = np.array(topology.parents)
        is_leaf = np.bincount(self._parents[1:], minlength=len(self._parents)) == 0
        self._leaves = np.flatnonzero(is_leaf)
        self._first = np.cumsum(is_leaf) - is_leaf
        self._stop = self._first + self._sum_below(is_leaf).astype(int)
        self._skipped = 0 if root_branch else 1
        p = len(self._leaves)
        # The variable that each leaf stands for, and the last common ancestor of two variables.
        self._variables: Indices = np.arange(p)
        self._ancestors = self._common_ancestors()
        labels = tuple(topology.labels[leaf] for leaf in self._leaves)
        branches = len(is_leaf) - self._skipped
        super().__init__("tree", np.zeros((p, p)), np.ones(branches, dtype=bool), labels)

    def _common_ancestors(self) -> Any:
        ancestors = np.diag(self._leaves.astype(np.int32))
        for node, parent in enumerate(self.topology.parents[1:], start=1):
            own = slice(self._first[node], self._stop[node])
            later = slice(self._stop[node], self._stop[parent])
            ancestors[own, later] = ancestors[later, own] = parent
        return ancestors

    def _sum_below(self, values: Any) -> Vector:
        sums, parents = values.astype(float).tolist(), self.topology.parents
        for node in range(len(sums) - 1, 0, -1):
            sums[parents[node]] += sums[node]
        return np.array(sums)

    def node_names(self) -> list[str]:
        """A node's label if that identifies it, else its first and last leaf."""
        labels = self.topology.labels
        counts, leaves = Counter(labels), [labels[leaf] for leaf in self._leaves]
        names: list[str] = []
        for label, first, stop in zip(labels, self._first, self._stop, strict=True):
            is_name = counts[label] == 1 and any(map(str.isalpha, label))
            span = f"{leaves[first]}..{leaves[stop - 1]}" if names or "root" in counts else "root"
            names.append(label if is_name or stop == first + 1 else span)
        return names

    def parameter_names(self) -> list[str]:
        return self.node_names()[self._skipped :]

    def matched(self, labels: Labels) -> Self:
        leaves, columns = set(map(str, self.labels)), set(map(str, labels))
        if leaves != columns and not is_unlabelled(labels):
            extra, absent = sorted(columns - leaves), sorted(leaves - columns)
            unmatched = [f"no leaf for {columns_named(extra)}"] if extra else []
            unmatched += [f"no column for {listing(absent)}"] if absent else []
            raise InputError(
                f"The tree does not match the data: there is {', and '.join(unmatched)}. "
                "If the leaves are the rows, transpose the table (--transpose)."
            )
        return super().matched(labels)

    def _permute(self, order: Indices) -> None:
        self._variables = np.argsort(order)[self._variables]
        self._ancestors = self._ancestors[np.ix_(order, order)]

    def combine(self, parameters: Vector) -> Matrix:
        depths = [0.0] * self._skipped + parameters.tolist()
        for node, parent in enumerate(self.topology.parents[1:], start=1):
            depths[node] += depths[parent]
        matrix: Matrix = np.take(depths, self._ancestors)
        return matrix

    def adjoint(self, matrix: Matrix) -> Vector:
        by_ancestor = np.bincount(self._ancestors.ravel(), matrix.ravel())
        return self._sum_below(by_ancestor)[self._skipped :]

    def _clade_sums(self, matrix: Matrix) -> Matrix:
        """UᵀMU, where column k of U marks the leaves below branch k."""
        first, stop = self._first[self._skipped :], self._stop[self._skipped :]
        for _ in range(2):
            running = np.zeros((self.p + 1, matrix.shape[1]))
            np.cumsum(matrix[self._variables], axis=0, out=running[1:])
            matrix = (running[stop] - running[first]).T
        return matrix.T

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        sums = self._clade_sums(left)
        return sums * (sums if right is left else self._clade_sums(right))

    def norms(self, metric: Matrix) -> Vector:
        return np.abs(self.adjoint(metric))

    def least_squares(self, weights: Vector) -> Callable[[Vector], Vector]:
        """A node's depth is the weighted mean over the pairs whose last common ancestor it is."""
        parents, skipped = self._parents[1:], self._skipped
        masses = np.bincount(self._ancestors.ravel(), np.outer(weights, weights).ravel())

        def solve(products: Vector) -> Vector:
            sums = np.append(np.zeros(skipped), products)
            depths: Vector = (sums - np.bincount(parents, sums[1:], len(sums))) / masses
            depths[:skipped] = 0.0
            depths[1:] -= depths[parents]
            return depths[skipped:]

        return solve

    def describe(self, parameters: Vector) -> Mapping[str, Any]:
        return {"newick": write(self.topology, [None] * self._skipped + parameters.tolist())}


@registry.structures.register("tree")
def tree(newick: str | Path, root_branch: bool = True) -> Structure:
    """Brownian motion on a rooted tree, with branch lengths ≥ 0 to estimate.

    Parameters
    ----------
    newick
        The tree, as Newick text or a file of it. Its leaves are matched to the columns by name.
        Nodes may have any number of children from two up. Branch lengths in it are ignored.
    root_branch
        Whether a branch above the root gives all leaves a common variance.
    """
    topology = parse(_text_of(newick))
    children = Counter(topology.parents)
    leaves = [label for node, label in enumerate(topology.labels) if node not in children]
    if len(leaves) < 2 or "" in leaves:
        raise InputError("The tree needs two leaves or more, and a name for each.")
    if repeated := [leaf for leaf, count in Counter(leaves).items() if count > 1]:
        raise InputError(f"The tree's leaves must be distinct; repeated: {listing(repeated)}.")
    model = Tree(topology, root_branch)
    if single := [node for node, count in children.items() if count == 1 and node >= 0]:
        names = model.node_names()
        raise InputError(
            f"The node above {listing(names[node + 1] for node in single)} has no other child, so "
            "only the sum of two branches could be estimated. Remove that pair of parentheses."
        )
    return model


def is_newick(text: str) -> bool:
    """Whether the text is a tree, rather than the name of a file."""
    return text.lstrip().startswith(("(", "[")) or text.rstrip().endswith(";")


def _text_of(newick: str | Path) -> str:
    if isinstance(newick, str) and is_newick(newick):
        return newick
    try:
        return Path(newick).read_text(encoding="utf-8-sig")
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"newick must be Newick text, or a UTF-8 file of it: {error}") from error
