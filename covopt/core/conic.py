"""A declaration in conic form, and the KKT residuals of a point in it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covopt.core.arrays import Array, largest
from covopt.core.declaration import Constraint, Declaration, Expression, Variable, evaluable

# A ray proves that no feasible point has entries below this size, on the well-scaled problem.
_PROVED_RADIUS = 1e5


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
        explicit = self.program.constraints[
            len(self.program.constraints) - len(cones.constraints) :
        ]
        by_identity = {c.id: twin for c, twin in zip(cones.constraints, explicit, strict=True)}
        self._twins = {old: by_identity[new] for old, new in cone_data.cons_id_map.items()}

    def is_linear(self) -> bool:
        return bool(self.program.is_lp())

    def read_back(self) -> None:
        """Carry the program's solution to the declaration's variable and constraints."""
        solution = self.program.solution
        self._cones.unpack(self._attributes.invert(solution, self._attribute_data))
        for constraint in self.declaration.all_constraints():
            twin = self._twins[constraint.id]
            for dual, solved in zip(constraint.dual_variables, twin.dual_variables, strict=True):
                dual.save_value(solved.value)

    def state(self) -> dict[str, Any]:
        """All that the residuals depend on."""
        return {"centre": self.centre, "values": [np.array(v.value) for v in self._unknowns()]}

    def restore(self, state: Mapping[str, Any]) -> bool:
        """Take up the state of the same form; False if it does not fit."""
        unknowns, values = self._unknowns(), state["values"]
        if [unknown.size for unknown in unknowns] != [value.size for value in values]:
            return False
        for unknown, value in zip(unknowns, values, strict=True):
            unknown.save_value(value)
        return True

    def _unknowns(self) -> list[Variable]:
        duals = [dual for c in self.program.constraints for dual in c.dual_variables]
        return [*self.program.variables(), *self._cones.variables(), *duals]

    def dual_value_and_residual(self) -> tuple[float, float]:
        """L(x, y) − |∇ₓL|·|x|, and the larger of the stationarity and dual cone residuals."""
        objective = evaluable(self.program.objective.expr)
        if not self._has_duals():
            return -np.inf, np.inf
        lagrangian = objective + self._pricing()
        gradient, point = self._gradient(lagrangian), self._point()
        scale = max(1.0, largest(self._gradient(objective)))
        value = float(lagrangian.value) - float(np.abs(gradient) @ np.abs(point))
        return value, max(largest(gradient), self._dual_cone_distance()) / scale

    def conflict(self) -> tuple[str, ...] | None:
        """The constraints that a Farkas ray involves; None if the multipliers are no such ray."""
        if not self._proves_infeasible():
            return None
        least = 1e-5 * max(map(_dual_size, self.program.constraints))
        return tuple(
            name
            for name in self.declaration.constraints
            if any(_dual_size(self._twins[c.id]) > least for c in self.declaration.members(name))
        )

    def _proves_infeasible(self) -> bool:
        """Whether the multipliers price every point above zero."""
        if not self._has_duals():
            return False
        for variable in self.program.variables():
            variable.save_value(np.zeros(variable.shape))
        pricing = self._pricing()
        error = float(np.abs(self._gradient(pricing)).sum()) + self._dual_cone_distance()
        return float(pricing.value) > _PROVED_RADIUS * error

    def _has_duals(self) -> bool:
        duals = [dual for c in self.program.constraints for dual in c.dual_variables]
        return all(dual.value is not None for dual in duals)

    def _pricing(self) -> Expression:
        """The constraints' part of the Lagrangian, in cvxpy's signs."""
        import cvxpy as cp

        terms = [cp.Constant(0.0)]
        for constraint in self.program.constraints:
            if isinstance(constraint, cp.constraints.cones.Cone | cp.NonNeg):
                parts = [-argument for argument in constraint.args]
            else:
                parts = [constraint.expr]
            for part, dual in zip(parts, constraint.dual_variables, strict=True):
                terms.append(cp.sum(cp.multiply(np.reshape(dual.value, part.shape), part)))
        return evaluable(cp.sum(cp.hstack(terms)))

    def _gradient(self, expression: Expression) -> Array:
        by_variable = expression.grad
        parts = [by_variable.get(v, np.zeros(v.size)) for v in self.program.variables()]
        return np.concatenate(
            [np.ravel(g.toarray() if hasattr(g, "toarray") else g) for g in parts]
        )

    def _point(self) -> Array:
        return np.concatenate([np.ravel(v.value, order="F") for v in self.program.variables()])

    def _dual_cone_distance(self) -> float:
        return largest(np.array([_dual_violation(c) for c in self.program.constraints]))


def _split_quadratic(objective: Expression) -> tuple[Expression, Expression]:
    import cvxpy as cp
    from cvxpy.atoms.affine.add_expr import AddExpression

    terms = objective.args if isinstance(objective, AddExpression) else [objective]
    quadratic = sum((term for term in terms if term.is_quadratic()), cp.Constant(0.0))
    return quadratic, sum((term for term in terms if not term.is_quadratic()), cp.Constant(0.0))


def _dual_size(constraint: Constraint) -> float:
    return max(largest(np.asarray(dual.value)) for dual in constraint.dual_variables)


def violation(constraint: Constraint) -> float:
    """How far the variables' current values are from meeting a constraint."""
    constraint = evaluable(constraint)
    return _cone_distance(constraint, [argument.value for argument in constraint.args], dual=False)


def _dual_violation(constraint: Constraint) -> float:
    return _cone_distance(constraint, [dual.value for dual in constraint.dual_variables], dual=True)


def _cone_distance(constraint: Constraint, parts: list[Any], dual: bool) -> float:
    """cvxpy measures the exponential and power cones with a solver, so those are done here."""
    import cvxpy as cp

    if not all(np.isfinite(part).all() for part in parts):
        return np.inf
    with np.errstate(all="ignore"):
        if isinstance(constraint, cp.ExpCone):
            x, y, z = parts
            return _exponential_distance(*((-y, -x, np.e * z) if dual else (x, y, z)))
        if isinstance(constraint, cp.PowCone3D):
            alpha = np.ravel(constraint.alpha.value)
            bases = np.array([np.ravel(part) for part in parts[:2]])
            return _power_distance(bases, np.array([alpha, 1 - alpha]), parts[2], dual)
        if isinstance(constraint, cp.PowConeND):
            bases, alpha = (
                np.moveaxis(a, constraint.axis, 0) for a in (parts[0], constraint.alpha.value)
            )
            return _power_distance(bases, alpha, parts[1], dual)
        return float(constraint.dual_violation() if dual else constraint.violation())


def _exponential_distance(x: Array, y: Array, z: Array) -> float:
    """An upper bound on the distance to {y·exp(x/y) ≤ z}: the shortest of three simple moves."""
    to_face = np.maximum(x, 0) + np.abs(y) + np.maximum(-z, 0)
    along_axis = np.fmin(y * np.exp(x / y) - z, x - y * np.log(z / y))
    return largest(np.fmin(to_face, np.where(y > 0, np.maximum(along_axis, 0), np.inf)))


def _power_distance(bases: Array, alpha: Array, z: Array, dual: bool) -> float:
    """An upper bound on the distance to {Π wᵢ^αᵢ ≥ |z|, w ≥ 0}, or to its dual."""
    bases = bases / alpha if dual else bases
    mean = np.prod(np.maximum(bases, 0) ** alpha, axis=0)
    return max(largest(np.minimum(bases, 0)), largest(np.maximum(np.abs(np.ravel(z)) - mean, 0)))
