"""Tagging of raw text: tokenization, and conversion of any model's labels to spans."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tagger.corpus.corpus import Corpus
from tagger.corpus.layers import LayerRole
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.labels.dialect import LabelDialect
from tagger.labels.encoder import LabelEncoder
from tagger.labels.spans import Spans
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.layer import Layer
from tagger.model.model import Model
from tagger.tokenization.span_alignment import tokenize_records
from tagger.tokenization.tokenized_text import Tokenization
lazy from tagger.model.span_merging import merge_layer_spans, merge_span_predictions

_UNPREFIXED_DIALECT = LabelDialect(separator=None)


def require_text_support(model: Model) -> None:
    """Raise TaggerError unless the words of a text are all the input that `model` needs."""
    if not model.reads_words:
        raise TaggerError(
            "this model takes feature dicts, not words; open it with tagger.CRF.load to tag"
        )
    if model.column_count > 1:
        raise TaggerError(
            f"text gives only words, but the model reads {model.column_count} "
            "columns; train it with --columns 0"
        )


def tag_records(
    model: Model, records: Sequence[TextRecord], probabilities: bool, threads: int | None = None
) -> tuple[Tokenization, Prediction]:
    """Tokenize `records`, and predict their labels and spans, as `decode_spans` does.

    The prediction has probabilities if `probabilities` is true and the model supports them.
    """
    return tag_record_layers(model, records, probabilities, threads)[:2]


def tag_record_layers(
    model: Model, records: Sequence[TextRecord], probabilities: bool, threads: int | None = None
) -> tuple[Tokenization, Prediction, dict[str, Prediction]]:
    """Return the results of `tag_records`, and the prediction of each layer by name."""
    require_text_support(model)
    tokenization = tokenize_records(records, model.tokenizer)
    options = DecodeOptions(marginals=probabilities and model.has_probabilities, spans=True)
    as_documents = model.tokenizer.documents and len(tokenization.lengths) > 1
    corpus = tokenization.to_corpus(as_documents)
    return tokenization, *decode_layer_spans(model, corpus, options, None, threads)


def decode_spans(
    model: Model,
    corpus: Corpus,
    options: DecodeOptions,
    previous_context: Corpus | None,
    threads: int | None,
) -> Prediction:
    """Tag `corpus`, which may be empty, and return a prediction with spans for any model.

    It has the labels of `select_main_layer` and the spans of all layers. If no layer has a span
    scheme, each word of a treebank model is a span. For other models, each run of one label is.
    """
    return decode_layer_spans(model, corpus, options, previous_context, threads)[0]


def decode_layer_spans(
    model: Model,
    corpus: Corpus,
    options: DecodeOptions,
    previous_context: Corpus | None,
    threads: int | None,
) -> tuple[Prediction, dict[str, Prediction]]:
    """Return the result of `decode_spans`, and the prediction of each layer by name."""
    if not len(corpus.lengths):
        empty = np.zeros(0, np.intp)
        prediction = Prediction(corpus.columns[0], empty, spans=Spans(empty, empty, empty, []))
        return prediction, dict.fromkeys(model.layer_names, prediction)
    name = select_main_layer(model)
    layer = model.get_layer(name)
    is_treebank = model.schema.is_upos or model.schema.format == "conllu"
    if isinstance(layer, Layer) and not (layer.scheme or is_treebank):
        layer = layer.with_label_encoder(_build_io_encoder(layer.label_encoder))
        model = model.with_layer(name, layer)
    predictions = model.decode(corpus, options, None, previous_context, threads)
    prediction = predictions[name]
    if not layer.scheme:
        labels = prediction.labels
        tokens = np.arange(len(labels.ids))
        spans = Spans(tokens, tokens + 1, labels.ids, labels.values)
        probabilities = prediction.token_probabilities
        return prediction._replace(spans=spans, span_probabilities=probabilities), predictions
    if len(predictions) == 1:
        return prediction, predictions
    nested_names = list_nested_layers(model)
    if name in nested_names:
        prediction = merge_span_predictions([predictions[nested] for nested in nested_names])
    if len(nested_names) < len(predictions):
        merged = merge_layer_spans(predictions)
        prediction = prediction._replace(
            spans=merged.spans, span_probabilities=merged.probabilities
        )
    return prediction, predictions


def select_main_layer(model: Model) -> str:
    """Return the name of the first layer with spans, else with tags, else of the first layer."""
    if not model.is_layered:
        return ""

    def get_priority(name: str) -> tuple[bool, bool]:
        layer = model.get_layer(name)
        return bool(layer.scheme), isinstance(layer, Layer)

    return max(model.layer_names, key=get_priority)


def list_nested_layers(model: Model) -> list[str]:
    """List the names of the layers of `model` that form one set of nested spans."""
    return [name for name in model.layer_names if model.get_role(name) is LayerRole.NESTED_SPANS]


@lru_cache(maxsize=16)
def _build_io_encoder(label_encoder: LabelEncoder) -> LabelEncoder:
    """Return an encoder of the same labels in the IO scheme, which allows every label sequence."""
    labels = list(map(_UNPREFIXED_DIALECT.normalize_label, label_encoder.model_labels))
    return LabelEncoder(labels, "io", "io", _UNPREFIXED_DIALECT)
