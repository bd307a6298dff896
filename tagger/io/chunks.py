"""Reading files and pipes as blocks of UTF-8, and as chunks of complete lines."""

import codecs
import os
import re
import select
import sys
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from io import BufferedIOBase
from itertools import chain
from typing import NamedTuple, cast

import numpy as np

from tagger.arrays import Array
from tagger.errors import TaggerError
from tagger.io.compression import get_compression_suffix, read_decompressed_blocks
from tagger.io.files import PathLike
from tagger.limits import MAX_LINE_BYTES

Paths = PathLike | Iterable[PathLike]
BLOCK_BYTES = 1 << 20

_POLL_TIMEOUT_SECONDS = 0.001  # yield a partial block if select() reports no data within this time
_BLOCK_TIMEOUT_SECONDS = 0.1  # maximum time spent filling one block from a pipe
_MIN_NUMPY_COUNT_BYTES = 1 << 12  # from this size, numpy is faster than `bytes.count`
_BARE_RETURN = rb"\r[^ \t\r\n]"
_MIXED_NEWLINES_MESSAGE = (
    "holds a carriage return inside a line; save the file with one kind of line ending"
)
# A byte-order mark at the start of a line shows concatenated files, unless it is an entire field.
_CONCATENATION_BOM = re.compile(rb"(?m)^\xef\xbb\xbf(?![ \t]+\S)")
_SIGNATURES = {
    b"PK\3\4": "a ZIP archive or an Excel workbook; unpack it, or save the sheet as CSV",
    b"PAR1": "a Parquet file; save it as JSON lines",
    b"ARROW1": "an Arrow file; save it as JSON lines",
    b"\xff\xff\xff\xff": "an Arrow file; save it as JSON lines",
    b"\x1f\x8b": "compressed by gzip; decompress it, or end its name in .gz",
    b"\x28\xb5\x2f\xfd": "compressed by zstd; decompress it, or end its name in .zst",
    b"\xfd7zXZ\0": "compressed by xz; decompress it, or end its name in .xz",
    b"\x78\x9c": "compressed by zlib, as spaCy's DocBin is; save it as CoNLL or JSON lines",
}


class Chunk(NamedTuple):
    """Consecutive lines of one file, each of which ends in a line feed."""

    name: str
    line: int  # the number of its first line
    data: bytes
    follows_bom: bool = False  # whether a concatenated file, and therefore a sentence, starts here

    def find_line_starts(self) -> Array:
        """Return [lines + 1]: the offset of each line, and then the length of `data`."""
        line_feeds = (np.frombuffer(self.data, np.uint8) == ord("\n")).nonzero()[0]
        return np.concatenate([[0], line_feeds + 1])

    def make_error(self, line: int, message: str) -> TaggerError:
        """Create an error located at `line`, which counts from 0 in this chunk."""
        return TaggerError(f"{self.name}, line {self.line + line}: {message}")

    def make_long_line_error(self, line: int) -> TaggerError:
        """Create the error for a line that exceeds MAX_LINE_BYTES."""
        return self.make_error(
            line, f"is longer than {MAX_LINE_BYTES:,} bytes; put one token on each line"
        )

    def reject_carriage_returns(self) -> None:
        """Raise TaggerError if a carriage return occurs inside a line."""
        if match := re.search(_BARE_RETURN, self.data):
            raise self.make_error(self.data.count(b"\n", 0, match.start()), _MIXED_NEWLINES_MESSAGE)


def to_path_list(paths: Paths) -> list[str]:
    """Return `paths` as a list of strings; an empty list becomes standard input."""
    if isinstance(paths, str | os.PathLike):
        return [os.fspath(paths)]
    return [os.fspath(path) for path in paths] or ["-"]


def get_display_name(path: str) -> str:
    """Return the name of `path` for messages."""
    return "standard input" if path == "-" else path


def count_lines(data: bytes) -> int:
    """Count the line feeds in `data`."""
    if len(data) < _MIN_NUMPY_COUNT_BYTES:
        return data.count(b"\n")
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def resolve_codec(encoding: str) -> str:
    """Return the canonical name of a text encoding, or raise TaggerError if it is unknown."""
    try:
        "a".encode(encoding)  # also rejects codecs that are not for text, such as "hex"
    except LookupError, ValueError:
        raise TaggerError(
            f"--encoding {encoding}: unknown encoding; try utf-8, utf-16, cp1252 or latin-1"
        ) from None
    return codecs.lookup(encoding).name


def read_raw_blocks(path: str, size: int) -> Iterator[bytes]:
    """Yield decompressed blocks of `size` bytes; from a slow pipe, the bytes that are available."""
    if path == "-":
        if sys.stdin is None:
            raise TaggerError("standard input is closed; name a file")
        yield from _read_available_blocks(cast(BufferedIOBase, sys.stdin.buffer), size)
        return
    with open(path, "rb") as stream:  # noqa: PTH123 (Path would turn "" into ".")
        if get_compression_suffix(path):
            yield from read_decompressed_blocks(stream, path, size)
        else:
            yield from _read_available_blocks(stream, size)


def _read_available_blocks(stream: BufferedIOBase, size: int) -> Iterator[bytes]:
    while data := stream.read1(size):
        buffers, remaining = [data], size - len(data)
        deadline = time.monotonic() + _BLOCK_TIMEOUT_SECONDS
        while data and remaining and time.monotonic() < deadline and _is_readable(stream):
            data = stream.read1(remaining)
            buffers.append(data)
            remaining -= len(data)
        yield b"".join(buffers)
        if not data:  # a terminal reports end of file only once
            return


def _is_readable(stream: BufferedIOBase) -> bool:
    try:
        return bool(select.select([stream], [], [], _POLL_TIMEOUT_SECONDS)[0])
    except OSError, ValueError:  # an in-memory stream, or Windows
        return False


def read_utf8_blocks(path: str, encoding: str, size: int) -> Iterator[bytes]:
    """Read `path` in blocks of about `size` bytes, transcoded from `encoding` to UTF-8."""
    return convert_to_utf8(path, read_raw_blocks(path, size), encoding)


def convert_to_utf8(path: str, blocks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Transcode `blocks` to validated UTF-8. A block may end inside a character."""
    codec = resolve_codec(encoding)
    decoder = codecs.getincrementaldecoder(codec)()
    line = 1
    for block_index, block in enumerate(chain(blocks, [b""])):
        if block_index == 0 and codec == "utf-8":
            _check_file_signature(path, block)
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            raise _create_decoding_error(path, line, f"is not valid {encoding}") from None
        data = block if codec == "utf-8" else text.encode("utf-8", "replace")
        if b"\0" in data:
            raise _create_decoding_error(
                path, line + data.count(b"\n", 0, data.index(0)), "holds a NUL"
            )
        line += count_lines(data)
        yield data


def _check_file_signature(path: str, block: bytes) -> None:
    for signature, description in _SIGNATURES.items():
        if block.startswith(signature) and (b"\0" in block or not signature.isalnum()):
            raise TaggerError(f"{get_display_name(path)}: seems to be {description}")


def _create_decoding_error(path: str, line: int, problem: str) -> TaggerError:
    return TaggerError(
        f"{get_display_name(path)}, line {line}: {problem}; if this is a text file, name its"
        " encoding with --encoding (such as cp1252, latin-1 or utf-16)"
    )


def encode_output(data: bytes, encoding: str, is_output_start: bool) -> bytes:
    """Transcode UTF-8 `data` to `encoding`, with any byte-order mark if `is_output_start`."""
    if resolve_codec(encoding) == "utf-8":
        return data
    encoder = codecs.getincrementalencoder(encoding)()
    if not is_output_start:
        encoder.encode("")
    try:
        return encoder.encode(data.decode("utf-8", "replace"), final=True)
    except UnicodeError as error:
        raise TaggerError(
            f"a label cannot be written in {encoding} ({error}); convert the input to UTF-8"
        ) from None


def iter_line_chunks(name: str, blocks: Iterator[bytes]) -> Iterator[Chunk]:
    """Regroup `blocks` into chunks of complete lines."""
    line, remainder = 1, b""
    for block in _normalize_newlines(name, blocks):
        data = remainder + block
        end = data.rfind(b"\n") + 1
        remainder = data[end:]
        if end:
            yield from _split_at_byte_order_marks(Chunk(name, line, data[:end]))
            line += count_lines(block)
        if len(remainder) > MAX_LINE_BYTES:
            raise Chunk(name, line, remainder).make_long_line_error(0)
    if remainder:
        yield from _split_at_byte_order_marks(Chunk(name, line, remainder + b"\n"))


def _normalize_newlines(name: str, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Convert carriage returns to line feeds if the first line ends in a bare one."""
    prefix, end = b"", None
    while not end and len(prefix) <= MAX_LINE_BYTES and (block := next(blocks, None)) is not None:
        prefix += block
        end = re.search(rb"\n|" + _BARE_RETURN, prefix)
    for block in chain([prefix], blocks):
        if not end or end[0] == b"\n":
            yield block
        elif b"\n" in block:
            raise Chunk(name, 1, b"").make_error(0, _MIXED_NEWLINES_MESSAGE)
        else:
            yield block.replace(b"\r", b"\n")


def _split_at_byte_order_marks(chunk: Chunk) -> Iterator[Chunk]:
    """Drop byte-order marks, and start a new chunk at each."""
    line = chunk.line
    data = chunk.data.removeprefix(BOM_UTF8) if line == 1 else chunk.data
    has_bom = BOM_UTF8[:1] in data and BOM_UTF8 in data  # a search for one byte is faster
    for index, segment in enumerate(_CONCATENATION_BOM.split(data) if has_bom else [data]):
        if segment:
            yield Chunk(chunk.name, line, segment, follows_bom=index > 0)
        if has_bom:
            line += segment.count(b"\n")
