"""Reading raw text whose lines of markup are to be copied to a vertical file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, override

from tagger.corpus.text_record import TextRecord
from tagger.formats.detection.markup import Markup, classify_markup
from tagger.formats.format import Batch, BatchItem
from tagger.formats.input_file import StreamPosition
from tagger.formats.records.raw_text import RawTextReader
from tagger.formats.records.reader import RecordChunk

_CANDIDATE_LINE = re.compile(r"(?m)^[ \t]*<.*")


@dataclass(eq=False, slots=True)
class MarkupRecord(TextRecord):
    """Either a line of markup, without any text, or the text between two such lines."""

    markup: str = ""  # with its line feed
    is_in_sentence: bool = False  # whether the input encloses the text in `<s>`


class MarkupTextReader(RawTextReader):
    """Splits each record of raw text at its lines of markup."""

    _is_in_sentence = False

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        for chunk in super()._iter_chunks():
            records = [part for record in chunk.records for part in self._split_record(record)]
            yield chunk._replace(records=records)

    @override
    def rebuild_batches(
        self, items: Sequence[BatchItem], position: StreamPosition
    ) -> Iterator[tuple[Batch, Any]]:
        """Yield texts without the markup around them, so each needs its own `<s>`."""
        items = [
            item._replace(content=replace(item.content, is_in_sentence=False)) for item in items
        ]
        return super().rebuild_batches(items, position)

    def _split_record(self, record: TextRecord) -> Iterator[MarkupRecord]:
        start, line = 0, record.line
        for match in _CANDIDATE_LINE.finditer(record.text):
            markup = classify_markup(match[0].encode())
            if markup is None:
                continue
            yield self._slice_record(record, start, match.start(), line)
            line += record.text.count("\n", start, match.start())
            markup_record = self._slice_record(record, match.start(), match.start(), line)
            markup_record.markup = match[0].removesuffix("\r") + "\n"
            yield markup_record
            if markup in (Markup.SENTENCE_START, Markup.SENTENCE_END, Markup.DOCUMENT_START):
                self._is_in_sentence = markup is Markup.SENTENCE_START
            start = match.end()
        yield self._slice_record(record, start, len(record.text), line)

    def _slice_record(self, record: TextRecord, start: int, stop: int, line: int) -> MarkupRecord:
        return MarkupRecord(
            record.text[start:stop],
            record.file,
            line,
            record.id,
            (record.start or 0) + start,
            is_in_sentence=self._is_in_sentence,
        )
