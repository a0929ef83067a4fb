"""Check an installed covopt from outside the checkout: python -I .ci/check_install.py"""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

from sklearn.datasets import load_wine

import covopt

CHECKOUT = Path(__file__).resolve().parents[1]
SCRIPTS = Path(sysconfig.get_path("scripts"))


def sources(root):
    files = (path for path in (root / "covopt").rglob("*") if path.is_file())
    return {path.relative_to(root) for path in files if "__pycache__" not in path.parts}


def check_files():
    site = Path(covopt.__file__).resolve().parents[1]
    assert site != CHECKOUT, "covopt is imported from the checkout"
    assert (site / "covopt/py.typed").is_file()
    assert sources(site) == sources(CHECKOUT), sources(site) ^ sources(CHECKOUT)
    # ".." leads to the command's script.
    tops = {file.parts[0] for file in distribution("covopt").files} - {".."}
    assert tops == {"covopt", f"covopt-{covopt.__version__}.dist-info"}, tops


def check_jobs():
    job = shutil.copy(CHECKOUT / "problems/breast-cancer-clime.toml", ".")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in (["solve", job, "--out", "out"], ["compare", job, "--solvers", "native,highs"]):
        subprocess.run([SCRIPTS / "covopt", *command], check=True, env=environment)
    assert json.loads(Path("out/certificate.json").read_text(encoding="utf-8"))["certified"]
    fitted = covopt.sklearn.CertifiedCovariance(covopt.PdThreshold()).fit(load_wine().data)
    assert fitted.result_.certificate.certified


if __name__ == "__main__":
    check_files()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        check_jobs()
        os.chdir(CHECKOUT)
