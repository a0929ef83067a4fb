"""`--out` holds one run, no verdict outlives a failure, and nothing of the user's is lost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from inputs import chain

import covopt
from covopt.comparison.results import Comparison
from covopt.comparison.trial import Outcome, Trial
from covopt.io.folder import LIST

OUT = Path("out")
STANDARD = {"estimate.csv", "solution.csv", "edges.csv", "certificate.json"}
PLAIN = ("solve", "threshold", "data.csv", "--out", OUT)
TREE = ("solve", "mle", "data.csv", "--structure", "tree", "--newick", "((a,b),(c,d));")
RICH = (*TREE, "--times", "1,2,3,4", "--out", OUT)


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame(chain(40, 4), columns=list("abcd"))
    frame.to_csv("data.csv", index=False)
    frame.head(3).to_csv("short.csv", index=False)
    Path("broken.toml").write_text("problem = ")


@pytest.fixture(params=["listed", "unlisted"])
def earlier(request, cli):
    """A run with every optional file, with and without the list that the first release lacks."""
    assert cli(*RICH)[0] == 0
    assert files() == STANDARD | {"parameters.csv", "mean.csv", "tree.nwk"}
    if request.param == "unlisted":
        (OUT / LIST).unlink()


def files():
    return {path.name for path in OUT.iterdir()} - {LIST}


def write_comparison():
    measures = {"relative_gap": 1e-8, "infeasibility": 0.0, "setup_seconds": 1.0}
    trial = Trial("p", "s", Outcome.CERTIFIED, solve_seconds=1.0, as_expected=True, **measures)
    Comparison((trial,), 1e-6).write(OUT)


def test_a_later_result_stands_alone(cli, earlier):
    assert cli(*PLAIN)[0] == 0
    assert files() == STANDARD


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("solve threshold absent.csv", 2),
        ("solve nonsense data.csv", 2),
        ("solve threshold data.csv --no-such-option", 2),
        ("solve threshold data.csv --plugin absent.py", 2),
        ("solve threshold data.csv --tol 2", 2),
        ("solve broken.toml", 2),
        ("solve clime short.csv --lam 0.001", 3),
        ("compare broken.toml", 2),
        ("compare threshold data.csv --solvers nonsense", 2),
    ],
)
def test_a_failed_run_leaves_nothing(cli, earlier, command, status):
    assert cli(*command.split(), "--out=out")[0] == status
    assert not list(OUT.iterdir())


@pytest.mark.parametrize("step", ["build_job", "solve"])
@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt(), 130), (covopt.SolverError("No point.", "x"), 1)]
)
def test_a_run_that_breaks_off_leaves_nothing(cli, earlier, monkeypatch, step, error, status):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr(f"covopt.cli.solve_command.{step}", fail)
    assert cli(*PLAIN)[0] == status
    assert not files()


def test_help_removes_nothing(cli, earlier):
    before = files()
    assert cli(*PLAIN, "--help")[0] == 0
    assert files() == before


def test_the_users_files_survive(cli, earlier):
    own = {"mean.csv": '"mine"\n1\n', "notes.txt": "mine", "profile.png": "mine"}
    for name, text in own.items():
        (OUT / name).write_text(text)
    assert cli(*PLAIN)[0] == 0
    status, text = cli(*RICH)
    assert (status, "mean.csv is not as covopt wrote it" in text) == (2, True)
    assert {name: (OUT / name).read_text() for name in files()} == own


def test_an_edited_standard_file_is_kept_under_another_name(cli, earlier):
    for number in (1, 2):
        (OUT / "estimate.csv").write_text(f"edit {number}")
        with pytest.warns(UserWarning, match=f"kept as .*estimate.kept-{number}.csv"):
            assert cli(*PLAIN)[0] == 0
    assert [(OUT / f"estimate.kept-{k}.csv").read_text() for k in (1, 2)] == ["edit 1", "edit 2"]
    assert np.shape(pd.read_csv(OUT / "estimate.csv")) == (4, 5)


@pytest.mark.parametrize(
    "command",
    [
        "solve nearest-psd out/estimate.csv",
        "solve threshold absent.csv --lam=out/estimate.csv",
        "solve job.toml",
        "compare .",
    ],
)
def test_an_earlier_output_that_is_an_input_survives(cli, earlier, command):
    Path("job.toml").write_text('problem = "nonsense"\ndata = { file = "out/estimate.csv" }')
    assert cli(*command.split(), "--out", OUT)[0] == 2
    assert files() == {"estimate.csv"}


def test_the_input_of_a_comparison_survives_it(cli, earlier, monkeypatch):
    def trial(task):
        return task.ended(Outcome.DECLINED)

    monkeypatch.setattr("covopt.comparison.runs.run_trial", trial)
    assert cli("compare", "nearest-psd", OUT / "estimate.csv", "--out", OUT)[0] == 1
    assert files() == {"estimate.csv", "comparison.csv", "accuracy.png", "profile.png"}


@pytest.mark.parametrize("listed", [True, False])
def test_a_comparison_gives_way_to_a_result(cli, listed):
    write_comparison()
    if not listed:
        (OUT / LIST).unlink()
    assert cli(*PLAIN)[0] == 0
    assert files() == STANDARD


def test_a_saved_result_goes_with_its_run(cli):
    for name in ("one.npz", "two.npz"):
        assert cli(*PLAIN, "--save", OUT / name)[0] == 0
    assert files() == STANDARD | {"two.npz"}
    assert cli(*PLAIN, "--lam", "-1")[0] == 2
    assert files() == set()
