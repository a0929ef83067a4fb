"""The cvxpy form of a problem, and users' constraints added to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covopt.core.arrays import Array, Matrix
from covopt.core.errors import InputError
from covopt.core.instance import Units, power_of_two

# cvxpy is slow to import and a native solve never needs it, so its types are not named here.
Variable: TypeAlias = Any
Expression: TypeAlias = Any
Constraint: TypeAlias = Any
ConstraintFunction: TypeAlias = Callable[[Expression], Any]


class Within(NamedTuple):
    """|expression| ≤ radius as two inequalities, so that its multiplier has a sign."""

    upper: Constraint
    lower: Constraint

    @classmethod
    def radius(cls, expression: Expression, radius: Expression) -> "Within":
        return cls(expression <= radius, -expression <= radius)


@dataclass(frozen=True, eq=False)
class Declaration:
    """Minimise `objective` over the matrix `variable`, subject to the named constraints.

    A name stands for one cvxpy constraint or a list of them.
    """

    variable: Variable
    objective: Expression
    constraints: Mapping[str, Any] = field(default_factory=dict)
    # What each constraint under a name was multiplied by, to bring it to unit scale.
    weights: Mapping[str, list[Array]] = field(default_factory=dict)

    def members(self, name: str) -> list[Constraint]:
        return _as_list(self.constraints[name])

    def all_constraints(self) -> list[Constraint]:
        return [member for name in self.constraints for member in self.members(name)]

    def to_cvxpy(self) -> Any:
        """The `cvxpy.Problem`."""
        import cvxpy as cp

        if not self.objective.is_convex():
            raise InputError("The objective is not convex by cvxpy's rules (DCP).")
        for name in self.constraints:
            if not all(member.is_dcp() for member in self.members(name)):
                raise InputError(f"The constraint {name!r} is not convex by cvxpy's rules (DCP).")
        return cp.Problem(cp.Minimize(self.objective), self.all_constraints())

    def duals(self) -> dict[str, Any]:
        """The multipliers that the last solve left, for the constraints as they were written."""
        duals = {}
        for name, constraint in self.constraints.items():
            values = [member.dual_value for member in self.members(name)]
            if any(value is None for value in values):
                continue
            if name in self.weights:
                values = list(map(scaled_dual, values, self.weights[name]))
            if isinstance(constraint, Within):
                duals[name] = values[0] - values[1]
            else:
                duals[name] = values if isinstance(constraint, list | tuple) else values[0]
        return duals

    def extended(self, functions: Mapping[str, ConstraintFunction], units: Units) -> "Declaration":
        """With constraints that are written in the user's units, each brought to unit scale."""
        import cvxpy as cp

        constraints, weights = dict(self.constraints), {}
        for name, function in functions.items():
            if name in constraints:
                raise InputError(f"The problem already has a constraint named {name!r}.")
            written = function(cp.multiply(units.solution, self.variable))
            members = _as_list(written)
            if not all(isinstance(member, cp.Constraint) for member in members):
                raise InputError(
                    f"The function for {name!r} must return a cvxpy constraint or a list of them, "
                    f"not {type(written).__name__}."
                )
            weights[name] = [_unit_weight(member, self.variable) for member in members]
            scaled = list(map(_weighted, members, weights[name]))
            constraints[name] = scaled if isinstance(written, list | tuple) else scaled[0]
        return replace(self, constraints=constraints, weights=weights)


def scaled_dual(dual: Any, factor: Array | float) -> Any:
    """A multiplier times a factor; lists and cones have several parts."""
    if isinstance(dual, list):
        return [scaled_dual(part, factor) for part in dual]
    return np.asarray(dual) * factor


def evaluable(node: Any) -> Any:
    """An expression or constraint whose value has its declared shape.

    cvxpy's `upper_tri` declares a column but evaluates to a flat vector, which then broadcasts
    wrongly.
    """
    import cvxpy as cp

    if cp.upper_tri not in node.atoms():
        return node
    copy = node.copy([evaluable(argument) for argument in node.args])
    return cp.reshape(copy, node.shape, order="C") if isinstance(node, cp.upper_tri) else copy


def _as_list(constraint: Any) -> list[Constraint]:
    return list(constraint) if isinstance(constraint, list | tuple) else [constraint]


def _weighted(constraint: Constraint, weight: Array) -> Constraint:
    import cvxpy as cp

    # The copy gets an identity of its own: the user may hand in one constraint object twice.
    arguments = [cp.multiply(weight, argument) for argument in constraint.args]
    return type(constraint)(*arguments, *constraint.get_data()[:-1])


def _unit_weight(constraint: Constraint, variable: Variable) -> Array:
    """The factor under which a unit change of the variable moves the constraint by about one."""
    import cvxpy as cp

    if isinstance(constraint, cp.PSD) and constraint.expr.ndim == 2:
        root = np.sqrt(_reciprocal(_spread(constraint.expr, variable).diagonal()))
        return np.outer(root, root)
    if isinstance(constraint, cp.constraints.cones.Cone):
        return _reciprocal(np.max([_spread(arg, variable).max() for arg in constraint.args]))
    return _reciprocal(_spread(constraint.expr, variable))


def _reciprocal(spread: Array) -> Array:
    usable = np.isfinite(spread) & (spread > 0)
    return 1 / power_of_two(np.where(usable, spread, 1.0))


def _spread(expression: Expression, variable: Variable) -> Array:
    """The range of each entry of an expression over a few well-scaled matrices."""
    for other in expression.variables():
        other.save_value(np.ones(other.shape))
    values = []
    with np.errstate(all="ignore"):
        for probe in _probes(variable.shape[0]):
            variable.save_value(probe)
            values.append(np.asarray(evaluable(expression).value, dtype=float))
        spread: Array = np.ptp(values, axis=0)
    for probed in (variable, *expression.variables()):
        probed.save_value(None)
    return spread


def _probes(p: int) -> list[Matrix]:
    rng = np.random.default_rng(0)
    factors = [size * rng.standard_normal((p, 2)) for size in (0.2, 0.4, 0.5, 0.6, 0.7)]
    return [np.diag(rng.uniform(0.5, 1.5, p)) + factor @ factor.T for factor in factors]
