"""Reference values on public data, computed with other tools or published."""

import numpy as np
import pandas as pd
import pytest

import covopt
from covopt import structures

SPARSE_PROTEINS = ["--drop", "BAD_N,BCL2_N,pCFOS_N,H3AcK18_N,EGR1_N,H3MeK4_N", "--missing", "drop"]


@pytest.mark.parametrize(
    ("name", "fixed", "distance"),
    [
        ("high02", False, "0.52779046"),
        ("tec03", False, "0.037416673"),
        ("bhwi01", False, "0.15055422"),
        ("mmb13", False, "30.332357"),
        ("fing97", False, "0.049078081"),
        ("usgs13", False, "0.055051059"),
        ("fing97", True, "0.0495158"),
        ("usgs13", True, "0.0636980"),
    ],
)
def test_repair_distances(data_folder, name, fixed, distance):
    def read(stem):
        return np.loadtxt(data_folder / "invalid_corr" / f"{stem}.csv", delimiter=",")

    problem = covopt.NearestCorrelation(0.0, fixed=read(f"{name}_fixed") if fixed else None)
    found = np.linalg.norm(covopt.solve(problem, read(name)).estimate - read(name))
    assert f"{found:.{len(distance.partition('.')[2])}f}" == distance


def graph_of(labels, edges):
    adjacency = pd.DataFrame(0, index=labels, columns=labels)
    for a, b in edges:
        adjacency.loc[a, b] = adjacency.loc[b, a] = 1
    return structures.graph(adjacency)


def summary_pilot(path, n):
    summary = pd.read_csv(path, index_col=0)
    return covopt.Pilot(summary.iloc[:, 2:] * np.outer(summary.sd, summary.sd), n=n)


@pytest.mark.parametrize("solver", ["native", "clarabel", "scs"])
def test_restricted_deviances(data_folder, solver):
    def fit(pilot, edges):
        problem = covopt.MleDelta2S(graph_of(pilot.labels, edges))
        details = covopt.solve(problem, pilot, solver=solver).details
        return details["deviance"], details["boundary_active"]

    diabetes = summary_pilot(data_folder / "diabetes_n39.csv", 39)
    edges = [("GHb", "knowledge"), ("GHb", "duration"), ("knowledge", "fatalism")]
    assert fit(diabetes, edges) == (pytest.approx(0.49255536, abs=1e-8), False)

    marks = covopt.pilots.sample(pd.read_csv(data_folder / "marks.csv"))
    edges = [("algebra", other) for other in marks.labels]
    edges += [("mechanics", "vectors"), ("analysis", "statistics")]
    assert fit(marks, edges) == (pytest.approx(33.00650, abs=1e-5), True)

    regressions = summary_pilot(data_folder / "sur_multimodal_n8.csv", 8)
    edges = [("X1", "Y1"), ("Y1", "Y2"), ("Y2", "X2")]
    assert fit(regressions, edges) == (pytest.approx(64.4482, abs=1e-4), True)


@pytest.mark.parametrize(
    ("problem", "file", "options", "message"),
    [
        ("clime", "sp500_prices.csv", ["--log-returns"], "452 variables"),
        ("aclime", "sp500_prices.csv", ["--log-returns"], "452 variables"),
        ("pd-threshold", "mice_protein.csv", SPARSE_PROTEINS, "71 variables, 1047 observations"),
        (
            "clime",
            "mice_protein.csv",
            [*SPARSE_PROTEINS, "--drop", "pS6_N", "--lam", 0.1],
            "487 of",
        ),
        ("nearest-correlation", "invalid_corr/usgs13.csv", [], "distance 0.0550510"),
    ],
)
def test_from_the_command_line(cli, data_folder, problem, file, options, message):
    status, text = cli("solve", problem, data_folder / file, *options)
    assert status == 0
    assert "solver native" in text
    assert message in text


def test_the_duplicate_protein_is_named(cli, data_folder):
    status, text = cli(
        "solve", "clime", data_folder / "mice_protein.csv", *SPARSE_PROTEINS, "--lam", 0.1
    )
    assert status == 3
    assert "for columns ARC_N and pS6_N" in text
    assert "above 0.5 " in text
