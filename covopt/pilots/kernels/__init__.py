"""Compiled loops, arrays in and out. They import numba, so pilots load them on first use."""
