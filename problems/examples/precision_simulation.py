"""Support recovery and loss of every precision estimator at its defaults, as a Markdown table.

Usage: python precision_simulation.py [REPLICATIONS]
"""

import sys

import numpy as np
import scipy

import covopt
from covopt import simulate

ROWS, COLUMNS, RHO = 200, 50, 0.7
ESTIMATORS = {
    "GraphicalLasso": covopt.GraphicalLasso(),
    "AdaptiveGraphicalLasso": covopt.AdaptiveGraphicalLasso(),
    "ReweightedGraphicalLasso": covopt.ReweightedGraphicalLasso(),
    'ReweightedGraphicalLasso(penalty="mcp")': covopt.ReweightedGraphicalLasso(penalty="mcp"),
    "DTrace": covopt.DTrace(),
    "Clime": covopt.Clime(),
    "SymmetricClime": covopt.SymmetricClime(),
    "Aclime": covopt.Aclime(),
    "NeighborhoodLasso": covopt.NeighborhoodLasso(),
    "ReweightedNeighborhoodLasso": covopt.ReweightedNeighborhoodLasso(),
    "Tiger": covopt.Tiger(),
    "ScaledLasso": covopt.ScaledLasso(),
    "DantzigSelector": covopt.DantzigSelector(),
}


def measures(result, truth):
    found = np.count_nonzero(np.diag(result.estimate, 1))
    losses = (simulate.loss(result.estimate, truth, kind) for kind in ("frobenius", "operator"))
    is_definite = np.linalg.eigvalsh(result.estimate)[0] > 0
    return found, result.edge_count - found, *losses, is_definite, result.certificate.certified


def main(replications=20):
    covariance = scipy.linalg.toeplitz(RHO ** np.arange(COLUMNS))
    truth = np.linalg.inv(covariance)
    tables = [simulate.gaussian(covariance, ROWS, seed) for seed in range(int(replications))]
    print("| estimator | true edges | false edges | Frobenius | operator | definite | certified |")
    print("| --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name, problem in ESTIMATORS.items():
        means = np.mean([measures(covopt.solve(problem, table), truth) for table in tables], axis=0)
        print("| `{}` | {:.1f} | {:.1f} | {:.2f} | {:.2f} | {:.0%} | {:.0%} |".format(name, *means))


if __name__ == "__main__":
    main(*sys.argv[1:])
