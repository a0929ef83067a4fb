"""Solver selection, the cvxpy route, and the native algorithms."""

from covopt.solvers import adapters, conic

__all__ = ["adapters", "conic"]
