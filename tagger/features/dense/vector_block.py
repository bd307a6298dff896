"""A dense block that is a table of distinct vectors, indexed by token."""

from functools import cached_property

import numpy as np
lazy from scipy.sparse import csc_array

from tagger.arrays import Array
from tagger.arrays.sparse import build_csr_matrix
from tagger.arrays.unique import find_unique
from tagger.features.dense.block import DropoutSampler


class VectorBlock:
    """A `DenseBlock` in which line k has the values `table[ids[k, t]] * scale` at token t.

    Products with the weights are computed once per row of `table`, not once per token.
    """

    def __init__(self, ids: Array, table: Array, scale: float) -> None:
        self.ids = ids  # [lines, tokens]
        self.table = table  # [words, dimensions]: int8, or float32 after dropout
        self.scale = scale

    @property
    def token_count(self) -> int:
        """The number of tokens."""
        return self.ids.shape[1]

    def take(self, tokens: Array) -> VectorBlock:
        """Return the block of `tokens`, which shares the table."""
        return VectorBlock(self.ids.take(tokens, axis=1), self.table, self.scale)

    def compact(self) -> VectorBlock:
        """Return an equal block without the unused rows of the table."""
        ids, representatives = find_unique(self.ids.ravel())
        table = self.table.take(self.ids.take(representatives), axis=0)
        return VectorBlock(ids.reshape(self.ids.shape), table, self.scale)

    def gather_values(self, tokens: Array) -> Array:
        """Return the [lines * dimensions, tokens] values."""
        values = self.table.take(self.ids.take(tokens, axis=1), axis=0).transpose(0, 2, 1)
        return values.reshape(len(self.ids) * self.table.shape[1], -1) * np.float32(self.scale)

    def sum_squares(self) -> Array:
        """Return the first line's sums for every line, since lines differ mostly by an offset."""
        word_counts = np.bincount(self.ids[0], minlength=len(self.table))
        sums = word_counts @ np.square(self.table * np.float32(self.scale))
        return np.tile(sums, len(self.ids))

    def prepare_weights(self, weights: Array, dtype: np.dtype) -> Array:
        """Return the [dimensions, lines * width] map from a table row to each line's scores."""
        by_line = weights.reshape(len(self.ids), self.table.shape[1], -1) * dtype.type(self.scale)
        return np.hstack(list(by_line))

    def add_scores(self, prepared_weights: Array, scores: Array) -> None:
        """Add each line's contribution to the [tokens, width] `scores` in place."""
        by_word = self.table.astype(prepared_weights.dtype, copy=False).dot(prepared_weights)
        by_line = by_word.reshape(len(by_word), len(self.ids), -1).transpose(1, 0, 2)
        by_line = by_line.astype(scores.dtype, order="C")
        for line in range(len(by_line)):
            scores += by_line[line].take(self.ids[line], axis=0)

    def compute_gradient(self, score_gradient: Array) -> Array:
        """Return the [lines * dimensions, width] gradient for a [tokens, width] score gradient."""
        width = score_gradient.shape[1]
        by_word = (self._occurrences @ score_gradient).reshape(len(self.table), -1)
        gradient = self.table.astype(score_gradient.dtype, copy=False).T.dot(by_word) * self.scale
        by_dimension = gradient.reshape(len(gradient), -1, width)  # [dimensions, lines, width]
        return by_dimension.transpose(1, 0, 2).reshape(-1, width)

    def apply_dropout(self, sample_dropout: DropoutSampler) -> VectorBlock:
        """Return a block with dropout on the table, so all tokens of a word share one mask."""
        multipliers = sample_dropout(self.table.size).reshape(self.table.shape)
        block = VectorBlock(self.ids, self.table * multipliers, self.scale)
        block._occurrences = self._occurrences
        return block

    @cached_property
    def _occurrences(self) -> csc_array:
        """[words * lines, tokens]: 1 where the line reads the word at the token."""
        line_count, token_count = self.ids.shape
        columns = (self.ids * line_count + np.arange(line_count)[:, None]).T.ravel()
        row_sizes = np.full(token_count, line_count)
        return build_csr_matrix(None, columns, row_sizes, len(self.table) * line_count).T
