"""Solver selection, the cvxpy route, and the native algorithms."""

from covopt.solvers import adapters, conic
from covopt.solvers.selection import select

__all__ = ["adapters", "conic", "select"]
