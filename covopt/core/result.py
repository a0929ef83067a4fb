"""What `covopt.solve` returns."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from covopt._utils.arrays import Mask, Matrix, is_positive_definite, symmetric_part
from covopt._utils.errors import InputError
from covopt._utils.files import File
from covopt._utils.parcel import Parcel
from covopt.core.certificate import Certificate
from covopt.core.effects import Effect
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


class Scaled(NamedTuple):
    """The well-scaled problem and point behind a certificate."""

    problem: Problem[Any]
    instance: Instance
    point: Point


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """An estimate with its certificate. All arrays are in the user's units.

    `solution` is the optimiser that the certificate speaks of. `estimate` is the matrix to use;
    it differs only after a step such as CLIME's symmetrisation. `problem` has the defaults that
    depend on the data filled in, and `details` holds quantities particular to the estimator.
    `constraints` tells what each added constraint or penalty did, and `repair` is the one that was
    chained after the problem, if any.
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
    repair: Estimator | None = None
    # That of the last stage, if the problem is staged.
    scaled: Scaled

    def __repr__(self) -> str:
        return f"<Result of {self.problem.name} by {self.solver}, {self.certificate}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Structures and users' constraints hold local functions, which `pickle` alone refuses."""
        import cloudpickle

        return _unpickled, (cloudpickle.dumps(Parcel(content=vars(self))),)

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
        kind = self.problem.estimates
        return Network(self.estimate, self.labels, kind, find_undecided=lambda: self._undecided)

    @cached_property
    def _undecided(self) -> Mask | None:
        from covopt.certification.judging import proved_pattern

        pattern = proved_pattern(*self.scaled, self.certificate)
        if pattern is None or not np.array_equal(self.estimate == 0, self.solution == 0):
            return None
        return np.triu(~np.where(self.estimate == 0, pattern.zero, pattern.nonzero), 1)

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

    def report(self, file: File, *, command: str | None = None) -> None:
        """Write a self-contained report: HTML, or by the file's suffix Markdown or LaTeX.

        `command` is shown as the way to reproduce the result, in place of the Python call.
        """
        from covopt.report.writing import write_report

        write_report(self, file, command)

    def to_markdown(self) -> str:
        """The certificate and the estimate as Markdown tables."""
        from covopt.report.writing import tables

        return tables(self, ".md")

    def to_latex(self) -> str:
        """The certificate and the estimate as LaTeX tables."""
        from covopt.report.writing import tables

        return tables(self, ".tex")

    def _repr_html_(self) -> str:
        from covopt.report.writing import tables

        return tables(self, ".html")

    def save(self, file: File, *, observations: bool = False) -> None:
        """Write the result, for `covopt.load` and `covopt.verify`.

        The rows of the data are left out, unless `observations` is set or the problem itself
        reads them, as adaptive threshold levels and modelled means do.
        """
        from covopt.storage import save

        save(self, file, observations)

    def certify(self, solution: Any) -> Certificate:
        """Judge another solution of the same problem, such as another tool's, by this bound."""
        from covopt.certification.judging import certify

        problem, instance, point = self.scaled
        square = as_square(solution, "The solution")
        order = order_of(square.labels, self.labels, "The solution")
        other = square.values[np.ix_(order, order)] / instance.units.solution
        return certify(problem, instance, replace(point, solution=other), self.certificate.tol)


def _unpickled(state: bytes) -> Result:
    result = Result.__new__(Result)
    vars(result).update(pickle.loads(state).content)
    return result
