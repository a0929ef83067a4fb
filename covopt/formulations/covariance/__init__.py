"""Sparse and banded covariance matrices."""

from covopt.formulations.covariance.pd_threshold import PdThreshold

__all__ = ["PdThreshold"]
