"""An estimator at a sequence of penalties or bandwidths."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from covopt._utils.errors import UncertifiedWarning
from covopt._utils.phrases import listing
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.workflows.definiteness import RepairChoice
from covopt.workflows.solve import as_pilot
from covopt.workflows.tuning.continuation import Effort
from covopt.workflows.tuning.family import Family
from covopt.workflows.tuning.grid import grid_of
from covopt.workflows.tuning.parallel import with_progress


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """`results[i]` is the fit at `values[i]` of `parameter`, sparsest first.

    A value that gave no result is in `failures` instead, with the reason.
    """

    parameter: str
    values: tuple[float, ...]
    results: tuple[Result, ...]
    failures: Mapping[float, str]

    def __repr__(self) -> str:
        failed = f"; no result at {len(self.failures)} more" if self.failures else ""
        return (
            f"<Path of {self[0].problem.name} at {len(self)} values of {self.parameter}, "
            f"{self.values[0]:.4g} to {self.values[-1]:.4g}, "
            f"{'all' if self.certified else 'NOT all'} certified{failed}>"
        )

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, position: int) -> Result:
        return self.results[position]

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    @property
    def certified(self) -> bool:
        return all(result.certificate.certified for result in self)

    @property
    def edge_counts(self) -> tuple[int, ...]:
        return tuple(result.edge_count for result in self)

    def to_frame(self) -> Any:
        """One row a value, as a pandas frame."""
        import pandas as pd

        columns = {
            "edges": self.edge_counts,
            "objective": [result.objective for result in self],
            "relative_gap": [result.certificate.relative_gap for result in self],
            "certified": [result.certificate.certified for result in self],
        }
        return pd.DataFrame(columns, pd.Index(self.values, name=self.parameter))


def path(
    problem: Estimator,
    data: Any,
    values: Iterable[float] | None = None,
    *,
    size: int = 20,
    solver: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    repair: RepairChoice = False,
    progress: bool = True,
) -> Path:
    """Solve and certify a problem at many values of its tuned field, each fit from the last.

    The other arguments are those of `solve`, with `time_limit` for each fit.

    Parameters
    ----------
    values
        The penalties or bandwidths, in any order. Default: a grid from the empty graph downward.
    size
        The number of values in the default grid.
    progress
        Show a progress bar, if the run is long and on a terminal.
    """
    family = Family(problem, as_pilot(problem, data), Effort(solver, tol, time_limit, repair))
    grid = grid_of(family, values, size)
    fits = list(with_progress(family.walk(grid), len(grid), "path" if progress else None))
    solved = {value: outcome for value, outcome in fits if isinstance(outcome, Result)}
    if not solved:
        fits[0].result()  # raises the error of the sparsest fit
    warn_if_uncertified(family.parameter, solved)
    failures = {value: str(outcome) for value, outcome in fits if value not in solved}
    return Path(family.parameter, tuple(solved), tuple(solved.values()), failures)


def warn_if_uncertified(parameter: str, results: Mapping[float, Result]) -> None:
    missed = [f"{value:.4g}" for value, fit in results.items() if not fit.certificate.certified]
    if missed:
        message = f"The fit is NOT certified at {parameter} = {listing(missed)}."
        warnings.warn(message, UncertifiedWarning, stacklevel=3)
