"""Compression by file name suffix: .gz, .bz2, .xz and .zst."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any, BinaryIO

from tagger.errors import TaggerError
from tagger.io.files import PathLike

_MODULE_BY_SUFFIX = {
    ".gz": "compression.gzip",
    ".bz2": "compression.bz2",
    ".xz": "compression.lzma",
    ".zst": "compression.zstd",
}


def get_compression_suffix(path: PathLike) -> str:
    """Return the compression suffix of `path` in lower case, such as ".gz", or "" for none."""
    name = os.fspath(path).lower()
    return next(filter(name.endswith, _MODULE_BY_SUFFIX), "")


def read_decompressed_blocks(stream: BinaryIO, path: str, block_size: int) -> Iterator[bytes]:
    """Decompress `stream` according to the suffix of `path`, in blocks of `block_size` bytes."""
    module = _import_codec(path)
    try:
        with module.open(stream) as decompressed:
            while block := decompressed.read(block_size):
                yield block
    except Exception as error:  # each library has its own exception classes
        raise TaggerError(
            f"{path}: cannot be decompressed ({error}); it is damaged, truncated or misnamed"
        ) from None


def open_compressor(stream: BinaryIO, path: PathLike) -> AbstractContextManager[BinaryIO]:
    """Wrap `stream` to compress according to the suffix of `path`. `stream` is left open."""
    suffix = get_compression_suffix(path)
    if not suffix:
        return nullcontext(stream)
    module = _import_codec(path)
    if suffix == ".gz":  # omit the temporary file's name and the time, for reproducible output
        return module.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=stream, mtime=0)
    return module.open(stream, "wb")


def _import_codec(path: PathLike) -> Any:
    name = _MODULE_BY_SUFFIX[get_compression_suffix(path)]
    try:
        return import_module(name)
    except ImportError:  # each of them is optional when Python is built
        raise TaggerError(f"{path}: this Python lacks {name}; use an uncompressed file") from None
