"""The model: a tokenizer, an input schema and the layers that predict labels."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import DetectionHints, InputSchema
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.layer import Layer, require_columns
from tagger.model.layer_protocol import LayerLink, ModelLayer
from tagger.tokenization.tokenizer import Tokenizer
lazy from tagger.encoder.encoder import Encoder
lazy from tagger.features.templates.sharing import build_sharing_featurizers
lazy from tagger.model.layered_decoding import LayeredDecoder

_LABELS_ONLY = DecodeOptions()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Holds everything that is needed to map a file or raw text to labels.

    A *layered* model has named layers. The only layer of any other model has the name "".
    """

    layers: tuple[ModelLayer, ...]  # in the order in which they are applied
    schema: InputSchema
    tokenizer: Tokenizer = Tokenizer()
    compact: bool = False  # whether it is saved in the compressed form, as a pruned model is
    redacted: bool = False  # whether all its readable training strings occur in several documents
    origin: Model | None = None  # of an interrupted warm start: the last layer's prior mean
    links: tuple[LayerLink, ...] = ()  # one for each of `layers`, if the model is layered

    @property
    def is_layered(self) -> bool:
        """Whether the layers have names."""
        return bool(self.links)

    @property
    def layer_names(self) -> tuple[str, ...]:
        """The names of the layers, in the order of output."""
        return tuple(layer.name for layer in self.schema.layers) if self.links else ("",)

    @property
    def layer(self) -> Layer:
        """The only layer. Raises TaggerError if the model is layered, or that is not a `Layer`."""
        layer = self.layers[0]
        if self.links:
            raise TaggerError(
                f"this operation needs a model of one label column, but the model has the layers "
                f"{', '.join(self.layer_names)}; train one with a single --label-column"
            )
        if not isinstance(layer, Layer):
            raise TaggerError(f"this operation needs a layer of tags or spans, not a {layer.kind}")
        return layer

    @cached_property
    def crf_layers(self) -> tuple[Layer, ...]:
        """The layers that have a template and weights."""
        return tuple(layer for layer in self.layers if isinstance(layer, Layer))

    @property
    def has_probabilities(self) -> bool:
        """Whether every layer has probabilities."""
        return all(layer.has_probabilities for layer in self.layers)

    @property
    def reads_words(self) -> bool:
        """Whether the first input column holds words, rather than a caller's feature dicts."""
        return all(layer.featurizer.reads_words for layer in self.crf_layers)

    @property
    def reads_documents(self) -> bool:
        """Whether a layer reads the preceding sentences of a document."""
        return any(layer.template.reads_documents for layer in self.crf_layers)

    @property
    def column_count(self) -> int:
        """The number of input columns that the model reads."""
        if self.links:
            return max(link.input_count for link in self.links)
        return max((layer.template.column_count for layer in self.crf_layers), default=1)

    @property
    def encoder(self) -> Encoder | None:
        """The encoder, which all layers that have one share."""
        return next(filter(None, (layer.template.encoder for layer in self.crf_layers)), None)

    def get_layer(self, name: str) -> ModelLayer:
        """Return the layer `name`."""
        return self.layers[self._find_layer(name)]

    def get_role(self, name: str) -> LayerRole:
        """Return the role of the layer `name`."""
        roles = (layer.role for layer in self.schema.layers if layer.name == name)
        return next(roles, LayerRole.LABELS)

    def select_layer(self, name: str) -> Model:
        """Return a model of only the layer `name`. It reads the corpus of `build_layer_input`."""
        layer = self.get_layer(name)
        if not self.links:
            return self
        origin = self.origin if name == self.links[-1].name else None
        schema = self.schema.select_layer(name)
        return replace(self, layers=(layer,), schema=schema, origin=origin, links=())

    def build_layer_input[C: Corpus](self, name: str, corpus: C, labels: Mapping[str, Column]) -> C:
        """Return `corpus` as the layer `name` reads it, given the `labels` of earlier layers."""
        index = self._find_layer(name)
        return self.links[index].build_input(corpus, labels) if self.links else corpus

    def with_layer(self, name: str, layer: ModelLayer) -> Model:
        """Return a copy in which `layer` replaces the layer `name`."""
        layers = list(self.layers)
        layers[self._find_layer(name)] = layer
        return replace(self, layers=tuple(layers))

    def with_layer_fields(self, **changes: Any) -> Model:
        """Return a copy in which the given fields of `layer` are replaced."""
        return replace(self, layers=(replace(self.layer, **changes),))

    def map_crf_layers(self, transform: Callable[[Layer], Layer]) -> Model:
        """Return a copy with `transform` applied to each of `crf_layers`."""
        layers = (transform(layer) if isinstance(layer, Layer) else layer for layer in self.layers)
        return replace(self, layers=tuple(layers)).with_shared_features()

    def with_shared_features(self) -> Model:
        """Return an equivalent model whose layers extract their common features once."""
        if len(self.crf_layers) < 2:
            return self
        featurizers = build_sharing_featurizers(
            [layer.featurizer for layer in self.crf_layers],
            min(link.input_count for link in self.links),
        )
        shared_layers: dict[ModelLayer, ModelLayer] = {
            layer: replace(layer, featurizer=featurizer)
            for layer, featurizer in zip(self.crf_layers, featurizers, strict=True)
        }
        return replace(self, layers=tuple(shared_layers.get(layer, layer) for layer in self.layers))

    def with_tokenizer(self, name: str | None) -> Model:
        """Return a copy that uses the tokenizer `name`. None keeps the current one."""
        return replace(self, tokenizer=self.tokenizer.with_name(name))

    def mark_seen_tokens(self, corpus: Corpus) -> Array | None:
        """Return a [tokens] mask of the words of the training data, or None if unknown."""
        return self.layers[0].mark_seen_tokens(corpus)

    def validate_options(self, options: DecodeOptions) -> None:
        """Raise TaggerError if the model cannot compute what `options` selects."""
        if options.nbest and self.links:
            raise TaggerError(
                f"the layers {', '.join(self.layer_names)} are decoded one after another, so the"
                " model has no list of best paths; leave out --nbest"
            )
        for layer in self.layers:
            layer.validate_options(options)

    def decode(
        self,
        corpus: Corpus,
        options: DecodeOptions = _LABELS_ONLY,
        allowed: Mapping[str, Column] | None = None,
        previous_context: Corpus | None = None,
        threads: int | None = None,
    ) -> dict[str, Prediction]:
        """Tag `corpus` with every layer, and return the predictions in the order of output.

        `allowed` restricts the labels of the layers that it names. The other arguments are those
        of `Layer.decode`.
        """
        allowed = allowed or {}
        if not self.links:
            layer = self.layers[0]
            return {"": layer.decode(corpus, options, allowed.get(""), previous_context, threads)}
        self.validate_options(options)
        require_columns(corpus, self.column_count)
        with self.encoder.cache_states() if self.encoder else nullcontext():
            decoder = LayeredDecoder(self.links, self.layers, options, threads)
            predictions = decoder.decode(corpus, allowed, previous_context)
        return {name: predictions[name] for name in self.layer_names}

    def get_schema_with_hints(self) -> InputSchema:
        """Return `schema`, with the labels and words that identify the columns of a new file."""

        def compute_known_word_fraction(words: Sequence[str]) -> float:
            corpus = Corpus((Column.from_texts(words),), np.array([len(words)]))
            is_known = self.mark_seen_tokens(corpus)
            return 0.0 if is_known is None else float(is_known.mean())

        labels = frozenset(label for layer in self.layers for label in layer.labels)
        hints = DetectionHints(labels, compute_known_word_fraction, self.tokenizer)
        layer_labels = {
            link.name: frozenset(self.get_layer(link.name).labels) for link in self.links
        }
        return self.schema._replace(hints=hints._replace(layer_labels=layer_labels))

    def _find_layer(self, name: str) -> int:
        """Return the index in `layers` of the layer `name`."""
        names = [link.name for link in self.links] or [""]
        if name not in names:
            known_names = ", ".join(self.layer_names) or "only one, which has no name"
            raise TaggerError(f"the model has no layer {name!r}; it has {known_names}")
        return names.index(name)
