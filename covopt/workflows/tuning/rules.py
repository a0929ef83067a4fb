"""What a tuning rule is, and the two that need no resampling: EBIC and a count of edges."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import log

import numpy as np

from covopt._utils.arrays import Matrix, Vector
from covopt._utils.errors import InputError, SolverError
from covopt.core.network import Network
from covopt.core.parameters import parameters_of, require_count, require_nonnegative
from covopt.core.registry import Registry
from covopt.core.result import Result
from covopt.workflows.losses import Judge, common_scale
from covopt.workflows.tuning.family import Family
from covopt.workflows.tuning.grid import grid_of, narrowed
from covopt.workflows.tuning.parallel import Workers, with_progress

rules = Registry("tuning rule")


@dataclass(frozen=True)
class Failure:
    """A fit that could not be scored. `value` is None if a whole fold or resample was lost."""

    where: str
    value: float | None
    reason: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Scores:
    """What a rule found: `scores[i]` and `edge_counts[i]` are those at `values[i]`.

    Both are NaN where a fit failed, and a likelihood is infinite where an estimate is not positive
    definite. `best` is the position of the choice, and `level` what the score is held against.
    Cross-validation adds `fold_scores`, one row a fold, and the standard `errors` of their mean.
    """

    criterion: str
    values: tuple[float, ...]
    scores: Vector
    edge_counts: Vector
    best: int
    level: float | None = None
    errors: Vector | None = None
    fold_scores: Matrix | None = None
    failures: tuple[Failure, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(eq=False)
class Survey:
    """Fits on all the data, of which only the edge counts and the failures are kept."""

    family: Family
    workers: Workers
    edges: dict[float, float] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)

    def fit(self, value: float) -> Result | None:
        """The result at a value, if it is certified."""
        fit = self.family.fit(value)
        self.edges[value] = fit.certified.edge_count if fit.certified else np.nan
        if fit.failure:
            self.failures.append(Failure("all the data", value, fit.failure))
        return fit.certified

    def walk(self, values: Sequence[float]) -> Iterator[Result | None]:
        return with_progress(map(self.fit, values), len(values), self.workers.title("path"))

    def edge_counts(self, values: Sequence[float]) -> Vector:
        """The counts at these values. If no fit is certified, raises the sparsest one's error."""
        for _ in self.walk([value for value in values if value not in self.edges]):
            pass
        counts = np.array([self.edges[value] for value in values], dtype=float)
        if np.isnan(counts).all():
            self.family.fit(values[0]).result()
            raise SolverError(f"No fit of {self.family.problem.name} is certified, at any value.")
        return counts

    def least(self, scores: Vector, remedy: str) -> int:
        """The position of the least finite score; of equal ones, the sparsest."""
        if not np.isfinite(scores).any():
            cause = f"A fit failed: {self.failures[0].reason}" if np.isnan(scores).all() else remedy
            raise InputError(f"No value of {self.family.parameter} has a finite score. {cause}")
        return int(np.nanargmin(scores))


@dataclass(frozen=True)
class Rule(ABC):
    """A way to choose the tuned value: a frozen dataclass of options, registered in `rules`."""

    def __post_init__(self) -> None:
        for parameter in parameters_of(type(self)):
            parameter.check(getattr(self, parameter.name))
        self.validate()

    def validate(self) -> None:  # noqa: B027
        """Raise `InputError` for values that have the right type but make no sense."""

    @property
    def name(self) -> str:
        return rules.name_of(type(self))

    @abstractmethod
    def score(self, survey: Survey, values: Sequence[float] | None, size: int) -> Scores:
        """Score the given values, or else a grid of this size, and choose one."""

    def network(self, result: Result) -> Network:
        """The graph that the chosen fit stands for."""
        return result.network

    def end_of_grid(self, scores: Scores) -> str | None:
        """A warning, if a better value may lie beyond those that have a score."""
        scored = np.flatnonzero(np.isfinite(scores.scores))
        if scores.best not in (scored[0], scored[-1]):
            return None
        end = "sparsest" if scores.best == scored[0] else "densest"
        return f"The choice is the {end} value that has a score; a better one may lie beyond it."


@rules.register("ebic")
@dataclass(frozen=True)
class Ebic(Rule):
    """The extended Bayesian information criterion. Foygel and Drton (2010).

        minimise  n (tr(SW) − log det W) + E log n + 4γE log p,   with E edges

    Parameters
    ----------
    gamma
        The weight γ; 0 gives the ordinary BIC, and larger values sparser graphs.
    """

    gamma: float = 0.5

    def validate(self) -> None:
        require_nonnegative(gamma=self.gamma)

    def score(self, survey: Survey, values: Sequence[float] | None, size: int) -> Scores:
        problem, pilot = survey.family.problem, survey.family.pilot
        n = pilot.sample_size("EBIC")
        grid = grid_of(survey.family, values, size)
        judge = Judge(pilot, common_scale(problem, pilot), problem.estimates)
        misfits = [
            judge(fit.estimate, "likelihood") if fit else np.nan for fit in survey.walk(grid)
        ]
        edges = survey.edge_counts(grid)
        scores = n * np.array(misfits) + edges * (log(n) + 4 * self.gamma * log(pilot.p))
        best = survey.least(scores, "No estimate is positive definite: use 'cv' or 'stars'.")
        return Scores(criterion="EBIC", values=grid, scores=scores, edge_counts=edges, best=best)


@rules.register("edges")
@dataclass(frozen=True)
class EdgeCount(Rule):
    """The sparsest fit with at least a given number of edges.

    The count can jump past that number; the tuning's `network` then keeps the strongest.

    Parameters
    ----------
    edges
        The number of edges wanted.
    """

    edges: int

    def validate(self) -> None:
        require_count(1, edges=self.edges)

    def network(self, result: Result) -> Network:
        return result.network.strongest(self.edges)

    def end_of_grid(self, scores: Scores) -> str | None:
        if scores.edge_counts[scores.best] >= self.edges:
            return None
        return f"No value tried gives {self.edges} edges; the choice is the one with the most."

    def score(self, survey: Survey, values: Sequence[float] | None, size: int) -> Scores:
        family = survey.family
        p = family.pilot.p
        if self.edges > (pairs := p * (p - 1) // 2):
            raise InputError(f"{p} variables have at most {pairs} edges, not {self.edges}.")
        grid = grid_of(family, values, max(p, 2) if family.is_bandwidth else size)
        is_free = values is None and not family.is_bandwidth and min(grid) > 0
        self._search(survey, grid, is_free)
        tried = tuple(sorted(survey.edges, reverse=not family.is_bandwidth))
        counts = survey.edge_counts(tried)
        enough = np.flatnonzero(counts >= self.edges)
        best = int(enough[0] if enough.size else np.nanargmax(counts))
        note = (
            f"The sparsest fit with enough edges has {counts[best]:.0f}; the tuning's network "
            f"keeps the strongest {self.edges}."
        )
        return Scores(
            criterion="edges",
            values=tried,
            scores=counts,
            edge_counts=counts,
            best=best,
            level=self.edges,
            notes=(note,) if counts[best] > self.edges else (),
        )

    def _search(self, survey: Survey, grid: Sequence[float], is_free: bool) -> None:
        """Walk down to the first fit with enough edges, then bisect the last step."""

        def is_sparse(value: float) -> bool:
            fit = survey.fit(value)
            return fit is not None and fit.edge_count < self.edges

        beyond = (grid[-1] / 2.0 ** np.arange(1, 13)).tolist() if is_free else []
        sparse = None
        for value in with_progress([*grid, *beyond], None, survey.workers.title("path")):
            if is_sparse(value):
                sparse = value
            elif survey.edges[value] >= self.edges or (sparse and is_free):
                if sparse and is_free:
                    narrowed(value, sparse, is_sparse, 1 + 1e-4)
                return
