"""Estimators for linear Gaussian covariance models."""

from covopt.formulations.likelihood.least_squares import LeastSquares
from covopt.formulations.likelihood.mle import Mle
from covopt.formulations.likelihood.mle_delta2s import MleDelta2S
from covopt.formulations.likelihood.penalized import PenalizedMle, ReweightedMle
from covopt.formulations.likelihood.ratio_test import likelihood_ratio_test

__all__ = [
    "LeastSquares",
    "Mle",
    "MleDelta2S",
    "PenalizedMle",
    "ReweightedMle",
    "likelihood_ratio_test",
]
