import subprocess
import sys
from io import BytesIO
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from inputs import chain, factor, invalid_correlation
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import covopt
from covopt import plots

AWKWARD = ["$\\frac{$", "_hidden", "a$b$", "<b>&", "line\nbreak", "x" * 60]
TABLE = pd.DataFrame(chain(100, 6) * [1, -1, 1, 1, 10, 1], columns=AWKWARD)


def rendered(figure):
    FigureCanvasAgg(figure).draw()
    return figure.axes[0]


@pytest.mark.parametrize(
    ("p", "prefix", "given_axes"), [(71, "protein_", False), (452, "W", False), (40, "gene", True)]
)
def test_labels_neither_overlap_nor_leave_the_figure(p, prefix, given_axes):
    table = pd.DataFrame(factor(300, p)).add_prefix(prefix)
    table.iloc[:, :5] = np.random.default_rng(1).standard_normal((300, 5))
    ax = Figure(figsize=(5, 4)).add_subplot() if given_axes else None
    figure = plots.network(covopt.solve(covopt.Tiger(0.25), table), np.arange(p) % 10, ax=ax)
    texts = rendered(figure).texts
    assert [text.get_text() for text in texts] == list(table.columns)
    boxes = [text.get_bbox_patch().get_window_extent() for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert len({to_hex(text.get_bbox_patch().get_facecolor()) for text in texts}) == 10


def test_each_edge_joins_its_labels_in_the_colour_of_its_sign():
    result = covopt.solve(covopt.GraphicalLasso(0.1), TABLE)
    ax = rendered(plots.network(result, edges=5))
    at = {tuple(np.round(t.get_position(), 6)): n for t, n in zip(ax.texts, AWKWARD, strict=True)}
    lines = ax.collections[0]
    drawn = {
        (*(at[tuple(end)] for end in arc[[0, -1]].round(6)), to_hex(colour) == "#d55e00")
        for arc, colour in zip(lines.get_segments(), lines.get_colors(), strict=True)
    }
    assert drawn == {(edge.source, edge.target, edge.strength > 0) for edge in result.edges()[:5]}
    assert f"the strongest 5 of {result.edge_count} edges" in ax.get_title()


def test_labels_stay_text():
    result = covopt.solve(covopt.GraphicalLasso(0.1), TABLE)
    ax = rendered(plots.network(result, ["$\\frac{$", "_g"] * 3))
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == ["$\\frac{$", "_g"]
    for texts in (ax.texts, rendered(plots.heatmap(result)).get_xticklabels()):
        assert [text.get_text() for text in texts][:5] == [*AWKWARD[:4], "line\\nbreak"]
        assert not any(text.get_parse_math() for text in texts)


def test_heatmap_and_spectrum_show_the_estimate():
    result = covopt.solve(covopt.GraphicalLasso(0.1), TABLE)
    W, deviations = result.estimate, TABLE.std(ddof=0).to_numpy()
    expected = -W / np.sqrt(np.outer(W.diagonal(), W.diagonal())) + np.eye(6)
    shown = rendered(plots.heatmap(result)).images[0].get_array()
    np.testing.assert_allclose(shown.filled(0), expected, atol=1e-12)
    pilot, estimate = (line.get_ydata() for line in rendered(plots.spectrum(result)).lines)
    np.testing.assert_allclose(pilot, 1 / np.linalg.eigvalsh(TABLE.corr()))
    unit_free = W * np.outer(deviations, deviations)
    np.testing.assert_allclose(estimate[::-1], np.linalg.eigvalsh(unit_free))


def test_path_and_tuning_show_their_numbers():
    path = covopt.path(covopt.GraphicalLasso(), TABLE, size=5)
    ax = rendered(plots.path(path))
    ends = {line.get_ydata()[-1] for line in ax.lines}
    assert ends >= {edge.strength for edge in path[-1].edges()}
    assert ax.xaxis_inverted()

    tuning = covopt.tune(covopt.Clime(), chain(12, 20), values=[0.9, 0.8, 0.7, 0.01], folds=3)
    curve, chosen, failed = rendered(plots.tuning(tuning)).lines
    np.testing.assert_equal(curve.get_ydata(), tuning.scores)
    assert list(chosen.get_xdata()) == [tuning.value]
    assert 0.01 in failed.get_xdata()


@pytest.mark.parametrize(
    ("problem", "data"),
    [
        (covopt.GraphicalLasso(0.1), chain(20, 1)),
        (covopt.Clime(1.5), chain(20, 3)),
        (covopt.GraphicalLasso(0.1), chain(5, 8)),
        (covopt.NearestCorrelation(), invalid_correlation(5)),
        (covopt.NearestPsd(), np.diag([3.0, 0.0, 1.0])),
    ],
    ids=["one variable", "zero matrix", "singular pilot", "indefinite pilot", "zero variance"],
)
def test_degenerate_results_draw_on_given_axes(problem, data):
    result, figure = covopt.solve(problem, data), Figure()
    pictures = (plots.network, plots.heatmap, plots.spectrum)
    for plot, ax in zip(pictures, figure.subplots(1, 3), strict=True):
        assert plot(result, ax=ax) is figure
        assert ax.get_title()
    figure.savefig(BytesIO(), format="svg")


def test_bandwidths_run_upward():
    tuning = covopt.tune(covopt.Banding(), chain(60, 6))
    assert not rendered(plots.tuning(tuning)).xaxis_inverted()


@pytest.mark.parametrize("name", plots.__all__)
def test_a_bare_matrix_is_refused(name):
    with pytest.raises(covopt.InputError, match="not ndarray"):
        getattr(plots, name)(np.eye(3))


def test_matplotlib_is_loaded_late_and_pyplot_never():
    script = (
        "import sys, numpy, covopt; assert 'matplotlib' not in sys.modules;"
        "covopt.plots.network(covopt.Network(numpy.eye(2) + 1, 'ab', 'precision'));"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
