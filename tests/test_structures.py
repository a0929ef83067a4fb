"""Each structure against its generators written out, and from every way in."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from cases.likelihood import BRANCHES, LAGS, NEWICK, PATH, E, entries
from inputs import chain, covariance, factor

import covopt
from covopt import structures
from covopt.structures.newick import parse

ONES = np.ones((4, 4))
PAIRS = np.kron(np.eye(2), np.ones((2, 2)))
# The name, the arguments in Python, the options on the command line, and the generators.
MODELS = [
    ("toeplitz", {"p": 4}, {}, LAGS),
    ("toeplitz", {"p": 4, "bandwidth": 1}, {"bandwidth": 1}, LAGS[:2]),
    ("circular", {"p": 4}, {}, [E, LAGS[1] + LAGS[3]]),
    ("compound-symmetry", {"p": 4}, {}, [E, ONES - E]),
    ("spherical", {"p": 4}, {}, [E]),
    ("diagonal", {"p": 4}, {}, entries(E)),
    ("unstructured", {"p": 4}, {}, entries(ONES)),
    ("correlation", {"p": 4}, {}, entries(1 - E)),
    ("graph", {"adjacency": PATH}, {"adjacency": "graph.csv"}, entries(PATH)),
    ("tree", {"newick": NEWICK}, {"newick": "tree.txt"}, [BRANCHES[k] for k in (0, 1, 2, 5, 3, 4)]),
    (
        "variance-components",
        {"factors": {"pair": list("aabb")}},
        {"factors": "factors.csv"},
        [PAIRS, E],
    ),
    (
        "linear",
        {"basis": [np.diag([1.0, 2, 3, 4]), LAGS[1]], "offset": E / 2},
        {"basis": "basis.csv", "offset": "offset.csv"},
        [np.diag([1.0, 2, 3, 4]), LAGS[1]],
    ),
]
each_model = pytest.mark.parametrize(
    ("name", "arguments", "options", "generators"), MODELS, ids=[model[0] for model in MODELS]
)


def build(name, arguments):
    return covopt.registry.structures[name](**arguments).matched(tuple(range(4)))


def test_every_structure_is_listed():
    assert {model[0] for model in MODELS} == set(covopt.registry.structures)


@each_model
def test_operations_are_the_literal_ones(name, arguments, options, generators):
    structure = build(name, arguments)
    left, right = covariance(chain(9, 4)), covariance(factor(9, 4))
    np.testing.assert_equal([structure.combine(v) for v in np.eye(structure.size)], generators)
    np.testing.assert_allclose(structure.adjoint(left), [np.vdot(g, left) for g in generators])
    literal = [[np.trace(a @ left @ b @ right) for b in generators] for a in generators]
    np.testing.assert_allclose(structure.gram(left, right), literal, atol=1e-11)
    weights, v = np.arange(1.0, 5), np.arange(1.0, structure.size + 1)
    normal = structure.gram(np.diag(weights), np.diag(weights))
    np.testing.assert_allclose(structure.least_squares(weights)(normal @ v), v)
    assert len(set(structure.parameter_names())) == structure.size


@pytest.mark.parametrize(
    "structure", [structures.toeplitz(30), structures.graph(np.eye(200, k=1) + np.eye(200, k=-1))]
)
def test_the_shortcuts_for_large_models(structure):
    p, v = structure.p, np.random.default_rng(0).standard_normal(structure.size)
    left, right = covariance(chain(9, p)), covariance(factor(9, p))
    literal = structure.adjoint(left @ structure.combine(v) @ right)
    np.testing.assert_allclose(structure.gram(left, right) @ v, literal, atol=1e-9)
    np.testing.assert_allclose(structure.sandwich(left, v, right), literal, atol=1e-9)


@each_model
def test_fits_are_saved_whole(name, arguments, options, generators, tmp_path):
    structure, table = covopt.registry.structures[name](**arguments), chain(200, 4)
    result = covopt.solve(covopt.Mle(structure, times=[1, 2, 3, 4]), table)
    result.save(tmp_path / "fit.covopt")
    copy = covopt.load(tmp_path / "fit.covopt")
    assert copy.details["parameter_table"].rows() == result.details["parameter_table"].rows()
    assert np.array_equal(covopt.solve(copy.problem, table).estimate, result.estimate)


@each_model
def test_command_line_and_problem_file(
    name, arguments, options, generators, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    table, labels, shuffled = chain(200, 4, rho=0.4), list("abcd"), list("cadb")

    def frame(matrix):
        return pd.DataFrame(matrix, labels, labels).loc[shuffled, shuffled]

    pd.DataFrame(table, columns=labels).to_csv("table.csv", index=False)
    frame(PATH).to_csv("graph.csv")
    frame(E / 2).to_csv("offset.csv")
    pd.concat(map(frame, MODELS[-1][3])).to_csv("basis.csv")
    pd.DataFrame({"pair": list("aabb")}, labels).loc[shuffled].to_csv("factors.csv")
    (tmp_path / "tree.txt").write_text("((a,d),b,c);")
    settings = "".join(f"{key} = {value!r}\n" for key, value in options.items())
    (tmp_path / "fit.toml").write_text(
        f"problem = 'mle'\ndata.file = 'table.csv'\n[parameters.structure]\nname = {name!r}\n"
        + settings
    )
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    expected = covopt.solve(covopt.Mle(build(name, arguments)), table)
    for command in (["mle", "table.csv", "--structure", name, *flags], ["fit.toml"]):
        status, text = cli("solve", *command, "--out", "fit")
        assert status == 0, text
        assert "standard error" in text
        assert "delta2s probability" in text
        estimate = pd.read_csv("fit/estimate.csv", index_col=0)
        np.testing.assert_allclose(estimate, expected.estimate, atol=1e-7)
        record = json.loads((tmp_path / "fit/certificate.json").read_text())
        assert record["scope"] == expected.certificate.scope


def test_generators_and_offset_are_matched_by_label():
    labels, table = list("abcd"), chain(200, 4)
    basis, offset = {"slope": np.diag([1.0, 2, 3, 4]), "next": LAGS[1]}, np.diag([4, 1, 2, 0.5])

    def frame(matrix, order):
        return pd.DataFrame(matrix, labels, labels).loc[list(order), list(order)]

    model = structures.linear(
        {"slope": frame(basis["slope"], "dbca"), "next": frame(basis["next"], "badc")},
        frame(offset, "cdab"),
    )
    result = covopt.solve(covopt.Mle(model), pd.DataFrame(table, columns=labels))
    plain = covopt.solve(covopt.Mle(structures.linear(basis, offset)), table)
    np.testing.assert_allclose(result.estimate, plain.estimate, atol=1e-8)
    assert list(result.details["parameters"]) == ["slope", "next"]
    with pytest.raises(covopt.InputError, match="offset has other labels"):
        structures.linear([frame(E, "abcd")], pd.DataFrame(E, list("abcx"), list("abcx")))


def test_lags_count_columns_whatever_their_labels():
    table, problem = chain(100, 4), covopt.Mle(structures.toeplitz(4))
    numbered = covopt.solve(problem, pd.DataFrame(table, columns=[2, 0, 3, 1]))
    np.testing.assert_allclose(numbered.estimate, covopt.solve(problem, table).estimate)


def test_bad_structures():
    with pytest.raises(covopt.InputError, match="linearly dependent"):
        structures.linear([LAGS[0], LAGS[1], PATH])
    with pytest.raises(covopt.InputError, match="Generator 1 is not symmetric"):
        structures.linear([LAGS[0], np.eye(4, k=1)])
    with pytest.raises(covopt.InputError, match="offset is for 3 variables"):
        structures.linear(LAGS, np.eye(3))
    with pytest.raises(covopt.InputError, match="for 3 variables, but the data have 4"):
        covopt.solve(covopt.MleDelta2S(structures.toeplitz(3)), chain(20, 4))


def test_a_fitted_tree_reads_back_with_its_labels():
    from io import StringIO

    from Bio import Phylo

    labels = ["it's", "b c", "007", "(x:y)"]
    model = structures.tree("[note](('it''s' : 1e-2,\n'b c')90:2, 007,'(x:y)')top;")
    frame = pd.DataFrame(chain(300, 4), columns=labels)[labels[::-1]]
    result = covopt.solve(covopt.Mle(model), frame)
    assert parse(result.details["newick"]) == model.topology
    tree = Phylo.read(StringIO(result.details["newick"]), "newick")
    depths = tree.depths()
    leaves = dict(zip(labels, tree.get_terminals(), strict=True))
    shared = [[depths[tree.common_ancestor(leaves[a], leaves[b])] for b in frame] for a in frame]
    np.testing.assert_allclose(result.estimate, shared)


def test_leaves_and_columns_must_match():
    model, table = structures.tree("((a,b),c);"), chain(50, 3)
    with pytest.raises(covopt.InputError, match=r"no leaf for .*x.* no column for c"):
        covopt.solve(covopt.Mle(model), pd.DataFrame(table, columns=list("abx")))
    assert "taken to be a, b and c" in " ".join(covopt.solve(covopt.Mle(model), table).notes)


def test_a_long_ladder_loads():
    text = "(" * 4999 + "t0:1" + "".join(f",t{k}:0.5):0.25" for k in range(1, 5000)) + ";"
    model = structures.tree(text)
    assert (model.p, model.size) == (5000, 9999)
    assert parse(model.describe(np.ones(9999))["newick"]) == model.topology


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("((a,b),c;", "character 1,.*never closed"),
        ("(a,b)),c;", "character 6,.*outside"),
        ("(a,b:x);", "character 5,.*number"),
        ("(a b,c);", "character 4,.*quotes"),
        ("(a,'b,c);", "character 4,.*no partner"),
        ("(a,,c);", "character 4,.*no name"),
        ("((a,b)(c,d));", "character 7,.*comma"),
        ("(a,b);(c,d);", "character 7,.*goes on"),
        ("(a,(b,a));", "repeated: a"),
        ("((a),b);", "above a has no other child"),
        ("(a);", "two leaves"),
        ("absent.nwk", "Newick text, or a UTF-8 file"),
        ("(" * 10**6 + "a,b" + ")" * 10**6, "nested too deeply"),
        ("(" + "a," * 10**5 + "b);", "100,001 leaves"),
        ("(" + "a" * 10**7 + ",b);", "characters"),
        ("(a,b" + "[" * 10**5, "character 5,"),
        ("(a,b:" + "1" * 10**5 + "x);", "character 5,"),
    ],
    ids=lambda text: text[:16],
)
def test_bad_trees_are_refused_quickly(text, message):
    started = time.process_time()
    with pytest.raises(covopt.InputError, match=message):
        structures.tree(text)
    assert time.process_time() - started < 1
