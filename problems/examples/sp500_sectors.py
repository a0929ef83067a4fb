"""ACLIME against robust ACLIME on daily returns: how many of 100 edges lie within a sector.

Usage: python sp500_sectors.py DATA_FOLDER [PICTURE_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import covopt


def main(data, pictures="."):
    returns = np.log(pd.read_csv(Path(data, "sp500_prices.csv"))).diff().dropna()
    sectors = pd.read_csv(Path(data, "sp500_sectors.csv"), index_col="ticker").sector
    raw = covopt.solve(covopt.Aclime(), returns)
    robust = covopt.solve(covopt.Aclime(project=True), covopt.pilots.huber(returns))

    for name, result in {"raw": raw, "robust": robust}.items():
        top = result.network.strongest(100)
        print(f"{name}: {result.edge_count} edges, ", end="")
        print(f"{result.network.share_within(sectors):.0%} within a sector; ", end="")
        print(f"of the top 100, {top.share_within(sectors):.0%}")
    print(covopt.compare_graphs(raw.network.strongest(100), robust.network.strongest(100)))
    covopt.plots.network(robust, sectors).savefig(Path(pictures, "sp500-network.png"), dpi=90)


if __name__ == "__main__":
    main(*sys.argv[1:])
