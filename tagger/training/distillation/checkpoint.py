"""The directory that keeps the teacher's work until the student is saved.

Each file is written atomically, and named by a digest of everything that its content depends on.
A changed teacher or input therefore finds no file, and a damaged file is computed again. The
content derives from private text, so only the owner can read it.
"""

import hashlib
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tagger import __version__
from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.io.files import PathLike, open_atomic
from tagger.messages import log_info
from tagger.model.model import Model
from tagger.model.storage import load_model, to_model_bytes

CHECKPOINT_SUFFIX = ".checkpoint"
_DIRECTORY_MODE = 0o700
_FILE_MODE = 0o600
_KEY_LENGTH = 32  # hexadecimal digits
# The last alternative is a temporary file of `open_atomic`, which a killed process leaves.
_FILE_NAME = re.compile(r"teacher-[0-9a-f]+\.model|labels-[0-9a-f]+-\d+\.npz|\.tagger-\w+\.tmp")


class LabelChunk(NamedTuple):
    """The teachers' labels of consecutive sentences."""

    sentence_count: int
    label_ids: Array  # [teachers, tokens]: indices of each teacher's user labels


class Checkpoint:
    """Stores trained teachers and chunks of their labels. Without a directory, stores nothing."""

    def __init__(self, directory: Path | None = None) -> None:
        self.directory = directory

    def load_teacher(self, key: str) -> Model | None:
        """Return the teacher that was saved under `key`, or None."""
        if not self.directory:
            return None
        try:
            return load_model(self.directory / f"teacher-{key}.model")
        except FileNotFoundError, TaggerError:
            return None

    def save_teacher(self, key: str, teacher: Model) -> None:
        """Save `teacher` under `key`."""
        if self.directory:
            with _open_private(self.directory / f"teacher-{key}.model") as stream:
                stream.write(to_model_bytes(teacher))

    def load_labels(self, key: str, first_sentence: int) -> LabelChunk | None:
        """Return the chunk that starts at `first_sentence` and was saved under `key`, or None."""
        if not self.directory:
            return None
        try:
            path = self.directory / f"labels-{key}-{first_sentence}.npz"
            with path.open("rb") as stream, np.load(stream) as arrays:
                return LabelChunk(int(arrays["sentence_count"]), arrays["label_ids"])
        except Exception:  # zipfile, which verifies a checksum, and numpy have their own classes
            return None

    def save_labels(self, key: str, first_sentence: int, chunk: LabelChunk) -> None:
        """Save `chunk`, which starts at `first_sentence`, under `key`."""
        if self.directory:
            with _open_private(self.directory / f"labels-{key}-{first_sentence}.npz") as stream:
                np.savez(stream, allow_pickle=False, **chunk._asdict())


def get_checkpoint_directory(output: PathLike) -> Path:
    """Return the checkpoint directory for a student that is saved to `output`."""
    return Path(os.fspath(output) + CHECKPOINT_SUFFIX)


@contextmanager
def open_checkpoint(
    directory: Path | None, other_paths: Iterable[PathLike]
) -> Iterator[Checkpoint]:
    """Create or reopen `directory`, and delete it if the block succeeds or stores nothing.

    `other_paths` are the inputs and outputs of the run, which must not be in `directory`.
    """
    if directory is None:
        yield Checkpoint()
        return
    for path in other_paths:
        if Path(path).resolve().is_relative_to(directory.resolve()):
            raise TaggerError(
                f"{path}: {directory} is reserved for the teacher's work, and is deleted at the"
                " end; use another path"
            )
    _create_private_directory(directory)
    try:
        yield Checkpoint(directory)
        for path in directory.iterdir():
            if _FILE_NAME.fullmatch(path.name):
                path.unlink()
    except BaseException:
        if directory.is_dir() and any(directory.iterdir()):
            log_info(f"the teacher's work is kept in {directory}; the same command resumes it")
        raise
    finally:
        with suppress(OSError):  # it is not empty
            directory.rmdir()


def compute_key(*parts: Corpus | Model | Any) -> str:
    """Return a digest of corpora, models and JSON values, and of the version of this package."""
    digest = hashlib.sha256()
    for part in (__version__, *parts):
        for block in _iter_blocks(part):
            digest.update(hashlib.sha256(block).digest())
    return digest.hexdigest()[:_KEY_LENGTH]


def _iter_blocks(part: Corpus | Model | Any) -> Iterator[bytes]:
    """Serialize `part`. The file names and line numbers of a corpus do not affect its labels."""
    if isinstance(part, Model):
        yield to_model_bytes(part)
    elif isinstance(part, Corpus):
        yield part.lengths.astype(np.int64).tobytes()
        yield part.mark_document_starts().tobytes()
        labels = [part.labels] if isinstance(part, LabeledCorpus) else []
        for column in (*part.columns, *labels):
            canonical = Column.from_texts(column.to_list())  # the ids depend on the batch sizes
            yield canonical.ids.tobytes()
            yield json.dumps(canonical.values).encode()
    else:
        yield json.dumps(part, sort_keys=True).encode()


def _create_private_directory(directory: Path) -> None:
    """Create `directory`, or verify that it is the current user's checkpoint."""
    with suppress(FileExistsError):
        directory.mkdir(_DIRECTORY_MODE)
    status = directory.lstat()
    is_owned = not hasattr(os, "geteuid") or status.st_uid == os.geteuid()
    is_checkpoint = (
        stat.S_ISDIR(status.st_mode)
        and is_owned
        and all(_FILE_NAME.fullmatch(path.name) for path in directory.iterdir())
    )
    if not is_checkpoint:
        raise TaggerError(
            f"{directory}: is needed for the teacher's work, but is not your checkpoint; move it,"
            " or choose another name for the student"
        )
    if stat.S_IMODE(status.st_mode) != _DIRECTORY_MODE:
        with suppress(PermissionError):  # some file systems have no modes
            directory.chmod(_DIRECTORY_MODE)


@contextmanager
def _open_private(path: Path) -> Iterator[BinaryIO]:
    """Open `path` as `open_atomic` does, with permissions only for its owner."""
    with open_atomic(path) as stream:
        with suppress(PermissionError):
            os.fchmod(stream.fileno(), _FILE_MODE)
        yield stream
