"""The parametric simplex method for one column's linear program.

    minimise Σ cᵢ|wᵢ|   subject to   |b − Aw|ᵢ ≤ t rᵢ + κᵢ w_own

The zero vector is optimal for large t. As t falls to λ, the solution moves along a line until a
row becomes tight or an entry reaches zero; one dual step then changes the basis. With k nonzeros,
only the inverse of the k × k block A[tight rows, support] is kept, and a pivot costs O(kp).
The signs of the support and of the tight rows are all that is needed to go on to a smaller λ.
James, Radchenko and Lv (2009); Pang, Liu and Vanderbei (2014).
"""

from covopt.solvers.native.homotopy.columns import solve_columns
from covopt.solvers.native.homotopy.walk import INFEASIBLE, SOLVED, STALLED

__all__ = ["INFEASIBLE", "SOLVED", "STALLED", "solve_columns"]
