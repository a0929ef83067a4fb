"""Numerical kernels, one module per algorithm: arrays in, arrays out."""
