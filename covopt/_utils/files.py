"""Writing a file so that a failure leaves the earlier one whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from covopt._utils.errors import InputError

File: TypeAlias = str | os.PathLike[str]


@contextmanager
def replacing(file: File) -> Iterator[Path]:
    """A path to write to, which takes the place of `file` if the block ends well."""
    target = Path(file).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{file} is a folder or a device. Name a file.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as aside:
        draft = Path(aside) / target.name
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
