"""Alignment of character spans with tokens, which converts text records to labeled corpora."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeGuard

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, RecordCorpus
from tagger.corpus.text_record import CharSpan, TextRecord, is_blank_text
from tagger.labels.spans import Spans, encode_spans
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.tokenization.sentence_limit import validate_sentence_lengths
from tagger.tokenization.surface_forms import extract_surface_forms
from tagger.tokenization.tokenized_text import (
    Tokenization,
    compute_sentence_lengths,
    extract_words,
    join_texts,
)
from tagger.tokenization.tokenizer import Tokenizer

RECORD_SCHEME = "iob2"


class CharSpans(NamedTuple):
    """Character spans in the result of `join_texts`, sorted by start. They may overlap."""

    offsets: Array  # [spans, 2]
    types: Column

    @classmethod
    def from_token_spans(cls, spans: Spans, tokenization: Tokenization) -> CharSpans:
        """Convert spans of the tokens of `tokenization` to character spans."""
        starts = tokenization.offsets[spans.starts, 0]
        ends = tokenization.offsets[spans.stops - 1, 1]
        types = Column(spans.type_ids, list(map(str, spans.types)))
        return cls(np.stack([starts, ends], axis=1), types)

    def to_token_spans(self, tokenization: Tokenization) -> Spans:
        """Convert to token spans. Every span boundary must be a token boundary."""
        starts, stops = tokenization.offsets[:, 0].searchsorted(self.offsets.T)
        return Spans(starts, stops, self.types.ids.astype(np.intp), self.types.values)


def trim_spans(text: str, spans: Iterable[CharSpan]) -> list[CharSpan]:
    """Strip whitespace from both ends of `spans`. Returns the unique non-empty ones, sorted."""
    trimmed_spans = set()
    for start, end, span_type in spans:
        span_text = text[start:end].replace("\ufeff", " ")
        if span_text and not span_text.isspace():
            trimmed_start = end - len(span_text.lstrip())
            trimmed_end = start + len(span_text.rstrip())
            trimmed_spans.add((trimmed_start, trimmed_end, span_type))
    return sorted(trimmed_spans)


def collect_gold_spans(records: Sequence[TextRecord], text_offsets: Array) -> CharSpans:
    """Return the spans of `records` in the joined text, where record i is at `text_offsets[i]`."""
    spans = [span for record in records for span in record.spans]
    shifts = text_offsets[:-1].repeat([len(record.spans) for record in records])
    local_offsets = np.array([span[:2] for span in spans], np.intp).reshape(-1, 2)
    return CharSpans(local_offsets + shifts[:, None], Column.from_texts(span[2] for span in spans))


def mark_outermost(offsets: Array) -> Array:
    """Return a mask that selects disjoint spans, longest first. `offsets` are sorted by start."""
    starts, ends = offsets.T
    keep_mask = np.ones(len(starts), bool)
    # A group is a maximal run of spans that are connected by overlaps.
    is_group_start = np.concatenate([[True], starts[1:] >= np.maximum.accumulate(ends)[:-1]])
    group_offsets = np.concatenate([is_group_start.nonzero()[0], [len(starts)]])
    for group in (np.diff(group_offsets) > 1).nonzero()[0].tolist():
        span_indices = np.arange(group_offsets[group], group_offsets[group + 1])
        local_offsets = offsets[span_indices] - starts[span_indices[0]]
        is_covered = np.zeros(local_offsets.max(), bool)
        longest_first = (local_offsets[:, 0] - local_offsets[:, 1]).argsort(kind="stable")
        for index in longest_first.tolist():
            start, end = local_offsets[index]
            if is_covered[start:end].any():
                keep_mask[span_indices[index]] = False
            else:
                is_covered[start:end] = True
    return keep_mask


def find_overlapped_spans(spans: Sequence[CharSpan]) -> list[CharSpan]:
    """Return those of one text's sorted `spans` that `mark_outermost` drops."""
    if all(previous[1] <= current[0] for previous, current in pairwise(spans)):
        return []
    keep_mask = mark_outermost(np.array([span[:2] for span in spans]))
    return [span for span, is_retained in zip(spans, keep_mask, strict=True) if not is_retained]


def align_to_spans(tokenization: Tokenization, span_offsets: Array) -> Tokenization:
    """Split tokens at the [spans, 2] `span_offsets`, and merge sentences that a span crosses."""
    offsets = tokenization.offsets
    starts, ends = offsets.T
    is_inside_token = starts.searchsorted(span_offsets) > ends.searchsorted(span_offsets, "right")
    split_offsets = np.unique(span_offsets[is_inside_token])
    sentence_starts = starts[compute_offsets(tokenization.lengths)[:-1]]
    started_counts = np.sort(span_offsets[:, 0]).searchsorted(sentence_starts)
    ended_counts = np.sort(span_offsets[:, 1]).searchsorted(sentence_starts, "right")
    sentence_starts = sentence_starts[started_counts == ended_counts]
    if len(split_offsets):  # each is both a new start and a new end; the columns sort separately
        offsets = np.sort(np.concatenate([offsets, split_offsets[:, None].repeat(2, 1)]), axis=0)
        words = extract_words(tokenization.text, offsets)
        tokenization = tokenization._replace(offsets=offsets, words=words)
    return tokenization._replace(lengths=compute_sentence_lengths(offsets[:, 0], sentence_starts))


def encode_char_spans(spans: CharSpans, tokenization: Tokenization) -> Column:
    """Return token labels in `RECORD_SCHEME` that encode the outermost of `spans`."""
    token_spans = spans.to_token_spans(tokenization).take(mark_outermost(spans.offsets))
    return encode_spans(token_spans, tokenization.lengths, RECORD_SCHEME)


def tokenize_records(records: Sequence[TextRecord], tokenizer: Tokenizer) -> Tokenization:
    """Tokenize `records`, using the token offsets of those that supply them."""
    validate_sentence_lengths(records, tokenizer)
    texts = [record.text for record in records]
    return tokenizer.tokenize(texts, [record.token_offsets for record in records])


def tokenize_labeled_records(
    records: Sequence[TextRecord], tokenizer: Tokenizer
) -> tuple[Tokenization, Column]:
    """Tokenize `records` so that every gold span is aligned. Also returns the token labels."""
    tokenization = tokenize_records(records, tokenizer._replace(multiwords=MultiwordSplitter()))
    spans = collect_gold_spans(records, tokenization.text_offsets)
    tokenization = align_to_spans(tokenization, spans.offsets)
    return tokenization, encode_char_spans(spans, tokenization)


def build_unlabeled_corpus(records: Sequence[TextRecord], tokenization: Tokenization) -> Corpus:
    """Return the tokens of `records`, with the file and line of each. A record is a document."""
    record_ids = tokenization.text_ids
    files = None
    if all(record.file for record in records):
        files = Column.from_texts(record.file for record in records).take(record_ids)
    record_lines = np.array([record.line for record in records], np.intp)
    token_lines = record_lines.take(record_ids).repeat(tokenization.lengths)
    words = tokenization.words.normalize_nfc()
    return Corpus((words,), tokenization.lengths, record_ids, files, token_lines)


def build_record_corpus(
    records: Sequence[TextRecord], tokenization: Tokenization, labels: Column
) -> RecordCorpus:
    """Return the tokens of `records` with their labels, records and character offsets."""
    tokens = build_unlabeled_corpus(records, tokenization)
    has_supplied_tokens = all(record.token_offsets is not None for record in records)
    return RecordCorpus(
        tokens.columns,
        tokens.lengths,
        tokens.documents,
        tokens.files,
        tokens.lines,
        labels=labels,
        surface_forms=extract_surface_forms(tokenization) if has_supplied_tokens else None,
        records=np.fromiter(records, object, len(records)).take(tokenization.text_ids),
        offsets=tokenization.local_offsets,
    )


def build_labeled_corpus(records: Sequence[TextRecord], tokenizer: Tokenizer) -> RecordCorpus:
    """Tokenize `records` so that every gold span is aligned, and label the tokens."""
    return build_record_corpus(records, *tokenize_labeled_records(records, tokenizer))


def is_segmented(corpus: Corpus) -> TypeGuard[RecordCorpus]:
    """Return whether `corpus` comes from segmented text, whose spans are its words."""
    return isinstance(corpus, RecordCorpus) and bool(corpus.records[0].is_segmented)


def extract_records(corpus: RecordCorpus) -> tuple[list[TextRecord], Tokenization]:
    """Return the text records of `corpus`, and its tokens as a tokenization of their texts.

    If `corpus` has only some sentences of a record, each contiguous run of them becomes a record.
    """
    sentence_records, sentence_offsets = corpus.records, corpus.sentence_offsets
    starts = corpus.offsets[sentence_offsets[:-1], 0].tolist()
    ends = corpus.offsets[sentence_offsets[1:] - 1, 1].tolist()

    def is_contiguous_with_previous(index: int) -> bool:
        record = sentence_records[index]
        if index == 0 or record is not sentence_records[index - 1]:
            return False
        gap_start, gap_end = ends[index - 1], starts[index]
        return gap_start <= gap_end and is_blank_text(record.text[gap_start:gap_end])

    run_offsets = [index for index in range(len(starts)) if not is_contiguous_with_previous(index)]
    run_offsets.append(len(starts))
    records = [
        _clip_record(sentence_records[first], starts[first], ends[stop - 1])
        for first, stop in pairwise(run_offsets)
    ]
    text, text_offsets = join_texts([record.text for record in records])
    shifts = text_offsets[:-1].repeat(np.diff(sentence_offsets[run_offsets]))
    offsets = corpus.offsets + shifts[:, None]
    return records, Tokenization(text, text_offsets, offsets, corpus.lengths, corpus.columns[0])


def _clip_record(record: TextRecord, start: int, end: int) -> TextRecord:
    """Restrict `record` to `text[start:end]`, left-padded with spaces to preserve its offsets."""
    text, token_offsets = record.text, record.token_offsets
    if is_blank_text(text[:start]) and is_blank_text(text[end:]):
        return record
    if token_offsets is not None:
        is_in_range = (token_offsets[:, 1] > start) & (token_offsets[:, 0] < end)
        token_offsets = token_offsets[is_in_range].clip(start, end)
    spans = [span for span in record.spans if start <= span[0] < end]
    padded_text = text[start:end].rjust(end)
    return replace(record, text=padded_text, spans=spans, token_offsets=token_offsets)
