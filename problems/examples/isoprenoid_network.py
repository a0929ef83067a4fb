"""The TIGER graph of 39 isoprenoid genes, at the default penalty and tuned to 44 edges.

Usage: python isoprenoid_network.py DATA_FOLDER [PICTURE_FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd

import covopt


def main(data, pictures="."):
    genes = pd.read_csv(Path(data, "isoprenoid.csv"))
    pathways = pd.read_csv(Path(data, "isoprenoid_pathways.csv"), index_col="gene").pathway
    default = covopt.solve(covopt.Tiger(), genes)
    tuned = covopt.tune(covopt.Tiger(), genes, "edges", edges=44).result

    for name, result in {"default": default, "tuned": tuned}.items():
        within = result.network.share_within(pathways)
        print(f"{name}: lam {result.problem.lam:.3f}, {result.edge_count} edges, ", end="")
        print(f"{within:.0%} within a pathway")
        figure = covopt.plots.network(result, pathways)
        figure.savefig(Path(pictures, f"isoprenoid-{name}.png"), dpi=80)

    for source, target, _, strength in tuned.edges():
        if {pathways[source], pathways[target]} == {"MVA_cytoplasm", "MEP_chloroplast"}:
            print(f"between MVA and MEP: {source} - {target} {strength:+.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
