"""The list of prediction errors in context, as `tagger eval --errors` prints it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import escape_control_characters
from tagger.evaluation.layers import Evaluation, get_layer_scores
from tagger.evaluation.scores import Scores

CONTEXT_TOKENS = 4  # on each side of an error

# Under "gold" and "predicted": the `type` and `words` of each span that only that side has.
type UnmatchedSpans = dict[str, list[dict[str, Any]]]


def get_words(corpus: Corpus) -> Column:
    """Return the first input column, or placeholder dots if `corpus` has only labels."""
    return corpus.columns[0] if corpus.columns else Column(np.zeros(corpus.token_count, int), ["·"])


def iter_error_records(scores: Scores) -> Iterator[dict[str, Any]]:
    """Yield a JSON object for each error range of `scores`."""
    corpus = scores.corpus
    starts, stops = scores.find_error_ranges()
    sentences = corpus.sentence_offsets.searchsorted(starts, "right") - 1
    sentence_starts = corpus.sentence_offsets[sentences]
    sentence_stops = corpus.sentence_offsets[sentences + 1]
    context_starts = np.maximum(starts - CONTEXT_TOKENS, sentence_starts).tolist()
    context_stops = np.minimum(stops + CONTEXT_TOKENS, sentence_stops).tolist()
    words = get_words(corpus).to_list()
    gold = scores.gold.to_list()
    predicted = scores.predicted.to_list()
    unmatched_by_error = group_unmatched_spans(scores, starts, stops)
    for index, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
        record: dict[str, Any] = {
            "place": corpus.format_location(start),
            "before": words[context_starts[index] : start],
            "words": words[start:stop],
            "after": words[stop : context_stops[index]],
            "gold": gold[start:stop],
            "predicted": predicted[start:stop],
        }
        if index in unmatched_by_error:
            record["unmatched_spans"] = unmatched_by_error[index]
        yield record


def list_layer_errors(evaluation: Evaluation) -> list[dict[str, Any]]:
    """Return the error records of each layer in turn; with several layers, each has `layer`."""
    return [
        {"layer": name, **record} if name else record
        for name, scores in get_layer_scores(evaluation).items()
        for record in iter_error_records(scores)
    ]


def group_unmatched_spans(
    scores: Scores, error_starts: Array, error_stops: Array
) -> dict[int, UnmatchedSpans]:
    """Group the unmatched spans by the index of their error range.

    Only ranges that contain a nested span are included: the labels describe the others fully.
    """
    nested = [spans for spans in (scores.nested_gold, scores.nested_predicted) if spans is not None]
    if not nested:
        return {}
    nested_starts = np.sort(np.concatenate([spans.starts for spans in nested]))
    has_nested = nested_starts.searchsorted(error_stops) > nested_starts.searchsorted(error_starts)
    groups: dict[int, UnmatchedSpans] = {
        index: {"gold": [], "predicted": []} for index in has_nested.nonzero()[0].tolist()
    }
    words = get_words(scores.corpus).to_list()
    for side, spans in zip(("gold", "predicted"), scores.unmatched_spans, strict=True):
        error_indices = error_starts.searchsorted(spans.starts, "right") - 1
        rows = np.stack([error_indices, spans.starts, spans.stops, spans.type_ids], axis=1)
        for index, start, stop, type_id in rows.tolist():
            if index in groups:
                span = {"type": spans.types[type_id], "words": words[start:stop]}
                groups[index][side].append(span)
    return groups


def format_unmatched_spans(unmatched: UnmatchedSpans) -> str:
    """Format the spans of each side, such as `only gold: LOC [England]`."""
    sections = []
    for side, spans in unmatched.items():
        if spans:
            descriptions = [f"{span['type']} [{' '.join(span['words'])}]" for span in spans]
            sections.append(f"only {side}: {', '.join(descriptions)}")
    return "  ".join(sections)


def format_error_record(record: dict[str, Any]) -> str:
    """Format a record of `iter_error_records` as one line."""
    words, gold, predicted = (" ".join(record[key]) for key in ("words", "gold", "predicted"))
    context = " ".join([*record["before"], f"[{words}]", *record["after"]])
    layer = f"  layer: {record['layer']}" if "layer" in record else ""
    line = f"{record['place']}: {context}{layer}  gold: {gold}  predicted: {predicted}"
    if "unmatched_spans" in record:
        line += f"  {format_unmatched_spans(record['unmatched_spans'])}"
    return escape_control_characters(line)
