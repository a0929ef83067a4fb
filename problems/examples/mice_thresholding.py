"""Thresholding the covariance of 71 proteins, before and after winsorising.

Exercise 9.16 (a) and (d) of Fan, Li, Zhang and Zou (2020), on the data of Higuera, Gardiner and
Cios (2015).

Usage: python problems/examples/mice_thresholding.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import covopt
from covopt import pilots

OFTEN_MISSING = ["BAD_N", "BCL2_N", "pCFOS_N", "H3AcK18_N", "EGR1_N", "H3MeK4_N"]


def proteins(folder):
    table = pd.read_csv(folder / "mice_protein.csv").select_dtypes("number")
    return table.drop(columns=OFTEN_MISSING).dropna()


def matrices(table):
    """Each pilot, and what the two rules make of it at 4√(log p / n) on the correlation scale."""
    starts = {"sample": pilots.sample(table), "winsorised": pilots.winsorized(table, clip=2.5)}
    for name, pilot in starts.items():
        yield name, pilot.matrix
        for rule in ("hard", "soft"):
            result = covopt.solve(covopt.Threshold(rule=rule, multiplier=4), pilot)
            yield f"{name}, {rule}", result.estimate


def report(folder):
    """The rows of a Markdown table: zeros, and the least and the largest eigenvalue."""
    for name, matrix in matrices(proteins(folder)):
        least, *_, largest = np.linalg.eigvalsh(matrix).round(5) + 0.0
        yield f"| {name} | {np.count_nonzero(matrix == 0)} | {least:.5f} | {largest:.3f} |"


if __name__ == "__main__":
    print(*report(Path(sys.argv[1])), sep="\n")
