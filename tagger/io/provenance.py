"""Recording which command wrote an output, so that a rerun can tell it from a user's own data.

Content cannot show this: predictions and gold annotations of the same texts have the same format.
The record is an extended attribute, so the output's bytes are unaffected. It contains a digest of
the content, so any later edit invalidates it.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple
lazy import hashlib

from tagger.errors import TaggerError
from tagger.io.compression import get_compression_suffix, read_decompressed_blocks

_ATTRIBUTE = "user.tagger.provenance"
_BLOCK_BYTES = 1 << 20


class Provenance(NamedTuple):
    """What produced an output, and what it contained at that time."""

    origin_digest: str  # a digest, so that the attribute does not reveal input paths
    format_name: str
    content_digest: str


def compute_origin_digest(origin: str) -> str:
    """Hash the description of a command and its inputs."""
    return hashlib.sha256(os.fsencode(origin)).hexdigest()


def compute_content_digest(path: Path) -> str | None:
    """Hash a file's decompressed bytes, or the names and contents of a directory's entries.

    Returns None for content that no output has: a damaged archive, a device or a broken link.
    """
    if path.is_dir():
        digest = hashlib.sha256()
        for entry in sorted(path.iterdir()):
            entry_digest = None if entry.is_symlink() else compute_content_digest(entry)
            digest.update(os.fsencode(f"{entry.name}/{entry_digest}/"))
        return digest.hexdigest()
    if not path.is_file():
        return None
    with path.open("rb") as stream:
        if not get_compression_suffix(path):
            return hashlib.file_digest(stream, "sha256").hexdigest()
        digest = hashlib.sha256()
        try:
            for block in read_decompressed_blocks(stream, str(path), _BLOCK_BYTES):
                digest.update(block)
        except TaggerError:
            return None
        return digest.hexdigest()


def write_provenance(path: Path, provenance: Provenance) -> bool:
    """Attach `provenance` to `path`. Return False if extended attributes are unsupported."""
    if sys.platform != "linux":  # Python provides them only on Linux
        return False
    try:
        os.setxattr(path, _ATTRIBUTE, " ".join(provenance).encode())
    except OSError:
        return False
    return True


def read_provenance(path: Path) -> Provenance | None:
    """Return the provenance attached to `path`, or None if it has no valid one."""
    if sys.platform != "linux":
        return None
    try:
        fields = os.getxattr(path, _ATTRIBUTE).decode("ascii", "replace").split(" ")
    except OSError:
        return None
    return Provenance(*fields) if len(fields) == len(Provenance._fields) else None
