"""The scripts behind the figures in docs/networks.md and docs/precision.md."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(capsys):
    def printed(script, *arguments):
        runpy.run_path(str(ROOT / "problems" / "examples" / f"{script}.py"))["main"](*arguments)
        return capsys.readouterr().out

    return printed


def test_mice(run, data_folder, tmp_path):
    text = run("mice_network", data_folder, tmp_path)
    assert "ARC_N = pS6_N" in text
    assert "487 of 2415 pairs" in text
    assert (tmp_path / "mice-network.png").exists()


def test_isoprenoid(run, data_folder, tmp_path):
    default, tuned, first, second, *_ = run("isoprenoid_network", data_folder, tmp_path).split("\n")
    assert "117 edges" in default
    assert "lam 0.427, 44 edges" in tuned
    assert "AACT1 - MECPS" in first
    assert "HMGR2 - MECPS" in second


def test_robust_edges_keep_to_their_sectors(run, data_folder, tmp_path):
    # A third of the stocks, which keeps the test short.
    prices = pd.read_csv(data_folder / "sp500_prices.csv").iloc[:, ::3]
    prices.to_csv(tmp_path / "sp500_prices.csv", index=False)
    pd.read_csv(data_folder / "sp500_sectors.csv").to_csv(tmp_path / "sp500_sectors.csv")
    lines = run("sp500_sectors", tmp_path, tmp_path).split("\n")
    raw, robust = (int(line.split()[-1].rstrip("%")) for line in lines[:2])
    assert robust > raw


def test_one_replication_is_near_the_simulation_table(run):
    manual = (ROOT / "docs" / "precision.md").read_text(encoding="utf-8")
    rows = [line.split(" | ") for line in run("precision_simulation", 1).splitlines()[2:]]
    assert len(rows) == 13
    for name, found, _, frobenius, *_ in rows:
        documented = next(
            line for line in manual.split("\n") if line.startswith(f"{name} | {found}")
        )
        assert float(frobenius) == pytest.approx(float(documented.split(" | ")[3]), rel=0.2)
