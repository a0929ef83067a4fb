"""How many rows it takes for the likelihood's convex region to hold the true covariance."""

import argparse
from collections.abc import Sequence

from covopt import theory
from covopt._utils.phrases import counted
from covopt.cli.status import Status


def run(arguments: Sequence[str]) -> Status:
    parser = argparse.ArgumentParser(prog="covopt sample-size", description=__doc__)
    parser.add_argument("p", type=int, metavar="P", help="The number of variables.")
    parser.add_argument("--probability", type=float, default=0.95, help="Default: 0.95.")
    parsed = parser.parse_args(arguments)
    n = theory.sample_size(parsed.p, parsed.probability)
    print(
        f"n = {n} rows for {counted(parsed.p, 'variable')}: the true covariance then lies in "
        f"0 ≺ Σ ⪯ 2S with probability {theory.delta2s_probability(n, parsed.p):.4f} "
        "(Gaussian data, Tracy-Widom approximation)."
    )
    return Status.OK
