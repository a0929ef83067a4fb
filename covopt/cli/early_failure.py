"""Clearing the output folder when a command fails before it knows its inputs."""

import argparse
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from covopt.io.folder import clear


@contextlib.contextmanager
def clearing_on_failure(arguments: Sequence[str]) -> Iterator[None]:
    """If the block fails, remove the earlier run from `--out`, but no file that may be an input."""
    try:
        yield
    except BaseException as error:
        is_help = isinstance(error, SystemExit) and not error.code
        if not is_help:
            # The first failure is the one to report.
            with contextlib.suppress(OSError, argparse.ArgumentError):
                _clear(arguments)
        raise


def _clear(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for option in ("--out", "--report", "--save"):
        parser.add_argument(option, type=Path, nargs="?")
    parsed, rest = parser.parse_known_args(arguments)
    if parsed.out:
        clear(parsed.out, _possible_inputs(rest))


def _possible_inputs(arguments: Sequence[str]) -> Iterator[Path]:
    """Each argument that is a path, and each such string in the problem files among them."""
    words = [word.partition("=")[2] if word.startswith("--") else word for word in arguments]
    for path in _existing(Path(), words):
        yield path
        for file in path.glob("*.toml") if path.is_dir() else [path]:
            if file.suffix.lower() == ".toml" and file.is_file():
                yield from _existing(file.parent, _strings(file))


def _strings(file: Path) -> list[str]:
    """What stands between any two quotes. The file may be no valid TOML."""
    text = file.read_text(encoding="utf-8", errors="replace")
    return re.findall(r'"([^"\n]*)(?=")', text) + re.findall(r"'([^'\n]*)(?=')", text)


def _existing(folder: Path, words: Sequence[str]) -> list[Path]:
    # Unlike those of pathlib, these two functions accept any text.
    paths = (folder / os.path.expanduser(word) for word in words if word)  # noqa: PTH111
    return [path for path in paths if os.path.exists(path)]  # noqa: PTH110
