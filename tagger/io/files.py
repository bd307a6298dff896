"""Validating output paths, and replacing files atomically."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple
lazy import shutil

from tagger.errors import TaggerError

PathLike = str | os.PathLike[str]

_PREFIX_BYTES = 1 << 12


class FileType(NamedTuple):
    """An output file type, which its first bytes identify."""

    name: str
    signature: bytes  # a regular expression for the first bytes


MODEL_FILE = FileType(
    "a model",
    rb"\x89TAGGER\n|\x89[TAGER]*\Z"  # the native format, even if truncated
    rb"|[\x64-\xc7]\0{7}"  # CRF++'s: a version from 100 to 199, and an unused field
    rb"|(\xef\xbb\xbf)?version:\s*1\d\d\s+cost-factor:",  # CRF++'s as text
)
LOG_FILE = FileType("a training log", rb'\{"iteration": ')
HTML_FILE = FileType("a web page", rb"(?i)\s*<(!doctype )?html")
VECTORS_FILE = FileType("a file of word vectors", rb"\d+ \d+\n")
PACKED_VECTORS_FILE = FileType("a `tagger vectors` file", rb"(?s)PK\x03\x04.{26}fingerprints\.npy")
WORD_CLASSES_FILE = FileType("a table of word classes", rb"([^\t\n]+\t[01]*\r?\n)+[^\n]*\Z")


def check_writable(
    path: PathLike, inputs: Iterable[PathLike] = (), file_type: FileType | None = None
) -> None:
    """Raise TaggerError if `path` is not writable, is one of `inputs`, or has another file type.

    An existing file must be empty or match `file_type`. If that is None, only a model is rejected.
    """
    target = Path(path)
    if target.is_dir():
        raise TaggerError(f"{path}: is a directory; give a file name")
    if target.exists() and not os.access(target, os.W_OK):
        raise TaggerError(f"{path}: no permission to write there; choose another path")
    if _is_stream(target):
        return
    if not target.resolve().parent.is_dir():
        raise TaggerError(f"{path}: directory {target.parent} does not exist; create it first")
    with reserve_temporary_path(path) as temporary:
        temporary.touch()  # os.access is unreliable for directories, so create a file
    if not target.exists():
        return
    if any(_is_same_file(target, source) for source in inputs):
        raise TaggerError(f"{path}: is also an input and would be overwritten; choose another name")
    with target.open("rb") as stream:
        prefix = stream.read(_PREFIX_BYTES)
    hint = "and would be overwritten; choose another name, or delete it first"
    if file_type is not MODEL_FILE and re.match(MODEL_FILE.signature, prefix):
        raise TaggerError(f"{path}: is a model {hint}")
    if file_type and prefix.strip() and not re.match(file_type.signature, prefix):
        raise TaggerError(f"{path}: is not {file_type.name} {hint}")


@contextmanager
def open_atomic(path: PathLike) -> Iterator[BinaryIO]:
    """Open a temporary file that atomically replaces `path` once it is complete and synced."""
    if _is_stream(Path(path)):
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    with reserve_temporary_path(path) as temporary:
        with temporary.open("xb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)


@contextmanager
def reserve_temporary_path(path: PathLike, suffix: str = "") -> Iterator[Path]:
    """Yield an unused path beside `path`, and on exit delete any file or directory there.

    An OSError about the temporary path is reported as one about `path`.
    """
    temporary = Path(path).resolve().with_name(f".tagger-{os.urandom(6).hex()}.tmp{suffix}")
    try:
        yield temporary
    except OSError as error:
        if error.filename in (None, str(temporary), temporary):
            error.filename = os.fspath(path)
        raise
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary, ignore_errors=True)
        elif temporary.exists():
            temporary.unlink()


@contextmanager
def create_directory_atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary directory that is renamed to `path`, which must be missing or empty."""
    target = Path(path).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise TaggerError(f"{path}: exists and would be overwritten; name a new directory")
    with reserve_temporary_path(path) as temporary:
        temporary.mkdir()
        yield temporary
        temporary.replace(target)


def open_output_stream(path: PathLike) -> AbstractContextManager[BinaryIO]:
    """Open `path` as `open_atomic` does, or standard output if `path` is "-"."""
    return nullcontext(sys.stdout.buffer) if path == "-" else open_atomic(path)


def write_all(stream: BinaryIO, data: bytes) -> None:
    """Write all of `data` to `stream`, and flush it."""
    remainder = memoryview(data)
    while remainder:  # an unbuffered stream may write only a prefix
        remainder = remainder[stream.write(remainder) :]
    stream.flush()


def is_pipe(path: PathLike) -> bool:
    """Return whether an input can be read only once."""
    return path == "-" or _is_stream(Path(path))


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a device or a pipe, which is written directly and not replaced."""
    return path.exists() and not path.is_file()


def _is_same_file(target: Path, source: PathLike) -> bool:
    if source == "-":
        return os.path.samestat(target.stat(), os.fstat(0))
    return Path(source).exists() and target.samefile(source)
