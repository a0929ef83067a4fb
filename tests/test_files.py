"""Every way of saving a file gives the clean file's numbers, or names the cause and the option."""

import csv
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from inputs import chain, invalid_correlation

import covopt
from covopt import InputError, structures
from covopt.cli import main
from covopt.core.table import as_table
from covopt.io import outputs
from covopt.io.cells import Dialect, read_cells
from covopt.io.sources import DataOptions, from_file
from covopt.io.tables import array_from

LABELS = ("a", "b, c", "é", "NA")
FRAME = pd.DataFrame(chain(12, 4).round(6), columns=list(LABELS))
MATRIX = pd.DataFrame(invalid_correlation(4).round(6), list(LABELS), list(LABELS))
LOWER = np.tril(np.ones((4, 4), bool))
DAYS = pd.bdate_range("2024-01-25", periods=12)
CLEAN = FRAME.to_csv(index=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(content, name="file.csv", encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return Path(name)


def read(path, **options):
    return from_file(Path(path), DataOptions(**options))


def assert_is(table, frame, labelled=True):
    table = as_table(table)
    np.testing.assert_array_equal(table.values, frame)
    assert table.labels == (tuple(frame.columns) if labelled else tuple(range(frame.shape[1])))


def with_first(name, column):
    return pd.concat([pd.Series(column, name=name), FRAME], axis=1).to_csv(index=False)


SPELLINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,,\n"),
    "spaces": lambda text: text.replace(",", ", ").replace("b,  c", "b, c").replace("\n", " \n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "typographic minus": lambda text: text.replace("-", "−"),
    "separate accents": lambda text: unicodedata.normalize("NFD", text),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_need_no_option(spelling):
    assert_is(read(saved(SPELLINGS[spelling](CLEAN))), FRAME)
    assert_is(read(saved(SPELLINGS[spelling](MATRIX.to_csv())), matrix=True), MATRIX)


@pytest.mark.parametrize("frame", [FRAME, MATRIX], ids=["table", "matrix"])
@pytest.mark.parametrize(
    ("saving", "above", "options", "advice"),
    [
        ({"sep": ";"}, "", {"separator": ";"}, "--separator ';'"),
        ({"sep": ";", "decimal": ","}, "", {"separator": ";", "decimal": ","}, "--decimal ,"),
        ({"sep": ";", "quoting": csv.QUOTE_ALL}, "", {"separator": ";"}, "--separator"),
        ({"decimal": ","}, "", {"decimal": ","}, "--decimal"),
        ({"sep": "\t"}, "", {"separator": "tab"}, "--separator tab"),
        ({"sep": " "}, "", {"separator": "space"}, "--separator"),
        ({}, "Survey\n\n", {"skip_rows": 2}, "--skip-rows 2"),
        ({}, "Survey,,,\n", {"skip_rows": 1}, "--skip-rows 1"),
        ({}, "Survey\nYear,2024\n", {"skip_rows": 2}, "--skip-rows 2"),
        ({}, "", {"encoding": "cp1252"}, "--encoding"),
        ({}, "", {"encoding": "utf-16"}, "--encoding"),
    ],
)
def test_the_error_names_the_option_that_reads_the_file(frame, saving, above, options, advice):
    matrix = frame is MATRIX
    text = above + frame.to_csv(index=matrix, **saving)
    path = saved(text, encoding=options.get("encoding", "utf-8"))
    with pytest.raises(InputError, match=advice):
        read(path, matrix=matrix)
    assert_is(read(path, matrix=matrix, **options), frame)


FORMATS = {
    "tsv": lambda frame, path, index: frame.to_csv(path, sep="\t", index=index),
    "xlsx": lambda frame, path, index: frame.to_excel(path, index=index, startrow=1, startcol=2),
    "parquet": lambda frame, path, index: frame.to_parquet(path, index=index),
    "npy": lambda frame, path, index: np.save(path, frame.to_numpy()),
}


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("suffix", FORMATS)
def test_formats(suffix, index):
    path, labelled = Path(f"file.{suffix}"), suffix != "npy"
    FORMATS[suffix](FRAME.set_axis(DAYS), path, index)
    assert_is(read(path.replace(path.with_suffix(f".{suffix.upper()}"))), FRAME, labelled)
    FORMATS[suffix](MATRIX, path, index)
    assert_is(read(path, matrix=True), MATRIX, labelled)
    FORMATS[suffix](MATRIX > 0, path, index)
    assert_is(array_from(read_cells(path, Dialect())), MATRIX > 0, labelled)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "npy"])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
def test_a_damaged_file_is_named(suffix, share):
    path = Path(f"file.{suffix}")
    FORMATS[suffix](FRAME, path, False)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=path.name):
        read(path)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_an_array_is_never_unpickled():
    np.save("file.npy", np.array([Trap()]))
    with pytest.raises(InputError, match="plain array"):
        read("file.npy")
    assert not Path("unpickled").exists()


def test_sheets():
    with pd.ExcelWriter("book.xlsx") as book:
        MATRIX.to_excel(book, sheet_name="matrix")
        FRAME.to_excel(book, sheet_name="2024", index=False)
    with pytest.raises(InputError, match=r"sheets matrix and 2024.*--sheet"):
        read("book.xlsx")
    with pytest.raises(InputError, match="Did you mean 'matrix'"):
        read("book.xlsx", sheet="matrx")
    assert_is(read("book.xlsx", sheet="2024", decimal=","), FRAME)


@pytest.mark.parametrize("suffix", ["tsv", "xlsx"])
@pytest.mark.parametrize("word", ["n.d.", "#DIV/0!", "TRUE", "1_0", "<0.1", "1,200"])
def test_a_stray_word_is_named_by_its_cell(suffix, word):
    frame = FRAME.astype(object)
    frame.iloc[4, 2] = word
    FORMATS[suffix](frame, f"file.{suffix}", False)
    with pytest.raises(InputError, match=f"row {6 + (suffix == 'xlsx')}, column 'é': '{word}'"):
        read(f"file.{suffix}")


@pytest.mark.parametrize(
    "spelling", ["", "NA", "n/a", "#N/A", "NaN", "NULL", "None", ".", "-", "?"]
)
def test_missing_values(spelling):
    holed = FRAME.mask(FRAME > 1)
    assert_is(read(saved(holed.to_csv(index=False, na_rep=spelling))), holed)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y", "S%j"])
def test_dates_and_names_are_left_out_with_a_note(form):
    table = read(saved(with_first("when", DAYS.strftime(form))))
    assert_is(table, FRAME)
    assert table.notes == ("Left out as text: column when.",)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("no", range(12)),
        ("day", DAYS.strftime("%Y%m%d")),
        ("day", DAYS[::-1].strftime("%Y%m%d")),
        ("patient_id", [7, 3, 9] * 4),
    ],
)
def test_keys_that_are_numbers_need_a_decision(name, column):
    path = saved(with_first(name, column))
    with pytest.raises(InputError, match=f"'{name}'.*--drop.*--keep"):
        read(path)
    assert_is(read(path, drop=[name]), FRAME)
    assert read(path, keep=[name]).labels == (name, *LABELS)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x,y\nr1,1.5,2\nr2,3,4.5\n", {"columns": ["y"]}, "row 1 has 2 cells, but row 2 has 3"),
        ("x,y,z\n1,2,3\n\n4,5\n", {}, "row 4 has 2"),
        ('x,y\n1,2\n"3,4\n5,6\n', {}, "quotation mark"),
        (",1.5,2.5\n1,2,3\n4,5,7\n", {}, "--no-header"),
        ("oops,1.5,2.5\n1,2,3\n4,5,7\n", {}, "--no-header"),
        ("1,5;2,5\n3,5;1,5\n", {"header": False}, "--separator ';'"),
        ("x;y\n1.234;2\n3;4\n", {"separator": ";", "decimal": ","}, "'1.234' is not a number"),
        ("who,x\nAl,1\nBo,4\nMean,2.5\n", {}, "row 4 holds the totals or means"),
        ("who,x\nAl,1\nBo,4\nMean,2.5\nSD,2\n", {}, "row 4 holds the totals or means"),
        ("x,y,z\n1,2,4\n3,1,1\n2,2,3\n6,5,8\n3,3,3\n", {}, "row 5 holds the totals"),
        ("x,x\n1,2\n3,5\n", {}, "repeated: x"),
        ("x,,z\n1,2,3\n3,5,1\n", {}, "column 2 has no name"),
        (",x,y\nx,1,0\nz,0,1\n", {"matrix": True}, "first column has 'z'"),
        (CLEAN, {"sheet": "one"}, "--sheet is for workbooks"),
        (CLEAN, {"skip_rows": -1}, "skip_rows must be"),
        (CLEAN, {"skip_rows": 99}, "empty below row 99"),
        (CLEAN, {"separator": ";;"}, "one character"),
        (CLEAN, {"encoding": "klingon"}, "no text encoding"),
    ],
)
def test_nothing_is_lost_or_moved_silently(text, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(text), **options)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("shape", ["lower", "upper", "ragged"])
def test_one_triangle(shape, header, index):
    text = MATRIX.where(LOWER.T if shape == "upper" else LOWER).to_csv(index=index, header=header)
    if shape == "ragged":
        text = "\n".join(line.rstrip(",") for line in text.splitlines())
    table = read(saved(text), matrix=True)
    assert_is(table, MATRIX, header or index)
    assert "one triangle" in table.notes[0]
    assert_is(array_from(read_cells(saved(text), Dialect())), MATRIX, header or index)


@pytest.mark.parametrize("options", [{"matrix": True}, {"header": False}])
def test_unlabelled_columns_keep_their_places_beside_a_blank_one(options):
    table = read(saved("1,.9,,.2\n.9,1,,.3\n,,,\n.2,.3,,1\n"), **options)
    assert (table.labels, table.notes) == ((0, 1, 3), ("Left out as empty: column 2.",))


def test_groups_lose_the_rows_that_the_data_lose():
    frame = FRAME.assign(side=list("llrlrrlrrllr"))
    frame.drop(index=2).to_csv("whole.csv", index=False)
    frame.assign(a=frame.a.drop(index=2)).to_csv("holed.csv", index=False)
    for name in ("whole", "holed"):
        options = "--structure diagonal --groups side --missing drop --out"
        assert main(["solve", "mle", f"{name}.csv", *options.split(), name]) == 0
    assert Path("whole/estimate.csv").read_bytes() == Path("holed/estimate.csv").read_bytes()
    with pytest.raises(InputError, match="another order"):
        covopt.solve(covopt.Mle(structures.diagonal(4), groups=frame.side), FRAME.sort_values("a"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--plugin kept_plugin.py --save kept_plugin.py", "would replace the input"),
        ("--out o --save o/estimate.csv", "--out writes"),
        ("--lam 0,1", "lam takes a number or a file"),
        ("--keep empty --missing pairwise", "no values in column empty"),
    ],
)
def test_slips_on_the_command_line(options, message, capsys):
    saved("", "kept_plugin.py")
    saved(FRAME.assign(empty=np.nan if "empty" in options else FRAME.a**2).to_csv(index=False))
    assert main(["solve", "threshold", "file.csv", *options.split()]) == 2
    assert message in capsys.readouterr().err


def test_a_triangle_of_zeros_is_not_taken_for_empty():
    with pytest.raises(InputError, match="leave the other empty"):
        covopt.Pilot(read(saved(MATRIX.where(LOWER, 0).to_csv()), matrix=True))


def test_matrix_rows_in_another_order_or_numbered():
    assert_is(read(saved(MATRIX.iloc[::-1].to_csv()), matrix=True), MATRIX)
    assert_is(read(saved(MATRIX.reset_index(drop=True).to_csv()), matrix=True), MATRIX)


@pytest.mark.parametrize("text", ["x,y,z\n1,2,3", "x,1\ny,2\nz,3", "name,weight\nx,1\ny,2\nz,3"])
def test_a_labelled_list_as_a_parameter(text):
    table = array_from(read_cells(saved(text), Dialect()))
    assert_is(table, pd.DataFrame([[1, 2, 3]], columns=list("xyz")))


def test_a_parameter_with_one_row_more_than_columns_keeps_it():
    table = array_from(read_cells(saved("1,0\n1,1\n0,2"), Dialect()))
    np.testing.assert_array_equal(table, [[1, 0], [1, 1], [0, 2]])


def test_polars_frames_keep_their_labels():
    expected = covopt.solve(covopt.Threshold(0.2), FRAME).to_frame()
    frame = pl.from_pandas(FRAME)
    pd.testing.assert_frame_equal(covopt.solve(covopt.Threshold(0.2), frame).to_frame(), expected)
    pilot = covopt.Pilot(pl.from_pandas(MATRIX.iloc[::-1].reset_index()))
    assert pilot.labels == LABELS
    np.testing.assert_array_equal(pilot.matrix, MATRIX)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_frames_name_what_is_not_a_number(convert):
    with pytest.raises(InputError, match="Not numeric: column day"):
        covopt.pilots.sample(convert(FRAME.assign(day=DAYS)))
    with pytest.raises(InputError, match=r"Row 11 .* of 'x' holds 'oops'"):
        covopt.pilots.sample(convert(FRAME.assign(x=["1"] * 11 + ["oops"])))
    with pytest.raises(InputError, match=r"missing in x \(1\)"):
        covopt.pilots.sample(convert(FRAME.assign(x=pd.array([*range(11), None], dtype="Int64"))))


def test_written_labels_are_text_and_read_back_as_they_were():
    labels = ["=1+1", "@x", "-é", "a;=2"]
    result = covopt.solve(covopt.Threshold(0.0), FRAME.set_axis(labels, axis=1))
    outputs.write_result(result, Path("out"))
    first = Path("out/estimate.csv").read_text(encoding="utf-8").splitlines()[0]
    assert first == '\ufeff"","\'=1+1","\'@x","\'-é","a;=2"'
    assert_is(read("out/estimate.csv", matrix=True), result.to_frame())


def test_a_failed_write_leaves_the_earlier_files(monkeypatch):
    outputs.write_result(covopt.solve(covopt.Threshold(0.1), FRAME), Path("out"))
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def full_disk(result):
        raise OSError("No space left on device")

    monkeypatch.setattr(outputs, "_edge_rows", full_disk)
    with pytest.raises(OSError, match="No space"):
        outputs.write_result(covopt.solve(covopt.Threshold(0.3), FRAME), Path("out"))
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
