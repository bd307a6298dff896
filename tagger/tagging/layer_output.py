"""Combining the predictions of a model's layers into the values that the writers take."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.model import Model
lazy from tagger.model.span_merging import merge_layer_spans
lazy from tagger.model.text_tagging import decode_layer_spans, select_main_layer

type Predictions = Mapping[str, Prediction]  # by layer name; "" for an unnamed layer


class LayerOutput(NamedTuple):
    """The predictions of all layers. Only `prediction` is set for an unnamed layer."""

    # The first layer's labels; the spans of all layers; and the sums of the sentence scores and
    # products of the probabilities, since each layer is conditional on the earlier ones.
    prediction: Prediction
    labels: Mapping[str, Column] = frozendict()
    probabilities: Mapping[str, Array] = frozendict()  # [tokens]
    span_layers: Column | None = None  # [spans]: the name of each span's layer


def combine_layers(predictions: Predictions) -> LayerOutput:
    """Combine the `predictions` of one corpus."""
    if "" in predictions:
        return LayerOutput(predictions[""])
    layers = list(predictions.values())
    probabilities = {
        name: layer.token_probabilities
        for name, layer in predictions.items()
        if layer.token_probabilities is not None
    }
    scores = [layer.scores for layer in layers if layer.scores is not None]
    path_probabilities = [
        layer.probabilities for layer in layers if layer.probabilities is not None
    ]
    spans, span_probabilities, span_layers = merge_layer_spans(predictions)
    prediction = Prediction(
        layers[0].labels,
        layers[0].lengths,
        scores=np.sum(scores, axis=0) if scores else None,
        probabilities=np.prod(path_probabilities, axis=0) if path_probabilities else None,
        token_probabilities=np.prod([*probabilities.values()], axis=0) if probabilities else None,
        spans=spans,
        span_probabilities=span_probabilities,
    )
    labels = {name: layer.labels for name, layer in predictions.items()}
    return LayerOutput(prediction, labels, probabilities, span_layers)


def decode_with_spans(
    model: Model,
    corpus: Corpus,
    options: DecodeOptions,
    previous_context: Corpus | None,
    threads: int | None,
) -> Predictions:
    """Decode `corpus`, which may be empty, so that at least one layer has spans."""
    prediction, predictions = decode_layer_spans(model, corpus, options, previous_context, threads)
    name = select_main_layer(model)
    return predictions if model.get_layer(name).scheme else predictions | {name: prediction}
