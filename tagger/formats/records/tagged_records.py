"""The input of `Writer.serialize_records`: text records with their tokens, labels and spans."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.lists import split_by_lengths
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.formats.records.record_fields import TOOL_NAMES, detect_tool
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.labels.spans import Spans
from tagger.tokenization.span_alignment import CharSpans, extract_records
from tagger.tokenization.surface_forms import restore_text
from tagger.tokenization.tokenized_text import (
    Tokenization,
    compute_sentence_lengths,
    extract_words,
    join_texts,
)

type ScoredSpan = tuple[int, int, str, float | None]  # a span's start, end, type and probability
_DECIMALS = 6


class RecordSource(NamedTuple):
    """What a writer needs to know about the file that records were read from."""

    format_name: str = ""  # empty if they were not read from a file
    options: ReadOptions = ReadOptions()
    names: tuple[str, ...] = ("text", "label")  # of the fields of the text and the spans
    is_array: bool = False  # whether the file is one JSON array
    # Label Studio's names for the text and, in `names[1]`, for the control of the spans.
    target: str = ""
    has_control: bool = False  # whether the first task showed its control
    control_by_type: Mapping[str, str] = frozendict()  # of the spans that have been read

    def select_tool(self, fields: Mapping[str, Any]) -> str | None:
        """Return the tool of the record `fields`, if any: doccano and Prodigy may share a file."""
        if self.format_name not in TOOL_NAMES:
            return None
        is_explicit = self.options.format == "doccano" or self.options.label_column
        if is_explicit or self.format_name == "label-studio":
            return self.format_name
        return detect_tool(fields) or self.format_name


class TaggedRecords(NamedTuple):
    """Text records with their predicted or gold annotations."""

    records: Sequence[TextRecord]
    tokenization: Tokenization
    labels: Column
    schema: InputSchema  # of the model's training files
    spans: Spans | None = None
    span_probabilities: Array | None = None
    token_probabilities: Array | None = None
    first_record_index: int = 0  # the number of records in the output before these
    source: RecordSource = RecordSource()
    is_gold: bool = False  # the labels were read, and not predicted
    is_format_requested: bool = False  # the user named the output format, as with --format
    layer_labels: Mapping[str, Column] = frozendict()  # if there are several layers
    layer_probabilities: Mapping[str, Array] = frozendict()  # [tokens], of the layers that have any

    @property
    def has_gold_spans(self) -> bool:
        """Whether the spans to write are those that the records were read with."""
        return self.is_gold and self.spans is None

    def group_spans_by_record(self) -> list[list[ScoredSpan]]:
        """Return the spans of each record, with offsets from the start of its text."""
        if self.spans is None:
            return [[(*span, None) for span in record.spans] for record in self.records]
        offsets, types = CharSpans.from_token_spans(self.spans, self.tokenization)
        text_offsets = self.tokenization.text_offsets
        counts = np.diff(offsets[:, 0].searchsorted(text_offsets))
        local_offsets = offsets - text_offsets[:-1].repeat(counts)[:, None]
        starts, ends = local_offsets.T.tolist()
        probabilities: Any = [None] * len(starts)
        if self.span_probabilities is not None:
            probabilities = self.span_probabilities.astype(float).round(_DECIMALS).tolist()
        return split_by_lengths(
            list(zip(starts, ends, types.to_list(), probabilities, strict=True)), counts
        )

    def group_tokens_by_record(self) -> list[Array]:
        """Return each record's [tokens, 2] offsets. Words with the same start count as one."""
        offsets, text_offsets = self.tokenization.offsets, self.tokenization.text_offsets
        offsets = offsets[np.diff(offsets[:, 0], prepend=-1) > 0]
        token_offsets = offsets[:, 0].searchsorted(text_offsets)
        local_offsets = offsets - text_offsets[:-1].repeat(np.diff(token_offsets))[:, None]
        return np.split(local_offsets, token_offsets[1:])[:-1]

    def get_word_tokenization(self) -> Tokenization:
        """Return `tokenization` or, for a segmentation model, the words that it predicted."""
        if not self.schema.is_segmentation or self.spans is None:
            return self.tokenization
        word_spans = CharSpans.from_token_spans(self.spans, self.tokenization)
        return tokenize_by_spans(self.tokenization, word_spans.offsets)


def tokenize_by_spans(tokenization: Tokenization, offsets: Array) -> Tokenization:
    """Return the same texts with the spans `offsets` as tokens, and each text as a sentence."""
    lengths = compute_sentence_lengths(offsets[:, 0], tokenization.text_offsets)
    return Tokenization(
        tokenization.text,
        tokenization.text_offsets,
        offsets,
        lengths,
        extract_words(tokenization.text, offsets),
    )


def to_text_records(corpus: Corpus) -> tuple[list[TextRecord], Tokenization]:
    """Return the records of `corpus`; if it has none, create one for each sentence."""
    if isinstance(corpus, RecordCorpus):
        return extract_records(corpus)
    if isinstance(corpus, LabeledCorpus) and corpus.surface_forms is not None:
        restored = restore_text(corpus, max_paragraph_words=1)
        texts = restored.text.split("\n")[:-1]
        tokenization = restored._replace(text_offsets=join_texts(texts)[1])
    else:
        words = corpus.columns[0]
        texts = list(map(" ".join, corpus.split_by_sentence(words.to_list())))
        value_lengths = np.array(list(map(len, words.values)), np.intp)
        ends = compute_offsets(value_lengths.take(words.ids) + 1)
        tokenization = Tokenization(
            *join_texts(texts), np.stack([ends[:-1], ends[1:] - 1], 1), corpus.lengths, words
        )
    return [TextRecord(text) for text in texts], tokenization
