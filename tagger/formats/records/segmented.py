"""Word-segmented text: one sentence per line, with spaces between its words."""

from collections.abc import Iterator
from itertools import accumulate, repeat
from typing import override

import numpy as np

from tagger.arrays.lists import split_by_lengths
from tagger.corpus.text_record import TextRecord
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Format, Writer
from tagger.formats.records.raw_text import TextLinesReader
from tagger.formats.records.reader import RecordChunk
from tagger.formats.records.tagged_records import TaggedRecords
from tagger.formats.schema.input_schema import InputSchema
from tagger.tokenization.rules import TokenizerRules
from tagger.tokenization.tokenized_text import slice_text
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer


class SegmentedReader(TextLinesReader):
    """Reads a record for each line. In gold data, the spaces are removed and words are spans."""

    names = ("text", "words")

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        super().__init__(file_format, sample)
        self.options = self.options._replace(record="line", keep_long_lines=True)
        schema = self.source.schema
        if schema and schema.is_segmentation:
            self.default_output_format = file_format.name
        elif schema and not self.source.is_labeled:  # pre-tokenized input
            self.tokenizer = Tokenizer(TokenizerRules("whitespace"), sequence=SequenceUnit.RECORD)

    @override
    def infer_schema(self) -> InputSchema:
        return super().infer_schema()._replace(is_segmentation=True)

    @override
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        for chunk in super()._iter_chunks():
            if self.source.is_labeled:
                for record in chunk.records:
                    _convert_words_to_spans(record)
            yield chunk


class SegmentedWriter(Writer):
    """Writes each text as one line of space-separated words."""

    @override
    def serialize_records(self, tagged: TaggedRecords) -> bytes:
        tokenization = tagged.get_word_tokenization()
        token_offsets = tokenization.get_token_offsets()
        token_counts = np.diff(token_offsets[:, 0].searchsorted(tokenization.text_offsets))
        lines = split_by_lengths(slice_text(tokenization.text, token_offsets), token_counts)
        return "".join(" ".join(words) + "\n" for words in lines).encode()


def _convert_words_to_spans(record: TextRecord) -> None:
    words = record.text.replace("\ufeff", " ").split()
    ends = list(accumulate(map(len, words)))
    record.text = "".join(words)
    record.start = None
    record.spans = list(zip([0, *ends], ends, repeat("word")))
    record.is_segmented = True
