"""Any problem, pilot and tuning rule as a scikit-learn covariance estimator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import scipy
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

from covopt._utils.arrays import Matrix, Vector, is_positive_definite
from covopt._utils.errors import InputError
from covopt._utils.phrases import choices_for
from covopt.core import registry
from covopt.core.parameters import REQUIRED, parameters_of
from covopt.core.pilot import Pilot
from covopt.core.problem import Estimator
from covopt.core.result import Result
from covopt.core.table import Table, checked_labels, order_of, same_labels
from covopt.formulations.precision import GraphicalLasso
from covopt.workflows.definiteness import RepairChoice
from covopt.workflows.solve import pilot_from, solve
from covopt.workflows.tuning.rules import Rule, rules
from covopt.workflows.tuning.tune import Tuning, tune

__all__ = ["CertifiedCovariance"]

# The parameters that have options of their own, as in `problem__lam`.
_PARTS = ("problem", "pilot", "tune")
# With a smaller eigenvalue on the correlation scale, the inverse is mostly rounding.
_SINGULAR = 1e-12
_RESCALED = (
    "The estimate is on the correlation scale, so covariance_ and precision_ were put in the "
    "data's units with the columns' standard deviations."
)


class CertifiedCovariance(EmpiricalCovariance):  # type: ignore[misc]
    """A covopt estimator with scikit-learn's interface.

    The options of the problem, the pilot and the tuning rule are nested parameters, such as
    `problem__lam`, `pilot__missing` and `tune__folds`.

    Parameters
    ----------
    problem
        An estimator, such as `Clime(lam=0.1)`. Default: `GraphicalLasso()`.
    pilot
        A pilot's name, or a function from a table to a `Pilot`. Default: the sample covariance.
    tune
        "cv", "ebic", "stars" or a rule, to choose the penalty in `fit`. Default: no tuning.
    values, size, n_jobs
        As `values`, `size` and `jobs` in `covopt.tune`.
    repair, solver, tol, time_limit
        As in `covopt.solve`. An estimate that is not positive definite needs `repair`.

    Attributes
    ----------
    covariance_, precision_
        The estimate and its inverse, in the data's units.
    location_
        The columns' means, or zero for a problem with `mean="zero"`.
    result_
        The `Result`, with the certificate, the labels and the notes.
    tuning_
        The `Tuning`, or None.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn.
    """

    def __init__(
        self,
        problem: Estimator | None = None,
        *,
        pilot: str | Callable[[Any], Pilot] | None = None,
        tune: str | Rule | None = None,
        values: Sequence[float] | None = None,
        size: int = 20,
        n_jobs: int | None = None,
        repair: RepairChoice = False,
        solver: str = "auto",
        tol: float = 1e-6,
        time_limit: float | None = None,
    ) -> None:
        self.problem = problem
        self.pilot = pilot
        self.tune = tune
        self.values = values
        self.size = size
        self.n_jobs = n_jobs
        self.repair = repair
        self.solver = solver
        self.tol = tol
        self.time_limit = time_limit

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate from the rows of X; y is ignored."""
        finite = "allow-nan" if self._takes_missing() else True
        values = validate_data(
            self, X, dtype=np.float64, copy=True, ensure_min_samples=2, ensure_all_finite=finite
        )
        labels = checked_labels(getattr(X, "columns", None), values.shape[1])
        table = Table(values, labels, index=X.index if hasattr(X, "loc") else None)
        result, tuning = self._solved(self._pilot_of(table))
        _require_invertible(result)
        rows = (result.pilot.table or table).values
        covariance, precision = result.covariance, result.precision
        deviations = np.nanstd(rows, axis=0)
        if _is_unit_free(result) and not _are_ones(deviations):
            scale = np.outer(deviations, deviations)
            covariance, precision = covariance * scale, precision / scale
            result = replace(result, notes=(*result.notes, _RESCALED))
        self.covariance_: Matrix = covariance
        self.precision_: Matrix = precision
        self.location_: Vector = _location(result.problem, rows)
        self.result_, self.tuning_, self._labels = result, tuning, labels
        return self

    def get_precision(self) -> Matrix:
        check_is_fitted(self)
        return self.precision_

    def score(self, X_test: Any, y: Any = None) -> float:
        """The mean Gaussian log-likelihood of the rows, each on the columns that it has."""
        distances, constants = self._row_terms(X_test)
        return -float(np.mean(distances + constants)) / 2

    def mahalanobis(self, X: Any) -> Vector:
        """The squared distance of each row from `location_`, on the columns that it has."""
        return self._row_terms(X)[0]

    def _row_terms(self, X: Any) -> tuple[Vector, Vector]:
        """xᵀΣ⁻¹x and log det 2πΣ for each row."""
        check_is_fitted(self)
        finite = "allow-nan" if self._takes_missing() else True
        rows = validate_data(self, X, reset=False, ensure_all_finite=finite)
        # scikit-learn checks the order of the columns only if their labels are text.
        labels = checked_labels(getattr(X, "columns", None), rows.shape[1])
        if same_labels(labels, self._labels):
            rows = rows[:, order_of(labels, self._labels, "X")]
        rows = rows - self.location_
        distances, constants = np.zeros((2, len(rows)))
        patterns = np.unique(np.packbits(np.isnan(rows), axis=1), return_inverse=True, axis=0)[1]
        for pattern in np.unique(patterns):
            members = np.flatnonzero(patterns == pattern)
            seen = ~np.isnan(rows[members[0]])
            root = np.linalg.cholesky(self.covariance_[np.ix_(seen, seen)])
            whitened = scipy.linalg.solve_triangular(root, rows[members][:, seen].T, lower=True)
            distances[members] = (whitened**2).sum(axis=0)
            constants[members] = np.log(2 * np.pi * root.diagonal() ** 2).sum()
        return distances, constants

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep=False)
        for part in _PARTS if deep else ():
            params |= {f"{part}__{k}": v for k, v in _options(self._part(part)).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Problems and rules are immutable, so a nested parameter replaces its owner by a copy."""
        nested: dict[str, dict[str, Any]] = {}
        for key in list(params):
            part, _, option = key.partition("__")
            if option and part in _PARTS:
                nested.setdefault(part, {})[option] = params.pop(key)
        super().set_params(**params)
        for part, changes in nested.items():
            setattr(self, part, _changed(part, self._part(part), changes))
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_missing()
        return tags

    def _part(self, part: str) -> Any:
        """What a parameter stands for, with defaults and names resolved. Errors wait for `fit`."""
        given = getattr(self, part)
        if part == "problem":
            return GraphicalLasso() if given is None else given
        entries = registry.pilots if part == "pilot" else rules
        name = "sample" if part == "pilot" and given is None else given
        return entries[name] if isinstance(name, str) and name in entries else given

    def _takes_missing(self) -> bool:
        return _options(self._part("pilot")).get("missing") != "refuse"

    def _pilot_of(self, table: Table) -> Pilot:
        if self.pilot is None:
            return pilot_from(table)
        function = registry.pilots[self.pilot] if isinstance(self.pilot, str) else self.pilot
        if callable(function) and isinstance(pilot := function(table), Pilot):
            return pilot
        raise InputError(
            "pilot must be a name, such as 'kendall', or a function from a table to a Pilot, "
            f"not {self.pilot!r:.60}."
        )

    def _solved(self, pilot: Pilot) -> tuple[Result, Tuning | None]:
        problem = self._part("problem")
        effort = {name: getattr(self, name) for name in ("solver", "tol", "time_limit", "repair")}
        if self.tune is None:
            if self.values is not None:
                raise InputError("values are candidates for tuning: also set tune='cv'.")
            return solve(problem, pilot, **effort), None
        grid: dict[str, Any] = {"values": self.values, "size": self.size}
        tuning = tune(problem, pilot, self.tune, jobs=self.n_jobs, progress=False, **grid, **effort)
        return tuning.result, tuning


def _options(owner: Any) -> dict[str, Any]:
    """The fields of a problem or rule, or the defaults of a rule's class or a pilot's function."""
    if isinstance(owner, Estimator | Rule):
        return {p.name: getattr(owner, p.name) for p in parameters_of(type(owner))}
    if not callable(owner):
        return {}
    arguments = list(inspect.signature(owner).parameters.values())
    own = arguments if isinstance(owner, type) else arguments[1:]  # a pilot's first is the table
    return {a.name: None if a.default is REQUIRED else a.default for a in own}


def _changed(part: str, owner: Any, changes: Mapping[str, Any]) -> Any:
    known = _options(owner)
    for name in changes:
        if name not in known:
            hint = choices_for(name, known) if known else f"{part}={owner!r} has no options."
            raise InputError(f"There is no parameter {part}__{name}. {hint}")
    if isinstance(owner, Estimator | Rule):
        return replace(owner, **changes)
    return owner(**changes) if isinstance(owner, type) else partial(owner, **changes)


def _require_invertible(result: Result) -> None:
    estimate = result.estimate
    if not is_positive_definite(estimate, -_SINGULAR * estimate.diagonal()):
        raise InputError(
            f"The estimate of {result.problem.name} is not positive definite, so it has no "
            "inverse and no likelihood. Set repair=True."
        )


def _is_unit_free(result: Result) -> bool:
    """Whether a pilot or a repair has left only correlations."""
    source = result.estimate if result.problem.reads_matrix else result.pilot.matrix
    return _are_ones(source.diagonal())


def _are_ones(values: Vector) -> bool:
    return bool(np.allclose(values, 1, rtol=0, atol=1e-9))


def _location(problem: Estimator, rows: Matrix) -> Vector:
    is_known = getattr(problem, "mean", None) == "zero"
    return np.zeros(rows.shape[1]) if is_known else np.nanmean(rows, axis=0)
