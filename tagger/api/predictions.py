"""Conversion of a model's predictions to the lists and dicts that `Tagger` returns."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tagger.api.annotation import to_optional_list, transpose_columns
from tagger.arrays.lists import split_by_lengths
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.corpus.from_lists import build_corpus
from tagger.errors import TaggerError
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.model import Model
lazy from tagger.model.span_merging import merge_layer_spans, merge_span_predictions

type Constraints = Sequence[str | None] | Mapping[str, Sequence[str | None]]

_LABELS_ONLY = DecodeOptions()
_ALL_MARGINALS = DecodeOptions(marginals=True, all_labels=True)


class Span(NamedTuple):
    """Holds a predicted span of a sentence, with token indices."""

    type: str
    start: int
    end: int  # exclusive
    probability: float | None  # None if the model has no probabilities


class Candidate(NamedTuple):
    """Holds one label sequence of an n-best list."""

    labels: list[str]
    score: float
    probability: float | None  # None if the model has no probabilities


def resolve_layer_name(model: Model, name: str | None) -> str | None:
    """Validate `name`. For None, return the only layer's name, or None if there are several."""
    if name is not None:
        model.get_layer(name)
        return name
    return model.layer_names[0] if len(model.layers) == 1 else None


def require_layer_name(model: Model, name: str | None, subject: str) -> str:
    """Return the result of `resolve_layer_name`, which `subject` requires to be one layer."""
    resolved_name = resolve_layer_name(model, name)
    if resolved_name is None:
        raise TaggerError(
            f"{subject} belongs to one layer; pass layer= with one of {list(model.layer_names)}"
        )
    return resolved_name


def has_derived_layers(model: Model) -> bool:
    """Return whether training derived the layers from one set of nested spans."""
    return model.is_layered and not any(layer.columns for layer in model.schema.layers)


def build_model_input(model: Model, sentences: Iterable[Sequence[Any]]) -> Corpus:
    """Convert a caller's nonempty `sentences` to the corpus that `model` reads."""
    if model.crf_layers:
        return model.crf_layers[0].featurizer.build_corpus(sentences)
    return build_corpus(sentences, skip_empty=True)


def predict_labels(
    model: Model, name: str | None, allowed: Iterable[Constraints] | None, corpus: Corpus
) -> list[Any]:
    """Return the labels of each sentence: of the layer `name`, or else a dict for all layers."""
    constraints = None if allowed is None else _build_constraints(model, name, allowed, corpus)
    if name is not None:
        labels = model.decode(corpus, _LABELS_ONLY, constraints)[name].labels
        return corpus.split_by_sentence(labels.to_list())
    predictions = model.decode(corpus, DecodeOptions(spans=has_derived_layers(model)), constraints)
    columns = select_output_labels(model, predictions)
    layers = {key: corpus.split_by_sentence(column.to_list()) for key, column in columns.items()}
    return layers[""] if "" in layers else transpose_columns(layers)


def select_output_labels(model: Model, predictions: Mapping[str, Prediction]) -> dict[str, Column]:
    """Return each layer's labels. Derived layers need spans, and merge into one unnamed layer."""
    if has_derived_layers(model):
        return {"": merge_span_predictions(list(predictions.values())).labels}
    return {name: prediction.labels for name, prediction in predictions.items()}


def predict_marginals(model: Model, name: str | None, corpus: Corpus) -> list[Any]:
    """Return the label distributions of each sentence, of the layer `name` or by layer."""
    if name is not None:
        prediction = _decode_layer(model, name, corpus, _ALL_MARGINALS)
        return corpus.split_by_sentence(_to_distributions(prediction))
    layers = {
        key: corpus.split_by_sentence(_to_distributions(prediction))
        for key, prediction in model.decode(corpus, _ALL_MARGINALS).items()
    }
    return transpose_columns(layers)


def predict_spans(model: Model, names: Sequence[str], corpus: Corpus) -> list[list[Span]]:
    """Return the spans of the layers `names` in each sentence, sorted by start."""
    options = DecodeOptions(marginals=model.has_probabilities, spans=True)
    predictions = model.decode(corpus, options)
    prediction = predictions[names[0]]
    spans, span_probabilities = prediction.spans, prediction.span_probabilities
    if len(names) > 1:
        spans, span_probabilities, _ = merge_layer_spans(
            {name: predictions[name] for name in names}
        )
    assert spans is not None
    sentence_indices = corpus.sentence_offsets.searchsorted(spans.starts, "right") - 1
    sentence_starts = corpus.sentence_offsets[sentence_indices]
    types = Column(spans.type_ids, list(map(str, spans.types))).to_list()
    starts = (spans.starts - sentence_starts).tolist()
    ends = (spans.stops - sentence_starts).tolist()
    probabilities = to_optional_list(span_probabilities, len(starts))
    span_counts = np.bincount(sentence_indices, minlength=len(corpus.lengths))
    return split_by_lengths(list(map(Span, types, starts, ends, probabilities)), span_counts)


def predict_nbest(model: Model, name: str, count: int, corpus: Corpus) -> list[list[Candidate]]:
    """Return the `count` best label sequences of the layer `name` for each sentence."""
    has_probabilities = model.get_layer(name).has_probabilities
    options = DecodeOptions(nbest=count, scores=True, marginals=has_probabilities)
    prediction = _decode_layer(model, name, corpus, options)
    assert prediction.path_counts is not None
    paths = split_by_lengths(prediction.labels.to_list(), prediction.lengths)
    scores = to_optional_list(prediction.scores, len(paths))
    probabilities = to_optional_list(prediction.probabilities, len(paths))
    candidates = list(map(Candidate, paths, scores, probabilities))
    return split_by_lengths(candidates, prediction.path_counts)


def _decode_layer(model: Model, name: str, corpus: Corpus, options: DecodeOptions) -> Prediction:
    """Decode the layer `name` with `options`, given the best labels of the layers that it reads."""
    if not model.is_layered:
        return model.layers[0].decode(corpus, options)
    layer = model.get_layer(name)
    layer.validate_options(options)
    labels = {key: prediction.labels for key, prediction in model.decode(corpus).items()}
    return layer.decode(model.build_layer_input(name, corpus, labels), options)


def _to_distributions(prediction: Prediction) -> list[dict[str, float]]:
    """Return each token's distribution. An open label set gives only the predicted label."""
    if prediction.distributions is not None:
        return prediction.to_distribution_dicts()
    labels = prediction.labels.to_list()
    probabilities = to_optional_list(prediction.token_probabilities, len(labels))
    return [{label: probability} for label, probability in zip(labels, probabilities, strict=True)]


def _build_constraints(
    model: Model, name: str | None, allowed: Iterable[Constraints], corpus: Corpus
) -> dict[str, Column]:
    """Convert `allowed` to a column for each layer that it constrains, with "" for any label."""
    sentences = [
        item if isinstance(item, Mapping) else {require_layer_name(model, name, "`allowed`"): item}
        for item in allowed
    ]
    # An empty sentence is not in `corpus`. Without any layer, an item constrains nothing.
    sentences = [item for item in sentences if not item or any(map(len, item.values()))]
    lengths = corpus.lengths.tolist()
    if len(sentences) != len(lengths) or any(
        len(constraints) != length
        for item, length in zip(sentences, lengths, strict=True)
        for constraints in item.values()
    ):
        raise TaggerError("`allowed` must have one item for each token; use None for any label")
    columns = {}
    for layer_name in set().union(*sentences):
        model.get_layer(layer_name)
        columns[layer_name] = Column.from_texts(
            constraint or ""
            for item, length in zip(sentences, lengths, strict=True)
            for constraint in item.get(layer_name, [None] * length)
        )
    return columns
