"""An output folder, which holds the files of one run.

A hidden list in it has the SHA-256 of each file that covopt wrote. A file that is not on the list,
or has changed since, is the user's and is never removed.
"""

import hashlib
import json
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from covopt._utils.errors import InputError
from covopt._utils.files import replacing
from covopt.io.output_names import CERTIFICATE, COMPARISON, EXTRA_FILES
from covopt.io.unlisted import recognised_files

LIST = ".covopt-files.json"


def clear(folder: Path, spared: Iterable[Path] = ()) -> None:
    """Remove the files of an earlier run, except those that are `spared`."""
    own = _own_files(folder)
    if not own:
        return
    inputs = [path for path in spared if path.exists()]
    stale = {name for name in own if not any(map((folder / name).samefile, inputs))}
    # Listed first, since a folder without a list is recognised by files that are about to go.
    _write_list(folder, own)
    for name in sorted(stale, key=_is_verdict, reverse=True):
        (folder / name).unlink()
    # An input is the user's from now on, so that this run does not remove it as it ends.
    _write_list(folder, {})


@contextmanager
def publishing(folder: Path) -> Iterator[Path]:
    """A place to write files. Once all are whole, they take the place of the earlier run's."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".covopt-") as aside:
        yield Path(aside)
        drafts = {path.name: path for path in Path(aside).iterdir()}
        _make_room(folder, drafts)
        clear(folder)
        _add_to_list(folder, drafts)
        # The verdict comes last, so that it never stands beside a part of its result.
        for name in sorted(drafts, key=_is_verdict):
            drafts[name].replace(folder / name)


def adopt(folder: Path, files: Iterable[Path]) -> None:
    """Put those of these files that lie in the folder on its list."""
    _add_to_list(folder, {name: folder / name for name in _names_in(folder, files)})


def _make_room(folder: Path, names: Iterable[str]) -> None:
    """Rename a user's file in the way of a standard output; refuse for an optional one."""
    own = _own_files(folder)
    taken = [folder / name for name in names if name not in own and _is_taken(folder / name)]
    if refused := [path for path in taken if path.name in EXTRA_FILES or path.is_dir()]:
        raise InputError(
            f"This result has a {refused[0].name}, and {refused[0]} is not as covopt wrote it. "
            "Move it, or choose another folder."
        )
    for path in taken:
        others = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
        kept = path.rename(next(other for other in others if not _is_taken(other)))
        warnings.warn(f"{path} is not as covopt wrote it, and is kept as {kept}.", stacklevel=1)


def _is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_verdict(name: str) -> bool:
    return name in (CERTIFICATE, COMPARISON)


def _names_in(folder: Path, files: Iterable[Path]) -> list[str]:
    return [file.name for file in files if file.parent.resolve() == folder.resolve()]


def _own_files(folder: Path) -> dict[str, str]:
    """The digests of the files that are as covopt wrote them."""
    if not folder.is_dir():
        return {}
    plain = {path.name for path in folder.iterdir() if path.is_file() and not path.is_symlink()}
    listed = _read_list(folder)
    if listed is None:
        return {name: _digest(folder / name) for name in recognised_files(folder) if name in plain}
    return {
        n: digest for n, digest in listed.items() if n in plain and _digest(folder / n) == digest
    }


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_list(folder: Path) -> dict[str, str] | None:
    try:
        listed = json.loads((folder / LIST).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return listed if isinstance(listed, dict) else None


def _add_to_list(folder: Path, files: Mapping[str, Path]) -> None:
    added = {name: _digest(path) for name, path in files.items()}
    _write_list(folder, (_read_list(folder) or {}) | added)


def _write_list(folder: Path, digests: Mapping[str, str]) -> None:
    if not digests:
        (folder / LIST).unlink(missing_ok=True)
        return
    with replacing(folder / LIST) as draft:
        draft.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n", encoding="ascii")
