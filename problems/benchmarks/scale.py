"""The largest problems: seconds and peak memory, each in a process of its own.

Memory is counted in p × p arrays of float64, beyond the input. That is a covariance matrix, which
takes three more than a correlation matrix. The last row needs bccd16 in the folder COVOPT_DATA.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import scipy
from timing import print_table, timed

import covopt
from covopt.comparison.memory import watch_memory
from covopt.workflows.generators import invalid_correlation

ROWS = 2000


def chain_covariance(p):
    noise = np.random.default_rng(0).standard_normal((ROWS, p + 50))
    matrix = np.cov(scipy.signal.lfilter([1], [1, -0.7], noise)[:, 50:], rowvar=False)
    return (matrix + matrix.T) / 2


def bccd16(folder):
    read = partial(np.loadtxt, delimiter=",")
    groups = read(folder / "bccd16_group_of_row.csv", dtype=int)
    matrix = read(folder / "bccd16_group_table.csv")[np.ix_(groups, groups)]
    np.fill_diagonal(matrix, 1.0)
    return matrix


def write(make, file):
    np.save(file, make())


def measure(problem, file):
    small = invalid_correlation(200) if problem.reads_matrix else chain_covariance(200)
    covopt.solve(problem, covopt.Pilot(small, ROWS))
    growth = watch_memory()
    pilot = covopt.Pilot(np.load(file), ROWS)
    seconds, result = timed(lambda: covopt.solve(problem, pilot), budget=1e-9)
    arrays = growth() / pilot.matrix.nbytes - 1
    return problem.name, pilot.p, seconds, arrays, "yes" if result.certificate.certified else "no"


def apart(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows(p, file):
    apart(write, partial(chain_covariance, p), file)
    for problem in (covopt.Clime(0.15), covopt.GraphicalLasso(0.15), covopt.Tiger()):
        yield apart(measure, problem, file)
    if folder := os.environ.get("COVOPT_DATA"):
        apart(write, partial(bccd16, Path(folder, "invalid_corr")), file)
        yield apart(measure, covopt.NearestCorrelation(), file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("p", nargs="?", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as scratch:
        header = ["problem", "p", "seconds", "peak, in p × p arrays", "certified"]
        print_table(header, rows(parser.parse_args().p, Path(scratch, "matrix.npy")))
