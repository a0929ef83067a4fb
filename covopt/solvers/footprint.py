"""How much memory the cvxpy route will take, read off a conic form before it is compiled."""

from typing import Any, NamedTuple

import numpy as np
import scipy

from covopt.core.declaration import Expression
from covopt.modeling.conic import ConicForm


class Footprint(NamedTuple):
    """About how many rows and nonzeros the constraints have, and each semidefinite cone's side."""

    rows: float
    nonzeros: float
    sides: tuple[int, ...]


def footprint(conic: ConicForm) -> Footprint:
    import cvxpy as cp

    program = conic.program
    counter = _Counter()
    parts = [program.objective.expr, *(a for c in program.constraints for a in c.args)]
    nonzeros = sum(part.size * counter.density(part) for part in parts)
    sides = tuple(c.expr.shape[-1] for c in program.constraints if isinstance(c, cp.PSD))
    return Footprint(sum(part.size for part in parts), max(nonzeros, counter.widest), sides)


class _Counter:
    """On how many unknowns one entry of an affine expression depends, on average."""

    def __init__(self) -> None:
        self.widest = 0.0
        self._known: dict[int, float] = {}

    def density(self, node: Expression) -> float:
        if id(node) not in self._known:
            unknowns = sum(variable.size for variable in node.variables())
            self._known[id(node)] = min(self._spread(node), unknowns) if unknowns else 0.0
            self.widest = max(self.widest, node.size * self._known[id(node)])
        return self._known[id(node)]

    def _spread(self, node: Expression) -> float:
        import cvxpy as cp
        from cvxpy.atoms.affine.add_expr import AddExpression
        from cvxpy.atoms.affine.diag import diag_mat
        from cvxpy.atoms.affine.index import index, special_index

        if not node.args:
            return 1.0
        densities = [self.density(argument) for argument in node.args]
        if isinstance(node, AddExpression):
            return sum(densities)
        if isinstance(node, index | special_index | cp.upper_tri | diag_mat | cp.multiply):
            return max(densities)
        if isinstance(node, cp.MulExpression):
            on_left = node.args[0].is_constant()
            return max(densities) * _terms(node.args[0 if on_left else 1].value, on_left)
        gathered = sum(argument.size * d for argument, d in zip(node.args, densities, strict=True))
        return max(gathered / max(node.size, 1), min(densities))


def _terms(factor: Any, on_left: bool) -> float:
    """The mean number of terms in an entry of a product with this constant."""
    nonzeros = factor.nnz if scipy.sparse.issparse(factor) else np.count_nonzero(factor)
    return float(nonzeros / (factor.shape[0 if on_left else -1] if factor.ndim == 2 else 1))
