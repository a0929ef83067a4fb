"""What surrounds the algorithms: start-up, small problems, paths and threads."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

from timing import print_table, timed

import covopt
from covopt import pilots
from covopt.core.solver import Budget
from covopt.solvers.dispatch import NativeSolver
from covopt.workflows.generators import chain, factor, invalid_correlation

FIRST_CALL = "import covopt; from covopt.workflows.generators import chain; covopt.{}"


def process(*arguments, runs=7, **environment):
    def once():
        started = time.perf_counter()
        command = [sys.executable, *arguments]
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(runs))


def start_up():
    base = process("-c", "import numpy, scipy.linalg")
    against = "over `import numpy, scipy.linalg`"
    yield f"`import covopt`, {against}", process("-c", "import covopt") / base, "≤ 2"
    yield f"`covopt --help`, {against}", process("-m", "covopt", "--help") / base, "≤ 2"
    for name in ("Clime", "GraphicalLasso", "Tiger", "kendall", "latent", "huber"):
        call = "pilots.{}(chain(50, 5))" if name.islower() else "solve(covopt.{}(), chain(50, 5))"
        with tempfile.TemporaryDirectory() as cache:
            run = partial(process, "-c", FIRST_CALL.format(call.format(name)), runs=1)
            yield f"first `{name}`, with compilation, s", run(NUMBA_CACHE_DIR=cache), "< 10"


def small_problems():
    sample, invalid = pilots.sample(chain(50, 10)), covopt.Pilot(invalid_correlation(10))
    for problem in (covopt.Clime(), covopt.GraphicalLasso(), covopt.NearestCorrelation()):
        pilot = invalid if problem.reads_matrix else sample
        algorithm = partial(NativeSolver().solve, problem, problem.prepare(pilot), Budget(1e-6))
        around = timed(partial(covopt.solve, problem, pilot))[0] - timed(algorithm)[0]
        yield f"{problem.name} at p = 10, outside the algorithm, ms", 1e3 * around, "< 1"


def paths():
    pilot = pilots.sample(factor(600, 300))
    for kind in (covopt.GraphicalLasso, covopt.NeighborhoodLasso, covopt.Clime):
        values = covopt.path(kind(), pilot).values
        warm = timed(partial(covopt.path, kind(), pilot, values))[0]
        cold = [timed(partial(covopt.solve, kind(lam), pilot), 0.3)[0] for lam in values]
        yield f"path of {kind().name}, over its 20 cold fits", warm / sum(cold), "≤ 0.5"
    yield "path of clime, over its last fit", warm / cold[-1], "≤ 3"


def threads():
    table = factor(2000, 1000)
    solve = partial(covopt.solve, data=pilots.sample(table))
    for name, call in {
        "clime": partial(solve, covopt.Clime()),
        "tiger": partial(solve, covopt.Tiger()),
        "kendall": partial(pilots.kendall, table),
        "huber": partial(pilots.huber, table),
    }.items():
        yield f"{name}, speed-up on two threads", timed(call)[0] / timed(call, 2, 2)[0], "≥ 1.7"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start_up, small_problems, paths, threads)}
    rows = (row for name in sys.argv[1:] or parts for row in parts[name]())
    print_table(["measure", "value", "target"], rows)
