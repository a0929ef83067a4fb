"""Estimators for linear Gaussian covariance models."""

from covopt.formulations.likelihood.mle_delta2s import MleDelta2S

__all__ = ["MleDelta2S"]
