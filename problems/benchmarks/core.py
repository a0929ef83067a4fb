"""CLIME against HiGHS, and the nearest correlation matrix against one eigendecomposition."""

from collections.abc import Iterator
from functools import partial

import highspy
import numpy as np
from scipy import sparse
from timing import print_table, timed

import covopt
from covopt.core.arrays import Matrix
from covopt.workflows.generators import factor, generators, invalid_correlation


def correlation(table: Matrix) -> Matrix:
    matrix = np.corrcoef(table, rowvar=False)
    np.fill_diagonal(matrix, 1.0)
    return (matrix + matrix.T) / 2


def clime_by_highs(matrix: Matrix, lam: float) -> Matrix:
    """HiGHS at its best: one model with ranged rows, reused for every column, presolve off."""
    p, highs = len(matrix), highspy.Highs()
    for option, value in {"output_flag": False, "presolve": "off", "threads": 1}.items():
        highs.setOptionValue(option, value)
    highs.addVars(2 * p, np.zeros(2 * p), np.full(2 * p, np.inf))
    highs.changeColsCost(2 * p, np.arange(2 * p), np.ones(2 * p))
    rows = sparse.csr_array(np.hstack([matrix, -matrix]))
    bounds = np.full(p, -lam), np.full(p, lam)
    highs.addRows(p, *bounds, rows.nnz, rows.indptr[:-1], rows.indices, rows.data)
    columns = []
    for j in range(p):
        highs.changeRowBounds(j, 1 - lam, 1 + lam)
        highs.run()
        columns.append(np.subtract(*np.reshape(highs.getSolution().col_value, (2, p))))
        highs.changeRowBounds(j, -lam, lam)
    return np.column_stack(columns)


def clime_rows() -> Iterator[tuple[object, ...]]:
    covopt.solve(covopt.Clime(0.1), covopt.Pilot(np.eye(2)))
    for name in ("chain", "random-graph", "factor"):
        for p, n, lam in ((200, 400, 0.1), (500, 1000, 0.1), (500, 250, 0.2)):
            matrix = correlation(generators[name](n, p, seed=1))
            ours, result = timed(partial(covopt.solve, covopt.Clime(lam), covopt.Pilot(matrix)))
            theirs, solution = timed(partial(clime_by_highs, matrix, lam))
            both = result.certificate.certified and result.certify(solution).certified
            yield f"{name}, p = {p}, n = {n}, λ = {lam}", ours, theirs, theirs / ours, both


def repair_rows() -> Iterator[tuple[object, ...]]:
    for p in (500, 1000):
        noise = invalid_correlation(p, seed=1)
        nearly = correlation(factor(2 * p, p, seed=1)) + 0.1 * (noise - np.eye(p))
        for name, matrix in (("uniform", noise), ("factor plus noise", nearly)):
            ours, result = timed(partial(covopt.solve, covopt.NearestCorrelation(), matrix), 5.0)
            eigh, _ = timed(partial(np.linalg.eigh, matrix))
            yield f"{name}, p = {p}", ours, eigh, ours / eigh, result.certificate.certified


if __name__ == "__main__":
    print_table(["CLIME", "covopt, s", "highspy, s", "speed-up", "both certified"], clime_rows())
    print_table(
        ["nearest correlation", "covopt, s", "eigh, s", "ratio", "certified"], repair_rows()
    )
