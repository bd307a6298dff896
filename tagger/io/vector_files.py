"""Files of word vectors, as word2vec (text or binary), GloVe and fastText (.vec) write them.

A text file has a word and its numbers on each line, after an optional line `count dimensions`.
A binary one has that line, and then each word, a space, and its numbers as float32.
"""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np

from tagger.arrays import Array, WordVectorBlock
from tagger.arrays.strings import to_bytes
from tagger.errors import TaggerError
from tagger.io import chunks
from tagger.io.chunks import BLOCK_BYTES, Chunk
from tagger.io.files import is_pipe
from tagger.limits import MAX_LINE_BYTES, MAX_VECTOR_DIMENSIONS

type _RawBlock = tuple[list[bytes], Array]

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r?\n|\r|\Z)")
# A word may hold spaces, as in GloVe's largest file; it ends where the numbers begin.
_WORD = re.compile(rb"\S*(?:[ \t]+(?![-+]?(?:\.?\d|(?i:nan|inf)\b))\S+)*")
_BINARY = re.compile(rb"(?s)\S+ .{0,3}[\x80-\xff]|.{0,4000}?[\0-\x08\x0e-\x1f]")
_FASTTEXT_MODEL = b"\xba\x16\x4f\x2f"
_PREFIX_BYTES = 1 << 12  # read before the format is detected
_MAX_MAGNITUDE = 1e15  # its square, summed over a vector, still fits in float32
_MAX_UNDECODABLE_FRACTION = 0.01  # of the words: word2vec truncates long words inside a character
_FORMAT_HINT = "give a word2vec, GloVe or fastText .vec file"


def read_vectors(path: str, encoding: str = "utf-8") -> Iterator[WordVectorBlock]:
    """Yield words and their vectors in blocks. Of a ZIP archive, the largest member is read."""
    name = chunks.get_display_name(path)
    blocks = _read_blocks(path, encoding)
    prefix = b""
    while len(prefix) < _PREFIX_BYTES and (block := next(blocks, None)) is not None:
        prefix += block
    if prefix.startswith(_FASTTEXT_MODEL):
        raise TaggerError(f"{name}: is a whole fastText model; download its text form, the .vec")
    header = _HEADER.match(prefix)
    declared_count, dimensions = map(int, header.groups()) if header else (None, 0)
    if header:
        _check_dimensions(dimensions, Chunk(name, 1, b""), 0)
    if header and _BINARY.match(prefix, header.end()):
        parsed_blocks = _parse_binary(name, chain([prefix[header.end() :]], blocks), dimensions)
    elif b"\0" in prefix:
        raise TaggerError(
            f"{name}: is not UTF-8 text; {_FORMAT_HINT}, or see `tagger vectors --help`"
        )
    else:
        line_chunks = chunks.iter_line_chunks(name, chain([prefix], blocks))
        parsed_blocks = _parse_text(line_chunks, dimensions)
    word_count, undecodable_count, last_word = 0, 0, b""
    for raw_words, vectors in parsed_blocks:
        words = [word.decode("utf-8", "replace") for word in raw_words]
        word_count += len(words)
        last_word = raw_words[-1]
        undecodable_count += sum(
            "\ufffd" in word and to_bytes(word) != raw_word
            for word, raw_word in zip(words, raw_words, strict=True)
        )
        if undecodable_count > _MAX_UNDECODABLE_FRACTION * word_count:
            raise TaggerError(
                f"{name}: its words are not UTF-8; convert it with `tagger vectors --encoding NAME`"
            )
        nonblank_indices = [index for index, word in enumerate(words) if word]  # no token is blank
        if nonblank_indices:
            yield [words[index] for index in nonblank_indices], vectors[nonblank_indices]
    if not word_count:
        raise TaggerError(f"{name}: has no vectors; {_FORMAT_HINT}")
    # GloVe ends with a vector for unknown words, which its header does not count.
    regular_count = word_count - 1 if last_word == b"<unk>" else word_count
    if declared_count not in (None, word_count, regular_count):
        raise TaggerError(
            f"{name}: the first line promises {declared_count:,} vectors, but there are"
            f" {word_count:,}; if the file was truncated intentionally, correct that line"
        )


def write_vectors(stream: BinaryIO, words: list[str], vectors: Array) -> None:
    """Write `words` and `vectors` [words, dimensions] in word2vec's text format."""
    stream.write(b"%d %d\n" % vectors.shape)
    row_format = b" %.4g" * vectors.shape[1] + b"\n"
    for word, vector in zip(words, vectors, strict=True):
        stream.write(to_bytes(word) + row_format % tuple(vector.tolist()))


def _read_blocks(path: str, encoding: str) -> Iterator[bytes]:
    if chunks.resolve_codec(encoding) != "utf-8":
        yield from chunks.read_utf8_blocks(path, encoding, BLOCK_BYTES)
    elif is_pipe(path) or not path.lower().endswith(".zip"):
        yield from chunks.read_raw_blocks(path, BLOCK_BYTES)
    else:
        with open(path, "rb") as stream:  # noqa: PTH123
            try:
                archive = zipfile.ZipFile(stream)
                largest = max(archive.infolist(), key=lambda info: info.file_size)
                with archive.open(largest) as member:
                    yield from iter(lambda: member.read(BLOCK_BYTES), b"")
            except Exception as error:  # each decompressor has its own exception classes
                raise TaggerError(f"{path}: cannot be unpacked ({error}); fetch it again") from None


def _parse_text(line_chunks: Iterable[Chunk], dimensions: int) -> Iterator[_RawBlock]:
    """Parse lines of text. If `dimensions` is nonzero, the first line is the header."""
    expects_header = bool(dimensions)
    for chunk in line_chunks:
        chunk.reject_carriage_returns()
        numbered_lines = enumerate(chunk.data.split(b"\n"))
        lines = [(index, text) for index, text in numbered_lines if text.strip()]
        if expects_header and lines:
            lines, expects_header = lines[1:], False
        if not lines:
            continue
        words = [match[0].strip() for _, text in lines if (match := _WORD.match(text))]
        value_fields = [
            text.lstrip()[len(word) :] for word, (_, text) in zip(words, lines, strict=True)
        ]
        if not dimensions:
            dimensions = len(value_fields[0].split())
            _check_dimensions(dimensions, chunk, lines[0][0])
        vectors = _parse_floats(value_fields, dimensions)
        if vectors is None:
            line_index, text = next(
                line
                for line, values in zip(lines, value_fields, strict=True)
                if _parse_floats([values], dimensions) is None
            )
            raise chunk.make_error(line_index, _describe_invalid_line(text, dimensions))
        yield words, vectors


def _describe_invalid_line(text: bytes, dimensions: int) -> str:
    value_count = len(text.split()) - 1
    if value_count == dimensions:
        return (
            "the word must be followed by numbers such as -0.25, with no nan or inf; "
            f"{_FORMAT_HINT}"
        )
    return (
        f"expected a word and {dimensions} numbers, found {value_count};"
        " give every word as many as the first"
    )


def _check_dimensions(count: int, chunk: Chunk, line: int) -> None:
    if not 2 <= count <= MAX_VECTOR_DIMENSIONS:
        raise chunk.make_error(
            line,
            f"expected a word and at least 2 numbers, at most {MAX_VECTOR_DIMENSIONS:,}; "
            f"{_FORMAT_HINT}",
        )


def _parse_floats(lines: list[bytes], dimensions: int) -> Array | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # loadtxt warns about lines with no numbers
            vectors = np.loadtxt(lines, float, comments=None, ndmin=2, encoding="latin-1")
    except ValueError:
        return None
    is_valid = vectors.shape == (len(lines), dimensions) and np.abs(vectors).max() < _MAX_MAGNITUDE
    return vectors.astype(np.float32) if is_valid else None


def _parse_binary(name: str, blocks: Iterable[bytes], dimensions: int) -> Iterator[_RawBlock]:
    """Parse the entries that follow the header of a binary word2vec file."""
    entry_pattern = re.compile(rb"(?s)\n?([^ ]*) (.{%d})" % (4 * dimensions))
    corruption_error = TaggerError(
        f"{name}: is damaged or cut short, as a binary word2vec file; {_FORMAT_HINT}"
    )
    buffer = b""
    for block in blocks:
        buffer += block
        entries = []
        offset = 0
        while match := entry_pattern.match(buffer, offset):
            entries.append(match.groups())
            offset = match.end()
        buffer = buffer[offset:]
        if len(buffer) > MAX_LINE_BYTES:
            raise corruption_error
        if entries:
            words, raw_vectors = zip(*entries, strict=True)
            vectors = np.frombuffer(b"".join(raw_vectors), "<f4").reshape(-1, dimensions)
            if not np.abs(vectors).max() < _MAX_MAGNITUDE:  # also rejects NaN
                raise corruption_error
            yield list(words), vectors
    if buffer.strip():
        raise corruption_error
