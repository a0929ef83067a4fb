"""How far a matrix is from meeting a cvxpy constraint, as a number without units.

It is the least δ such that the constraint holds once each affine row inside it has moved by δ times
its scale: the sum of its absolute terms, with √(XᵢᵢXⱼⱼ) as the size of Xᵢⱼ. So `X >= 0` and
`cp.min(X) >= 0` have the same violation.
"""

from functools import reduce
from itertools import product
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from covopt._utils.arrays import Array, Matrix, largest, shifted
from covopt.core.declaration import Constraint, Expression, Variable
from covopt.modeling.cones import NonnegativeCone, least_move, membership
from covopt.modeling.expressions import Values, applied, dense, magnitude_of, value_of


class Assignment(NamedTuple):
    """The matrix `variable` at `solution`, whose entries have the given `sizes`.

    Other variables have their values in `others`, or else keep those that cvxpy gave them.
    """

    variable: Variable
    solution: Matrix
    sizes: Matrix
    others: Values = MappingProxyType({})

    def values(self, node: Expression | Constraint) -> dict[int, Array]:
        """NaN for a variable that has no value."""
        values = {
            other.id: np.full(other.shape, np.nan) if other.value is None else dense(other.value)
            for other in node.variables()
        }
        return {**values, **self.others, self.variable.id: self.solution}

    def magnitudes(self, constraint: Constraint) -> dict[int, Array]:
        """Other variables count by their value, unless they are alone, when it may be noise."""
        sizes = {key: np.abs(value) for key, value in self.values(constraint).items()}
        if all(other is not self.variable for other in constraint.variables()):
            least = float(self.sizes.min())
            sizes = {key: np.full(v.shape, max(largest(v), least)) for key, v in sizes.items()}
        return sizes | {self.variable.id: self.sizes}


def violation(constraint: Constraint, assignment: Assignment) -> float:
    return violation_at(
        constraint, assignment.values(constraint), assignment.magnitudes(constraint)
    )


def attribute_violation(assignment: Assignment) -> float:
    """Of what the variable itself was declared to be, such as symmetric."""
    variable, solution, sizes, _ = assignment
    if variable.attributes["PSD"]:
        return max(violation(variable >> 0, assignment), largest((solution - solution.T) / sizes))
    return largest((dense(variable.project(solution)) - solution) / sizes)


def is_tight(constraint: Constraint, assignment: Assignment, level: float) -> bool:
    """Whether some row has less slack than this share of its scale."""
    values, sizes = assignment.values(constraint), assignment.magnitudes(constraint)
    member = membership(constraint)
    if isinstance(member.cone, NonnegativeCone):
        slack, moved = (_moved(member.parts[0], move, values, sizes) for move in (0.0, level))
        return not np.all(slack > moved - slack)
    point = member.packed([value_of(part, values) for part in member.parts])
    scales = member.packed([magnitude_of(part, sizes) for part in member.parts])
    return member.cone.violation(point - level * member.cone.inward(scales), scales) != 0


def violation_at(constraint: Constraint, values: Values, sizes: Values) -> float:
    if not all(np.isfinite(value).all() for value in values.values()):
        return np.inf
    member = membership(constraint)
    if all(part.is_affine() for part in member.parts):
        point = member.packed([value_of(part, values) for part in member.parts])
        scales = member.packed([magnitude_of(part, sizes) for part in member.parts])
        return member.cone.violation(point, scales)
    if not isinstance(member.cone, NonnegativeCone):
        raise TypeError("Only an inequality can be convex without being affine.")
    return least_move(lambda move: _moved(member.parts[0], move, values, sizes) >= 0)


def _moved(node: Expression, move: float, values: Values, sizes: Values) -> Array:
    """The value once each affine row has moved by |move| of its scale, to raise it if move > 0."""
    if node.is_affine():
        return value_of(node, values) + move * magnitude_of(node, sizes)
    choices = [_moves(node, position, move, values, sizes) for position in range(len(node.args))]
    outcomes = (applied(node, list(arguments)) for arguments in product(*choices))
    return reduce(np.fmax if move > 0 else np.fmin, outcomes)


def _moves(
    atom: Expression, position: int, move: float, values: Values, sizes: Values
) -> list[Array]:
    """The values of one argument, of which the best moves the atom the way it is asked."""
    import cvxpy as cp
    from cvxpy.atoms.elementwise.elementwise import Elementwise

    argument = atom.args[position]
    spectral = (cp.lambda_max, cp.log_det, cp.tr_inv, cp.von_neumann_entr)
    if argument.is_constant():
        return [value_of(argument, values)]
    if isinstance(atom, spectral) or (isinstance(atom, cp.MatrixFrac) and position == 1):
        sign = -1 if isinstance(atom, cp.lambda_max) else 1
        shift = sign * abs(move) * magnitude_of(argument, sizes).diagonal()
        return [shifted(value_of(argument, values), shift)]
    if atom.is_incr(position) or atom.is_decr(position):
        return [_moved(argument, move if atom.is_incr(position) else -move, values, sizes)]
    value, level = value_of(argument, values), abs(move) * magnitude_of(argument, sizes)
    shrunk = value - np.clip(value, -level, level)
    if isinstance(atom, cp.abs | cp.Power | cp.Pnorm | cp.norm1 | cp.norm_inf | cp.quad_over_lin):
        return [shrunk]
    if isinstance(atom, Elementwise):
        return [shrunk, value - level, value + level]
    return [shrunk, (1 - abs(move)) * value]
