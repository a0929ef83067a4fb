import os
from pathlib import Path

import pytest

# The suite runs one process a core, so more threads would only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data_folder():
    """Public data sets that are not part of the project; the tests that need them skip."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("COVOPT_DATA", default))
    if not folder.is_dir():
        pytest.skip("set COVOPT_DATA to the folder of public data sets")
    return folder


@pytest.fixture
def cli(capsys):
    """Run the command line; returns the exit status and all that it printed."""
    from covopt.cli import main

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        return status, " ".join((printed.out + printed.err).split())

    return run
