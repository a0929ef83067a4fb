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
