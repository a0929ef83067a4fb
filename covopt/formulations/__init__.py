"""One module per estimator: its formula, cvxpy declaration, dual bound and reference."""
