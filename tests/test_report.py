"""Reports say what the certificate says, in every format, and labels stay text in them."""

import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import load_iris, load_wine

import covopt
from covopt import constraints, pilots, structures

LABELS = ["<img src=x onerror=alert(1)>", r"a|b_c *d* $\e$ &amp;", "[größe] 50% #1", "{x}^~`"]
TABLE = load_iris(as_frame=True).data.set_axis(LABELS, axis=1)


@pytest.fixture(scope="module")
def result():
    problem = covopt.GraphicalLasso().subject_to(constraints.Mtp2())
    return covopt.tune(problem, pilots.huber(TABLE), "ebic", values=[0.3, 0.1]).result


def text_of(result, tmp_path, suffix=".md"):
    result.report(tmp_path / f"report{suffix}")
    return (tmp_path / f"report{suffix}").read_text(encoding="utf-8")


@pytest.fixture
def browser():
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        pytest.skip("install chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    quiet = ["headless", "disable-gpu", "disable-background-networking", "disable-component-update"]
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in quiet + ["no-sandbox"] * as_root:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as driver:
        yield driver


def test_the_page_in_a_browser(result, browser, tmp_path):
    result.report(tmp_path / "report.html")
    browser.set_window_size(500, 800)
    browser.get((tmp_path / "report.html").as_uri())

    def each(selector, value):
        script = f"return [...document.querySelectorAll('{selector}')].map(e => {value})"
        return browser.execute_script(script)

    assert each("h2", "e.textContent")[:6] == [
        *("Problem", "Data", "Certificate", "Estimate", "Added constraints", "Tuning")
    ]
    assert each(".verdict", "e.textContent")[0].startswith("Proved optimal")
    assert set(LABELS) <= set(each("th", "e.textContent"))
    assert each("img", "e.src.startsWith('data:') && e.naturalWidth > 300") == [True] * 4
    assert each("script, link, iframe", "1") == []
    assert each("html", "e.scrollWidth <= e.clientWidth") == [True]
    assert browser.get_log("browser") == []


def test_markdown_renders_labels_and_numbers(result):
    tokens = MarkdownIt("commonmark").enable("table").parse(result.to_markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {part.type for parts in cells for part in parts} == {"text"}
    texts = ["".join(part.content for part in parts) for parts in cells]
    row = len(texts) - texts[::-1].index(LABELS[2])
    np.testing.assert_allclose(np.array(texts[row : row + 4], float), result.estimate[2], rtol=1e-3)


def test_latex_escapes_labels(result):
    latex = result.to_latex()
    assert latex.isascii()
    matrix = latex.split(r"\toprule")[-1].split(r"\bottomrule")[0].strip().splitlines()
    assert [len(re.findall(r"(?<!\\)&", line)) for line in matrix] == [4, 0, 4, 4, 4, 4]
    assert r"50\% \#1" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="install pdflatex")
def test_latex_compiles(result, tmp_path):
    packages = re.findall(r"\\usepackage\S+", text_of(result, tmp_path, ".tex"))
    body = r"\begin{document}\input{report}\end{document}"
    (tmp_path / "main.tex").write_text("".join([r"\documentclass{article}", *packages, body]))
    subprocess.run(["pdflatex", "-halt-on-error", "main"], cwd=tmp_path, check=True, timeout=60)


def test_the_notebook_display(result):
    assert "&lt;img src=x" in result._repr_html_()
    assert "<img" not in result._repr_html_()


def test_the_stated_call_reproduces_the_result(result, tmp_path):
    namespace = {"table": TABLE}
    exec(text_of(result, tmp_path).split("```")[-2], namespace)
    np.testing.assert_allclose(namespace["result"].estimate, result.estimate, atol=1e-4)


def test_the_stated_command_reproduces_the_result(cli, tmp_path):
    import shlex

    table, report = tmp_path / "my wine.csv", tmp_path / "report.md"
    load_wine(as_frame=True).data.to_csv(table, index=False)
    cli("solve", "aclime", table, "--pilot", "kendall", "--report", report)
    first = report.read_text(encoding="utf-8")
    report.unlink()
    assert cli(*shlex.split(first.split("```")[-2])[1:])[0] == 0
    assert (
        report.read_text(encoding="utf-8").split("## Estimate")[1] == first.split("## Estimate")[1]
    )


def test_nothing_is_called_proved_that_is_not(tmp_path):
    import cvxpy as cp

    with pytest.warns(covopt.UncertifiedWarning):
        missed = covopt.solve(covopt.Clime(0.01), TABLE, time_limit=1e-9)
    assert "**Not certified" in text_of(missed, tmp_path)
    ball = covopt.PenalizedMle(0.1).subject_to(ball=lambda X: cp.norm(X[0, 1:]) <= 1)
    assert "they are no proof" in text_of(covopt.solve(ball, TABLE), tmp_path)
    local = covopt.solve(covopt.Mle(structures.toeplitz(4)), TABLE)
    assert local.certificate.scope == "local"
    assert "a better matrix may exist" in text_of(local, tmp_path)
    assert "Proved" not in text_of(local, tmp_path)


def test_an_unknown_suffix_is_refused(result, tmp_path):
    with pytest.raises(covopt.InputError, match=r"\.html, \.md or \.tex"):
        result.report(tmp_path / "report.pdf")
