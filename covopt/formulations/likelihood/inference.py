"""What a fitted likelihood says: criteria, a test of fit, and standard errors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from covopt import theory
from covopt._utils.arrays import Mask, Matrix, Vector, semidefinite_solver
from covopt._utils.errors import InputError
from covopt._utils.phrases import counted
from covopt.core.problem import Reading
from covopt.core.summary import Tabular
from covopt.formulations.likelihood.base import LikelihoodInstance
from covopt.formulations.likelihood.means import Mean
from covopt.structures.structure import Structure
from covopt.structures.surface import Position

# Standard errors need the inverse of an r × r matrix, so tables show them only up to this r.
_MOST_IN_A_TABLE = 2500


@dataclass(frozen=True, eq=False, repr=False)
class ParameterTable(Tabular):
    """The estimates of the covariance parameters, with standard errors computed on request."""

    names: list[str]
    estimates: Vector
    on_boundary: Mask
    structure: Structure
    precision: Matrix
    n: int | None

    def __repr__(self) -> str:
        return f"<table of {counted(len(self.names), 'parameter')}>"

    @cached_property
    def covariance(self) -> Matrix:
        """The inverse of the expected information (n/2) tr(Σ⁻¹GᵢΣ⁻¹Gⱼ).

        Parameters on their boundary are held at zero, and get NaN: they are not nearly normal.
        """
        if self.n is None:
            raise InputError("A standard error needs the sample size: pass Pilot(matrix, n=...).")
        free = ~self.on_boundary
        information = self.n / 2 * self.structure.gram(self.precision, self.precision)
        block, result = np.ix_(free, free), np.full(information.shape, np.nan)
        if free.any():
            result[block] = semidefinite_solver(information[block])(np.eye(free.sum()))
        return result

    @property
    def standard_errors(self) -> dict[str, float]:
        return dict(zip(self.names, np.sqrt(self.covariance.diagonal()).tolist(), strict=True))

    def rows(self) -> list[list[Any]]:
        columns: dict[str, list[Any]] = {
            "parameter": self.names,
            "estimate": self.estimates.tolist(),
        }
        if self.n is not None and len(self.names) <= _MOST_IN_A_TABLE:
            errors = self.standard_errors.values()
            columns["standard error"] = ["" if np.isnan(error) else error for error in errors]
        if self.on_boundary.any():
            columns["flag"] = ["on the boundary" if held else "" for held in self.on_boundary]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def to_frame(self) -> Any:
        """A pandas frame with the columns estimate, standard_error and on_boundary."""
        import pandas as pd

        errors = list(self.standard_errors.values())
        columns = {"estimate": self.estimates, "standard_error": errors}
        return pd.DataFrame({**columns, "on_boundary": self.on_boundary}, index=self.names)


@dataclass(frozen=True)
class MeanTable(Tabular):
    """The coefficients of a mean fitted by GLS, with their standard errors given Σ."""

    coefficients: dict[str, float]
    standard_errors: dict[str, float]

    def rows(self) -> list[list[Any]]:
        body = ([name, b, self.standard_errors[name]] for name, b in self.coefficients.items())
        return [["mean term", "estimate", "standard error"], *body]


def _mean_table(mean: Mean, precision: Matrix, n: int) -> MeanTable:
    coefficients, spread = mean.coefficients(precision)
    errors = np.sqrt(spread.diagonal() / (n * mean.shares[:, None]))
    names = [
        f"{group}: {term}" if group else str(term) for group in mean.groups for term in mean.terms
    ]
    return MeanTable(
        *(dict(zip(names, a.ravel().tolist(), strict=True)) for a in (coefficients, errors))
    )


def read_fit(instance: LikelihoodInstance, solution: Matrix, restricted: bool) -> Reading:
    """The details and notes of a fit. It is `restricted` if more than the model holds it back."""
    structure, mean, n = instance.structure, instance.mean, instance.pilot.n
    estimates, names = instance.surface.projection.read(solution), structure.parameter_names()
    details: dict[str, Any] = {"parameters": dict(zip(names, estimates.tolist(), strict=True))}
    held = structure.nonnegative & (estimates == 0)
    if position := instance.surface.of(solution):
        details["parameter_table"] = ParameterTable(
            names, estimates, held, structure, position.precision, n
        )
        if n is not None:
            details |= _criteria(instance, position, n)
        if n is not None and mean.design is not None:
            details["mean_table"] = _mean_table(mean, position.precision, n)
    notes = {
        "S is singular, so there is no deviance and no bound, and the objective has "
        "log det Diag(S) in place of log det S.": instance.model is None,
        f"On the boundary, at zero: {counted(int(held.sum()), 'parameter')}. The standard errors "
        "of the others take those as known, and χ² p-values are only approximate.": held.any(),
        "Degrees of freedom, p-value, AIC, BIC and standard errors are those of the structure "
        "alone, and ignore the further constraints.": restricted and n is not None,
    }
    details |= structure.describe(estimates)
    return Reading(solution, tuple(note for note, applies in notes.items() if applies), details)


def _criteria(instance: LikelihoodInstance, position: Position, n: int) -> dict[str, Any]:
    """The deviance is against a free Σ, with a free mean in each group unless it is known."""
    p, mean = instance.p, instance.mean
    count = instance.structure.size + mean.size
    misfit = n * (position.value + instance.surface.baseline + p * (1 + np.log(2 * np.pi)))
    criteria: dict[str, Any] = {"log_likelihood": float(-misfit / 2), "parameter_count": count}
    if instance.model is not None:
        deviance, df = n * max(position.value, 0.0), p * (p + 1) // 2 + mean.free_size - count
        criteria |= {"deviance": deviance, "degrees_of_freedom": df}
        if df:
            criteria["p_value"] = float(scipy.special.chdtrc(df, deviance))
    return criteria | {
        "aic": float(misfit + 2 * count),
        "bic": float(misfit + np.log(n) * count),
        "delta2s_probability": theory.delta2s_probability(n, p),
    }
