"""Out-of-fold predictions, from which cross-validation finds likely label errors."""

from dataclasses import replace

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.evaluation.label_errors import Suspect, find_suspects
from tagger.evaluation.scores import evaluate_labels
from tagger.labels.encoder import LabelEncoder
from tagger.model.decoding import DecodeOptions
from tagger.model.layer import Layer, plan_sub_batches

_ALL_MARGINALS = DecodeOptions(marginals=True, all_labels=True)


class OutOfFoldPredictions:
    """Collects the prediction for each token by the layer that was not trained on it.

    Arrays are [tokens] of the whole corpus. A token of no fold keeps its gold label.
    """

    def __init__(self, corpus: LabeledCorpus) -> None:
        self._corpus = corpus
        self._id_by_label = {label: index for index, label in enumerate(corpus.labels.values)}
        self._predicted_ids = corpus.labels.ids.copy()
        self._predicted_probabilities = np.ones(corpus.token_count)
        self._gold_probabilities = np.ones(corpus.token_count)

    def add_fold(self, layer: Layer, sentence_indices: Array) -> None:
        """Decode `sentence_indices` with `layer`, and store the labels and their probabilities.

        Decodes in batches to bound the size of the [tokens, labels] array of marginals.
        """
        corpus = self._corpus
        layer_id_by_label = {label: index for index, label in enumerate(layer.labels)}
        to_layer_id = np.array([layer_id_by_label.get(label, -1) for label in corpus.labels.values])
        for label in layer.labels:
            self._id_by_label.setdefault(label, len(self._id_by_label))
        to_corpus_id = np.array([self._id_by_label[label] for label in layer.labels])

        lengths = corpus.lengths[sentence_indices]
        previous_batch = None
        for batch_slice in plan_sub_batches(lengths, len(layer.labels), _ALL_MARGINALS, False):
            batch_indices = sentence_indices[batch_slice]
            batch = corpus.take(batch_indices)
            prediction = layer.decode(batch, _ALL_MARGINALS, previous_context=previous_batch)
            previous_batch = batch
            probabilities = prediction.token_probabilities
            assert prediction.distributions is not None and probabilities is not None

            tokens = concatenate_ranges(corpus.sentence_offsets[batch_indices], batch.lengths)
            gold_ids = to_layer_id[corpus.labels.ids[tokens]]
            gold_probabilities = prediction.distributions[np.arange(len(tokens)), gold_ids]
            self._predicted_ids[tokens] = to_corpus_id[prediction.labels.ids]
            self._predicted_probabilities[tokens] = probabilities
            # A gold label that the layer lacks may be correct, so it gets the remaining mass.
            self._gold_probabilities[tokens] = np.where(
                gold_ids < 0, 1 - probabilities, gold_probabilities
            )

    def find_suspects(self, label_encoder: LabelEncoder) -> list[Suspect]:
        """Return the gold labels that the predictions contradict, most likely errors first."""
        corpus = self._corpus
        predicted = Column(self._predicted_ids, list(self._id_by_label))
        scores = evaluate_labels(
            corpus.labels,
            predicted,
            corpus.lengths,
            label_encoder.scheme,
            dialect=label_encoder.dialect,
        )
        scores = replace(scores, corpus=corpus, token_probabilities=self._predicted_probabilities)
        return find_suspects(scores, self._gold_probabilities)
