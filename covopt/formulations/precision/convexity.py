"""Quadratic losses, which are convex only in a semidefinite pilot."""

from dataclasses import replace

import numpy as np

from covopt._utils.arrays import Matrix, is_positive_definite, largest, shortfall
from covopt.core.instance import Instance
from covopt.formulations.precision.infeasible import SINGULAR


def made_semidefinite(base: Instance) -> Instance:
    """The instance; if it is indefinite, with its correlations' eigenvalues raised, and a note."""
    if is_positive_definite(base.matrix, SINGULAR * base.matrix.diagonal()):
        return base
    floor = 1 / (base.pilot.n or 100)
    scale = _scale(base.matrix)
    correlations = base.matrix / scale
    raised = correlations + shortfall(correlations, floor)
    raised /= _scale(raised)
    note = (
        f"The pilot is indefinite, which this loss does not allow. Its eigenvalues were raised to "
        f"{floor:.3g} on the correlation scale and its variances restored; correlations moved by "
        f"up to {largest(raised - correlations):.3g}. The certificate is for the repaired pilot."
    )
    return replace(base, matrix=raised * scale, notes=(*base.notes, note))


def _scale(matrix: Matrix) -> Matrix:
    root = np.sqrt(matrix.diagonal())
    return np.outer(root, root)


def square_root(matrix: Matrix) -> Matrix:
    """An F with FᵀF equal to the semidefinite matrix, and a row for each positive eigenvalue."""
    values, vectors = np.linalg.eigh(matrix)
    positive = values > 1e-14 * values[-1]
    root: Matrix = vectors[:, positive] * np.sqrt(values[positive])
    return root.T
