"""Pilots: each turns a table of observations into the matrix that an estimator starts from."""

from covopt.pilots.moments import sample

__all__ = ["sample"]
