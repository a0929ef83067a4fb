import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inputs import chain, invalid_correlation

import covopt

CATALOGUE = sorted((Path(__file__).parents[1] / "problems").glob("*.toml"))
FRAME = pd.DataFrame(chain(40, 4), columns=["a", "b, c", "é", "d"])
MATRIX = pd.DataFrame(invalid_correlation(4), index=FRAME.columns, columns=FRAME.columns)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("table.csv", index=False)


def written(name="estimate"):
    return pd.read_csv(f"out/{name}.csv", index_col=0)


def test_list_and_help(cli):
    status, text = cli("list")
    assert status == 0
    for name in covopt.registry.problems:
        assert name in text
        assert cli("solve", name, "--help")[0] == 0
    assert "minimise" in cli("solve", "clime", "--help")[1]


def test_solve_writes_the_result(cli):
    status, text = cli("solve", "clime", "table.csv", "--lam", "0.1", "--out", "out")
    expected = covopt.solve(covopt.Clime(0.1), FRAME)
    assert status == 0
    assert "certified to 1e-06" in text
    pd.testing.assert_frame_equal(written(), expected.to_frame(), rtol=1e-12)
    np.testing.assert_allclose(written("solution"), expected.solution, rtol=1e-12)
    edges = pd.read_csv("out/edges.csv")
    assert list(zip(edges.source, edges.target, strict=True)) == [e[:2] for e in expected.edges()]
    record = json.loads(Path("out/certificate.json").read_text(encoding="utf-8"))
    assert record["certified"]
    assert record["lower_bound"] == pytest.approx(expected.objective)


def test_selecting_and_dropping(cli):
    cli("solve", "clime", "table.csv", "--columns", "d,a", "b, c", "--drop", "a", "--out", "out")
    assert list(written().columns) == ["d", "b, c"]


@pytest.mark.parametrize(
    ("saving", "options"),
    [
        ({}, []),
        ({"index": False, "encoding": "utf-8-sig", "lineterminator": "\r\n"}, []),
        ({"index": False, "sep": ";", "decimal": ","}, ["--separator", ";", "--decimal", ","]),
        ({"index": False, "encoding": "cp1252"}, ["--encoding", "cp1252"]),
        ({"index": False, "header": False}, ["--no-header"]),
    ],
)
def test_tables_as_they_are_saved(cli, saving, options):
    FRAME.to_csv("saved.csv", **saving)
    assert cli("solve", "clime", "saved.csv", *options, "--out", "out")[0] == 0
    np.testing.assert_allclose(written(), covopt.solve(covopt.Clime(), FRAME).estimate, rtol=1e-12)
    if options:
        status, text = cli("solve", "clime", "saved.csv")
        assert status == 2
        assert options[0] in text


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("labels", [FRAME.columns, ["w", "x", "y", "z"]])
def test_matrices_with_and_without_labels(cli, index, header, labels):
    MATRIX.set_axis(labels).set_axis(labels, axis=1).to_csv("m.csv", index=index, header=header)
    assert cli("solve", "nearest-correlation", "m.csv", "--out", "out")[0] == 0
    np.testing.assert_allclose(
        written(), covopt.solve(covopt.NearestCorrelation(), MATRIX).estimate
    )
    assert list(written().columns) == list(labels if index or header else "0123")


def test_parameters_and_structures_from_files(cli):
    FRAME.cov().to_csv("s.csv")
    graph = (MATRIX.abs() > 0.5).astype(int)
    graph.iloc[::-1, ::-1].to_csv("graph.csv")
    options = ["--matrix", "--n", "40", "--structure", "graph", "--adjacency", "graph.csv"]
    assert cli("solve", "mle-delta2s", "s.csv", *options, "--out", "out")[0] == 0
    assert np.array_equal(written() != 0, graph)
    assert cli("solve", "pd-threshold", "table.csv", "--lam", "graph.csv", "--out", "out")[0] == 0
    assert np.array_equal(written() == 0, graph - np.eye(4))


def test_text_columns_are_left_out_with_a_note(cli):
    FRAME.assign(day=pd.date_range("2020", periods=40), id="3_1").to_csv("t.csv", index=False)
    status, text = cli("solve", "clime", "t.csv")
    assert status == 0
    assert "Left out as text: columns day and id" in text


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.astype(object).assign(d=[*FRAME.d[:-1], "n.d."]), "row 41, column 'd': 'n.d.'"),
        (FRAME.assign(share="5%"), "'5%' is not a number"),
        (FRAME.set_index(np.arange(40)).reset_index(), "counts up by one"),
        (FRAME.corr(), "--matrix"),
        (FRAME.mask(FRAME > 2), "--missing drop"),
        (pd.concat([FRAME, FRAME.sum().to_frame().T]), "row 42 holds the totals"),
        (FRAME.iloc[:0], "no rows"),
    ],
)
def test_bad_files(cli, frame, message):
    frame.to_csv("bad.csv", index=False)
    status, text = cli("solve", "clime", "bad.csv", "--out", "out")
    assert status == 2
    assert message in text
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("clime table.csv --time-limit 1e-9", 1, "NOT certified"),
        ("clime absent.csv", 2, "absent.csv"),
        ("climb table.csv", 2, "mean 'clime'"),
        ("clime table.csv --lam big", 2, "lam must be a number"),
        ("clime table.csv --drop e", 2, "no column 'e'"),
        ("clime table.csv --out table.csv", 2, "a file"),
        ("nearest-psd table.csv", 2, "not a square matrix"),
        (
            "mle-delta2s table.csv --structure graph",
            2,
            "Missing in the structure 'graph': adjacency",
        ),
        ("clime twice.csv --lam 0.1", 3, "columns a and again"),
    ],
)
def test_exit_statuses(cli, arguments, status, message):
    FRAME.assign(again=FRAME.a).to_csv("twice.csv", index=False)
    found, text = cli("solve", *arguments.split())
    assert found == status
    assert message in text


def test_an_input_is_never_replaced(cli):
    MATRIX.to_csv("estimate.csv")
    before = Path("estimate.csv").read_bytes()
    assert cli("solve", "nearest-psd", "estimate.csv", "--out", ".")[0] == 2
    assert Path("estimate.csv").read_bytes() == before


def test_labels_stay_text_in_a_spreadsheet(cli):
    FRAME.rename(columns={"a": "=1+1"}).to_csv("t.csv", index=False)
    cli("solve", "clime", "t.csv", "--out", "out")
    assert written().columns[0] == written().index[0] == "'=1+1"
    assert "'=1+1" in set(pd.read_csv("out/edges.csv").source)


@pytest.mark.parametrize("path", CATALOGUE, ids=lambda path: path.stem)
def test_the_catalogue(cli, path):
    status, text = cli("solve", path)
    assert status == 0
    assert "The objective is as expected" in text


@pytest.mark.parametrize(
    ("ending", "status", "message"),
    [
        ("", 0, "40 observations"),
        ("[expected]\nobjective = 1", 4, "NOT as expected"),
        ("[parameters]\nlamb = 1", 2, "Did you mean 'lam'"),
        ("dataset = 'wine'", 2, "exactly one of"),
        ("[paramters]", 2, "Did you mean 'parameters'"),
        ("drop = = 1", 2, "line 4"),
    ],
)
def test_problem_files(cli, ending, status, message):
    Path("jobs").mkdir()
    Path("jobs/job.toml").write_text(f"problem = 'clime'\n[data]\nfile = '../table.csv'\n{ending}")
    found, text = cli("solve", "jobs/job.toml")
    assert found == status
    assert message in text


def test_a_workbook_with_a_mask_in_another_format(cli):
    with pd.ExcelWriter("book.xlsx") as book:
        FRAME.to_excel(book, sheet_name="returns")
        MATRIX.to_excel(book, sheet_name="stressed")
    held = MATRIX.abs() < 0.3
    held.iloc[::-1, ::-1].to_excel("held.xlsx")
    options = ["--sheet", "stressed", "--fixed", "held.xlsx", "--out", "out"]
    assert cli("solve", "nearest-correlation", "book.xlsx", *options)[0] == 0
    expected = covopt.solve(covopt.NearestCorrelation(fixed=held), MATRIX)
    np.testing.assert_allclose(written(), expected.estimate, atol=1e-9)


def test_a_parameter_file_is_never_replaced_even_through_a_link(cli):
    MATRIX.abs().to_csv("lam.csv")
    Path("out").mkdir()
    Path("out/edges.csv").symlink_to(Path("lam.csv").resolve())
    status, text = cli("solve", "pd-threshold", "table.csv", "--lam", "lam.csv", "--out", "out")
    assert status == 2
    assert "would replace the input lam.csv" in text


@pytest.mark.parametrize("column", ["word", 1.0, np.nan], ids=["note", "constant", "missing"])
def test_labels_stay_text_in_a_terminal(cli, column):
    FRAME.assign(**{"\x1b[2J\u202ex": column}).to_csv("t.csv", index=False)
    _, text = cli("solve", "threshold", "t.csv")
    assert r"\x1b[2J\u202ex" in text
    assert "\x1b" not in text
