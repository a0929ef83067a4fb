"""What an estimator declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from covopt._utils.arrays import Array, Matrix, Vector, is_one
from covopt._utils.errors import InputError
from covopt.core import registry
from covopt.core.additions import Addition, Kept, Penalty, Rule
from covopt.core.declaration import Declaration, Expression
from covopt.core.instance import Instance, Target, correlation_scale, deviations_of
from covopt.core.parameters import Checked, arguments_of
from covopt.core.pilot import Pilot
from covopt.core.tilt import NO_TILT, Tilt

if TYPE_CHECKING:
    from covopt.certification.curvature import Curvature
    from covopt.core.certificate import Certificate
    from covopt.core.result import Result
    from covopt.modeling.conic import ConicForm

Data = TypeVar("Data", bound=Instance)

# The methods that make up a declaration.
_DECLARING = {"declare", "declare_penalty", "declare_variable", "declaration", "conic_form"}


@dataclass(frozen=True, eq=False)
class Point:
    """A well-scaled solution, with multipliers by constraint name in cvxpy's signs.

    The cvxpy route also keeps the solved `conic` form, for the residual certificate. The
    certificate itself sets `tilt`, for `lower_bound` to read. `hints` are further arrays that the
    bound may draw on; they are saved with the result.
    """

    solution: Matrix
    duals: Mapping[str, Any] = field(default_factory=dict)
    conic: "ConicForm | None" = None
    tilt: Tilt = NO_TILT
    hints: Mapping[str, Any] = field(default_factory=dict, kw_only=True)


@dataclass(frozen=True, eq=False)
class Reading:
    """What a solution means: the matrix to use, remarks on it, and further named quantities."""

    estimate: Matrix
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Estimator(Checked):
    """Anything that `covopt.solve` takes: a frozen dataclass of hyperparameters."""

    estimates: ClassVar[Target] = "covariance"
    # Repairs read bare data as a matrix; the others read it as observations.
    reads_matrix: ClassVar[bool] = False
    # The field that paths and tuning vary.
    tuned: ClassVar[str] = "lam"

    constraints: Mapping[str, Addition] = field(default_factory=dict, kw_only=True, repr=False)

    def grid(self, pilot: Pilot, size: int) -> Sequence[float] | None:
        """Up to `size` values of the tuned field, sparsest first. None has them searched for."""
        return None

    @property
    def name(self) -> str:
        return registry.problems.name_of(type(self))

    @property
    def reads_observations(self) -> bool:
        """Whether the problem needs `pilot.table`, which must then be saved with its result."""
        return False

    def settings(self) -> dict[str, Any]:
        """The parameters that have a value."""
        return {name: value for name, value in arguments_of(self).items() if value is not None}

    def subject_to(self, *rules: Rule, **constraints: Addition) -> Self:
        """A copy with more constraints.

        Each is a ready-made one from `covopt.constraints`, or a function of the matrix, as a cvxpy
        expression in the user's units, that returns a convex constraint or a list of them.
        `Result.constraints` and `Result.duals` have it under its keyword, or else its own name.
        """
        if not all(isinstance(rule, Rule) for rule in rules):
            raise InputError("A function needs a name: subject_to(name=lambda X: ...).")
        named = [(registry.constraints.name_of(type(rule)), rule) for rule in rules]
        additions = dict(self.constraints)
        for name, addition in (*named, *constraints.items()):
            if name in additions:
                raise InputError(f"The problem already has a constraint named {name!r}.")
            function = addition.function if isinstance(addition, Penalty) else addition
            is_bare_class = isinstance(function, type) and issubclass(function, Rule)
            if is_bare_class or not (callable(function) or isinstance(function, Rule)):
                raise InputError(
                    f"{name!r} must be a function of the matrix, such as lambda X: X[0, 1] == 0, "
                    "or a ready-made constraint, such as constraints.Mtp2()."
                )
            additions[name] = addition
        return replace(self, constraints=additions)

    def penalized_by(self, **penalties: Callable[[Expression], Expression]) -> Self:
        """A copy whose objective adds convex functions of the matrix, in the user's units."""
        return self.subject_to(**{name: Penalty(function) for name, function in penalties.items()})

    def has_added_penalty(self) -> bool:
        return any(isinstance(added, Penalty) for added in self.constraints.values())

    def without(self, *names: str) -> Self:
        """A copy without some of the added constraints or penalties."""
        kept = {name: added for name, added in self.constraints.items() if name not in names}
        return replace(self, constraints=kept)


class Problem(Estimator, ABC, Generic[Data]):
    """One convex problem. Only `declare` is required; its certificate is then a residual."""

    # Whether a certified answer is a valid estimate, so that its definiteness needs no check.
    definite: ClassVar[bool] = False
    # Whether the objective is finite only at positive definite matrices.
    needs_definite: ClassVar[bool] = False
    # About how many p × p arrays a native solve and its certificate hold at once.
    arrays: ClassVar[int] = 8

    @property
    def kept_constraints(self) -> Kept:
        """Which constraints survive the step from the solution to the estimate."""
        return "all"

    def prepare(self, pilot: Pilot) -> Data:
        """The well-scaled data: the correlation matrix, unless a `standardize` field says no."""
        base = Instance(pilot=pilot, matrix=pilot.matrix)
        if getattr(self, "standardize", True):
            base = correlation_scale(pilot, self.estimates)
        is_assumed = not hasattr(self, "standardize") and not is_one(base.units.solution)
        units = replace(base.units, least_objective=np.inf, is_assumed=is_assumed)
        return replace(base, units=units)  # type: ignore[return-value]

    @abstractmethod
    def declare(self, instance: Data) -> Declaration:
        """The cvxpy variable, objective and named constraints."""

    def restore(self, instance: Data, solution: Matrix) -> Matrix:
        """Remove the small violations that a solver leaves. Certification comes after."""
        return solution

    def derived_duals(self, instance: Data, solution: Matrix) -> dict[str, Any]:
        """Multipliers that belong to no declared constraint, for solvers that leave them out."""
        return {}

    def interpret(self, instance: Data, solution: Matrix, point: Point) -> Reading:
        """The estimate that a solution in the user's units stands for."""
        return Reading(solution)

    def qualify(self, instance: Data, point: Point, certificate: "Certificate") -> "Certificate":
        """Narrow the scope of a certificate, where the problem is not convex everywhere."""
        return certificate

    def declaration(self, instance: Data) -> Declaration:
        """`declare` with the user's constraints and penalties."""
        from covopt.modeling.additions import extended

        return extended(
            self.declare(instance),
            self.constraints,
            instance,
            self.estimates,
            self.kept_constraints,
        )

    def conic_form(self, instance: Data) -> "ConicForm":
        from covopt.modeling.balancing import balanced_additions
        from covopt.modeling.conic import ConicForm

        return ConicForm(
            balanced_additions(self.declaration(instance), instance.units),
            self.expansion_point(instance),
        )

    def expansion_point(self, instance: Data) -> Matrix | None:
        """The point of expansion, if the declaration is only a model of the objective."""
        return None

    def variable_scales(self, instance: Data, solution: Matrix) -> Vector:
        """The scale of each variable in a well-scaled solution."""
        return deviations_of(solution, instance.matrix, self.estimates)

    def entry_sizes(self, instance: Data, solution: Matrix) -> Matrix:
        """√(XᵢᵢXⱼⱼ), against which violations and errors are measured."""
        deviations = self.variable_scales(instance, solution)
        return np.outer(deviations, deviations)

    def least_nonzeros(self, instance: Data) -> float:
        """A low guess at the size of the conic form, for refusing it before it is declared."""
        return 10.0 * instance.p**2

    def overrider(self) -> type | None:
        """The subclass, if any, that replaced a part of an inherited declaration."""
        return _overrider(type(self))

    def keeps_its_formulas(self) -> bool:
        """Whether the NumPy formulas were written for the current declaration."""
        overrider = self.overrider()
        return overrider is None or "lower_bound" in vars(overrider)


@cache
def _overrider(kind: type) -> type | None:
    for position, owner in enumerate(kind.__mro__):
        for name in _DECLARING & vars(owner).keys():
            inherited = [
                vars(base)[name] for base in kind.__mro__[position + 1 :] if name in vars(base)
            ]
            if inherited and not getattr(inherited[0], "__isabstractmethod__", False):
                return owner
    return None


class BoundedProblem(Problem[Data]):
    """A problem with a closed-form dual bound, so that its gap is proved in NumPy alone."""

    # Whether `lower_bound` bounds the objective plus `point.tilt`. If so, it also serves under
    # added affine constraints.
    takes_tilt: ClassVar[bool] = False

    @abstractmethod
    def objective(self, instance: Data, solution: Matrix) -> float:
        """The well-scaled objective; infinite outside its domain."""

    @abstractmethod
    def infeasibility(self, instance: Data, solution: Matrix) -> float:
        """The largest violation of the problem's own constraints, over its scale."""

    @abstractmethod
    def lower_bound(self, instance: Data, point: Point) -> float:
        """A bound on the optimum that holds for any point, however wrong its multipliers."""

    def curvature(self, instance: Data, point: Point) -> "Curvature | None":
        """The curvature of a strongly convex objective, by which the certificate bounds entries."""
        return None

    def refute(self, instance: Data, ray: Array) -> None:
        """Raise `NoSolutionError` if a solver's ray does prove that there is no solution."""

    def split(self, instance: Data) -> Iterable[Data]:
        """Independent instances for blocks of columns, which conic solvers take one at a time."""
        return [instance]


class SmoothProblem(BoundedProblem[Data]):
    """A smooth objective that is not DCP. `declare` gives its quadratic model at a point."""

    needs_definite: ClassVar[bool] = True

    @abstractmethod
    def start(self, instance: Data) -> Matrix:
        """A point in the objective's domain; it need not be feasible.

        It is where the instance's model is expanded.
        """

    @abstractmethod
    def expanded_at(self, instance: Data, solution: Matrix) -> Data:
        """The instance whose declaration is the model at `solution`."""

    def expansion_point(self, instance: Data) -> Matrix:
        return self.start(instance)

    def full_objective(self, instance: Data, solution: Matrix) -> float:
        """The objective with the user's penalties."""
        from covopt.modeling.additions import penalty_value

        added = penalty_value(self.constraints, instance, solution)
        return self.objective(instance, solution) + added


class StagedProblem(Estimator, ABC):
    """An estimator made of several problems, each solved and certified in turn."""

    @abstractmethod
    def run(self, pilot: Pilot, solve: Callable[[Estimator, Pilot], "Result"]) -> Sequence[str]:
        """Call `solve` on each stage and return notes. The last stage gives the estimate.

        The user's constraints belong on the stages whose variable is the estimate.
        """
