"""Every estimator and pilot at its defaults, then paths, tuning, reports and readers, by size.

The data are n = 2p rows of a chain, and at least 50; the repairs get an invalid correlation matrix.
A cell has seconds, with a star if the answer is not certified within the time limit.
"""

import argparse
import contextlib
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_table, timed

import covopt
from covopt import cli, structures
from covopt.core.parameters import parameters_of
from covopt.sklearn import CertifiedCovariance
from covopt.workflows.generators import chain, invalid_correlation

TIME_LIMIT = 30.0


def estimator(name, table):
    kind, p = covopt.registry.problems[name], table.shape[1]
    samples = {"structure": structures.toeplitz(p)} if "mle" in name or "squares" in name else {}
    samples |= {"lam": 0.1} if "mle" in name else {}
    fields = {parameter.name for parameter in parameters_of(kind)}
    problem = kind(**{key: value for key, value in samples.items() if key in fields})
    data = invalid_correlation(p, 2) if kind.reads_matrix else table
    return partial(covopt.solve, problem, data, time_limit=TIME_LIMIT)


def pilot(name, table):
    return partial(covopt.registry.pilots[name], table)


def command(suffix, folder, table):
    file, frame = Path(folder, f"data.{suffix}"), pd.DataFrame(table).add_prefix("x")
    if suffix == "npy":
        np.save(file, table)
    else:
        getattr(frame, "to_" + suffix.replace("xlsx", "excel"))(file, index=False)

    def run():
        with contextlib.redirect_stdout(io.StringIO()):
            cli.main(["solve", "graphical-lasso", str(file), "--out", f"{folder}/out"])

    return run


def written(method, file, table):
    return partial(getattr(covopt.solve(covopt.GraphicalLasso(), table), method), file)


def jobs(folder):
    """By name, a function that takes the table and returns the call to time."""
    found = {name: partial(estimator, name) for name in sorted(covopt.registry.problems)}
    found |= {f"pilot {name}": partial(pilot, name) for name in sorted(covopt.registry.pilots)}
    lasso = covopt.GraphicalLasso()
    found["path"] = lambda table: partial(covopt.path, lasso, table)
    for rule in ("ebic", "cv", "stars"):
        found[f"tune {rule}"] = lambda table, rule=rule: partial(covopt.tune, lasso, table, rule)
    found["scikit-learn"] = lambda table: partial(CertifiedCovariance(lasso).fit, table)
    for suffix in ("csv", "parquet", "npy", "xlsx"):
        found[f"command, {suffix}"] = partial(command, suffix, folder)
    found["report"] = partial(written, "report", f"{folder}/report.html")
    found["save"] = partial(written, "save", f"{folder}/result.npz")
    return found


def row(name, job, sizes, n):
    """Once a size takes a tenth of the time limit, the larger ones are left out."""
    cells, seconds = [], 0.0
    for p in sizes:
        if seconds > TIME_LIMIT / 10:
            cells.append("")
            continue
        call = job(chain(n or max(2 * p, 50), p, 2))
        if not cells:
            call()  # compilation
        seconds, answer = timed(call, budget=0.3)
        missed = isinstance(answer, covopt.Result) and not answer.certificate.certified
        cells.append(f"{seconds:.2g}" + "\\*" * missed)
    return name, *cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="Default: all.")
    parser.add_argument("--sizes", nargs="+", type=int, default=[5, 50, 500, 2000])
    parser.add_argument("--rows", type=int, help="In place of 2p.")
    parsed = parser.parse_args()
    warnings.simplefilter("ignore", covopt.UncertifiedWarning)
    with tempfile.TemporaryDirectory() as folder:
        chosen = {n: job for n, job in jobs(folder).items() if n in parsed.jobs or not parsed.jobs}
        print_table(
            ["job", *(f"p = {p}" for p in parsed.sizes)],
            (row(name, job, parsed.sizes, parsed.rows) for name, job in chosen.items()),
        )
