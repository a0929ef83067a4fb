import numpy as np
import pandas as pd
import pytest

import covopt
from covopt.core.network import Network
from covopt.workflows.tuning.stability import compare_graphs

MATRIX = np.array([[4.0, -1, 0, 0.2], [-1, 1, 0.6, 0], [0, 0.6, 9, 0], [0.2, 0, 0, 1]])
NETWORK = Network(MATRIX, tuple("abcd"), "precision")
GROUPS = {"a": "x", "b": "x", "c": "y", "d": "y"}


def test_edge_table():
    table = NETWORK.to_frame()
    assert list(table.columns) == ["source", "target", "precision", "partial_correlation"]
    assert (table.source + table.target).tolist() == ["ab", "bc", "ad"]
    assert table.partial_correlation.tolist() == pytest.approx([0.5, -0.2, -0.1])
    assert NETWORK.strongest(0).to_frame().shape == (0, 4)


def test_partial_correlation_is_that_of_the_residuals():
    table = np.random.default_rng(0).standard_normal((50, 4)) @ MATRIX
    others = np.column_stack([np.ones(50), table[:, 2:]])
    residuals = table[:, :2] - others @ np.linalg.lstsq(others, table[:, :2])[0]
    strengths = covopt.solve(covopt.Clime(0), table).network.to_sparse()
    assert strengths[1, 0] == pytest.approx(np.corrcoef(residuals.T)[0, 1])


def test_sparse_and_networkx():
    assert NETWORK.to_sparse().nnz == 6
    graph = NETWORK.strongest(2).to_networkx(GROUPS)
    assert dict(graph.nodes(data="group")) == GROUPS
    assert graph.number_of_edges() == 2
    expected = {"weight": 0.2, "precision": 0.6, "partial_correlation": -0.2}
    assert graph["c"]["b"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "groups", [GROUPS, list("xxyy"), pd.Series(GROUPS)[::-1], pd.Series(list("xxyy"))]
)
def test_group_counts(groups):
    expected = {"x": {"x": 1, "y": 2}, "y": {"x": 2, "y": 0}}
    assert NETWORK.group_counts(groups).to_dict() == expected
    assert NETWORK.share_within(groups) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": 1, "b": 1, "c": np.nan}, "columns c and d"),
        (["x"], "for 1 variables"),
        (pd.DataFrame({"group": GROUPS}), "mapping"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(covopt.InputError, match=message):
        NETWORK.group_counts(groups)


def test_comparison_matches_by_label():
    other = MATRIX.copy()
    other[[0, 1, 0, 3, 2, 3], [1, 0, 3, 0, 3, 2]] = [1, 1, 0, 0, 0.9, 0.9]
    comparison = compare_graphs(NETWORK, Network(other[::-1, ::-1], tuple("dcba"), "precision"))
    table = comparison.to_frame()
    assert (table.source + table.target).tolist() == ["ab", "cd", "ad", "bc"]
    assert table.found_in.tolist() == ["both", "second", "first", "both"]
    assert (comparison.shared.edge_count, comparison.sign_changes) == (2, 1)
    assert comparison.jaccard == 0.5
    with pytest.raises(covopt.InputError, match="lacks"):
        compare_graphs(NETWORK, Network(MATRIX, tuple("abce"), "precision"))
