"""Saved results: nothing changes on the way, and nothing false gets through."""

import io
import json
import zipfile
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from cases import all_cases
from sklearn.datasets import load_iris
from stress_draws import plain_draw

import covopt
from covopt import constraints, pilots, structures
from covopt.solvers.conic import ConicSolver
from covopt.solvers.dispatch import NativeSolver

IRIS = load_iris(as_frame=True).data.set_axis(list("abcd"), axis=1)
SPECIES = load_iris().target_names[load_iris().target]
OWN = covopt.PdThreshold(0.1).subject_to(ball=lambda X: cp.norm(X[0, 1:]) <= 1.0)

PROBLEMS = {
    "labelled penalties": covopt.GraphicalLasso(IRIS.corr().abs().iloc[::-1, ::-1] / 5),
    "stages": covopt.Aclime(project=True),
    "priced": covopt.GraphicalLasso(0.1).subject_to(constraints.Mtp2()),
    "weights by label": covopt.PdThreshold(0.1).subject_to(
        risk=constraints.PortfolioVariance(weights={"a": 0.5, "c": 0.5}, upper=1.0)
    ),
    "adaptive level": covopt.Threshold(level="adaptive"),
    "group means": covopt.Mle(structures.toeplitz(4), groups=SPECIES, times=[1, 2, 3, 4]),
    "zero mean": covopt.Mle(structures.compound_symmetry(4), mean="zero"),
    "tree": covopt.Mle(structures.tree("((d,c),(b,a));")),
    "constrained likelihood": covopt.Mle(structures.toeplitz(4), starts=2).subject_to(
        constraints.Trace(upper=4.0)
    ),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "result.npz"


def forbid_solvers(monkeypatch):
    for solver in (NativeSolver, ConicSolver):
        monkeypatch.setattr(solver, "solve", lambda *_: pytest.fail("a solver was called"))


def assert_same(loaded, saved):
    assert loaded.summary() == saved.summary()
    assert loaded.certificate == saved.certificate
    assert (loaded.labels, loaded.notes, loaded.run) == (saved.labels, saved.notes, saved.run)
    assert loaded.details.keys() == saved.details.keys()
    np.testing.assert_equal(
        *([r.solution, r.estimate, r.pilot.matrix, dict(r.duals)] for r in (loaded, saved))
    )
    for stage, original in zip(loaded.stages, saved.stages, strict=True):
        assert_same(stage, original)


def assert_whole_but_unchecked(loaded, saved, cause):
    assert saved.certificate.certified
    assert not loaded.certificate.certified
    *notes, note = loaded.notes
    assert "could not be checked" in note
    assert cause in note
    assert (loaded.labels, tuple(notes), loaded.run) == (saved.labels, saved.notes, saved.run)
    assert loaded.objective == saved.objective
    assert "NOT certified" in loaded.summary()
    np.testing.assert_equal(
        *([r.solution, r.estimate, r.pilot.matrix, dict(r.duals)] for r in (loaded, saved))
    )


def assert_round_trip(result, file, monkeypatch):
    result.save(file)
    forbid_solvers(monkeypatch)
    assert_same(covopt.load(file), result)
    certificate = covopt.verify(file)
    assert certificate.certified
    assert certificate.lower_bound == pytest.approx(result.certificate.lower_bound, rel=1e-9)
    covopt.load(file).save(file)
    assert covopt.verify(file).certified


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.name)
def test_every_problem_comes_back_whole(case, file, monkeypatch):
    result = covopt.solve(case.problem(1e4), covopt.Pilot(1e4 * case.matrix, n=case.n))
    assert_round_trip(result, file, monkeypatch)


@pytest.mark.parametrize("name", PROBLEMS)
def test_parameters_of_every_kind(name, file, monkeypatch):
    assert_round_trip(covopt.solve(PROBLEMS[name], IRIS), file, monkeypatch)


@pytest.mark.parametrize(("name", "seed"), [("graph-banding", 39), ("nearest-correlation", 2)])
def test_an_iterated_objective_and_held_entries(name, seed, file, monkeypatch):
    case = plain_draw(name, seed)
    assert_round_trip(covopt.solve(case.problem, case.pilot), file, monkeypatch)


def test_a_tuned_and_repaired_result_with_its_pilot(file, monkeypatch):
    pilot = pilots.huber(IRIS)
    result = covopt.tune(covopt.Clime(), pilot, "edges", edges=3, repair=True).result
    assert_round_trip(result, file, monkeypatch)
    loaded = covopt.load(file)
    np.testing.assert_equal(loaded.details["tuning"], result.details["tuning"])
    np.testing.assert_array_equal(loaded.pilot.recipe(IRIS).matrix, pilot.matrix)


def test_labels_keep_their_types(file):
    labels = [("x", 1), 2.5, pd.Timestamp("2020-01-31"), "$array"]
    covopt.solve(covopt.Clime(0.2), covopt.Pilot(IRIS.cov().values, 150, labels)).save(file)
    assert list(covopt.load(file).labels) == labels


def test_observations_are_left_out_unless_asked_for(file):
    result = covopt.solve(covopt.Clime(0.2), IRIS)
    result.save(file)
    assert all(len(array) != 150 for name, array in np.load(file).items() if name.isdigit())
    result.save(file, observations=True)
    np.testing.assert_array_equal(covopt.load(file).pilot.table.values, IRIS)


def test_a_function_of_ones_own_must_be_given_to_verify(file):
    result = covopt.solve(OWN, IRIS)
    result.save(file)
    assert_whole_but_unchecked(covopt.load(file), result, "'ball' is code")
    assert_same(covopt.load(file, OWN), result)
    with pytest.raises(covopt.InputError, match="'ball' is code"):
        covopt.verify(file)
    covopt.load(file).save(file)
    assert covopt.verify(file, OWN).kind == result.certificate.kind
    assert covopt.verify(file, OWN).certified
    assert covopt.load(file, OWN).constraints["ball"].cost > 0
    tighter = covopt.PdThreshold(0.1).subject_to(ball=lambda X: cp.norm(X[0, 1:]) <= 0.9)
    with pytest.raises(covopt.VerificationError):
        covopt.verify(file, tighter)


def test_a_class_of_ones_own(file):
    @dataclass(frozen=True)
    class Shrunk(covopt.Problem):
        lam: float = 0.1

        def declare(self, instance):
            X = cp.Variable((instance.p, instance.p), symmetric=True)
            objective = cp.sum_squares(X - instance.matrix) + self.lam * cp.trace(X)
            return covopt.Declaration(X, objective, {"definite": X >> 0})

    result = covopt.solve(Shrunk(), IRIS)
    result.save(file)
    assert_whole_but_unchecked(covopt.load(file), result, "Shrunk")
    assert_same(covopt.load(file, Shrunk()), result)
    assert covopt.verify(file, Shrunk()).certified
    with pytest.raises(covopt.VerificationError, match=r"holds Shrunk\(lam=0.1\)"):
        covopt.verify(file, Shrunk(0.2))


def rewrite(file, change):
    """Apply a change to the manifest's result and the arrays, with valid checksums."""
    with zipfile.ZipFile(file) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in names}
    change(manifest["result"], arrays, manifest)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("manifest.json", json.dumps(manifest))
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.save(member, array)


def scale(*keys):
    def change(record, arrays, manifest):
        for key in keys:
            record = record[key]
        arrays[record["$array"]] *= 1.01

    return change


FORGERIES = {
    "estimate": scale("estimate"),
    "solution": scale("solution"),
    "data": scale("pilot", "matrix"),
    "first stage": scale("stages", 0, "solution"),
    "penalty": lambda record, *_: record["problem"]["parameters"].update(delta2=0.9),
    "objective": lambda record, *_: record["certificate"].update(objective=1.0),
    "tolerance": lambda record, *_: record["certificate"].update(tol=1e-30),
    "missing stage": lambda record, *_: record["stages"].pop(),
}


@pytest.mark.parametrize("name", FORGERIES)
@pytest.mark.parametrize("read", [covopt.verify, covopt.load])
def test_a_false_claim_is_rejected(name, read, file):
    covopt.solve(covopt.Aclime(), IRIS).save(file)
    rewrite(file, lambda *_: None)
    read(file)
    rewrite(file, FORGERIES[name])
    with pytest.raises(covopt.VerificationError):
        read(file)


def test_an_uncertified_result_stays_so(file, cli):
    with pytest.warns(covopt.UncertifiedWarning):
        covopt.solve(covopt.Clime(0.01), IRIS, time_limit=1e-9).save(file)
    assert not covopt.verify(file).certified
    assert cli("verify", file)[0] == 1
    rewrite(file, lambda record, *_: record["certificate"].update(certified=True))
    assert cli("verify", file)[0] == 5


def test_no_damaged_byte_changes_the_result_unnoticed(file):
    result = covopt.solve(covopt.Clime(0.2), IRIS)
    result.save(file)
    whole, refused = file.read_bytes(), 0
    for place in range(0, len(whole), 5):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_same(covopt.load(file), result)
        except covopt.InputError:
            refused += 1
    assert refused > len(whole) / 10


def only(name, content):
    def write(file):
        with zipfile.ZipFile(file, "a" if name != "manifest.json" else "w") as archive:
            archive.writestr(name, content)

    return write


def header(**fields):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"fortran_order": False, **fields})
    return stream.getvalue()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-40]), "damaged"),
        (lambda file: file.write_text("a,b\n1,2\n"), "no saved result"),
        (only("manifest.json", "[" * 10**6), "nested too deeply"),
        (only("manifest.json", '{"format": "covopt-result", "version": 99}'), "Upgrade"),
        (only("9.npy", header(descr="<f8", shape=(10**6, 10**6))), "header promises"),
        (only("9.npy", header(descr="|O", shape=(1,)) + bytes(8)), "header promises"),
    ],
)
def test_bad_files_are_named(damage, message, file, cli):
    covopt.solve(covopt.Clime(0.2), IRIS).save(file)
    damage(file)
    status, printed = cli("verify", file)
    assert (status, message in printed) == (2, True)


def test_a_failed_save_leaves_the_earlier_file(file, monkeypatch):
    result = covopt.solve(covopt.Clime(0.2), IRIS)
    result.save(file)
    before = file.read_bytes()
    monkeypatch.setattr(np.lib.format, "write_array", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result.save(file)
    assert (file.read_bytes(), list(file.parent.iterdir())) == (before, [file])


def test_from_the_command_line(file, cli):
    table = file.with_name("iris.csv")
    IRIS.to_csv(table, index=False)
    assert cli("solve", "clime", table, "--save", file)[0] == 0
    status, printed = cli("verify", file)
    assert (status, "does not prove who made the file" in printed) == (0, True)
    assert "would replace the input" in cli("solve", "clime", table, "--save", table)[1]
