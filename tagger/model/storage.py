"""Saving and loading a model. docs/model-file.md specifies the file."""

import zlib
from compression import zstd
from io import BytesIO
from pathlib import Path

from tagger.errors import TaggerError
from tagger.io.files import MODEL_FILE, PathLike, check_writable, open_atomic
from tagger.model.model import Model
from tagger.model.serialization.container import (
    MAGIC,
    encode_container,
    make_corruption_error,
    read_container,
)
from tagger.model.serialization.migrations import migrate_header
from tagger.model.serialization.model import deserialize_model, serialize_model

# The exceptions that a header or an array of the wrong type, size or value causes when loaded.
_FORMAT_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    zlib.error,
    zstd.ZstdError,
)


def save_model(model: Model, path: PathLike) -> None:
    """Write `model` to `path` atomically. An existing file is replaced only if it is a model."""
    check_writable(path, file_type=MODEL_FILE)
    blocks = _encode_model(model)
    with open_atomic(path) as stream:
        stream.writelines(blocks)


def to_model_bytes(model: Model) -> bytes:
    """Return the contents of the file that `save_model` would write."""
    return b"".join(_encode_model(model))


def load_model(source: PathLike | bytes) -> Model:
    """Load a model from a file, or from the file's contents."""
    name = "the pickle" if isinstance(source, bytes) else str(source)
    # A buffered file would cost one more copy.
    with BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb", 0) as stream:
        try:
            version, header, arrays = read_container(stream, name)
            return deserialize_model(migrate_header(header, version), arrays, name)
        except TaggerError:
            raise
        except _FORMAT_ERRORS as error:
            raise make_corruption_error(name, "its header and arrays are inconsistent") from error


def read_prefix(path: PathLike, count: int = 16) -> bytes:
    """Return the first `count` bytes of a file, for format detection.

    Returns MAGIC for a pipe, since its bytes cannot be read twice.
    """
    if not Path(path).is_file():
        return MAGIC
    with Path(path).open("rb") as stream:
        return stream.read(count)


def _encode_model(model: Model) -> list[bytes | memoryview]:
    header, arrays = serialize_model(model, model.compact)
    return encode_container(header, arrays, compress=model.compact)
