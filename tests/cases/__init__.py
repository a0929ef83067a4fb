"""The cases of the conformance suite. Each module here has a list `CASES`.

A case's `optimum` is written from the published definition and uses nothing of covopt.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

ALL_CONIC = ("clarabel", "scs")
LINEAR = (*ALL_CONIC, "highs")


@dataclass(frozen=True, eq=False)
class Case:
    """`problem(c)` is the problem for the pilot c·matrix, with its parameters converted.

    `power` is that of c in the solution, and `solvers` are those besides native that accept it.
    """

    name: str
    problem: Callable
    matrix: np.ndarray
    optimum: Callable
    n: int = 60
    power: int = 1
    solvers: tuple = ALL_CONIC

    def __repr__(self):
        return self.name


def minimum(objective, *constraints):
    """The optimal value of a problem written by hand."""
    problem = cp.Problem(cp.Minimize(objective), list(constraints))
    problem.solve("CLARABEL", tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9)
    assert problem.status.startswith("optimal")
    return problem.value


def all_cases():
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    return [case for name in names for case in importlib.import_module(f"cases.{name}").CASES]
