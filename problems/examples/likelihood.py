"""Linear covariance models on six public data sets.

Usage: python problems/examples/likelihood.py DATA_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import covopt
from covopt import Mle, structures


def graph_of(labels, edges):
    """The model with covariances only between the pairs in a text such as "a-b b-c"."""
    adjacency = pd.DataFrame(0, index=labels, columns=labels)
    for first, second in (edge.split("-") for edge in edges.split()):
        adjacency.loc[first, second] = adjacency.loc[second, first] = 1
    return structures.graph(adjacency)


def graph_on_summary(path, n, edges):
    """The file holds means, standard deviations and correlations."""
    summary = pd.read_csv(path, index_col=0)
    pilot = covopt.Pilot(summary.iloc[:, 2:] * np.outer(summary.sd, summary.sd), n=n)
    return Mle(graph_of(pilot.labels, edges)), pilot


def models(folder):
    """Each problem with its data, by name."""
    marks, dental = (pd.read_csv(folder / f"{name}.csv") for name in ("marks", "dental_growth"))
    triangles = "mechanics-vectors mechanics-algebra vectors-algebra "
    triangles += "algebra-analysis algebra-statistics analysis-statistics"
    series = covopt.Pilot(np.loadtxt(folder / "toeplitz3_multimodal.csv", delimiter=","))
    mandibles = pd.read_csv(folder / "bats_mandible.csv", index_col=0).T
    growth = {
        f"dental, {model.name}": (
            Mle(model, groups=dental.Sex, times=[8, 10, 12, 14]),
            dental.filter(like="age"),
        )
        for model in (
            structures.toeplitz(4),
            structures.compound_symmetry(4),
            structures.spherical(4),
        )
    }
    return {
        "diabetes": graph_on_summary(
            folder / "diabetes_n39.csv", 39, "GHb-knowledge GHb-duration knowledge-fatalism"
        ),
        "marks": (Mle(graph_of(marks.columns, triangles)), marks),
        "regressions": graph_on_summary(folder / "sur_multimodal_n8.csv", 8, "X1-Y1 Y1-Y2 Y2-X2"),
        "series": (Mle(structures.toeplitz(3)), series),
        **growth,
        "bats": (Mle(structures.tree(folder / "bats_tree.nwk")), mandibles),
    }


if __name__ == "__main__":
    for name, (problem, data) in models(Path(sys.argv[1])).items():
        print(f"== {name}\n{covopt.solve(problem, data).summary()}\n")
