"""Fits on public data at default settings, against values published or computed with R."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import covopt

EXAMPLE = Path(__file__).parents[1] / "problems" / "examples" / "likelihood.py"


@pytest.fixture(scope="module")
def fits(data_folder):
    models = runpy.run_path(EXAMPLE)["models"](data_folder)
    return {name: covopt.solve(*model) for name, model in models.items()}


def test_diabetes_is_proved_global(fits):
    result = fits["diabetes"]
    assert result.details["deviance"] == pytest.approx(0.49255536, abs=1e-8)
    assert (result.details["degrees_of_freedom"], result.certificate.scope) == (3, "global")


def test_marks_lie_outside_the_convex_region(fits):
    assert fits["marks"].details["deviance"] == pytest.approx(31.940183, abs=1e-6)
    assert np.linalg.eigvalsh(2 * fits["marks"].pilot.matrix - fits["marks"].estimate)[0] < 0


def test_both_modes_of_the_regressions(fits):
    result = fits["regressions"]
    deviances = [optimum["deviance"] for optimum in result.details["optima"]]
    assert deviances == pytest.approx([18.24565, 19.88446], abs=1e-5)
    assert result.details["deviance"] == pytest.approx(18.24565, abs=1e-5)
    assert result.certificate.scope == "local"
    assert "more starts may find" in " ".join(result.notes)
    restricted = covopt.solve(covopt.MleDelta2S(result.problem.structure), result.pilot)
    assert restricted.details["deviance"] == pytest.approx(64.4482, abs=1e-4)


def test_both_modes_of_the_series(fits):
    result = fits["series"]
    shift = np.linalg.slogdet(result.pilot.matrix)[1] + 3
    assert -result.objective - shift == pytest.approx(-5.346601549, abs=1e-9)
    assert result.estimate[0] == pytest.approx([2.527832, -0.215929, -1.452286], abs=1e-6)
    assert -result.details["optima"][1]["objective"] - shift == pytest.approx(-5.421751, abs=1e-6)
    assert result.certificate.scope == "local"


def test_dental_growth(fits):
    misfits = {"toeplitz": 424.64306, "compound-symmetry": 428.63906, "spherical": 478.24176}
    for name, misfit in misfits.items():
        assert -2 * fits[f"dental, {name}"].details["log_likelihood"] == pytest.approx(
            misfit, abs=1e-5
        )
    table = fits["dental, toeplitz"].details["parameter_table"].to_frame()
    assert table.estimate.tolist() == pytest.approx(
        [4.943765, 3.050567, 3.405256, 2.342048], abs=1e-4
    )
    assert table.standard_error.tolist() == pytest.approx(
        [0.9839, 0.9783, 0.9780, 1.0308], abs=1e-4
    )
    test = covopt.likelihood_ratio_test(fits["dental, compound-symmetry"], fits["dental, toeplitz"])
    assert (test.statistic, test.degrees_of_freedom) == (pytest.approx(3.996, abs=2e-5), 2)


def test_dental_growth_from_the_command_line(data_folder, cli):
    options = ["--structure", "toeplitz", "--groups", "Sex", "--times", "8,10,12,14"]
    file = data_folder / "dental_growth.csv"
    status, text = cli("solve", "mle", file, "--drop", "Subject", *options)
    assert status == 0
    assert "log likelihood -212.32153" in text
    assert "conditional on the mean fitted by GLS" in text


def test_the_bat_tree_meets_the_optimality_conditions(fits, data_folder, cli, tmp_path):
    from Bio import Phylo

    files = [data_folder / "bats_mandible.csv", "--newick", data_folder / "bats_tree.nwk"]
    options = ["--transpose", "--structure", "tree", "--starts", 1, "--out", tmp_path]
    assert cli("solve", "mle", *files, *options)[0] == 0
    result, estimate = fits["bats"], pd.read_csv(tmp_path / "estimate.csv", index_col=0)
    assert result.objective <= result.certify(estimate).objective + 1e-9
    K, total = np.linalg.inv(estimate), 0
    for clade in Phylo.read(tmp_path / "tree.nwk", "newick").find_clades():
        below = estimate.columns.isin([leaf.name for leaf in clade.get_terminals()]) * 1.0
        slope = 1 - below @ K @ result.pilot.matrix @ K @ below / (below @ K @ below)
        assert clade.branch_length >= 0
        assert (abs(slope) if clade.branch_length else -slope) < 1e-6
        total += clade.branch_length * np.outer(below, below)
    np.testing.assert_allclose(total, estimate)
