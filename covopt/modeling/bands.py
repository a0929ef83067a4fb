"""Finding condition numbers: a scalar u with u·I ⪯ X ⪯ κ·u·I, which occurs nowhere else."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from covopt.core.declaration import Variable
from covopt.modeling.affine import AffineReader
from covopt.modeling.pieces import Pieces, Semidefinite
from covopt.modeling.spectra import Side, identity_multiple


def band_candidates(pieces: Pieces, read: AffineReader) -> Iterator[tuple[Variable, Side, Side]]:
    """The scalar variables that only shift the eigenvalues of two matrix inequalities."""
    for variable, sets in _in_two_inequalities(pieces):
        one, other = (_side(read, variable, inequality) for inequality in sets)
        if one and other:
            yield variable, one, other


def _in_two_inequalities(pieces: Pieces) -> list[tuple[Variable, list[Semidefinite]]]:
    """Those that share neither inequality with another such variable."""
    scalars = [variable for variable in list(pieces.variables.values())[1:] if variable.size == 1]
    if not scalars:
        return []
    used = {v.id for node in pieces.outside_matrix_inequalities() for v in node.variables()}
    sets = defaultdict(list)
    for inequality in pieces.sets_of(Semidefinite):
        for variable in inequality.argument.variables():
            sets[variable.id].append(inequality)
    found = [(variable, sets[variable.id]) for variable in scalars if variable.id not in used]
    uses = Counter(inequality for _, own in found for inequality in own)
    return [(variable, own) for variable, own in found if [uses[one] for one in own] == [1, 1]]


def _side(read: AffineReader, variable: Variable, inequality: Semidefinite) -> Side | None:
    import cvxpy as cp

    at_zero, at_one = (
        read.map_of(
            inequality.argument.tree_copy({id(variable): cp.Constant(np.full(variable.shape, u))})
        )
        for u in (0.0, 1.0)
    )
    rate = identity_multiple(at_one.offset - at_zero.offset, at_zero.size)
    return Side(inequality, at_zero, rate) if rate else None
