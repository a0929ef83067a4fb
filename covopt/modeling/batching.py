"""Many scalar expressions or constraints of one form, as one vector.

`[X[i, j] >= 0 for i, j in pairs]` becomes `X[rows, columns] >= 0`, which is read at once.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covopt.core.declaration import Constraint, Expression


class Batch(NamedTuple):
    """The entries of `node` are the originals at these `positions`. A lone one stays as it is."""

    node: Expression | Constraint
    positions: list[int]


def batches(nodes: Sequence[Expression | Constraint]) -> list[Batch]:
    """Every node is in exactly one."""
    by_form = defaultdict(list)
    for position, node in enumerate(nodes):
        by_form[_form(node)].append(position)
    return [batch for positions in by_form.values() for batch in _joined(nodes, positions)]


def batched(constraints: Sequence[Constraint]) -> list[Constraint]:
    """Fewer constraints that say the same."""
    return [batch.node for batch in batches(constraints)]


def summands(addition: Expression) -> list[Expression]:
    """Fewer terms with the same sum."""
    import cvxpy as cp

    if addition.shape or len(addition.args) < 3:
        return list(addition.args)
    return [cp.sum(node) if node.shape else node for node, _ in batches(addition.args)]


def _joined(nodes: Sequence[Any], positions: list[int]) -> Iterator[Batch]:
    if len(positions) > 1:
        first = nodes[positions[0]]
        vector = None if _form(first) == id(first) else _vector([nodes[k] for k in positions])
        # Constants of mixed signs can hide the curvature.
        if vector is not None and vector.is_dcp():
            yield Batch(vector, positions)
            return
    yield from (Batch(nodes[k], [k]) for k in positions)


def _form(node: Any) -> Hashable:
    """The tree without its numbers and indices. A node that cannot be joined is its own form."""
    kind = type(node)
    if node.shape:
        return id(node)
    if kind in _operations():
        return kind, *map(_form, node.args)
    leaf = _leaves().get(kind)
    return (leaf and leaf(node)) or id(node)


@cache
def _operations() -> frozenset[type]:
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression

    arithmetic = AddExpression, NegExpression, DivExpression, cp.multiply
    relations = cp.constraints.Equality, cp.constraints.Inequality
    return frozenset((*arithmetic, *relations, cp.abs, cp.maximum, cp.minimum))


@cache
def _leaves() -> dict[type, Callable[[Expression], Hashable]]:
    """The forms of the nodes that carry data, where they have one."""
    import cvxpy as cp
    from cvxpy.atoms.affine.index import index

    def entry(node: Expression) -> Hashable:
        return len(node.key) == node.args[0].ndim > 0 and ("entry", id(node.args[0]))

    def power(node: Expression) -> Any:
        return type(node), float(node.p.value), _form(node.args[0])

    return {
        cp.Constant: lambda node: not node.is_complex() and "number",
        index: entry,
        type(cp.square(1.0)): lambda node: not node.p.parameters() and power(node),
    }


def _vector(nodes: list[Any]) -> Any:
    """Of nodes that have one form."""
    import cvxpy as cp
    from cvxpy.atoms.affine.index import index

    first = nodes[0]
    if isinstance(first, cp.Constant):
        return cp.Constant(np.array([node.value for node in nodes]))
    if isinstance(first, cp.Expression) and all(node is first for node in nodes):
        return cp.promote(first, (len(nodes),))
    if isinstance(first, index):
        return first.args[0][tuple(np.array([[k.start for k in node.key] for node in nodes]).T)]
    arguments = [_vector(list(column)) for column in zip(*(n.args for n in nodes), strict=True)]
    return type(first)(*arguments) if isinstance(first, cp.Constraint) else first.copy(arguments)
