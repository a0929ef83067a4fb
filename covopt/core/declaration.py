"""The cvxpy form of a problem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from covopt._utils.arrays import Array, is_one
from covopt._utils.errors import InputError

# cvxpy is slow to import and a native solve never needs it, so its types are not named here.
Variable: TypeAlias = Any
Expression: TypeAlias = Any
Constraint: TypeAlias = Any

# Ends the name of the limits that an added constraint implies for the other triangle.
MIRRORED = " (mirrored)"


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
    # For the names that the user added: what each constraint was multiplied by, for unit scale.
    weights: Mapping[str, list[Array | float]] = field(default_factory=dict)
    # The parts of the objective that the user added.
    penalties: tuple[Expression, ...] = ()

    def members(self, name: str) -> list[Constraint]:
        return as_list(self.constraints[name])

    def owner(self, name: str) -> str:
        """The user's name for a constraint, which may be the mirror image of one."""
        return name.removesuffix(MIRRORED) if name in self.weights else name

    def all_constraints(self) -> list[Constraint]:
        return [member for name in self.constraints for member in self.members(name)]

    def variables(self) -> list[Variable]:
        nodes = (self.objective, *self.all_constraints())
        return list({v.id: v for node in nodes for v in node.variables()}.values())

    def added_constraints(self) -> list[Constraint]:
        return [member for name in self.weights for member in self.members(name)]

    def check(self) -> None:
        """Raise `InputError` unless it is a convex problem that solvers take."""
        require_solvable(self.objective, "The objective")
        if not self.objective.is_convex():
            raise InputError("The objective is not convex by cvxpy's rules (DCP).")
        for name in self.constraints.keys() - self.weights.keys():
            for member in self.members(name):
                require_convex(member, name)

    def to_cvxpy(self) -> Any:
        """The `cvxpy.Problem`."""
        import cvxpy as cp

        self.check()
        return cp.Problem(cp.Minimize(self.objective), self.all_constraints())

    def duals(self) -> dict[str, Any]:
        """The multipliers that the last solve left, for the constraints as they were written."""
        return self.by_name(lambda member: member.dual_value)

    def by_name(self, multiplier_of: Callable[[Constraint], Any]) -> dict[str, Any]:
        duals = {}
        for name, constraint in self.constraints.items():
            values = list(map(multiplier_of, self.members(name)))
            if any(value is None for value in values):
                continue
            if name in self.weights:
                values = list(map(scaled_dual, values, self.weights[name]))
            if isinstance(constraint, Within):
                duals[name] = values[0] - values[1]
            else:
                duals[name] = values if isinstance(constraint, list | tuple) else values[0]
        return duals


def scaled_dual(dual: Any, factor: Array | float) -> Any:
    """A multiplier times a factor; lists and cones have several parts."""
    if isinstance(dual, list):
        return [scaled_dual(part, factor) for part in dual]
    return np.asarray(dual) if is_one(factor) else np.asarray(dual) * factor


def require_solvable(node: Expression | Constraint, what: str) -> None:
    """Refuse what no convex solver takes, and parameters that have no value."""
    for variable in node.variables():
        if variable.attributes["integer"] or variable.attributes["boolean"]:
            raise InputError(
                f"{what} has an integer or boolean variable, so it is not convex. Use a "
                "continuous one, or solve once for each of its values."
            )
    if any(leaf.is_complex() for leaf in (*node.variables(), *node.constants())):
        raise InputError(f"{what} has a complex variable or constant. covopt takes real ones only.")
    for parameter in node.parameters():
        if parameter.value is None:
            raise InputError(f"{what} has a cvxpy Parameter without a value: {parameter.name()}.")


def require_convex(constraint: Constraint, name: str) -> None:
    require_solvable(constraint, f"The constraint {name!r}")
    if not constraint.is_dcp():
        raise InputError(f"The constraint {name!r} is not convex by cvxpy's rules (DCP).")


def as_list(constraint: Any) -> list[Constraint]:
    return list(constraint) if isinstance(constraint, list | tuple) else [constraint]
