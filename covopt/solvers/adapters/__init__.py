"""Each adapter hands a family of problems to its kernel, and names the multipliers that return."""

from covopt.solvers.adapters import columns, floor, likelihood, symmetric_clime

__all__ = ["columns", "floor", "likelihood", "symmetric_clime"]
