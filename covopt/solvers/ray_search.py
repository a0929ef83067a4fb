"""Asking Clarabel for a ray of a standard form. What it returns is a guess, to be checked."""

from typing import Any

import numpy as np
import scipy

from covopt._utils.arrays import Vector
from covopt.modeling.cones import (
    ExponentialCone,
    NonnegativeCone,
    PowerCone,
    SecondOrderCone,
    ZeroCone,
    smat,
)
from covopt.modeling.standard_form import Block, StandardForm


def descent_guess(form: StandardForm, seconds: float) -> Vector:
    """A direction in which the objective may fall without end."""
    return np.array(_solved(form.P, form.q, form.G, form.h, form, seconds).x)


def _solved(P: Any, q: Vector, G: Any, h: Vector, form: StandardForm, seconds: float) -> Any:
    import clarabel

    settings = clarabel.DefaultSettings()
    settings.verbose, settings.time_limit = False, max(seconds, 1e-3)
    settings.tol_infeas_rel = 1e-13
    cones = [cone for block in form.blocks for cone in _cones(block, block.of(h))]
    matrices = scipy.sparse.triu(P, format="csc"), scipy.sparse.csc_array(-G)
    return clarabel.DefaultSolver(matrices[0], q, matrices[1], h, cones, settings).solve()


def _cones(block: Block, rows: Any) -> list[Any]:
    import clarabel

    cone = block.cone
    if isinstance(cone, ZeroCone):
        return [clarabel.ZeroConeT(rows.size)]
    if isinstance(cone, NonnegativeCone):
        return [clarabel.NonnegativeConeT(rows.size)]
    if isinstance(cone, SecondOrderCone):
        return [clarabel.SecondOrderConeT(len(row)) for row in rows]
    if isinstance(cone, ExponentialCone):
        return [clarabel.ExponentialConeT() for _ in rows]
    if isinstance(cone, PowerCone):
        return [clarabel.GenPowerConeT(alpha, 1) for alpha in cone.alpha]
    return [clarabel.PSDTriangleConeT(len(matrix)) for matrix in smat(rows)]
