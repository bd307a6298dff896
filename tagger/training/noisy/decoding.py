"""Decoding of sentences that have evidence columns, with a preference for their noisy labels."""

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.labels.encoder import LabelEncoder
from tagger.labels.spans import convert_labels
from tagger.model.decoding import DecodeOptions, decode_lattice
from tagger.model.layer import Layer
from tagger.optimizers.examples import UNKNOWN_LABEL
from tagger.training.noisy.auxiliary import iter_sub_batches
from tagger.training.noisy.evidence import get_noisy_labels
from tagger.training.noisy.label_mapping import NOISY_SCHEME


def encode_noisy_labels(corpus: LabeledCorpus, label_encoder: LabelEncoder) -> Array:
    """Return [tokens]: the model label id of the noisy label column, or `UNKNOWN_LABEL`."""
    labels = get_noisy_labels(corpus)
    if label_encoder.model_scheme:
        labels = convert_labels(labels, corpus.lengths, NOISY_SCHEME, label_encoder.model_scheme)
    return LabelEncoder(label_encoder.model_labels).encode(corpus.with_labels(labels))


def decode_with_bonus(layer: Layer, corpus: LabeledCorpus, bonus: float) -> Column:
    """Tag `corpus`, adding `bonus`, in log-odds, to the score of each token's noisy label."""
    noisy_ids = encode_noisy_labels(corpus, layer.label_encoder)
    score_bonus = bonus * (layer.temperature or 1)
    parts = []
    for sentences in iter_sub_batches(corpus, layer):
        lattice = layer.build_lattice(corpus, sentences)
        row_ids = noisy_ids[corpus.sentence_offsets[sentences.start] + lattice.packing.tokens]
        rows = np.flatnonzero(row_ids != UNKNOWN_LABEL)
        lattice.scores[rows, row_ids[rows]] += score_bonus
        parts.append(decode_lattice(lattice, layer.label_encoder, DecodeOptions()).labels)
    return Column.concatenate(parts).take(slice(None))
