"""The graph of an estimate: its edges as a table, a sparse matrix, a networkx graph and counts."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt._utils.arrays import Indices, Mask, Matrix, Vector
from covopt._utils.errors import InputError
from covopt._utils.phrases import columns_named, counted
from covopt.core.instance import Target
from covopt.core.parameters import require_count
from covopt.core.table import DefaultIndex, Labels, is_lookup, order_of, row_labels


class Edge(NamedTuple):
    """A nonzero pair. `strength` is its correlation, or for a precision its partial correlation."""

    source: Hashable
    target: Hashable
    value: float
    strength: float


class Groups(NamedTuple):
    """The groups' names in order, and for each variable the position of its group."""

    names: tuple[Hashable, ...]
    codes: Indices


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """The nonzero pairs of a symmetric covariance or precision matrix.

    An edge's strength is its correlation Σᵢⱼ/√(ΣᵢᵢΣⱼⱼ), or for a precision matrix its partial
    correlation −Wᵢⱼ/√(WᵢᵢWⱼⱼ). It is NaN beside a diagonal entry that is not positive.

    `groups` is, throughout, a mapping or a series from label to group, or a list in column order.
    """

    matrix: Matrix
    labels: Labels
    kind: Target
    # Marks the pairs that a certificate leaves open. It costs a few passes, so it waits for use.
    find_undecided: Callable[[], Mask | None] = field(default=lambda: None, kw_only=True)

    def __repr__(self) -> str:
        nodes = counted(len(self.labels), "node")
        return f"<Network of {nodes} and {counted(self.edge_count, 'edge')}>"

    @property
    def edge_count(self) -> int:
        return int(np.count_nonzero(np.triu(self.matrix, 1)))

    @property
    def measure(self) -> str:
        """The name of the strength."""
        return "partial_correlation" if self.kind == "precision" else "correlation"

    @property
    def undecided(self) -> list[tuple[Hashable, Hashable]] | None:
        """The pairs that are proved neither zero nor nonzero at the exact optimum.

        Every other pair is an edge here exactly if it is one there. A smaller `tol` shortens the
        list. It is None where the certificate has no `error_bound`.
        """
        if (marks := self.find_undecided()) is None:
            return None
        return [(self.labels[i], self.labels[j]) for i, j in np.argwhere(marks).tolist()]

    def pairs(self) -> tuple[Indices, Indices, Vector]:
        """The positions i < j and the strengths of the edges, strongest first."""
        rows, columns = np.nonzero(np.triu(self.matrix, 1))
        diagonal = self.matrix.diagonal()
        root = np.sqrt(np.where(diagonal > 0, diagonal, np.nan))
        sign = -1 if self.kind == "precision" else 1
        strengths = sign * self.matrix[rows, columns] / (root[rows] * root[columns])
        order = np.argsort(-np.abs(strengths), kind="stable")
        return rows[order], columns[order], strengths[order]

    def edges(self) -> list[Edge]:
        """The edges, strongest first."""
        rows, columns, strengths = self.pairs()
        fields = (part.tolist() for part in (rows, columns, self.matrix[rows, columns], strengths))
        return [
            Edge(self.labels[i], self.labels[j], value, strength)
            for i, j, value, strength in zip(*fields, strict=True)
        ]

    def strongest(self, count: int) -> "Network":
        """The network of the `count` strongest edges, or of all if there are fewer."""
        require_count(0, count=count)
        rows, columns, _ = self.pairs()
        return self.without(rows[count:], columns[count:])

    def without(self, rows: Indices, columns: Indices) -> "Network":
        """The network with the edges at these positions removed."""
        matrix = self.matrix.copy()
        matrix[rows, columns] = matrix[columns, rows] = 0.0
        return Network(matrix, self.labels, self.kind)

    def to_frame(self) -> Any:
        """The edge table as a pandas frame, strongest first."""
        import pandas as pd

        return pd.DataFrame(self.edges(), columns=["source", "target", self.kind, self.measure])

    def to_sparse(self) -> Any:
        """The symmetric adjacency matrix of strengths, as a SciPy CSR array without a diagonal."""
        rows, columns, strengths = self.pairs()
        upper = scipy.sparse.csr_array((strengths, (rows, columns)), self.matrix.shape)
        return upper + upper.T

    def to_networkx(self, groups: Any = None) -> Any:
        """A graph on the labels. Edges carry the table's columns, and |strength| as `weight`."""
        import networkx as nx

        graph = nx.Graph()
        graph.add_nodes_from(self.labels)
        if groups is not None:
            names, codes = self.grouped(groups)
            for label, code in zip(self.labels, codes, strict=True):
                graph.nodes[label]["group"] = names[code]
        for source, target, value, strength in self.edges():
            attributes = {self.kind: value, self.measure: strength}
            graph.add_edge(source, target, weight=abs(strength), **attributes)
        return graph

    def grouped(self, groups: Any) -> Groups:
        """The group of every variable."""
        members = _members(groups, self.labels)
        missing = [
            label for label, group in zip(self.labels, members, strict=True) if _is_missing(group)
        ]
        if missing:
            raise InputError(f"groups gives no group for {columns_named(missing)}.")
        try:
            names = sorted(set(members))
        except TypeError:
            names = sorted(set(members), key=str)
        code = {name: position for position, name in enumerate(names)}
        return Groups(tuple(names), np.array([code[group] for group in members]))

    def group_counts(self, groups: Any) -> Any:
        """A symmetric frame of edge counts: within groups on the diagonal, between them off it."""
        import pandas as pd

        names, codes = self.grouped(groups)
        rows, columns, _ = self.pairs()
        counts = np.zeros((len(names), len(names)), dtype=int)
        np.add.at(counts, (codes[rows], codes[columns]), 1)
        return pd.DataFrame(counts + counts.T - np.diag(counts.diagonal()), [*names], [*names])

    def share_within(self, groups: Any) -> float:
        """The share of the edges that join two members of one group; NaN if there are no edges."""
        codes = self.grouped(groups).codes
        rows, columns, _ = self.pairs()
        return float(np.mean(codes[rows] == codes[columns])) if rows.size else np.nan


def as_network(source: Any) -> Network:
    """A network, or that of a result or a tuning."""
    network = getattr(source, "network", source)
    if not isinstance(network, Network):
        raise InputError(f"A result or a network is needed, not {type(source).__name__}.")
    return network


def _members(groups: Any, labels: Labels) -> list[Any]:
    if isinstance(groups, str) or hasattr(groups, "columns") or not hasattr(groups, "__len__"):
        raise InputError(
            "groups must be a mapping or a series from label to group, or a list in column order, "
            f"not {type(groups).__name__}."
        )
    own = row_labels(groups)
    if is_lookup(groups, len(labels)) and not isinstance(own, DefaultIndex):
        by_text = {str(label): group for label, group in groups.items()}
        return [by_text.get(str(label)) for label in labels]
    if len(groups) != len(labels):
        raise InputError(f"groups is for {len(groups)} variables, but there are {len(labels)}.")
    members = list(groups.tolist() if hasattr(groups, "tolist") else groups)
    return [members[j] for j in order_of(own, labels, "groups")]


def _is_missing(group: Any) -> bool:
    import pandas as pd

    return pd.isna(group) is True
