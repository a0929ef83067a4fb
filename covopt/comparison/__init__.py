"""Comparing solvers on one problem or many, by what covopt measures and not what they claim."""

from covopt.comparison.results import Comparison
from covopt.comparison.runs import compare
from covopt.comparison.trial import Outcome, Trial

__all__ = ["Comparison", "Outcome", "Trial", "compare"]
