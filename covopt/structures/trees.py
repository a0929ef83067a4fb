"""Brownian motion on a tree: two leaves covary by the length of the path that they share."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from covopt._utils.arrays import Indices, Matrix, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named, listing
from covopt.core import registry
from covopt.core.registry import Call
from covopt.core.table import Labels, is_unlabelled
from covopt.structures.newick import MOST_CHARACTERS, Topology, parse, write
from covopt.structures.structure import Structure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tree(Structure):
    """One parameter a branch, whose generator is 1 on the pairs of leaves below it.

    The generators are never stored: on a ladder they have p³/3 entries. `variables` holds the one
    that each leaf stands for, with the leaves in preorder.
    """

    topology: Topology
    variables: Indices

    @property
    def _skipped(self) -> int:
        """1 if the root has no branch above it, else 0."""
        return len(self.topology.parents) - self.size

    @cached_property
    def _clades(self) -> tuple[Indices, Indices]:
        """The leaves below node k are those from first[k] up to stop[k]."""
        is_leaf = self.topology.is_leaf()
        first: Indices = np.cumsum(is_leaf) - is_leaf
        return first, first + self._sum_below(is_leaf).astype(int)

    @cached_property
    def _ancestors(self) -> Any:
        """The last common ancestor of each two variables."""
        first, stop = self._clades
        ancestors = np.diag(np.flatnonzero(self.topology.is_leaf()).astype(np.int32))
        for node, parent in enumerate(self.topology.parents[1:], start=1):
            own, later = slice(first[node], stop[node]), slice(stop[node], stop[parent])
            ancestors[own, later] = ancestors[later, own] = parent
        leaves = np.argsort(self.variables)
        return ancestors[np.ix_(leaves, leaves)]

    def _sum_below(self, values: Any) -> Vector:
        sums, parents = values.astype(float).tolist(), self.topology.parents
        for node in range(len(sums) - 1, 0, -1):
            sums[parents[node]] += sums[node]
        return np.array(sums)

    def node_names(self) -> list[str]:
        """A node's label if that identifies it, else its first and last leaf."""
        labels = self.topology.labels
        counts, leaves = Counter(labels), self.topology.leaves()
        names: list[str] = []
        for label, first, stop in zip(labels, *self._clades, strict=True):
            is_name = counts[label] == 1 and any(map(str.isalpha, label))
            span = f"{leaves[first]}..{leaves[stop - 1]}" if names or "root" in counts else "root"
            names.append(label if is_name or stop == first + 1 else span)
        return names

    def parameter_names(self) -> list[str]:
        return self.node_names()[self._skipped :]

    def _order_for(self, labels: Labels) -> list[int]:
        leaves, columns = set(map(str, self.labels)), set(map(str, labels))
        if leaves != columns and not is_unlabelled(labels):
            extra, absent = sorted(columns - leaves), sorted(leaves - columns)
            unmatched = [f"no leaf for {columns_named(extra)}"] if extra else []
            unmatched += [f"no column for {listing(absent)}"] if absent else []
            raise InputError(
                f"The tree does not match the data: there is {', and '.join(unmatched)}. "
                "If the leaves are the rows, transpose the table (--transpose)."
            )
        return super()._order_for(labels)

    def _permuted(self, order: Indices) -> Self:
        return replace(self, variables=np.argsort(order)[self.variables])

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
        first, stop = (ends[self._skipped :] for ends in self._clades)
        for _ in range(2):
            running = np.zeros((self.p + 1, matrix.shape[1]))
            np.cumsum(matrix[self.variables], axis=0, out=running[1:])
            matrix = (running[stop] - running[first]).T
        return matrix.T

    def gram(self, left: Matrix, right: Matrix) -> Matrix:
        sums = self._clade_sums(left)
        return sums * (sums if right is left else self._clade_sums(right))

    def norms(self, metric: Matrix) -> Vector:
        return np.abs(self.adjoint(metric))

    def least_squares(self, weights: Vector) -> Callable[[Vector], Vector]:
        """A node's depth is the weighted mean over the pairs whose last common ancestor it is."""
        parents, skipped = np.array(self.topology.parents[1:]), self._skipped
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
    text = _text_of(newick)
    topology = parse(text)
    children, leaves = Counter(topology.parents), topology.leaves()
    if len(leaves) < 2 or "" in leaves:
        raise InputError("The tree needs two leaves or more, and a name for each.")
    if repeated := [leaf for leaf, count in Counter(leaves).items() if count > 1]:
        raise InputError(f"The tree's leaves must be distinct; repeated: {listing(repeated)}.")
    model = Tree(
        name="tree",
        offset=np.zeros((len(leaves), len(leaves))),
        nonnegative=np.ones(len(topology.parents) - (not root_branch), dtype=bool),
        labels=tuple(leaves),
        topology=topology,
        variables=np.arange(len(leaves)),
    )
    if single := [node for node, count in children.items() if count == 1 and node >= 0]:
        names = model.node_names()
        raise InputError(
            f"The node above {listing(names[node + 1] for node in single)} has no other child, so "
            "only the sum of two branches could be estimated. Remove that pair of parentheses."
        )
    return model.made_by(Call("tree", {"newick": text, "root_branch": root_branch}))


def is_newick(text: str) -> bool:
    """Whether the text is a tree, rather than the name of a file."""
    return text.lstrip().startswith(("(", "[")) or text.rstrip().endswith(";")


def _text_of(newick: str | Path) -> str:
    if isinstance(newick, str) and is_newick(newick):
        return newick
    try:
        with Path(newick).open(encoding="utf-8-sig") as file:
            return file.read(MOST_CHARACTERS + 1)
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"newick must be Newick text, or a UTF-8 file of it: {error}") from error
