"""The script behind the figures of docs/theory.md."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from inputs import chain, covariance

import covopt

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(ROOT / "problems" / "experiments.py")


def test_it_draws_every_figure_of_the_page(script, tmp_path, capsys):
    script["main"]([str(tmp_path), "--effort", "0.005"])
    page = (ROOT / "docs" / "theory.md").read_text(encoding="utf-8")
    figures = [figure.name for figure in tmp_path.iterdir()]
    assert len(figures) == page.count("](images/") == 5
    assert all(f"](images/{name})" in page for name in figures)
    assert "| n | 50 | 76 | 139 | 261 | 1213 | 11758 |" in capsys.readouterr().out


def test_its_stacked_formulas_are_the_estimators(script):
    rows, model = chain(40, 4), covopt.structures.correlation(4)
    S = script["scatters"](rows, 20)
    np.testing.assert_allclose(S[1], covariance(rows[20:]))
    expected = covopt.solve(covopt.LeastSquares(model), rows[20:]).estimate
    np.testing.assert_allclose(script["least_squares"](model, S)[1], expected)
