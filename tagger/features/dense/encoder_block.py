"""Encoder states as a dense block: a shared table with a row for every token of a corpus."""

import numpy as np

from tagger.arrays import Array
from tagger.features.dense.block import DropoutSampler
from tagger.features.dense.vector_block import VectorBlock

_CHUNK_TOKENS = 1024  # bounds the floating-point copy of the states
_MAX_SAMPLE_TOKENS = 4096  # to estimate the sums of squares


class EncoderBlock:
    """A `DenseBlock` like `VectorBlock`, whose table is too large to copy or to multiply whole.

    Each operation gathers the rows that it needs, for a chunk of tokens at a time.
    """

    def __init__(self, vectors: VectorBlock) -> None:
        self._vectors = vectors

    @property
    def token_count(self) -> int:
        """The number of tokens."""
        return self._vectors.token_count

    def take(self, tokens: Array) -> EncoderBlock:
        """Return the block of `tokens`, which shares the table."""
        return EncoderBlock(self._vectors.take(tokens))

    def compact(self) -> EncoderBlock:
        """Return this block: private tables for all batches would double the memory."""
        return self

    def gather_values(self, tokens: Array) -> Array:
        """Return the [lines * dimensions, tokens] values."""
        return self._vectors.gather_values(tokens)

    def sum_squares(self) -> Array:
        """Estimate the sums of squares from evenly spaced tokens."""
        tokens = np.arange(0, self.token_count, 1 + self.token_count // _MAX_SAMPLE_TOKENS)
        sample = self._vectors.take(tokens).compact()
        return sample.sum_squares() * (self.token_count / len(tokens))

    def prepare_weights(self, weights: Array, dtype: np.dtype) -> Array:
        """Convert the weights for `add_scores`."""
        return self._vectors.prepare_weights(weights, dtype)

    def add_scores(self, prepared_weights: Array, scores: Array) -> None:
        """Add the block's contribution to the [tokens, width] `scores` in place."""
        for tokens in self._list_chunks():
            self._gather_chunk(tokens).add_scores(prepared_weights, scores[tokens])

    def compute_gradient(self, score_gradient: Array) -> Array:
        """Return the [lines * dimensions, width] gradient for a [tokens, width] score gradient."""
        gradients = (
            self._gather_chunk(tokens).compute_gradient(score_gradient[tokens])
            for tokens in self._list_chunks()
        )
        return sum(gradients, next(gradients))

    def apply_dropout(self, sample_dropout: DropoutSampler) -> VectorBlock:
        """Return a block with dropout on a private copy of the states."""
        return self._vectors.compact().apply_dropout(sample_dropout)

    def _list_chunks(self) -> list[slice]:
        starts = range(0, self.token_count, _CHUNK_TOKENS)
        return [slice(start, min(start + _CHUNK_TOKENS, self.token_count)) for start in starts]

    def _gather_chunk(self, tokens: slice) -> VectorBlock:
        return self._vectors.take(np.arange(tokens.start, tokens.stop)).compact()
