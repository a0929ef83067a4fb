"""What an estimator declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from covopt.core import registry
from covopt.core.arrays import Array, Matrix
from covopt.core.conic import ConicForm
from covopt.core.declaration import ConstraintFunction, Declaration
from covopt.core.errors import InputError
from covopt.core.instance import Instance, Target, correlation_scale
from covopt.core.parameters import parameters_of
from covopt.core.pilot import Pilot

if TYPE_CHECKING:
    from covopt.core.certificate import Certificate
    from covopt.core.result import Result

Data = TypeVar("Data", bound=Instance)


@dataclass(frozen=True, eq=False)
class Point:
    """A well-scaled solution, with multipliers by constraint name in cvxpy's signs.

    The cvxpy route also keeps the solved `conic` form, for the residual certificate.
    """

    solution: Matrix
    duals: Mapping[str, Any] = field(default_factory=dict)
    conic: ConicForm | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """What a solution means: the matrix to use, remarks on it, and further named quantities."""

    estimate: Matrix
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Estimator:
    """Anything that `covopt.solve` takes: a frozen dataclass of hyperparameters."""

    estimates: ClassVar[Target] = "covariance"
    # Repairs read bare data as a matrix; the others read it as observations.
    reads_matrix: ClassVar[bool] = False
    # The field that paths and tuning vary.
    tuned: ClassVar[str] = "lam"

    constraints: Mapping[str, ConstraintFunction] = field(
        default_factory=dict, kw_only=True, repr=False
    )

    def __post_init__(self) -> None:
        for parameter in parameters_of(type(self)):
            parameter.check(getattr(self, parameter.name))
        self.validate()

    def validate(self) -> None:
        """Raise `InputError` for values that have the right type but make no sense."""

    def grid(self, pilot: Pilot, size: int) -> Sequence[float] | None:
        """Up to `size` values of the tuned field, sparsest first. None has them searched for."""
        return None

    @property
    def name(self) -> str:
        return registry.problems.name_of(type(self))

    def subject_to(self, **constraints: ConstraintFunction) -> Self:
        """A copy with more constraints.

        Each is a function of the matrix, as a cvxpy expression in the user's units, that returns
        a convex constraint or a list of them. `Result.duals` has its multiplier under its name.
        """
        for name, function in constraints.items():
            if name in self.constraints:
                raise InputError(f"The problem already has a constraint named {name!r}.")
            if not callable(function):
                raise InputError(
                    f"The constraint {name!r} must be a function of the matrix, "
                    "such as lambda X: X[0, 1] == 0."
                )
        return replace(self, constraints={**self.constraints, **constraints})


class Problem(Estimator, ABC, Generic[Data]):
    """One convex problem. Only `declare` is required; its certificate is then a residual."""

    def prepare(self, pilot: Pilot) -> Data:
        """The well-scaled data: the correlation matrix, unless a `standardize` field says no."""
        if getattr(self, "standardize", True):
            return correlation_scale(pilot, self.estimates)  # type: ignore[return-value]
        return Instance(pilot=pilot, matrix=pilot.matrix)  # type: ignore[return-value]

    @abstractmethod
    def declare(self, instance: Data) -> Declaration:
        """The cvxpy variable, objective and named constraints."""

    def restore(self, instance: Data, solution: Matrix) -> Matrix:
        """Remove the small violations that a solver leaves. Certification comes after."""
        return solution

    def interpret(self, instance: Data, solution: Matrix, point: Point) -> Reading:
        """The estimate that a solution in the user's units stands for."""
        return Reading(solution)

    def qualify(self, instance: Data, point: Point, certificate: "Certificate") -> "Certificate":
        """Narrow the scope of a certificate, where the problem is not convex everywhere."""
        return certificate

    def conic_form(self, instance: Data) -> ConicForm:
        """The declaration with the user's constraints."""
        return ConicForm(self.declare(instance).extended(self.constraints, instance.units))

    def overrider(self) -> type | None:
        """The subclass, if any, that replaced an inherited declaration."""
        declarers = [owner for owner in type(self).__mro__ if "declare" in vars(owner)]
        return declarers[0] if declarers[1] is not Problem else None

    def keeps_its_formulas(self) -> bool:
        """Whether the NumPy formulas were written for the current declaration."""
        overrider = self.overrider()
        return overrider is None or "lower_bound" in vars(overrider)


class BoundedProblem(Problem[Data]):
    """A problem with a closed-form dual bound, so that its gap is proved in NumPy alone."""

    @abstractmethod
    def objective(self, instance: Data, solution: Matrix) -> float:
        """The well-scaled objective; infinite outside its domain."""

    @abstractmethod
    def infeasibility(self, instance: Data, solution: Matrix) -> float:
        """The largest violation of the problem's own constraints."""

    @abstractmethod
    def lower_bound(self, instance: Data, point: Point) -> float:
        """A bound on the optimum that holds for any point, however wrong its multipliers."""

    def refute(self, instance: Data, ray: Array) -> None:
        """Raise `NoSolutionError` if a solver's ray does prove that there is no solution."""

    def split(self, instance: Data) -> Sequence[Data]:
        """Independent instances for blocks of columns, which conic solvers take one at a time."""
        return [instance]


class SmoothProblem(BoundedProblem[Data]):
    """A smooth objective that is not DCP. `declare` gives its quadratic model at a point."""

    @abstractmethod
    def start(self, instance: Data) -> Matrix:
        """A point in the objective's domain; it need not be feasible."""

    @abstractmethod
    def expanded_at(self, instance: Data, solution: Matrix) -> Data:
        """The instance whose declaration is the model at `solution`."""


class StagedProblem(Estimator, ABC):
    """An estimator made of several problems, each solved and certified in turn."""

    @abstractmethod
    def run(self, pilot: Pilot, solve: Callable[[Estimator, Pilot], "Result"]) -> Sequence[str]:
        """Call `solve` on each stage and return notes. The last stage gives the estimate.

        The user's constraints belong on the stages whose variable is the estimate.
        """
