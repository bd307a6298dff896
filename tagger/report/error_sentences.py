"""Serialization of the sentences with errors, for the HTML report's errors.js."""

from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
from tagger.evaluation.fields import extract_features, normalize_fields, split_fields
from tagger.evaluation.scores import Scores
from tagger.labels.schemes import SchemeTable
from tagger.labels.spans import Spans
from tagger.report.error_list import format_unmatched_spans, get_words, group_unmatched_spans
from tagger.report.summary import UNTYPED

_LABEL_ERROR_KIND = "labels only"  # such as I-X for B-X, which changes no span


def serialize_error_sentences(systems: list[Scores]) -> dict[str, Any]:
    """Serialize the sentences where any of `systems` errs, concatenated, with values as ids."""
    primary = systems[0]
    corpus = primary.corpus
    sentences = np.unique(np.concatenate([system.find_error_sentences() for system in systems]))
    starts = corpus.sentence_offsets[sentences]
    lengths = corpus.lengths[sentences]
    tokens = concatenate_ranges(starts, lengths)
    words = get_words(corpus).take(tokens)
    # The page has a row of labels for the gold data, and then one for each system.
    labels = Column.concatenate([primary.gold, *(system.predicted for system in systems)])
    rows = [{"labels": ids[tokens].tolist()} for ids in labels.ids.reshape(len(systems) + 1, -1)]
    data = {
        "places": list(map(corpus.format_location, starts.tolist())),
        "lengths": lengths.tolist(),
        "vocabulary": words.values,
        "words": words.ids.tolist(),
        "labels": labels.values,
        "hasLabelFilters": not primary.is_lemma,
        "types": [],
        "attributes": _serialize_label_attributes(primary, labels.values),
        "rows": rows,
        "mistakes": [_serialize_errors(system, tokens) for system in systems],
    }
    if primary.scheme:
        standard_labels = list(map(primary.dialect.normalize_label, labels.values))
        scheme_table = SchemeTable(standard_labels, primary.scheme)
        all_types = {name for system in systems for name in system.by_type}
        types = [*scheme_table.types, *sorted(all_types.difference(scheme_table.types))]
        data["types"] = [name or UNTYPED for name in types]
        data["labelTypes"] = scheme_table.type_ids.tolist()
        row_spans = [primary.spans.gold, *(system.spans.predicted for system in systems)]
        for row, spans in zip(rows, row_spans, strict=True):
            row["spans"] = _serialize_spans(spans, types, tokens)
    return data


def _serialize_spans(spans: Spans, types: list[str], page_tokens: Array) -> list[list[int]]:
    """Return `[start, stop, index in types]` for the `spans` that are within `page_tokens`."""
    spans = spans.take(np.isin(spans.starts, page_tokens))
    starts = page_tokens.searchsorted(spans.starts)
    id_by_type = {name: type_id for type_id, name in enumerate(types)}
    type_ids = np.array([id_by_type.get(name, -1) for name in spans.types], np.intp)
    columns = [starts, starts + spans.stops - spans.starts, type_ids[spans.type_ids]]
    return np.stack(columns, axis=1).tolist()


def _serialize_label_attributes(scores: Scores, labels: list[str]) -> dict[str, Any]:
    """Map `field:NAME` and `feature:NAME` to the unique values, and to the value id by label id."""
    fields, features = {}, {}
    if scores.has_fields:
        fields = normalize_fields(split_fields(Column.from_texts(labels), scores.field_names))
    if scores.label_features:
        features = extract_features(labels, scores.field_names)
    return {
        f"{kind}:{name}": {"values": column.values, "ids": column.ids.tolist()}
        for kind, columns in (("field", fields), ("feature", features))
        for name, column in columns.items()
    }


def _serialize_errors(scores: Scores, page_tokens: Array) -> dict[str, Any]:
    """Serialize the error ranges as parallel lists, with indices into `page_tokens`."""
    starts, stops = scores.find_error_ranges()
    page_starts = page_tokens.searchsorted(starts)
    probabilities = _compute_error_probabilities(scores, starts, stops)
    unmatched_by_error = {
        index: {
            "text": format_unmatched_spans(unmatched),
            "gold": [span["type"] for span in unmatched["gold"]],
            "predicted": [span["type"] for span in unmatched["predicted"]],
        }
        for index, unmatched in group_unmatched_spans(scores, starts, stops).items()
    }
    return {
        "starts": page_starts.tolist(),
        "stops": (page_starts + stops - starts).tolist(),
        "places": list(map(scores.corpus.format_location, starts.tolist())),
        "kinds": _classify_errors(scores, starts, stops) if scores.scheme else None,
        "probabilities": None if probabilities is None else probabilities.round(6).tolist(),
        "unmatched": unmatched_by_error,
    }


def _classify_errors(scores: Scores, starts: Array, stops: Array) -> list[list[str]]:
    """Return the error kinds of each range. Only a range with nested spans can have several."""
    kinds: list[list[str]] = [[] for _ in starts]
    for kind, spans in scores.classify_span_errors().items():
        has_kind = spans.starts.searchsorted(stops) > spans.starts.searchsorted(starts)
        for index in has_kind.nonzero()[0].tolist():
            kinds[index].append(kind.replace("_", " "))
    return [names or [_LABEL_ERROR_KIND] for names in kinds]


def _compute_error_probabilities(scores: Scores, starts: Array, stops: Array) -> Array | None:
    """Return [errors]: the probability of the incorrect prediction, or None without probabilities.

    That is the minimum over the predicted spans in the range or, if it has none, over its labels.
    """
    if scores.token_probabilities is None:
        return None
    span_probabilities = np.full(scores.tokens, np.inf)  # [tokens]: of the enclosing span
    if scores.scheme and scores.span_probabilities:
        spans, probabilities = scores.span_probabilities
        span_lengths = spans.stops - spans.starts
        span_tokens = concatenate_ranges(spans.starts, span_lengths)
        np.minimum.at(span_probabilities, span_tokens, probabilities.repeat(span_lengths))
    tokens = concatenate_ranges(starts, stops - starts)
    offsets = compute_offsets(stops - starts)[:-1]
    span_minima = np.minimum.reduceat(span_probabilities[tokens], offsets)
    label_minima = np.minimum.reduceat(scores.token_probabilities[tokens], offsets)
    return np.where(np.isfinite(span_minima), span_minima, label_minima)
