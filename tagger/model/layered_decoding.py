"""Decoding with several layers. Each sub-batch passes through all of them, on one thread."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.features.templates.filters import take_context, with_context
from tagger.features.templates.sharing import cache_common_features
from tagger.model.decoding import DecodeOptions, Prediction
from tagger.model.layer import Layer, plan_sub_batches
from tagger.model.layer_protocol import LayerLink, ModelLayer
from tagger.parallel import ThreadPool


class LayeredDecoder(NamedTuple):
    """Applies `layers` in order, each to the columns that its link selects."""

    links: Sequence[LayerLink]
    layers: Sequence[ModelLayer]
    options: DecodeOptions
    threads: int | None

    def decode(
        self, corpus: Corpus, allowed: Mapping[str, Column], previous_context: Corpus | None
    ) -> dict[str, Prediction]:
        """Return the prediction of each layer. The arguments are those of `Model.decode`."""
        sub_batches = self._plan_sub_batches(corpus)
        if len(sub_batches) == 1:
            return self._apply_layers(corpus, allowed, previous_context)
        full_corpus = with_context(corpus, previous_context)
        context_count = len(full_corpus.lengths) - len(corpus.lengths)  # in sentences

        def decode_sub_batch(sentences: slice) -> dict[str, Prediction]:
            offsets = corpus.sentence_offsets
            tokens = slice(offsets[sentences.start], offsets[sentences.stop])
            sub_batch_allowed = {name: labels.take(tokens) for name, labels in allowed.items()}
            context = take_context(full_corpus, context_count + sentences.start)
            return self._apply_layers(corpus.take(sentences), sub_batch_allowed, context)

        with ThreadPool(self.threads) as pool:
            results = list(pool.map(decode_sub_batch, sub_batches))
        return {
            name: Prediction.concatenate([result[name] for result in results])
            for name in results[0]
        }

    def _plan_sub_batches(self, corpus: Corpus) -> Sequence[slice]:
        """Return sub-batches that suit the layer with the most labels, and so all the others."""
        crf_layers = [layer for layer in self.layers if isinstance(layer, Layer)]
        label_counts = [len(layer.label_encoder.model_labels) for layer in crf_layers]
        has_token_transitions = any(layer.template.has_pairwise_macros for layer in crf_layers)
        label_count = max(label_counts, default=1)
        return plan_sub_batches(corpus.lengths, label_count, self.options, has_token_transitions)

    def _apply_layers(
        self, corpus: Corpus, allowed: Mapping[str, Column], previous_context: Corpus | None
    ) -> dict[str, Prediction]:
        predictions: dict[str, Prediction] = {}
        labels: dict[str, Column] = {}
        with cache_common_features():
            for link, layer in zip(self.links, self.layers, strict=True):
                layer_input = link.build_input(corpus, labels)
                context = _build_layer_context(link, previous_context)
                prediction = layer.decode(
                    layer_input, self.options, allowed.get(link.name), context, threads=1
                )
                predictions[link.name] = prediction
                labels[link.name] = prediction.labels
        return predictions


def _build_layer_context(link: LayerLink, previous_context: Corpus | None) -> Corpus | None:
    """Give `previous_context` the layer's columns. No document filter reads those of a source."""
    if previous_context is None:
        return None
    placeholder = Column(np.zeros(previous_context.token_count, np.int32), ["_"])
    return link.build_input(previous_context, dict.fromkeys(link.sources, placeholder))
