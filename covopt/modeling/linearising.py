"""A scalar expression as a linear function plus weighted atoms, by passing weights down."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covopt._utils.arrays import Array
from covopt.core.declaration import Expression, Variable
from covopt.modeling.batching import summands
from covopt.modeling.expressions import dense, flat, unflat, value_of
from covopt.modeling.jacobians import at_zero, jacobians, rearranging, sources

Passed = list[tuple[Expression, Any]]


@dataclass
class WeightedSum:
    """constant + Σ ⟨slope, variable⟩ + Σ ⟨weights, atom⟩, where no atom is affine."""

    constant: float = 0.0
    slopes: dict[int, tuple[Variable, Array]] = field(default_factory=dict)
    atoms: list[tuple[Array, Expression]] = field(default_factory=list)

    def add(self, node: Expression, weights: Any = 1.0) -> "WeightedSum":
        """Add ⟨weights, node⟩."""
        import cvxpy as cp
        from cvxpy.atoms.affine.affine_atom import AffAtom

        weights = np.broadcast_to(weights, node.shape)
        if isinstance(node, cp.Variable):
            known = self.slopes.get(node.id)
            self.slopes[node.id] = node, weights if known is None else known[1] + weights
        elif node.is_constant():
            self.constant += float(np.sum(weights * value_of(node, {})))
        elif not isinstance(node, AffAtom):
            self.atoms.append((weights, node))
        else:
            for argument, passed in _passed(node, weights) or self._passed_by_matrix(node, weights):
                self.add(argument, passed)
        return self

    def _passed_by_matrix(self, atom: Expression, weights: Array) -> Passed:
        self.constant += float(flat(weights) @ at_zero(atom))
        return [(part, unflat(flat(weights) @ J, part.shape)) for part, J in jacobians(atom)]


def _passed(atom: Expression, weights: Array) -> Passed | None:
    """The weights of the arguments, for the atoms that need no matrix for that."""
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression

    first, last = atom.args[0], atom.args[-1]
    if isinstance(atom, NegExpression):
        return [(first, -weights)]
    if isinstance(atom, AddExpression):
        return [(part, _summed_to(weights, part.shape)) for part in summands(atom)]
    if isinstance(atom, DivExpression):
        return [(first, _summed_to(weights / value_of(last, {}), first.shape))]
    if isinstance(atom, cp.multiply):
        constant, inside = (first, last) if first.is_constant() else (last, first)
        return [(inside, _summed_to(weights * value_of(constant, {}), inside.shape))]
    if isinstance(atom, cp.Sum):
        return [(first, over_argument(atom, weights))]
    if isinstance(atom, cp.Trace) and first.ndim == 2:
        return [(first, weights * np.eye(first.shape[0]))]
    if isinstance(atom, cp.transpose) and atom.ndim == 2:
        return [(first, weights.transpose(atom.axes))]
    if isinstance(atom, rearranging()):
        return _passed_to_sources(atom, weights)
    if type(atom) is cp.MulExpression and first.ndim == last.ndim == 2:
        if first.is_constant():
            return [(last, dense(first.value.T @ weights))]
        return [(first, dense(weights @ last.value.T))]
    return None


def _passed_to_sources(atom: Expression, weights: Array) -> Passed:
    ends = np.cumsum([part.size for part in atom.args])
    totals: Any = np.bincount(sources(atom) + 1, flat(weights), ends[-1] + 1)[1:]
    pairs = zip(atom.args, np.split(totals, ends[:-1]), strict=True)
    return [(part, unflat(own, part.shape)) for part, own in pairs]


def _summed_to(weights: Array, shape: tuple[int, ...]) -> Array:
    """The adjoint of broadcasting from that shape."""
    if weights.shape == shape:
        return weights
    padded = (1,) * (weights.ndim - len(shape)) + shape
    axes = tuple(axis for axis, length in enumerate(padded) if length == 1)
    return np.reshape(weights.sum(axis=axes), shape)


def over_argument(atom: Expression, weights: Array) -> Array:
    """The weight of each entry of the argument, for an atom that sums along some axes."""
    axis, shape = getattr(atom, "axis", None), atom.args[0].shape
    if axis is not None and weights.ndim < len(shape):
        weights = np.expand_dims(weights, axis)
    return np.broadcast_to(weights, shape)
