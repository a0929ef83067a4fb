"""Seeded random problems, for every registered estimator."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import stress_additions as added
from stress_reference.formulas import correlations, is_standardized, natural_variances

import covopt
from covopt import pilots, structures
from covopt.core.parameters import REQUIRED, parameters_of
from covopt.core.problem import Estimator
from covopt.workflows.generators import chain, factor, invalid_correlation, random_graph

# The estimators that depend on the order of the columns.
ORDERED = ("banding", "tapering", "convex-banding", "varying-banding")
# The estimators that are defined in the units of the data, whatever their options.
IN_GIVEN_UNITS = ("least-squares",)
# The constraints that estimators can hold whose estimate is derived from their solution.
CARRIED = {
    "aclime": added.ENTRYWISE,
    "clime": added.ENTRYWISE,
    "dantzig-selector": added.PATTERNS,
    "neighborhood-lasso": added.PATTERNS,
    "reweighted-neighborhood-lasso": added.PATTERNS,
    "scaled-lasso": added.PATTERNS,
    "tiger": added.PATTERNS,
    "varying-banding": (added.banded,),
}
# In given units, the power of a variance that lam has for its unit, where that is not 1.
LAM_POWERS = {
    "clime": 0,
    "d-trace": 0,
    "penalized-mle": -1,
    "scaled-lasso": 0,
    "symmetric-clime": 0,
    "tiger": 0.5,
    "varying-banding": 0.5,
}


@dataclass(frozen=True)
class Draw:
    """A problem, and whether reordering or rescaling the columns does the same to its estimate."""

    problem: Estimator
    pilot: covopt.Pilot
    permutable: bool
    rescalable: bool
    additions: dict[str, added.Addition] = field(default_factory=dict)

    def spread(self) -> float:
        """The largest variance over the least."""
        variances = self.pilot.matrix.diagonal()
        return float(variances.max() / variances.min()) if variances.min() > 0 else np.inf


def draw(name: str, seed: int) -> Draw:
    """A problem with uneven variances and weights; six in ten have constraints or a penalty."""
    rng = np.random.default_rng([seed, 1, *name.encode()])
    if rng.random() < 0.4:
        return _made_uneven(plain_draw(name, seed), rng, keep_scales=True)
    # The reference is affordable only for few variables.
    case = _made_uneven(plain_draw(name, seed, most=7), rng, keep_scales=False)
    return _with_additions(case, rng) if case.spread() < np.inf else case


def plain_draw(name: str, seed: int, most: int = 12) -> Draw:
    """Up to `most` variables. Some have p > n, ties, near duplicates or an indefinite pilot."""
    rng = np.random.default_rng([seed, *name.encode()])
    kind = covopt.registry.problems[name]
    labels = [f"x{j}" for j in range(rng.integers(2, most + 1))]
    options = _options(kind, labels, rng)
    is_series = "structure" in options and rng.random() < 0.4
    if is_series:
        options["structure"] = structures.toeplitz(len(labels))
    problem = kind(**options)
    rescalable = is_standardized(problem) and not is_series
    pilot = _pilot(labels, kind.reads_matrix, 4 if rescalable else 0.5, rng)
    return Draw(problem, pilot, name not in ORDERED and not is_series, rescalable)


def _spread_over(most: float, count: int, rng: np.random.Generator) -> np.ndarray:
    """Numbers whose extremes are up to `most` decades apart, times a common factor."""
    places = rng.random(count)
    places = (places - places.min()) / (np.ptp(places) or 1.0)
    return 10 ** (rng.uniform(0, most) * (places - 0.5) + rng.uniform(-6, 6))


def _made_uneven(case: Draw, rng: np.random.Generator, keep_scales: bool) -> Draw:
    """With variances up to 1e10 apart and weights up to 1e8 apart.

    `keep_scales` spares problems without units, whose plain variances are further apart still.
    """
    problem, pilot = case.problem, case.pilot
    if "weights" in problem.settings():
        weights, upper = np.zeros((pilot.p, pilot.p)), np.triu_indices(pilot.p)
        weights[upper] = weights[upper[::-1]] = _spread_over(8, len(upper[0]), rng)
        problem = replace(problem, weights=pd.DataFrame(weights, pilot.labels, pilot.labels))
    if case.spread() < np.inf and not (keep_scales and case.rescalable):
        variances = _spread_over(10, pilot.p, rng)
        pilot = _rescaled(pilot, np.sqrt(variances / pilot.matrix.diagonal()))
        if not is_standardized(problem):
            problem = _in_units(problem, variances, rng)
    return replace(case, problem=problem, pilot=pilot)


def _rescaled(pilot: covopt.Pilot, scales: np.ndarray) -> covopt.Pilot:
    if pilot.table is None:
        return covopt.Pilot(pilot.matrix * np.outer(scales, scales), pilot.n, pilot.labels)
    return pilot.recipe(replace(pilot.table, values=pilot.table.values * scales))


def _in_units(problem: Estimator, variances: np.ndarray, rng: np.random.Generator) -> Estimator:
    """With each parameter that has units on the scale of some entry of the pilot."""
    powers = {
        "lam": LAM_POWERS.get(problem.name, 1),
        "min_eigenvalue": -1 if problem.estimates == "precision" else 1,
        "ridge": 1,
    }
    changes = {
        name: value * float(np.sqrt(rng.choice(variances, 2).prod())) ** power
        for name, power in powers.items()
        if (value := getattr(problem, name, None))
    }
    return replace(problem, **changes)


def _with_additions(case: Draw, rng: np.random.Generator) -> Draw:
    """With up to three constraints, a penalty, or both."""
    problem, setting = case.problem, _setting(case, rng)
    # Now and then an estimator is asked for what it cannot hold, and must refuse.
    is_limited = problem.name in CARRIED and rng.random() < 0.9
    kinds = CARRIED[problem.name] if is_limited else added.CONSTRAINTS
    has_penalty = not is_limited and rng.random() < 0.3
    count = 0 if has_penalty and rng.random() < 0.5 else rng.choice([1, 1, 2, 3])
    additions = {f"added{k}": setting.pick(kinds)(setting) for k in range(count)}
    problem = problem.subject_to(**{name: one.spelling for name, one in additions.items()})
    if has_penalty:
        additions["added_penalty"] = added.penalty(setting)
        problem = problem.penalized_by(added_penalty=additions["added_penalty"].spelling)
    if hasattr(problem, "starts"):
        problem = replace(problem, starts=2)
    if problem.name in ("clime", "dantzig-selector", "symmetric-clime") and problem.standardize:
        # Here lam is a constraint's limit, and a small one leaves no room for any other.
        problem = replace(problem, lam=rng.uniform(0.2, 0.8))
    # Additions name positions and have units, so the columns must stay as they are.
    return Draw(problem, case.pilot, False, False, additions)


def _setting(case: Draw, rng: np.random.Generator) -> added.Setting:
    problem, is_precision = case.problem, case.problem.estimates == "precision"
    values, vectors = np.linalg.eigh(correlations(case.pilot))
    values = 1 / np.maximum(values, 0.2) if is_precision else np.maximum(values, 0.05)
    root = np.sqrt(natural_variances(problem, case.pilot))
    guess = (vectors * values) @ vectors.T * np.outer(root, root)
    weights = problem.settings().get("weights")
    weight = 1.0 if weights is None else float(np.median(weights))
    degree = _degree(problem)
    return added.Setting(
        rng, list(case.pilot.labels), guess, is_precision, lambda size: weight * size**degree
    )


def _degree(problem: Estimator) -> int:
    """The power of the estimate's units in the objective."""
    if is_standardized(problem) or problem.name in ("graphical-lasso", "penalized-mle"):
        return 0
    is_squared = getattr(problem, "norm", "frobenius") == "frobenius"
    return 2 if is_squared and problem.estimates == "covariance" else 1


def _options(kind: Any, labels: list[str], rng: np.random.Generator) -> dict[str, Any]:
    """Matrices are labelled, so that they follow their variables to any position."""

    def symmetric(values: Any) -> pd.DataFrame:
        return pd.DataFrame(np.triu(values, 1) + np.triu(values, 1).T, labels, labels)

    shape = (len(labels), len(labels))
    mask = symmetric(rng.random(shape) < 0.25)
    samples = {
        "lam": 10 ** rng.uniform(-2, 0),
        "min_eigenvalue": 10 ** rng.uniform(-4, -0.5),
        "ridge": 10 ** rng.uniform(-3, -1),
        "bandwidth": 2 * int(rng.integers(len(labels) // 2)),
        "weights": symmetric(10 ** rng.uniform(-1, 1, shape)),
        "zeros": mask,
        "fixed": mask,
    }
    always = {"graph": mask, "structure": structures.graph(mask)}
    options = {}
    for parameter in parameters_of(kind):
        name = parameter.name
        choices = parameter.choices or ((False, True) if parameter.kinds == (bool,) else ())
        if name in always or parameter.default is REQUIRED:
            options[name] = (always | samples)[name]
        elif name in samples and rng.random() < (0.8 if name == "lam" else 0.4):
            options[name] = samples[name]
        elif choices and name not in ("mean", "unknown") and rng.random() < 0.5:
            options[name] = choices[rng.integers(len(choices))]
    return options


def _pilot(
    labels: list[str], for_repair: bool, decades: float, rng: np.random.Generator
) -> covopt.Pilot:
    p, seed = len(labels), int(rng.integers(2**31))
    scales = 10 ** rng.uniform(-decades, decades, p)
    if for_repair and rng.random() < 0.7:
        return covopt.Pilot(invalid_correlation(p, seed) * np.outer(scales, scales), labels=labels)
    n = max(4, int(p * rng.choice([0.6, 1.5, 5, 5, 30])))
    rows = (chain, factor, random_graph)[rng.integers(3)](n, p, seed)
    flaw = rng.choice(["none", "ties", "near duplicate", "holes"], p=[0.6, 0.1, 0.1, 0.2])
    if flaw == "ties":
        rows = (rows > np.median(rows, axis=0)).astype(float)
    if flaw == "near duplicate":
        rows[:, -1] = rows[:, 0] + 10 ** rng.uniform(-3, -1) * rng.standard_normal(n)
    if flaw == "holes":
        rows[4:][rng.random((n - 4, p)) < 0.4] = np.nan
    table = pd.DataFrame(rows * scales, columns=labels)
    return pilots.pairwise(table) if flaw == "holes" else pilots.sample(table)
