"""The union of the spans that several layers predict for the same tokens."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.corpus.column import Column
from tagger.labels.nesting import find_source_sets, unite_spans
from tagger.labels.spans import Spans
from tagger.model.decoding import Prediction
from tagger.tokenization.span_alignment import mark_outermost


class MergedSpans(NamedTuple):
    """The distinct spans of several layers, sorted by start and then longest first."""

    spans: Spans | None = None  # None if no layer has spans
    probabilities: Array | None = None  # [spans]
    layers: Column | None = None  # [spans]: the name of the layer that predicted each


def merge_layer_spans(predictions: Mapping[str, Prediction]) -> MergedSpans:
    """Unite the spans of `predictions`. A span of several layers keeps its highest probability."""
    spans_by_name = {
        name: prediction.spans
        for name, prediction in predictions.items()
        if prediction.spans is not None
    }
    if not spans_by_name:
        return MergedSpans()
    span_sets = list(spans_by_name.values())
    arrays = _list_if_complete([predictions[name].span_probabilities for name in spans_by_name])
    probabilities = np.concatenate(arrays) if arrays else None
    spans, indices = unite_spans(span_sets, probabilities)
    layers = Column(find_source_sets(span_sets, indices), list(spans_by_name))
    return MergedSpans(spans, None if probabilities is None else probabilities[indices], layers)


def merge_span_predictions(predictions: Sequence[Prediction]) -> Prediction:
    """Combine the `predictions` of layers of nested spans. The result has all their spans.

    A token has the label and the probability from the layer of the outermost span that covers it,
    or else the lowest probability of any layer. A sentence's probability is the layers' product.
    """
    first = predictions[0]
    if len(predictions) == 1:
        return first
    prediction_by_name = {str(index): prediction for index, prediction in enumerate(predictions)}
    spans, span_probabilities, layers = merge_layer_spans(prediction_by_name)
    if spans is None or layers is None:
        return first
    is_outermost = mark_outermost(np.stack([spans.starts, spans.stops], axis=1))
    outermost = spans.take(is_outermost)
    span_lengths = outermost.stops - outermost.starts
    covered_tokens = concatenate_ranges(outermost.starts, span_lengths)
    span_layer_indices = np.array(list(map(int, layers.values)))[layers.ids[is_outermost]]
    covering_layers = span_layer_indices.repeat(span_lengths)

    # [layers, tokens]. A token outside the outermost spans may be inside one that crosses them.
    all_labels = Column.concatenate([prediction.labels for prediction in predictions])
    label_ids = all_labels.ids.reshape(len(predictions), -1)
    is_inside = np.zeros(label_ids.shape, bool)
    for is_layer_inside, prediction in zip(is_inside, predictions, strict=True):
        if prediction.spans is not None:
            starts, stops = prediction.spans.starts, prediction.spans.stops
            is_layer_inside[concatenate_ranges(starts, stops - starts)] = True
    token_layers = is_inside.argmin(axis=0)
    token_layers[covered_tokens] = covering_layers
    labels = Column(label_ids[token_layers, np.arange(len(token_layers))], all_labels.values)

    token_probabilities = sentence_probabilities = None
    if arrays := _list_if_complete([prediction.token_probabilities for prediction in predictions]):
        by_layer = np.stack(arrays)
        token_probabilities = by_layer.min(axis=0)
        token_probabilities[covered_tokens] = by_layer[covering_layers, covered_tokens]
    if arrays := _list_if_complete([prediction.probabilities for prediction in predictions]):
        sentence_probabilities = np.prod(arrays, axis=0)
    return Prediction(
        labels,
        first.lengths,
        probabilities=sentence_probabilities,
        token_probabilities=token_probabilities,
        spans=spans,
        span_probabilities=span_probabilities,
    )


def _list_if_complete(arrays: Sequence[Array | None]) -> list[Array]:
    """Return `arrays`, or an empty list if one of them is None."""
    present_arrays = [array for array in arrays if array is not None]
    return present_arrays if len(present_arrays) == len(arrays) else []
