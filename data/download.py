"""Download CoNLL-2000 and UD English EWT, and check them against their SHA-256 sums."""

import argparse
import gzip
import hashlib
import os
import sys
import zlib
from http.client import HTTPException
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.request import urlopen

CONLL_URL = "https://www.clips.uantwerpen.be/conll2000/chunking"
EWT_URL = "https://raw.githubusercontent.com/UniversalDependencies/UD_English-EWT/r2.16"
MAX_BYTES = 1 << 26  # four times the largest file; a longer response fails its checksum
TIMEOUT_SECONDS = 30

CREDIT = """\
conll2000: the CoNLL-2000 chunking task, by Tjong Kim Sang and Buchholz, from the Penn Treebank.
  A free shared-task download with no stated licence.
ud-en-ewt: UD English EWT 2.16, by Silveira, Dozat, Manning, Schuster, Schneider and others.
  CC BY-SA 4.0: https://creativecommons.org/licenses/by-sa/4.0/"""


class CorpusFile(NamedTuple):
    """Describes one published file of a corpus."""

    name: str  # the path relative to the output directory, and to a mirror
    url: str
    sha256: str  # of the decompressed bytes

    def matches_checksum(self, content: bytes) -> bool:
        """Return whether `content` has this file's SHA-256 sum."""
        return hashlib.sha256(content).hexdigest() == self.sha256


CORPUS_FILES = (
    CorpusFile(
        "conll2000/train.txt",
        f"{CONLL_URL}/train.txt.gz",
        "82033cd7a72b209923a98007793e8f9de3abc1c8b79d646c50648eb949b87cea",
    ),
    CorpusFile(
        "conll2000/test.txt",
        f"{CONLL_URL}/test.txt.gz",
        "73b7b1e565fa75a1e22fe52ecdf41b6624d6f59dacb591d44252bf4d692b1628",
    ),
    CorpusFile(
        "ud-en-ewt/en_ewt-ud-train.conllu",
        f"{EWT_URL}/en_ewt-ud-train.conllu",
        "3fb78e2b55482c8ee00caa653af436c88c9e5bc9a73ce26e4ae3ddc79d2b7e7b",
    ),
    CorpusFile(
        "ud-en-ewt/en_ewt-ud-dev.conllu",
        f"{EWT_URL}/en_ewt-ud-dev.conllu",
        "531a54ff90d6ab12201c5a50c3e78e6ddac4de69abc4bce5d275d3cd29efe2b6",
    ),
    CorpusFile(
        "ud-en-ewt/en_ewt-ud-test.conllu",
        f"{EWT_URL}/en_ewt-ud-test.conllu",
        "e266e515a0a7547657ed3d90d9ba46487d6bd251f27ad4269d4e8a427c8555cd",
    ),
)


class DownloadError(Exception):
    """Reports a failed download in one line."""


def _open_source(source: str) -> BinaryIO:
    if "://" in source:
        return urlopen(source, timeout=TIMEOUT_SECONDS)
    return Path(source).open("rb")


def fetch_bytes(source: str) -> bytes:
    """Read and decompress the file at `source`, which is a URL or a path."""
    try:
        with _open_source(source) as stream:
            decompressed = gzip.GzipFile(fileobj=stream) if source.endswith(".gz") else stream
            return decompressed.read(MAX_BYTES)
    except (OSError, EOFError, ValueError, HTTPException, zlib.error) as error:
        reason = getattr(error, "reason", None) or getattr(error, "strerror", None) or error
        raise DownloadError(
            f"{source}: cannot be fetched ({reason}); "
            "check the connection, or name a copy of the corpora with --mirror"
        ) from error


def write_atomically(content: bytes, target: Path) -> None:
    """Write `content` to a temporary file, then rename it to `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        temporary_path.write_bytes(content)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def download_file(file: CorpusFile, output_directory: Path, mirror: str | None) -> str:
    """Download and verify `file` unless it is present, and return a status for the user."""
    target = output_directory / file.name
    if target.exists():
        if file.matches_checksum(target.read_bytes()):
            return "already there"
        # Writes are atomic, so this is not a partial download: the user changed the file.
        raise DownloadError(f"{target}: differs from the published file; move or delete it first")
    source = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
    content = fetch_bytes(source)
    if not file.matches_checksum(content):
        raise DownloadError(
            f"{source}: wrong SHA-256 sum, so it was not saved; try again, or use another --mirror"
        )
    write_atomically(content, target)
    return "downloaded"


def main(arguments: list[str]) -> None:
    """Download every corpus file, and print the credits."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "output_directory", metavar="DIRECTORY", type=Path, help="the output directory"
    )
    parser.add_argument(
        "--mirror", metavar="URL_OR_DIRECTORY", help="fetch from a copy of DIRECTORY instead"
    )
    options = parser.parse_args(arguments)
    try:
        for file in CORPUS_FILES:
            status = download_file(file, options.output_directory, options.mirror)
            print(f"{options.output_directory / file.name}: {status}", flush=True)
    except (DownloadError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"\n{CREDIT}")


if __name__ == "__main__":
    main(sys.argv[1:])
