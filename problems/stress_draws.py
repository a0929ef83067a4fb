"""Seeded random problems, for every registered estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import covopt
from covopt import pilots, structures
from covopt.core.parameters import REQUIRED, parameters_of
from covopt.core.problem import Estimator
from covopt.workflows.generators import chain, factor, invalid_correlation, random_graph

# The estimators that depend on the order of the columns.
ORDERED = ("banding", "tapering", "convex-banding", "varying-banding")
# The estimators that are defined in the units of the data, whatever their options.
IN_GIVEN_UNITS = ("least-squares",)


@dataclass(frozen=True)
class Draw:
    """A problem, and whether reordering or rescaling the columns does the same to its estimate."""

    problem: Estimator
    pilot: covopt.Pilot
    permutable: bool
    rescalable: bool


def draw(name: str, seed: int) -> Draw:
    """Up to 12 variables, with p > n, ties, near duplicates and indefinite pilots among them."""
    rng = np.random.default_rng([seed, *name.encode()])
    kind = covopt.registry.problems[name]
    labels = [f"x{j}" for j in range(rng.integers(2, 13))]
    options = _options(kind, labels, rng)
    is_series = "structure" in options and rng.random() < 0.4
    if is_series:
        options["structure"] = structures.toeplitz(len(labels))
    problem = kind(**options)
    rescalable = (
        getattr(problem, "standardize", True)
        and getattr(problem, "level", None) != "universal"
        and name not in IN_GIVEN_UNITS
        and not is_series
    )
    pilot = _pilot(labels, kind.reads_matrix, 4 if rescalable else 0.5, rng)
    return Draw(problem, pilot, name not in ORDERED and not is_series, rescalable)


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
