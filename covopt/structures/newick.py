"""Trees from and to Newick text, without recursion, so that any depth works."""

import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from covopt.core.errors import InputError

# Quoted labels and comments, inside which punctuation means nothing.
_OPAQUE = re.compile(r"'(?:[^']|'')*'|\[[^\]]*\]")
_STRAY = re.compile(
    r"['\[\]]|[^\s(),:;]\s+[^\s(),:;]|:(?!\s?[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*([,);]|$))"
)


class Topology(NamedTuple):
    """Nodes in preorder: the root is node 0, with parent −1. A node may have the label ""."""

    parents: list[int]
    labels: list[str]


def parse(text: str) -> Topology:
    """The one tree in the text. Its branch lengths and comments are not kept."""
    from Bio.Phylo import NewickIO

    _refuse_stray_marks(text)
    try:
        # That option keeps the numeric labels of inner nodes as they were written.
        parser = NewickIO.Parser(io.StringIO(_OPAQUE.sub(_without_comment, text).strip()))
        trees = list(parser.parse(comments_are_confidence=True))
    except (NewickIO.NewickError, ValueError) as error:
        raise InputError(f"The tree is not valid Newick: {error}") from error
    if len(trees) != 1:
        raise InputError(f"The Newick text must hold one tree, not {len(trees)}.")
    topology, waiting = Topology([], []), [(trees[0].root, -1)]
    while waiting:
        clade, parent = waiting.pop()
        waiting += [(child, len(topology.parents)) for child in reversed(clade.clades)]
        topology.parents.append(parent)
        topology.labels.append(clade.name or "")
    return topology


def _without_comment(match: re.Match[str]) -> str:
    return "" if match[0].startswith("[") else match[0]


def _refuse_stray_marks(text: str) -> None:
    """The parser skips what it does not understand, and reports no positions."""
    bare = _OPAQUE.sub(lambda m: (" " if m[0][0] == "[" else "x") * len(m[0]), text)
    bare = re.sub(r":( +)([^\s(),:;]+)", r":\2\1", bare)
    depth, position = 0, None
    for mark in re.finditer(r"[(),]", bare):
        depth += {"(": 1, ")": -1, ",": 0}[mark[0]]
        if depth < (mark[0] == ","):
            position = mark.start()
            break
    if stray := _STRAY.search(bare) or re.search(r"[^\s(,;]\s*\(", bare):
        position = stray.start()
    if position is not None:
        raise InputError(
            f"The tree is not valid Newick at character {position + 1}: "
            f"{text[max(position - 10, 0) : position + 15]!r}. Check the parentheses and branch "
            "lengths, and put labels with spaces or punctuation in single quotes."
        )
    if depth:
        raise InputError(f"The tree is not valid Newick: it ends with {depth} '(' still open.")


def write(topology: Topology, lengths: Sequence[float | None]) -> str:
    """The tree with the length of the branch above each node."""
    parents, pieces = topology.parents, []

    def tail(node: int) -> str:
        length = lengths[node]
        return _quoted(topology.labels[node]) + ("" if length is None else f":{length!r}")

    for node, next_parent in enumerate([*parents[1:], -1]):
        if next_parent == node:
            pieces.append("(")
            continue
        pieces.append(tail(node))
        while (node := parents[node]) != next_parent:
            pieces.append(")" + tail(node))
        pieces.append(";" if next_parent < 0 else ",")
    return "".join(pieces)


def _quoted(label: str) -> str:
    return "'" + label.replace("'", "''") + "'" if re.search(r"[\s()\[\]':;,]", label) else label
