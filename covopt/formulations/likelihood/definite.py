"""Whether a sample covariance matrix is positive definite, as Δ2S and the deviance need."""

import numpy as np

from covopt._utils.arrays import Matrix, is_positive_definite, rounding_level
from covopt._utils.errors import NoSolutionError
from covopt._utils.phrases import columns_named
from covopt.core.pilot import Pilot


def noise_floor(matrix: Matrix) -> float:
    """The size below which an eigenvalue of a well-scaled matrix counts as zero."""
    return 100 * rounding_level(matrix)


def is_definite(matrix: Matrix) -> bool:
    return is_positive_definite(matrix, -noise_floor(matrix))


def require_definite(matrix: Matrix, pilot: Pilot) -> None:
    """`matrix` is the well-scaled pilot."""
    if is_definite(matrix):
        return
    values, vectors = np.linalg.eigh(matrix)
    null = values <= max(noise_floor(matrix), values[0])
    involved = np.linalg.norm(vectors[:, null], axis=1) > 1e-6
    columns = [pilot.labels[j] for j in np.flatnonzero(involved)]
    raise NoSolutionError(
        f"The pilot is not positive definite ({np.count_nonzero(~null)} of {pilot.p} "
        "eigenvalues are positive), so no Σ satisfies 0 ≺ Σ ⪯ 2S. It needs more rows than "
        f"columns, and no column that others determine. Involved: {columns_named(columns)}.",
        columns=columns,
    )
