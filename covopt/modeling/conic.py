"""A declaration in conic form, which holds a solver's primal and dual point."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from covopt._utils.arrays import Array, Indices, Matrix, Vector
from covopt.core.declaration import Declaration, Expression, Variable
from covopt.modeling.cones import Membership, membership
from covopt.modeling.expressions import dense
from covopt.modeling.standard_form import StandardForm, stacked


class ConicForm:
    """min f(x) with f linear or quadratic, subject to affine expressions lying in cones.

    Solvers are handed `program`, in which every constraint is explicit. So each has a multiplier,
    whichever solver ran, and the Lagrangian can be checked without trusting it. `centre` is the
    point of expansion, if the declaration is the model of a smooth objective.
    """

    def __init__(self, declaration: Declaration, centre: Array | None = None) -> None:
        import cvxpy as cp
        from cvxpy.reductions import CvxAttr2Constr, Dcp2Cone

        self.declaration, self.centre = declaration, centre
        original = declaration.to_cvxpy()
        # Solvers are more accurate on a quadratic objective than on its cone.
        quadratic, others = _split_quadratic(original.objective.expr)
        to_cones, self._attributes = Dcp2Cone(), CvxAttr2Constr(reduce_bounds=True)
        cones, cone_data = to_cones.apply(cp.Problem(cp.Minimize(others), original.constraints))
        self._cones = cp.Problem(cp.Minimize(quadratic + cones.objective.expr), cones.constraints)
        self.program, self._attribute_data = self._attributes.apply(self._cones)
        # Neither reduction reorders constraints, and the second only puts its own in front.
        first = len(self.program.constraints) - len(cones.constraints)
        places = {c.id: place for place, c in enumerate(cones.constraints, start=first)}
        self._places = {old: places[new] for old, new in cone_data.cons_id_map.items()}

    def is_linear(self) -> bool:
        return bool(self.program.is_lp())

    @cached_property
    def _members(self) -> list[Membership]:
        return [membership(constraint) for constraint in self.program.constraints]

    @cached_property
    def standard(self) -> StandardForm:
        """The program as matrices, with a block for each of its constraints."""
        return StandardForm.of(self.program.objective.expr, self._members, self.program.variables())

    def blocks_of(self, name: str) -> list[int]:
        """Which blocks of the standard form a declared constraint has become."""
        return [self._places[member.id] for member in self.declaration.members(name)]

    @cached_property
    def columns(self) -> Indices:
        """For each entry of the declared matrix, its place in x; −1 if it is always zero."""
        numbers = 1.0 + np.arange(sum(variable.size for variable in self.program.variables()))
        matrix = self._lifted(self._by_variable(numbers))[self.declaration.variable.id]
        return dense(matrix).astype(np.int64) - 1

    def sizes(self, x: Vector, entry_sizes: Matrix) -> Vector:
        """The size of each unknown. The matrix's least stands in for the others near zero."""
        sizes, used = np.maximum(np.abs(x), entry_sizes.min()), self.columns >= 0
        sizes[self.columns[used]] = entry_sizes[used]
        return np.asarray(sizes)

    def matrix_of(self, x: Vector) -> Matrix:
        return np.where(self.columns >= 0, x[self.columns], 0.0)

    def primal(self) -> Vector:
        return stacked([np.ravel(v.value, order="F") for v in self.program.variables()])

    def dual(self) -> Vector | None:
        """None if a solver has left a multiplier out."""
        parts = []
        for constraint, member in zip(self.program.constraints, self._members, strict=True):
            values = [dual.value for dual in constraint.dual_variables]
            if any(value is None for value in values):
                return None
            shapes = [part.shape for part in member.parts]
            parts.append(member.packed(list(map(np.reshape, values, shapes))))
        return stacked(parts)

    def take(self, x: Vector, y: Vector) -> None:
        """Give the program a point of its standard form."""
        values = self._by_variable(x)
        for variable in self.program.variables():
            variable.save_value(values[variable.id])
        blocks = zip(self.program.constraints, self._members, self.standard.blocks, strict=True)
        for constraint, member, block in blocks:
            parts = member.unpacked(block.of(y))
            for dual, value in zip(constraint.dual_variables, parts, strict=True):
                dual.save_value(value)

    def scale_duals(self, factor: float) -> None:
        for dual in self._duals():
            dual.save_value(None if dual.value is None else factor * dual.value)

    def read_back(self) -> Matrix:
        """Carry the program's point to the declaration, and return the declared matrix."""
        values = self._lifted({v.id: v.value for v in self.program.variables()})
        for variable in self._cones.variables():
            variable.save_value(values[variable.id])
        for constraint in self.declaration.all_constraints():
            twin = self.program.constraints[self._places[constraint.id]]
            for dual, solved in zip(constraint.dual_variables, twin.dual_variables, strict=True):
                dual.save_value(solved.value)
        return dense(values[self.declaration.variable.id]).copy()

    def state(self) -> dict[str, Any]:
        """All that the residuals depend on."""
        return {"centre": self.centre, "values": [dense(v.value) for v in self._unknowns()]}

    def restore(self, state: Mapping[str, Any]) -> bool:
        """Take up the state of the same form; False if it does not fit."""
        unknowns, values = self._unknowns(), state["values"]
        if [unknown.size for unknown in unknowns] != [value.size for value in values]:
            return False
        for unknown, value in zip(unknowns, values, strict=True):
            unknown.save_value(value)
        return True

    def _duals(self) -> list[Variable]:
        return [dual for c in self.program.constraints for dual in c.dual_variables]

    def _unknowns(self) -> list[Variable]:
        return [*self.program.variables(), *self._cones.variables(), *self._duals()]

    def _by_variable(self, x: Vector) -> dict[int, Array]:
        variables = self.program.variables()
        parts = np.split(x, np.cumsum([variable.size for variable in variables])[:-1])
        pairs = zip(variables, parts, strict=True)
        return {variable.id: part.reshape(variable.shape, order="F") for variable, part in pairs}

    def _lifted(self, values: Mapping[int, Array]) -> Mapping[int, Any]:
        """The values of the variables that have attributes, such as symmetry, from the plain."""
        from cvxpy.reductions.solution import Solution

        solution = Solution("optimal", 0.0, values, {}, {})
        lifted: Mapping[int, Any] = self._attributes.invert(
            solution, self._attribute_data
        ).primal_vars
        return lifted


def _split_quadratic(objective: Expression) -> tuple[Expression, Expression]:
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression

    terms = objective.args if isinstance(objective, AddExpression) else [objective]
    quadratic = sum((term for term in terms if term.is_quadratic()), cp.Constant(0.0))
    return quadratic, sum((term for term in terms if not term.is_quadratic()), cp.Constant(0.0))
