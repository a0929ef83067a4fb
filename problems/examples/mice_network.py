"""The protein network of the mice data by CLIME: exercise 9.16 (b) and (c) of Fan et al. (2020).

Usage: python mice_network.py DATA_FOLDER [PICTURE_FOLDER]
"""

import sys
from pathlib import Path

import pandas as pd

import covopt

MOSTLY_MISSING = ["BAD_N", "BCL2_N", "pCFOS_N", "H3AcK18_N", "EGR1_N", "H3MeK4_N"]


def main(data, pictures="."):
    table = pd.read_csv(Path(data, "mice_protein.csv")).select_dtypes("number")
    proteins = table.drop(columns=MOSTLY_MISSING).dropna()
    try:
        covopt.solve(covopt.Clime(lam=0.1), proteins)
    except covopt.NoSolutionError as error:
        print(error)

    result = covopt.solve(covopt.Clime(lam=0.1), proteins.drop(columns="pS6_N"))
    print(result.summary())
    print(result.network.to_frame().head(5).round(2))
    covopt.plots.network(result).savefig(Path(pictures, "mice-network.png"), dpi=80)
    covopt.plots.heatmap(result).savefig(Path(pictures, "mice-heatmap.png"), dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
