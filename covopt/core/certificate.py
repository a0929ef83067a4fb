"""What is proved about an answer."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from covopt._utils.arrays import largest


@dataclass(frozen=True)
class Certificate:
    """How far an answer is from optimal, and how that is known.

    `objective`, `lower_bound` and `gap` refer to the problem's documented formula. The answer is
    `certified` when `relative_gap` and `infeasibility` are at most `tol`, and `error_bound`, if
    there is one, at most √tol. None of the three has units.

    `relative_gap` is |gap| / max(|objective|, u), where u is the objective's natural size for its
    least variable or weight. `infeasibility` is the largest violation of a constraint, over the
    scale of the entries in it. `error_bound` is a proved bound on |Xᵢⱼ − X*ᵢⱼ| / √(XᵢᵢXⱼⱼ), for the
    exact optimum X* with the constraints moved by no more than `infeasibility`. It is None unless
    the objective is a squared distance or a log determinant, and `kind` is "bound".

    With `kind` "bound" the dual point was made feasible, so the lower bound is proved. With
    "residual" it holds up to the KKT residuals of the conic form, which `infeasibility` includes.
    `scope` is the set over which the answer is optimal, and `conditional_on` names anything fitted
    that the claim takes as given.
    """

    certified: bool
    objective: float
    lower_bound: float
    gap: float
    relative_gap: float
    infeasibility: float
    tol: float
    kind: Literal["bound", "residual"]
    scope: Literal["global", "delta2s", "local"] = "global"
    global_lower_bound: float | None = None
    conditional_on: str | None = None
    error_bound: float | None = None

    def __str__(self) -> str:
        condition = f", conditional on {self.conditional_on}" if self.conditional_on else ""
        entries = "" if self.error_bound is None else f", error bound {self.error_bound:.1e}"
        return (
            f"{'certified' if self.certified else 'NOT certified'} to {self.tol:g} "
            f"({self.kind}, scope {self.scope}{condition}): relative gap {self.relative_gap:.1e}, "
            f"infeasibility {self.infeasibility:.1e}{entries}"
        )

    @property
    def least_tol(self) -> float:
        """The least tolerance that these figures meet."""
        squared = min(self.error_bound or 0.0, 1e100) ** 2
        return largest(np.array([self.relative_gap, self.infeasibility, squared]))

    def graded(self) -> "Certificate":
        """With `certified` set from the figures."""
        return replace(self, certified=self.least_tol <= self.tol)
