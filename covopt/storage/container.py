"""The file: a zip archive of one JSON manifest and NumPy arrays."""

import json
import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from covopt._utils.errors import InputError
from covopt._utils.files import File, replacing
from covopt._utils.memory import require_memory

FORMAT, VERSION = "covopt-result", 1

_MANIFEST = "manifest.json"
_LARGEST_MANIFEST = 2**28


def write(file: File, manifest: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, allow_nan=False).encode()
    if len(text) > _LARGEST_MANIFEST:
        raise InputError("The result's labels, notes and tables exceed the 256 MB of a manifest.")
    with replacing(file) as draft, zipfile.ZipFile(draft, "w", compresslevel=1) as archive:
        archive.writestr(_MANIFEST, text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            # Dense floating-point numbers do not compress.
            sparse = np.count_nonzero(array) < array.size / 2
            archive.compression = zipfile.ZIP_DEFLATED if sparse else zipfile.ZIP_STORED
            with archive.open(name, "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(file: File) -> tuple[dict[str, Any], dict[str, Any]]:
    """The manifest and the arrays. Sizes are checked first, and checksums while reading."""
    with zipfile.ZipFile(Path(file).expanduser()) as archive:
        members = {member.filename: member for member in archive.infolist()}
        if _MANIFEST not in members:
            raise ValueError("it has no manifest")
        if members.pop(_MANIFEST).file_size > _LARGEST_MANIFEST:
            raise ValueError("its manifest is over 256 MB")
        # The certificate is recomputed beside the arrays.
        require_memory(2 * sum(m.file_size for m in members.values()), f"Reading {file}", "")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] != FORMAT:
            raise ValueError("its manifest is of another format")
        if manifest["version"] != VERSION:
            raise InputError(
                f"{file} has format version {manifest['version']}, and this covopt reads version "
                f"{VERSION}. Upgrade covopt."
            )
        arrays = {}
        for name, member in members.items():
            with archive.open(member) as stream:
                arrays[name] = _array(stream, member.file_size)
        return manifest, arrays


def _array(stream: IO[bytes], size: int) -> Any:
    npy.read_magic(stream)
    shape, _, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in "biuf" or stream.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError("an array is not the numbers that its header promises")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)
