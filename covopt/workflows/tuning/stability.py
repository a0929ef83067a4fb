"""How far a graph can be trusted: under the bootstrap, and against another graph."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from covopt._utils.arrays import Indices, Matrix
from covopt._utils.errors import InputError, NoSolutionError, SolverError
from covopt._utils.phrases import counted
from covopt.core.network import Network, as_network
from covopt.core.parameters import require_count
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.core.table import order_of
from covopt.workflows.solve import as_pilot, solve, solve_within
from covopt.workflows.tuning.continuation import Effort
from covopt.workflows.tuning.parallel import Workers, taking_turns
from covopt.workflows.tuning.resampling import Rows
from covopt.workflows.tuning.rules import Failure


@dataclass(frozen=True, eq=False, repr=False)
class Stability:
    """`result` is the fit on all the data, and `resamples` counts the certified refits.

    `frequency[i, j]` is the share of those with the edge, and `positive[i, j]` the share in which
    its correlation or partial correlation is positive. `failures` has the refits left out.
    """

    result: Result
    frequency: Matrix
    positive: Matrix
    resamples: int
    failures: tuple[Failure, ...]

    def __repr__(self) -> str:
        failed = f", {len(self.failures)} more failed" if self.failures else ""
        return (
            f"<Stability over {counted(self.resamples, 'resample')}{failed}: "
            f"{self.stable().edge_count} of {counted(self.result.edge_count, 'edge')} in 90%>"
        )

    def stable(self, at_least: float = 0.9) -> Network:
        """The result's network without the edges that fewer resamples than this share have."""
        if not 0 <= at_least <= 1:
            raise InputError(f"at_least must be a share between 0 and 1, not {at_least!r}.")
        return self.result.network.without(*np.nonzero(np.triu(self.frequency < at_least, 1)))

    def to_frame(self) -> Any:
        """The pairs that any fit has, most frequent first, with their strength in the result."""
        network = self.result.network
        columns = {
            "frequency": self.frequency,
            "positive": self.positive,
            network.measure: network.to_sparse().toarray(),
        }
        table = _pair_table(network, (self.frequency > 0) | (network.matrix != 0), columns)
        return table.sort_values(["frequency", network.measure], **_LARGEST_FIRST)


_LARGEST_FIRST = {"key": abs, "ascending": False, "kind": "stable", "ignore_index": True}


def _pair_table(network: Network, listed: Any, columns: dict[str, Any]) -> Any:
    import pandas as pd

    pairs = np.nonzero(np.triu(listed, 1))
    source, target = ([network.labels[j] for j in end] for end in pairs)
    values = {name: matrix[pairs] for name, matrix in columns.items()}
    return pd.DataFrame({"source": source, "target": target, **values})


def edge_stability(
    problem: Estimator,
    data: Any,
    *,
    resamples: int = 100,
    seed: int = 0,
    jobs: int | None = None,
    solver: str = "auto",
    tol: float = 1e-6,
    time_limit: float | None = None,
    progress: bool = True,
) -> Stability:
    """How often each edge appears when the rows are drawn with replacement.

    The pilot is recomputed on each resample. The other arguments are those of `tune`.

    Parameters
    ----------
    resamples
        The number of bootstrap resamples.
    seed
        The seed from which the rows are drawn.
    """
    require_count(1, resamples=resamples)
    require_count(0, seed=seed)
    pilot, workers = as_pilot(problem, data), Workers(jobs, progress)
    rows = Rows.of(pilot, "The bootstrap")
    result = solve(problem, pilot, solver=solver, tol=tol, time_limit=time_limit)
    work = taking_turns(problem, partial(_refit, problem, rows, Effort(solver, tol, time_limit)))
    seeds = np.random.SeedSequence(seed).spawn(resamples)
    present, positive, failures = np.zeros_like(pilot.matrix), np.zeros_like(pilot.matrix), []
    for number, outcome in enumerate(workers.map(work, seeds, "resamples"), start=1):
        if isinstance(outcome, str):
            failures.append(Failure(f"resample {number}", None, outcome))
            continue
        first, second, is_positive = outcome
        present[first, second] += 1
        positive[first, second] += is_positive
    used = resamples - len(failures)
    if not used:
        raise InputError(f"No resample could be fitted. In the first: {failures[0].reason}")
    shares = ((upper + upper.T) / used for upper in (present, positive))
    return Stability(result, next(shares), next(shares), used, tuple(failures))


def _refit(
    problem: Estimator, rows: Rows, effort: Effort, seed: np.random.SeedSequence
) -> tuple[Indices, Indices, Any] | str:
    """The edges of one resample and which of them are positive, or why there is no fit."""
    drawn = np.random.default_rng(seed).integers(len(rows), size=len(rows))
    try:
        result = solve_within(problem, rows.pilot(drawn), effort.solver, effort.budget())
    except (InputError, NoSolutionError, SolverError) as error:
        return str(error)
    if not result.certificate.certified:
        return "The fit is not certified."
    first, second, strengths = result.network.pairs()
    return first, second, strengths > 0


@dataclass(frozen=True, eq=False, repr=False)
class GraphComparison:
    """Two networks on the same labels, in the same order."""

    first: Network
    second: Network

    def __repr__(self) -> str:
        return (
            f"<Graphs with {counted(self.shared.edge_count, 'edge')} in common "
            f"({self.sign_changes} of opposite sign), {self.only_first.edge_count} only in the "
            f"first, {self.only_second.edge_count} only in the second; Jaccard {self.jaccard:.2f}>"
        )

    @property
    def shared(self) -> Network:
        """The edges of both, with the first's strengths."""
        return self.first.without(*self.only_first.pairs()[:2])

    @property
    def only_first(self) -> Network:
        return self.first.without(*self.second.pairs()[:2])

    @property
    def only_second(self) -> Network:
        return self.second.without(*self.first.pairs()[:2])

    @property
    def sign_changes(self) -> int:
        """The number of shared edges that are positive in one graph and negative in the other."""
        return int((self.first.to_sparse() * self.second.to_sparse() < 0).sum()) // 2

    @property
    def jaccard(self) -> float:
        """The shared edges as a share of the edges in either; 1 for two empty graphs."""
        either = self.first.edge_count + self.only_second.edge_count
        return self.shared.edge_count / either if either else 1.0

    def to_frame(self) -> Any:
        """Every edge of either graph with its strength in each, the largest difference first."""
        first, second = (graph.to_sparse().toarray() for graph in (self.first, self.second))
        columns = {
            "found_in": np.where(first == 0, "second", np.where(second == 0, "first", "both")),
            "first": first,
            "second": second,
            "difference": second - first,
        }
        table = _pair_table(self.first, (first != 0) | (second != 0), columns)
        return table.sort_values("difference", **_LARGEST_FIRST)


def compare_graphs(first: Any, second: Any) -> GraphComparison:
    """Where two results, tunings or networks agree, with the variables matched by label."""
    one, other = as_network(first), as_network(second)
    order = order_of(other.labels, one.labels, "The second graph")
    return GraphComparison(one, Network(other.matrix[np.ix_(order, order)], one.labels, other.kind))
