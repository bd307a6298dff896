"""Scoring of character spans, independent of each system's tokenization.

The gold tokens are split wherever any span starts or ends. Every span is then a range of the same
tokens, so the token-based metrics apply. Overlapping spans count on both sides.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.evaluation.scores import Scores, evaluate_labels
from tagger.evaluation.span_matching import merge_spans, sort_types
from tagger.labels.spans import Spans, encode_spans
from tagger.tokenization.span_alignment import (
    RECORD_SCHEME,
    CharSpans,
    align_to_spans,
    build_record_corpus,
    collect_gold_spans,
    encode_char_spans,
    extract_records,
    mark_outermost,
)
from tagger.tokenization.tokenized_text import Tokenization


class PredictedSpans(NamedTuple):
    """Holds one system's spans, as offsets in the concatenated texts."""

    spans: CharSpans
    span_probabilities: Array | None = None  # [spans]
    token_starts: Array | None = None  # [system tokens]
    token_probabilities: Array | None = None  # [system tokens]

    @classmethod
    def from_prediction(cls, tokenization: Tokenization, prediction: Any) -> PredictedSpans:
        """Convert a model's `Prediction` of `tokenization` to character spans."""
        return cls(
            CharSpans.from_token_spans(prediction.spans, tokenization),
            prediction.span_probabilities,
            tokenization.offsets[:, 0],
            prediction.token_probabilities,
        )


def score_spans(
    records: Sequence[TextRecord], tokenization: Tokenization, systems: Sequence[PredictedSpans]
) -> list[Scores]:
    """Score each of `systems` against the gold `records`, which `tokenization` splits."""
    gold = collect_gold_spans(records, tokenization.text_offsets)
    span_offsets = np.concatenate([gold.offsets, *(system.spans.offsets for system in systems)])
    tokenization = align_to_spans(tokenization, span_offsets)
    corpus = build_record_corpus(records, tokenization, encode_char_spans(gold, tokenization))
    gold_spans = gold.to_token_spans(tokenization)
    results = []
    for system in systems:
        predicted_spans = system.spans.to_token_spans(tokenization)
        scores = evaluate_spans(gold_spans, predicted_spans, corpus, tokenization.offsets)
        results.append(_add_probabilities(scores, system, tokenization))
    return results


def evaluate_spans(
    gold: Spans, predicted: Spans, corpus: Corpus, token_offsets: Array | None = None
) -> Scores:
    """Score token spans of `corpus`, which may overlap. A repeated span counts once.

    The labels of the result encode the longest disjoint spans. Length is measured in tokens, or in
    characters if the [tokens, 2] `token_offsets` are given.
    """

    def encode_outermost(spans: Spans) -> tuple[Column, Spans | None]:
        spans = merge_spans([sort_types(spans)])  # both sides break ties by the type's name
        extents = [spans.starts, spans.stops]
        if token_offsets is not None:
            extents = [token_offsets[spans.starts, 0], token_offsets[spans.stops - 1, 1]]
        is_outermost = mark_outermost(np.stack(extents, axis=1))
        labels = encode_spans(spans.take(is_outermost), corpus.lengths, RECORD_SCHEME)
        return labels, None if is_outermost.all() else spans.take(~is_outermost)

    gold_labels, nested_gold = encode_outermost(gold)
    predicted_labels, nested_predicted = encode_outermost(predicted)
    return replace(
        evaluate_labels(gold_labels, predicted_labels, corpus.lengths, RECORD_SCHEME),
        corpus=corpus,
        nested_gold=nested_gold,
        nested_predicted=nested_predicted,
    )


def _add_probabilities(
    scores: Scores, system: PredictedSpans, tokenization: Tokenization
) -> Scores:
    """Return `scores` with the probabilities of `system`, mapped to the tokens that are scored."""
    spans, span_probabilities, token_starts, token_probabilities = system
    if span_probabilities is None or token_starts is None or token_probabilities is None:
        return scores
    system_tokens = token_starts.searchsorted(tokenization.offsets[:, 0], "right") - 1
    return replace(
        scores,
        token_probabilities=token_probabilities[system_tokens],
        span_probabilities=(spans.to_token_spans(tokenization), span_probabilities),
    )


def match_predicted_records(
    gold_records: Sequence[TextRecord], text_offsets: Array, predictions: Corpus
) -> PredictedSpans:
    """Match the records of `predictions` to `gold_records` by text, and return their spans."""
    name = predictions.files.values[0] if predictions.files else "the predictions"
    if not isinstance(predictions, RecordCorpus):
        raise TaggerError(f"{name}: has no texts with spans, unlike the gold file; give records")
    records_by_text: dict[str, deque[TextRecord]] = defaultdict(deque)
    for record in extract_records(predictions)[0]:
        records_by_text[record.text].append(record)
    matched_records = []
    for record in gold_records:
        if not records_by_text[record.text]:
            raise TaggerError(f"{record.location}: {name} has no record with this text; tag it too")
        matched_records.append(records_by_text[record.text].popleft())
    return PredictedSpans(collect_gold_spans(matched_records, text_offsets))
