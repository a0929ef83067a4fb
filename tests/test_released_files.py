"""Files in each released format version, which must never be written again, still open whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import covopt

FILES = sorted((Path(__file__).parent / "released").glob("*/*.npz"))


def test_the_present_version_has_files(tmp_path):
    covopt.load(FILES[0]).save(tmp_path / "again.npz")
    version = json.loads(np.load(tmp_path / "again.npz")["manifest.json"])["version"]
    assert str(version) in {file.parent.name for file in FILES}


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_released_file_opens_and_verifies(file):
    archive, result = np.load(file), covopt.load(file)
    record = json.loads(archive["manifest.json"])["result"]
    np.testing.assert_array_equal(result.estimate, archive[record["estimate"]["$array"]])
    assert result.objective == record["certificate"]["objective"]
    assert result.labels == tuple("abcd")
    assert len(result.stages) == len(record["stages"])
    assert result.details.keys() >= record["details"].keys()
    assert covopt.verify(file).certified


EARLIER = {
    "fixed_coefficient": "'fixed' cannot be held",
    "idle_constraint": "Solve it again",
    "broken_by_repair": "repair breaks the constraint 'banded'",
}


@pytest.mark.parametrize("name", EARLIER)
def test_a_file_that_misses_the_present_rules_opens_whole_but_uncertified(name, tmp_path, cli):
    file = Path(__file__).parent / "released" / "1" / "earlier" / f"{name}.npz"
    archive = np.load(file)
    record = json.loads(archive["manifest.json"])["result"]
    assert record["certificate"]["certified"]
    covopt.load(file).save(again := tmp_path / "again.npz")
    for result in map(covopt.load, (file, again)):
        np.testing.assert_array_equal(result.estimate, archive[record["estimate"]["$array"]])
        assert result.objective == record["certificate"]["objective"]
        assert result.labels == tuple("abcd")
        assert len(result.stages) == len(record["stages"])
        assert not result.certificate.certified
        (note,) = [note for note in result.notes if "rules of an earlier release" in note]
        assert EARLIER[name] in note
        assert "NOT certified" in result.summary()
    assert not covopt.verify(file).certified
    assert cli("verify", file)[0] == 1
