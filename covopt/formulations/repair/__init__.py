"""Repairs of matrices that are not positive semidefinite."""

from covopt.formulations.repair.eigenvalues import ClipEigenvalues, ShiftEigenvalues
from covopt.formulations.repair.nearest_correlation import NearestCorrelation
from covopt.formulations.repair.nearest_psd import NearestPsd

__all__ = ["ClipEigenvalues", "NearestCorrelation", "NearestPsd", "ShiftEigenvalues"]
