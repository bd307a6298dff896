"""Reading raw text: a record for each line, paragraph or file."""

import os
import re
import stat
from codecs import iterdecode
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import accumulate, count, repeat
from typing import override

import numpy as np

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Format
from tagger.formats.records.reader import RecordChunk, RecordReader, TokenizedRecords
from tagger.io.chunks import get_display_name
from tagger.limits import MAX_LINE_BYTES, MAX_RECORD_CHARACTERS
from tagger.messages import log_info
from tagger.tokenization.tokenized_text import to_code_points
from tagger.tokenization.tokenizer import SequenceUnit
from tagger.tokenization.wrapping import is_hard_wrapped

_WRAPPING_SAMPLE_BYTES = 1 << 14
_PARAGRAPH = re.compile(r"(?m)^[^\S\n]*+\S.*+(?:\n[^\S\n]*+\S.*+)*+")
_THROUGH_LAST_BLANK_LINE = re.compile(r"(?s).*\n[^\S\n]*\n")


class TextLinesReader(RecordReader):
    """Splits a text file into records."""

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        record_unit = self._choose_record_unit()
        name = self.source.name
        line = 1
        offset = 0
        record_ids = count(1)
        first_block = next(self.source.peek(), b"")
        blocks = self.source.iter_blocks()
        if b"\n" not in first_block and b"\r" in first_block[:-1]:  # classic Mac OS line endings
            blocks = (block.replace(b"\r", b"\n") for block in blocks)
        for text in self._split_at_record_ends(iterdecode(blocks, "utf-8"), record_unit):
            if record_unit == "line":
                records = _split_lines(text, name, line, offset)
            elif record_unit == "paragraph":
                records = _split_paragraphs(text, name, line, offset, record_ids)
            else:
                records = [_strip_record(TextRecord(text, name, line, next(record_ids), offset))]
            yield RecordChunk(records, len(text.encode()), text, line, offset)
            line += text.count("\n")
            offset += len(text)

    def _choose_record_unit(self) -> str:
        """Return `--record` if given, "paragraph" for a hard-wrapped file, and otherwise "line".

        A pipe only gets a hint, because its writer may be waiting for the output of one line.
        """
        if self.options.record or not self.tokenizer.unwraps:
            return self.options.record or "line"
        name = self.source.name
        sample = next(self.source.peek(), b"")[:_WRAPPING_SAMPLE_BYTES]
        if not is_hard_wrapped(sample.decode(errors="ignore")):
            return "line"
        if _is_regular_file(name):
            log_info(f"{name}: is hard-wrapped, so each paragraph is read as one record")
            return "paragraph"
        log_info(f"{name}: seems hard-wrapped; if it is, give --record paragraph")
        return "line"

    def _split_at_record_ends(self, blocks: Iterable[str], record_unit: str) -> Iterator[str]:
        """Regroup `blocks` into strings that end at a record boundary, in linear time.

        If the output allows it, a very long line is also split at a sentence boundary.
        """
        may_split_lines = (
            record_unit == "line"
            and not self.options.keep_long_lines
            and self.tokenizer.sequence == SequenceUnit.SENTENCE
        )
        # If a line's sentences depend on each other, the batch size must not affect the split.
        uses_context = self.tokenizer.learned or self.tokenizer.documents
        min_split_length = MAX_LINE_BYTES if uses_context else self.source.block_size
        split_length = min_split_length
        pending: list[str] = []
        pending_length = 0
        line = 1
        for block, block_end in _find_record_ends(blocks, record_unit):
            end = pending_length + block_end if block_end else 0
            pending.append(block)
            pending_length += len(block)
            if may_split_lines and not end and pending_length >= split_length:
                end = self._find_last_sentence("".join(pending))
                split_length = pending_length + max(min_split_length, pending_length // 2)
            if end:
                text = "".join(pending)
                yield text[:end]
                line += text.count("\n", 0, end)
                pending = [text[end:]]
                pending_length -= end
                split_length = min_split_length
            if pending_length > MAX_RECORD_CHARACTERS:
                raise TaggerError(
                    f"{self.source.name}, line {line}: starts a record of more than"
                    f" {MAX_RECORD_CHARACTERS:,} characters; split it, or see --record"
                )
        if pending_length:
            yield "".join(pending)

    def _find_last_sentence(self, text: str) -> int:
        """Return the offset of the last sentence of `text`, which may be incomplete."""
        tokenization = self.tokenizer.tokenize([text])
        if not len(tokenization.lengths):
            return len(text)
        start = int(tokenization.offsets[-tokenization.lengths[-1], 0])
        if len(text) - start > 2 * MAX_LINE_BYTES:
            return len(text)  # pass the sentence on, so that `tokenize_chunk` rejects it
        return start

    @override
    def tokenize_chunk(self, chunk: RecordChunk) -> TokenizedRecords:
        """Tokenize `chunk`, with line numbers and offsets relative to the file."""
        tokens = super().tokenize_chunk(chunk)
        tokenization, corpus, offsets = tokens
        if self.source.is_labeled or not len(corpus.lengths):
            return tokens
        record_starts = np.array([record.start for record in chunk.records])
        shifts = record_starts[tokenization.text_ids].repeat(corpus.lengths)
        offsets = offsets + shifts[:, None]
        if chunk.raw_text.count("\n") > len(chunk.records) or "\n" in chunk.records[-1].text:
            is_newline = to_code_points(chunk.raw_text) == ord("\n")
            newline_offsets = is_newline.nonzero()[0] + chunk.offset
            corpus = replace(corpus, lines=newline_offsets.searchsorted(offsets[:, 0]) + chunk.line)
        first_tokens = corpus.sentence_offsets[:-1]
        last_tokens = corpus.sentence_offsets[1:] - 1
        is_too_long = offsets[last_tokens, 1] - offsets[first_tokens, 0] > MAX_LINE_BYTES
        if is_too_long.any():
            location = corpus.format_location(first_tokens[is_too_long.argmax()])
            raise TaggerError(
                f"{location}: has a sentence of more than {MAX_LINE_BYTES:,} characters; split it"
                " into lines"
            )
        return TokenizedRecords(tokenization, corpus, offsets)


class RawTextReader(TextLinesReader):
    """Reads unlabeled plain text."""

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        if sample.source.is_labeled:
            name = sample.source.name
            raise TaggerError(f"{name}: raw text has no labels; it can only be tagged")
        super().__init__(file_format, sample)


def _is_regular_file(name: str) -> bool:
    """Return whether `name` is a regular file, or standard input redirected from one."""
    return stat.S_ISREG(os.stat(0 if name == get_display_name("-") else name).st_mode)  # noqa: PTH116


def _find_record_ends(blocks: Iterable[str], record_unit: str) -> Iterator[tuple[str, int]]:
    """Yield each block with the offset after its last record boundary, or 0 if it has none."""
    prefix = ""  # a newline, if only whitespace has followed the last one
    for block in blocks:
        if record_unit != "paragraph":
            yield block, block.rfind("\n") + 1 if record_unit == "line" else 0
            continue
        text = prefix + block
        match = _THROUGH_LAST_BLANK_LINE.match(text)
        yield block, match.end() - len(prefix) if match else 0
        _, newline, last_line = text.rpartition("\n")
        prefix = "" if last_line.strip() else newline


def _split_lines(text: str, name: str, first_line: int, offset: int) -> list[TextRecord]:
    """Return a record for each line of `text`, which starts at `offset` in the file `name`."""
    lines = text.removesuffix("\n").split("\n")
    starts = accumulate((len(line) + 1 for line in lines), initial=offset)
    records = list(
        map(TextRecord, lines, repeat(name), count(first_line), count(first_line), starts)
    )
    if "\r" in text or "\ufeff" in text:
        return list(map(_strip_record, records))
    return records


def _split_paragraphs(
    text: str, name: str, line: int, offset: int, record_ids: Iterator[int]
) -> list[TextRecord]:
    """Return a record for each paragraph of `text`, which starts at `offset` in the file `name`."""
    records = []
    previous_start = 0
    for match in _PARAGRAPH.finditer(text):
        line += text.count("\n", previous_start, match.start())
        previous_start = match.start()
        record = TextRecord(match[0], name, line, next(record_ids), offset + match.start())
        records.append(_strip_record(record))
    return records


def _strip_record(record: TextRecord) -> TextRecord:
    """Remove a leading byte-order mark and a trailing carriage return, in place."""
    text = record.text.removeprefix("\ufeff")
    assert record.start is not None
    record.start += len(record.text) - len(text)
    record.text = text.removesuffix("\r")
    return record
