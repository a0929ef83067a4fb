"""The examples in the README and the manual run as they stand."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from covopt.core.registry import ENTRY_POINT_GROUP

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.M | re.S)


def each(language):
    return [block for page in PAGES for block in examples(page, language)]


# Installing and testing are what .ci/run does.
COMMANDS = [
    command
    for block in each("sh")
    for line in block.splitlines()
    for command in line.split(" && ")
    if not command.startswith(("pip install", "pytest"))
]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A working folder with every file that the examples name."""
    monkeypatch.chdir(tmp_path)
    wine = load_wine(as_frame=True).data
    few = wine.iloc[:, :4]
    wine.to_csv("data.csv", index=False)
    few.to_csv("table.csv", index=False)
    few.cov().to_csv("s.csv")
    few.assign(pupil=range(len(few))).to_csv("marks.csv", index=False)
    few.assign(SPY=wine["hue"]).to_csv("prices.csv", index=False)
    survey = "Größen\n2026\n" + few.to_csv(index=False, sep=";", decimal=",")
    Path("survey.csv").write_text(survey, encoding="cp1252")
    np.savetxt("edges.csv", np.eye(4, k=1) + np.eye(4, k=-1), delimiter=",")
    for name, source in (("stressed", "stressed"), ("held", "stressed_fixed")):
        shutil.copy(ROOT / f"problems/data/{source}.csv", f"{name}.csv")
    pd.read_csv("stressed.csv").to_excel("risk.xlsx", sheet_name="stressed", index=False)
    pd.read_csv("held.csv").to_excel("held.xlsx", index=False)
    shutil.copytree(ROOT / "problems/plugins", "problems/plugins")
    shutil.copy(ROOT / "problems/wine-pd-threshold.toml", "problems")


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p, "python")], ids=lambda p: p.name)
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for example in examples(page, "python"):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_run(command, files, cli, request):
    program, *arguments = (
        str(ROOT / word) if re.fullmatch(r"problems/(examples/.*|.*\.toml)", word) else word
        for word in shlex.split(command)
    )
    if "DATA_FOLDER" in arguments:
        arguments[arguments.index("DATA_FOLDER")] = request.getfixturevalue("data_folder")
    # A plug-in stays registered, so it needs a process of its own.
    if program == "covopt" and "--plugin" not in arguments:
        status, printed = cli(*arguments)
        assert status == 0, printed
    else:
        module = {"covopt": ["-m", "covopt"], "python": []}[program]
        subprocess.run([sys.executable, *module, *arguments], check=True, timeout=300)


@pytest.mark.parametrize("block", each("toml"), ids=lambda block: block.split()[0])
def test_toml_is_understood(block, files, cli):
    sections = tomllib.loads(block)
    if "project" in sections:
        assert list(sections["project"]["entry-points"]) == [ENTRY_POINT_GROUP]
        return
    rest = "" if "problem" in sections else "problem = 'pd-threshold'\ndata.file = 'data.csv'\n"
    Path("job.toml").write_text(rest + block)
    status, printed = cli("solve", "job.toml")
    assert status == 0, printed


def test_no_block_is_of_a_kind_that_is_not_run():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem != "reference")
    assert set(re.findall(r"^```(.*)\n(?s:.*?)^```", text, re.M)) == {"python", "sh", "toml"}


def test_the_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs/make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"]()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"[^\\]\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
