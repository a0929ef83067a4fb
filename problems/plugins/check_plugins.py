"""Run the conformance suite on the example plug-ins: python problems/plugins/check_plugins.py"""

from functools import partial

import cvxpy as cp
import dykstra  # noqa: F401  (importing it registers the solver)
import numpy as np
from fading import fading
from low_rank import LowRank

import covopt
from covopt import conformance

rng = np.random.default_rng(0)
TABLE = rng.standard_normal((40, 6)) @ rng.standard_normal((6, 6))
INVALID = np.array([[1, 0.9, -0.3], [0.9, 1, 0.8], [-0.3, 0.8, 1]])


def low_rank_optimum():
    """The penalty lowers every eigenvalue by λ, but not below zero."""
    values = np.linalg.eigvalsh(np.corrcoef(TABLE.T))
    kept = np.maximum(values - 0.5, 0)
    return np.sum((kept - values) ** 2) / 2 + 0.5 * kept.sum()


def nearest_optimum():
    X = cp.Variable((3, 3), symmetric=True)
    constraints = X >> 0.01 * np.eye(3), cp.diag(X) == 1
    return conformance.minimum(cp.sum_squares(X - INVALID) / 2, *constraints)


CASES = [
    conformance.Case(
        "low rank",
        lambda c: LowRank(lam=0.5),
        np.cov(TABLE.T),
        low_rank_optimum,
        native=False,
        kind="residual",
    ),
    conformance.Case(
        "nearest correlation",
        lambda c: covopt.NearestCorrelation(min_eigenvalue=0.01),
        INVALID,
        nearest_optimum,
        power=0,
        solvers=("clarabel", "scs", "dykstra"),
    ),
    conformance.PilotCase(
        "fading",
        partial(fading, half_life=10),
        TABLE,
        lambda: np.cov(TABLE.T, aweights=2 ** (np.arange(40) / 10), bias=True),
    ),
]

if __name__ == "__main__":
    print(conformance.run(CASES), "checks passed.")
