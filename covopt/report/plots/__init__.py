"""Pictures of results, paths and tunings.

Each function returns a matplotlib `Figure` of its own, or draws on `ax` and returns the figure of
that. None touches pyplot or any global setting.
"""

from covopt.report.plots.curves import path, tuning
from covopt.report.plots.graph import network
from covopt.report.plots.matrices import heatmap, spectrum

__all__ = ["heatmap", "network", "path", "spectrum", "tuning"]
