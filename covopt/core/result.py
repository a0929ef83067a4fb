"""What `covopt.solve` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from covopt.core.arrays import Matrix, is_positive_definite, symmetric_part
from covopt.core.certificate import Certificate, certify
from covopt.core.effects import Effect
from covopt.core.errors import InputError
from covopt.core.instance import Instance, Target
from covopt.core.network import Edge, Network
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator, Point, Problem
from covopt.core.summary import summary
from covopt.core.table import Labels, as_square, order_of


@dataclass(frozen=True)
class Run:
    """What the solver said of itself. `seconds` includes the certificate and any compilation."""

    status: str
    iterations: int
    seconds: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """An estimate with its certificate. All arrays are in the user's units.

    `solution` is the optimiser that the certificate speaks of. `estimate` is the matrix to use;
    it differs only after a step such as CLIME's symmetrisation. `problem` has the defaults that
    depend on the data filled in, and `details` holds quantities particular to the estimator.
    `constraints` tells what each added constraint or penalty did.
    """

    problem: Estimator
    pilot: Pilot
    solution: Matrix
    estimate: Matrix
    certificate: Certificate
    duals: Mapping[str, Any]
    solver: str
    solver_reason: str
    run: Run
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    stages: tuple["Result", ...] = ()
    constraints: Mapping[str, Effect] = field(default_factory=dict)
    # The well-scaled problem and point behind the certificate; those of the last stage if staged.
    scaled: tuple[Problem[Any], Instance, Point]

    def __repr__(self) -> str:
        return f"<Result of {self.problem.name} by {self.solver}, {self.certificate}>"

    @property
    def objective(self) -> float:
        return self.certificate.objective

    @property
    def labels(self) -> Labels:
        return self.pilot.labels

    @property
    def covariance(self) -> Matrix:
        """The estimate, or its inverse if it is a precision matrix."""
        return self._as("covariance")

    @property
    def precision(self) -> Matrix:
        """The estimate, or its inverse if it is a covariance matrix."""
        return self._as("precision")

    def _as(self, target: Target) -> Matrix:
        if target == self.problem.estimates:
            return self.estimate
        if not is_positive_definite(self.estimate):
            raise InputError(
                f"The estimate is not positive definite, so its inverse is no {target} matrix. "
                "Repair it first with NearestPsd(min_eigenvalue=...)."
            )
        return symmetric_part(np.linalg.inv(self.estimate))

    @property
    def network(self) -> Network:
        """The graph of the estimate's nonzero pairs."""
        return Network(self.estimate, self.labels, self.problem.estimates)

    @property
    def edge_count(self) -> int:
        return self.network.edge_count

    def edges(self) -> list[Edge]:
        """The nonzero pairs, strongest first."""
        return self.network.edges()

    def to_frame(self) -> Any:
        """The estimate as a labelled pandas frame."""
        import pandas as pd

        return pd.DataFrame(self.estimate, index=list(self.labels), columns=list(self.labels))

    def summary(self) -> str:
        return summary(self)

    def certify(self, solution: Any) -> Certificate:
        """Judge another solution of the same problem, such as another tool's, by this bound."""
        problem, instance, point = self.scaled
        square = as_square(solution, "The solution")
        order = order_of(square.labels, self.labels, "The solution")
        other = square.values[np.ix_(order, order)] / instance.units.solution
        return certify(problem, instance, replace(point, solution=other), self.certificate.tol)
