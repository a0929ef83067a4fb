"""Installing the peers, and timing them. Each returns its seconds and its answer."""

import importlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import highspy
import numpy as np
from scipy import sparse
from timing import timed

HOME = Path(os.environ.get("COVOPT_PEERS", Path(__file__).parent / ".peers"))

_R = {
    "R44": "r-base=4.4 libblas=*=*openblas r-matrix r-ggm r-lavaan r-pcapp r-latentcor",
    "R42": "r-glassofast libblas=*=*openblas",
}
# The same rule as timing.timed.
_SCRIPT = """
A <- matrix(readBin("in", "double", {size}), {rows}, byrow = TRUE)
{setup}
seconds <- c()
while (length(seconds) < 8 && sum(seconds) < 2) {{
  started <- Sys.time(); out <- {call}
  seconds <- c(seconds, as.numeric(Sys.time() - started, units = "secs"))
}}
writeBin(c(median(tail(seconds, max(1, length(seconds) - 1))), as.double({read})), "out")
"""


@cache
def rscript(name):
    program = HOME / name / "bin" / "Rscript"
    if not program.exists():
        create = ["micromamba", "create", "-qy", "-p", HOME / name, "-c", "conda-forge"]
        subprocess.run([*create, *_R[name].split()], check=True)
    return program


def in_r(array, setup, call, read="out", environment="R44"):
    """Time an R expression in `A`, whose value `read` turns into a symmetric matrix."""
    script = _SCRIPT.format(size=array.size, rows=len(array), setup=setup, call=call, read=read)
    with tempfile.TemporaryDirectory() as folder:
        np.ascontiguousarray(array, float).tofile(Path(folder, "in"))
        Path(folder, "run.R").write_text(script)
        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
        command = [rscript(environment), "run.R"]
        subprocess.run(
            command, cwd=folder, env=os.environ | threads, check=True, capture_output=True
        )
        seconds, *_ = numbers = np.fromfile(Path(folder, "out"))
    return float(seconds), numbers[1:].reshape(array.shape[1], -1)


@cache
def huge():
    """pyhuge's compiled core, without the checks and conversions of its Python layer."""
    if not importlib.util.find_spec("pyhuge"):
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "pyhuge"], check=True)
        importlib.invalidate_caches()
    return importlib.import_module("pyhuge._native_core")


def highs_columns(matrix, target, radius, slope=None, skip_own=False):
    """For each column: min ‖w‖₁ subject to |Aw − b| ≤ r + κwⱼ, on one reused model."""
    p, highs = len(matrix), highspy.Highs()
    for option, value in {"output_flag": False, "presolve": "off", "threads": 1}.items():
        highs.setOptionValue(option, value)
    highs.addVars(2 * p, np.zeros(2 * p), np.full(2 * p, np.inf))
    highs.changeColsCost(2 * p, np.arange(2 * p), np.ones(2 * p))
    # Ranged rows will do, unless the bound holds the unknown.
    rows = sparse.csr_array(np.tile(np.hstack([matrix, -matrix]), (1 if slope is None else 2, 1)))
    count, radius = rows.shape[0], np.broadcast_to(radius, matrix.shape)
    highs.addRows(count, *np.zeros((2, count)), rows.nnz, rows.indptr[:-1], rows.indices, rows.data)

    def tilt(j, amount):
        for i, value in enumerate(np.concatenate([matrix[:, j] - amount, matrix[:, j] + amount])):
            highs.changeCoeff(i, j, value)

    columns = []
    for j in range(p):
        lower, upper = target[:, j] - radius[:, j], target[:, j] + radius[:, j]
        own = np.array([j, p + j])
        if skip_own:
            lower[j], upper[j] = -np.inf, np.inf
            highs.changeColsBounds(2, own, np.zeros(2), np.zeros(2))
        if slope is not None:
            lower, upper = (
                np.append(np.full(p, -np.inf), lower),
                np.append(upper, np.full(p, np.inf)),
            )
            highs.changeColBounds(p + j, 0, 0)
            tilt(j, slope)
        highs.changeRowsBounds(count, np.arange(count), lower, upper)
        highs.run()
        columns.append(np.subtract(*np.reshape(highs.getSolution().col_value, (2, p))))
        if skip_own or slope is not None:
            highs.changeColsBounds(2, own, np.zeros(2), np.full(2, np.inf))
        if slope is not None:
            tilt(j, 0.0)
    return np.column_stack(columns)


def contml(newick, table):
    """PHYLIP's branch lengths for a given tree, as a whole process."""
    if not shutil.which("phylip"):
        sys.exit("The tree benchmark needs PHYLIP: apt-get install phylip")
    lines = [f"{leaf:<10}" + " ".join(f"{v:.6f}" for v in row) for leaf, row in enumerate(table.T)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "infile").write_text("\n".join([f"{len(lines)} {len(table)}", *lines, ""]))
        Path(folder, "intree").write_text(newick + "\n")

        def run():
            for name in ("outfile", "outtree"):
                Path(folder, name).unlink(missing_ok=True)
            options = {"cwd": folder, "check": True, "capture_output": True}
            subprocess.run(["phylip", "contml"], input=b"C\nU\n2\n3\nY\n", **options)

        return timed(run)
