"""An encoder's hidden states as a dense source: the template lines with a `%h` macro."""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.features.dense.encoder_block import EncoderBlock
from tagger.features.dense.names import build_dense_features
from tagger.features.dense.vector_block import VectorBlock
from tagger.features.templates.padded_views import PaddedViews
from tagger.features.templates.template import Template

# The norm of a token's features if each int8 state had magnitude 1. Saved models depend on it.
_UNIT_NORM = 0.25


class EncoderSource:
    """A `DenseSource` that reads the encoder's state of a token for each `%h` line."""

    def __init__(self, template: Template) -> None:
        assert template.encoder is not None
        self._encoder = template.encoder
        lines = template.lines
        self.line_indices = [index for index, line in enumerate(lines) if line.encoder_macro]
        dimension_count = self._encoder.spec.dimension_count
        self.feature_names = build_dense_features(
            template, self.line_indices, dimension_count, "#h"
        )
        macros = [line.encoder_macro for line in lines if line.encoder_macro]
        self._offsets = np.array([[macro.offset] for macro in macros])
        self._scale = _UNIT_NORM / dimension_count**0.5

    def compute_block(self, views: PaddedViews, tokens: Array | slice) -> EncoderBlock:
        """Encode the sentences of `tokens`, but not those that are only document context."""
        corpus = views.corpus
        token_indices = np.arange(corpus.token_count)[tokens]
        token_sentences = compute_segment_ids(corpus.lengths)[token_indices]
        sentences, sentence_ids = np.unique(token_sentences, return_inverse=True)
        encoded = corpus.take(sentences)
        table = self._encoder.encode(encoded)
        # [lines, tokens]: the position in its sentence that each line reads.
        positions = token_indices - corpus.sentence_offsets[token_sentences] + self._offsets
        is_inside = (positions >= 0) & (positions < corpus.lengths[token_sentences])
        padding_row = len(table) - 1
        ids = np.where(is_inside, encoded.sentence_offsets[sentence_ids] + positions, padding_row)
        return EncoderBlock(VectorBlock(ids, table, self._scale))
