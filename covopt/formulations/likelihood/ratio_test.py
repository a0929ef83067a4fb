"""The likelihood-ratio test between two nested fits."""

from dataclasses import dataclass

import numpy as np
import scipy

from covopt._utils.arrays import Matrix, largest
from covopt._utils.errors import InputError
from covopt.core.parameters import require_count
from covopt.core.result import Result
from covopt.core.summary import aligned, describe, tabulated
from covopt.formulations.likelihood.base import LikelihoodInstance


@dataclass(frozen=True, repr=False)
class RatioTest:
    """Twice the gain in log-likelihood, referred to the χ² distribution."""

    statistic: float
    degrees_of_freedom: int
    p_value: float
    fits: tuple[Result, Result]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return (
            f"<χ² = {self.statistic:.6g} on {self.degrees_of_freedom} df, p = {self.p_value:.4g}>"
        )

    def summary(self) -> str:
        keys, roles = ("parameter_count", "log_likelihood", "aic", "bic"), ("null", "alternative")
        fits = list(zip(roles, self.fits, strict=True))
        header = ["fit", "parameters", "log-likelihood", "AIC", "BIC", "scope"]
        table = [
            [role, *(fit.details[k] for k in keys), fit.certificate.scope] for role, fit in fits
        ]
        rows = [(role, describe(fit.problem)) for role, fit in fits]
        rows += [("test", repr(self)[1:-1]), *(("note", note) for note in self.notes)]
        return f"{aligned(rows)}\n\n{tabulated([header, *table])}"


def likelihood_ratio_test(
    null: Result, alternative: Result, degrees_of_freedom: int | None = None
) -> RatioTest:
    """Test a fit against a larger one on the same data. Models that are not nested are refused.

    Parameters
    ----------
    degrees_of_freedom
        Needed only where a fit has added constraints. Default: the difference in parameters.
    """
    small, large = _instance(null, "null"), _instance(alternative, "alternative")
    scale = np.outer(null.pilot.deviations(), null.pilot.deviations())
    same_shape = (null.pilot.n, null.labels) == (alternative.pilot.n, alternative.labels)
    if not same_shape or largest((null.pilot.matrix - alternative.pilot.matrix) / scale) > 1e-10:
        raise InputError("The two fits are not of the same data.")
    if not (_structure_is_nested(small, large) and _mean_is_nested(small, large)):
        raise InputError(
            "The null model is not nested in the alternative. Give the smaller model first; "
            "compare models that are not nested by AIC or BIC."
        )
    if degrees_of_freedom is None:
        if null.problem.constraints or alternative.problem.constraints:
            raise InputError("With added constraints, give degrees_of_freedom.")
        degrees_of_freedom = (
            alternative.details["parameter_count"] - null.details["parameter_count"]
        )
    require_count(degrees_of_freedom=degrees_of_freedom)
    statistic = 2 * (alternative.details["log_likelihood"] - null.details["log_likelihood"])
    if statistic < -1e-6 * (null.pilot.n or 1) * max(1.0, abs(null.objective)):
        raise InputError(
            "The alternative fits worse than the null, so it is not at its maximum. Fit it with "
            "Mle(..., initial=null.estimate)."
        )
    statistic, fits = max(statistic, 0.0), (null, alternative)
    p_value = float(scipy.special.chdtrc(degrees_of_freedom, statistic))
    return RatioTest(statistic, degrees_of_freedom, p_value, fits, _caveats(fits, large))


def _instance(result: Result, role: str) -> LikelihoodInstance:
    instance = result.scaled.instance if isinstance(result, Result) else None
    if not isinstance(instance, LikelihoodInstance) or "log_likelihood" not in result.details:
        raise InputError(f"The {role} must be a result of Mle or MleDelta2S, with a sample size.")
    return instance


def _structure_is_nested(small: LikelihoodInstance, large: LikelihoodInstance) -> bool:
    """A generic matrix of one affine space lies in another only if all do."""
    inner, projection = small.structure, large.surface.projection
    sizes = 1 / inner.norms(np.diag(projection.weights))
    generic = inner.matrix(sizes * np.random.default_rng(0).uniform(1, 2, inner.size))
    missed = large.structure.matrix(projection.read(generic)) - generic
    return largest(missed / small.units.solution) <= 1e-7 * largest(generic / small.units.solution)


def _mean_is_nested(small: LikelihoodInstance, large: LikelihoodInstance) -> bool:
    inner, outer = small.mean, large.mean
    if not inner.groups or not outer.groups:
        return not inner.groups
    # Each group of the larger model must lie within one of the smaller.
    if inner.membership is not None and len(inner.groups) > 1:
        if outer.membership is None:
            return False
        if len(set(zip(inner.membership, outer.membership, strict=True))) > len(outer.groups):
            return False
    if outer.design is None:
        return True
    own: Matrix = np.eye(small.p) if inner.design is None else inner.design
    both = np.hstack([own, outer.design])
    return bool(np.linalg.matrix_rank(both / np.linalg.norm(both, axis=0)) == len(outer.terms))


def _caveats(fits: tuple[Result, Result], large: LikelihoodInstance) -> tuple[str, ...]:
    caveats = {
        "The null lies on the boundary of the alternative, where a parameter is zero, so the χ² "
        "p-value is only approximate, and as a rule too large (Self and Liang 1987).": (
            large.surface.projection.on_bounds(fits[0].estimate).any()
        ),
        "A fit is not proved to be the global maximum of its model.": any(
            fit.certificate.scope != "global" or not fit.certificate.certified for fit in fits
        ),
    }
    return tuple(caveat for caveat, applies in caveats.items() if applies)
