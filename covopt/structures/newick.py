"""Trees from and to Newick text, without recursion, so that any depth works."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from covopt._utils.arrays import Mask
from covopt._utils.errors import InputError

MOST_CHARACTERS = 5_000_000
# One p × p matrix then takes 3.2 GB. No tree without single children is deeper than this, either.
MOST_LEAVES = 20_000

# Quoted labels and comments, inside which punctuation means nothing. The possessive quantifiers
# here and below keep the time linear in the length of a damaged text.
_OPAQUE = re.compile(r"'(?:[^']++|'')*+'|\[[^\[\]]*+\]")
_FILLER = re.compile(rf"{_OPAQUE.pattern}|\s++")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
# Each pattern ends at the character to blame.
_MISTAKES = {
    r"['\[\]]": "this quote or bracket has no partner",
    r"[(,]\s*+[,):]": "a leaf has no name",
    r"[^\s(),:;]\s++[^\s(),:;]": "a label with spaces needs single quotes",
    rf":(?!\s*+{_NUMBER}\s*+(?:[,);]|$))": "a number must follow the colon",
    r";\s*+\S": "the text goes on after the tree has ended",
    r"[^\s(,;]\s*+\(": "a comma is missing",
}


@dataclass(frozen=True)
class Topology:
    """Nodes in preorder: the root is node 0, with parent −1. A node may have the label ""."""

    parents: tuple[int, ...]
    labels: tuple[str, ...]

    def is_leaf(self) -> Mask:
        return ~np.isin(np.arange(len(self.parents)), self.parents)

    def leaves(self) -> list[str]:
        return [self.labels[node] for node in np.flatnonzero(self.is_leaf())]


def parse(text: str) -> Topology:
    """The one tree in the text. Its branch lengths and comments are not kept."""
    _refuse_mistakes(text)
    from Bio.Phylo import NewickIO

    try:
        # That option keeps the numeric labels of inner nodes as they were written.
        parser = NewickIO.Parser(io.StringIO(_FILLER.sub(_quoted_only, text)))
        trees = list(parser.parse(comments_are_confidence=True))
    except (NewickIO.NewickError, ValueError) as error:
        raise InputError(f"The tree is not valid Newick: {error}") from error
    if len(trees) != 1:
        raise InputError(f"The Newick text must hold one tree, not {len(trees)}.")
    parents: list[int] = []
    labels, waiting = [], [(trees[0].root, -1)]
    while waiting:
        clade, parent = waiting.pop()
        waiting += [(child, len(parents)) for child in reversed(clade.clades)]
        parents.append(parent)
        labels.append(clade.name or "")
    return Topology(tuple(parents), tuple(labels))


def _quoted_only(match: re.Match[str]) -> str:
    return match[0] if match[0].startswith("'") else ""


def _refuse_mistakes(text: str) -> None:
    """The parser skips what it does not understand, and reports no positions."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The Newick text has more than {MOST_CHARACTERS:,} characters. Give one tree, "
            "without long comments."
        )
    bare = _OPAQUE.sub(lambda m: (" " if m[0][0] == "[" else "x") * len(m[0]), text)
    if (leaves := bare.partition(";")[0].count(",") + 1) > MOST_LEAVES:
        raise InputError(f"The tree has {leaves:,} leaves; the most is {MOST_LEAVES:,}. Prune it.")
    if bare.partition(";")[0].count("(") > MOST_LEAVES:
        raise InputError(
            f"The tree is nested too deeply: it has more than {MOST_LEAVES:,} pairs of "
            "parentheses. Remove those around a single child."
        )
    matches = ((re.search(pattern, bare), cause) for pattern, cause in _MISTAKES.items())
    if found := [(match.end() - 1, cause) for match, cause in matches if match]:
        _blame(text, *min(found))
    opened = []
    for mark in re.finditer(r"[(),]", bare):
        if mark[0] == "(":
            opened.append(mark.start())
        elif not opened:
            _blame(text, mark.start(), f"this {mark[0]!r} stands outside all parentheses")
        elif mark[0] == ")":
            opened.pop()
    if opened:
        _blame(text, opened[-1], "this '(' is never closed")


def _blame(text: str, position: int, cause: str) -> NoReturn:
    raise InputError(
        f"The tree is not valid Newick at character {position + 1}, in "
        f"{text[max(position - 10, 0) : position + 15]!r}: {cause}."
    )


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
