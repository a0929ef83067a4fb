"""Loading a plug-in from a file that the user names."""

import importlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

from covopt._utils.errors import InputError

loaded_files: set[Path] = set()


def load_plugin(file: str | os.PathLike[str]) -> ModuleType:
    """Run a Python file, whose decorators register its problems, solvers, pilots and structures.

    It is imported by name from its folder, which goes last on `sys.path`. So it runs once, may
    import its neighbours, and is found by worker processes.
    """
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no plug-in file {file}.")
    if path.suffix != ".py" or "." in path.stem:
        raise InputError(f"The plug-in {file} must be named NAME.py, with no other dot.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    if not _is_found_by_name(path):
        raise InputError(f"Another module is named {path.stem!r}. Rename the plug-in {file}.")
    loaded_files.add(path)
    try:
        return importlib.import_module(path.stem)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if Path(frame.filename).resolve() == path]
        place = f" at line {lines[-1]}" if lines else ""
        raise InputError(
            f"The plug-in {file} failed{place}: {type(error).__name__}: {error}"
        ) from error


def _is_found_by_name(path: Path) -> bool:
    try:
        found = importlib.util.find_spec(path.stem)
    except ValueError:  # a running script, such as __main__
        return False
    return bool(found and found.origin and Path(found.origin).resolve() == path)
