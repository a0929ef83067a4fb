"""A scalar expression as a linear function plus weighted atoms, by passing weights down its tree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covopt._utils.arrays import Array
from covopt.core.declaration import Expression, Variable
from covopt.modeling.affine import AffineReader, flat
from covopt.modeling.expressions import dense, value_of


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

    def _passed_by_matrix(self, atom: Expression, weights: Array) -> list[tuple[Expression, Array]]:
        import cvxpy as cp

        arguments = [part if part.is_constant() else cp.Variable(part.shape) for part in atom.args]
        pairs = [
            (own, new) for own, new in zip(atom.args, arguments, strict=True) if own is not new
        ]
        matrix, offset = AffineReader([new for _, new in pairs])(atom.copy(arguments))
        self.constant += float(flat(weights) @ offset)
        slopes = np.split(flat(weights) @ matrix, np.cumsum([new.size for _, new in pairs]))
        return [
            (own, s.reshape(own.shape, order="F"))
            for (own, _), s in zip(pairs, slopes, strict=False)
        ]


def _passed(atom: Expression, weights: Array) -> list[tuple[Expression, Any]] | None:
    """The weights of the arguments, for the atoms that need no matrix for that."""
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression
    from cvxpy.atoms.affine.binary_operators import DivExpression
    from cvxpy.atoms.affine.unary_operators import NegExpression

    first, last = atom.args[0], atom.args[-1]
    is_entrywise = all(part.shape == atom.shape for part in atom.args if not part.is_constant())
    if isinstance(atom, NegExpression):
        return [(first, -weights)]
    if isinstance(atom, AddExpression) and all(part.shape == atom.shape for part in atom.args):
        return [(part, weights) for part in atom.args]
    if isinstance(atom, DivExpression) and is_entrywise:
        return [(first, weights / value_of(last, {}))]
    if isinstance(atom, cp.multiply) and is_entrywise:
        constant, inside = (first, last) if first.is_constant() else (last, first)
        return [(inside, weights * value_of(constant, {}))]
    if isinstance(atom, cp.Sum) and atom.size == 1:
        return [(first, weights.item())]
    if isinstance(atom, cp.transpose) and atom.ndim == 2 and atom.axes is None:
        return [(first, weights.T)]
    if isinstance(atom, cp.reshape):
        return [(first, weights.reshape(first.shape, order=atom.order))]
    if type(atom) is cp.MulExpression and first.ndim == last.ndim == 2:
        if first.is_constant():
            return [(last, dense(first.value.T @ weights))]
        return [(first, dense(weights @ last.value.T))]
    return None


def over_argument(atom: Expression, weights: Array) -> Array:
    """The weight of each entry of the argument, for an atom that sums along some axes."""
    axis = getattr(atom, "axis", None)
    is_dropped = axis is not None and weights.ndim < atom.args[0].ndim
    spread = np.expand_dims(weights, axis) if is_dropped and axis is not None else weights
    return np.broadcast_to(spread, atom.args[0].shape)
