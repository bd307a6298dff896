"""An open input file, and the position of a batch in a sequence of files."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from io import BytesIO
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import NO_DOCUMENT
from tagger.errors import TaggerError
from tagger.formats.schema.headers import is_span_label
from tagger.formats.schema.input_schema import InputSchema, ReadOptions, Row
from tagger.io.chunks import Chunk, iter_line_chunks
lazy from tagger.formats.records.json_stream import InvalidJsonError, iter_json_records

_PEEK_BYTES = 1 << 14
_PREFIX_BYTES = 100


class BatchPosition(NamedTuple):
    """The position of a batch in the output, and among the documents of the input."""

    is_first: bool
    document_starts: Sequence[int]  # the lines or records, from 0, that start a document
    current_document: int  # the id of the document that continues from the previous batch
    next_document: int  # the id of the document at `document_starts[0]`

    def compute_document_ids(self, sentence_starts: Array) -> Array | None:
        """Return the document id of each sentence, given its first line or its record."""
        if not self.document_starts and self.current_document == NO_DOCUMENT:
            return None
        document_starts = np.array(self.document_starts, np.intp)
        started_counts = document_starts.searchsorted(sentence_starts, "right")
        return np.where(
            started_counts > 0, self.next_document + started_counts - 1, self.current_document
        )


class StreamPosition:
    """The state that continues from one batch to the next, across files."""

    def __init__(self) -> None:
        self.is_first = True
        self.current_document = NO_DOCUMENT
        self.document_count = 0
        self.last_header = b""  # the last header that `Reader.rebuild_batches` has yielded

    def start_file(self) -> None:
        """End the current document, since none continues into another file."""
        self.current_document = NO_DOCUMENT

    def advance(self, document_starts: Sequence[int] = ()) -> BatchPosition:
        """Return the position of the next batch, and move past it."""
        position = BatchPosition(
            self.is_first, document_starts, self.current_document, self.document_count
        )
        self.is_first = False
        if document_starts:
            self.document_count += len(document_starts)
            self.current_document = self.document_count - 1
        return position


class InputFile:
    """An open file, whose start can be inspected any number of times before it is read."""

    def __init__(
        self,
        name: str,
        blocks: Iterator[bytes],
        block_size: int,  # the maximum
        options: ReadOptions,
        schema: InputSchema | None,  # of the model, or of the first training file
        is_labeled: bool,
        position: StreamPosition,
    ) -> None:
        self.name = name
        self.block_size = block_size
        self.options = options
        self.schema = schema
        self.is_labeled = is_labeled
        self.position = position
        self.first_unread_line = 1  # `iter_line_chunks` skips the lines before this one
        self._blocks = blocks
        self._peeked_blocks: list[bytes] = []

    def peek(self) -> Iterator[bytes]:
        """Yield small blocks from the start of the file, reading only as far as they are used."""
        for index in count():
            if index == len(self._peeked_blocks):
                if (block := next(self._blocks, None)) is None:
                    return
                self._peeked_blocks.append(block)
            block = self._peeked_blocks[index]
            for start in range(0, len(block), _PEEK_BYTES):
                yield block[start : start + _PEEK_BYTES]

    def iter_blocks(self) -> Iterator[bytes]:
        """Return the blocks of the complete file. This consumes it."""
        return chain(self._peeked_blocks, self._blocks)

    def iter_line_chunks(self, blocks: Iterator[bytes]) -> Iterator[Chunk]:
        """Regroup `blocks` into chunks of complete lines, from `first_unread_line` on."""
        for chunk in iter_line_chunks(self.name, blocks):
            skipped_count = self.first_unread_line - chunk.line
            if skipped_count <= 0:
                yield chunk
            elif remainder := b"".join(chunk.data.split(b"\n", skipped_count)[skipped_count:]):
                yield Chunk(self.name, self.first_unread_line, remainder)

    def peek_line_chunks(self) -> Iterator[Chunk]:
        """Yield small chunks of complete lines, without consuming the file."""
        return self.iter_line_chunks(self.peek())

    @cached_property
    def prefix(self) -> bytes:
        """The first bytes of the first line that is not blank."""
        text = b""
        for block in self.peek():
            text = (text + block).lstrip().removeprefix(BOM_UTF8).lstrip()
            if b"\n" in text or len(text) >= _PREFIX_BYTES:
                break
        return text.partition(b"\n")[0][:_PREFIX_BYTES]

    @cached_property
    def first_row(self) -> Row:
        """The first line that is not blank, or an empty row."""
        lines = enumerate_lines(self.peek_line_chunks())
        return next((Row(line, text.lstrip()) for line, text in lines if text), Row(1, b""))

    @cached_property
    def first_json_record(self) -> dict[str, Any] | None:
        """The first record, or None if the file is not JSON. Reads no further than necessary."""
        prefix = self.prefix.rstrip()
        if prefix in (b"[", b"{", b"[{") and self.options.format != "text":  # indented JSON
            text = b""
            for block in self.peek():
                text = (text + block).lstrip(BOM_UTF8 + b" \t\r\n")
                prefix = b"".join(text[:200].split())
                if len(prefix) > 2 or re.search(rb"\n\s*\n", text):
                    break
        is_json = prefix[:1] in b"[{" and re.match(rb'(\[\s*)?\{\s*"[^"]*("\s*:|$)', prefix)
        if not is_json:
            return None
        try:
            events = iter_json_records(self.name, self.peek())
            return next((event[1] for event in events if not isinstance(event, int)), None)
        except InvalidJsonError:
            if prefix.startswith(b"["):
                raise
            return None  # another format may apply: `{"a":1} B-PER` is a token and its label

    @cached_property
    def known_tags(self) -> frozenset[str]:
        """The model's labels, and the most common values of its other tag columns."""
        return self.schema.known_tags if self.schema else frozenset()

    def is_tag(self, value: str) -> bool:
        """Return whether `value` is one of `known_tags`, or a span label."""
        return value in self.known_tags or is_span_label(value)

    def make_error(self, message: str) -> TaggerError:
        """Create an error that is located at the first line that is not blank."""
        return TaggerError(f"{self.name}, line {self.first_row.line}: {message}")


def enumerate_lines(chunks: Iterable[Chunk]) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the text of each line, without trailing whitespace."""
    for chunk in chunks:
        for line, raw_text in enumerate(BytesIO(chunk.data), chunk.line):
            text = raw_text.rstrip(b" \t\r\n")
            if b"\r" in text:
                Chunk(chunk.name, line, text).reject_carriage_returns()
            yield line, text
