"""A shard's feature matrix, factored for fast products with the weights and the score gradient."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.sparse import broadcast_ones, build_csr_matrix
from tagger.arrays.unique import compact_ids, to_smallest_dtype
from tagger.features.dense.block import DropoutSampler
from tagger.features.groups import DenseGroup, SparseGroup
from tagger.weights.table import SparsityPattern

type _Triple = tuple[Array | None, Array, Array]  # values (None if all are 1) and two index arrays


class ShardGradient(NamedTuple):
    """One shard's contribution to the gradient of one weight table."""

    dense: Array  # [the design matrix's `dense_rows`, width]
    by_pattern: Array  # for each sparse weight that adds to a pattern's sum
    by_token: Array  # for each sparse weight that adds directly to a token's scores
    by_block: list[Array]  # for each dense block: [its distinct weight rows, width]


class DesignMatrix:
    """A shard's feature matrix, factored: scores = token_patterns @ (pattern_features @ W).

    The inner product sums, for example, a word's affixes once per distinct word. Sparse weights are
    listed individually with the element that they add to: in the pattern sums or, if the pattern
    is too rare to have a sum, in the scores. Each dense block adds its own product.
    """

    def __init__(
        self,
        groups: Sequence[SparseGroup],
        token_count: int,
        sparsity: SparsityPattern,
        dense_groups: Sequence[DenseGroup] = (),
    ) -> None:
        self.sparsity = sparsity
        self.block_terms = list(map(_DenseBlockTerm, dense_groups))
        features: list[_Triple] = []
        pattern_entries, token_entries = [], []
        sum_ids_by_token = np.empty((token_count, len(groups)), np.int32)  # -1: no pattern sum
        sum_count = 0
        for column, group in zip(sum_ids_by_token.T, groups, strict=True):
            is_dense = (group.rows > 0) & (group.rows < sparsity.dense_rows)
            dense_counts = is_dense.sum(axis=0)
            sparse = _SparseWeights(group, sparsity)
            frequencies = np.bincount(group.ids, minlength=len(dense_counts))
            has_sum = (dense_counts > 0) | (sparse.sizes * frequencies > sparsity.width)
            sum_ids = np.where(has_sum, has_sum.cumsum() + sum_count - 1, -1)
            column[:] = sum_ids.take(group.ids)
            sum_count += int(has_sum.sum())

            rows = group.rows.T[is_dense.T]
            values = None if group.values is None else group.values.T[is_dense.T]
            features.append((values, rows, dense_counts[has_sum]))
            pattern_entries.append(sparse.list_entries(has_sum.nonzero()[0], sum_ids[has_sum]))
            tokens = ((sparse.sizes > 0) & ~has_sum).take(group.ids).nonzero()[0]
            token_entries.append(sparse.list_entries(group.ids.take(tokens), tokens))

        values, rows, row_sizes = _concatenate_triples(features)
        local_rows, used_rows = compact_ids(rows, sparsity.dense_rows)
        # The dense rows of the table that the shard uses.
        self.dense_rows = to_smallest_dtype(used_rows)
        self.pattern_features = build_csr_matrix(values, local_rows, row_sizes, len(used_rows))
        self.feature_patterns = self.pattern_features.T  # shares its arrays
        is_present = sum_ids_by_token >= 0
        token_patterns = build_csr_matrix(
            None, sum_ids_by_token[is_present], is_present.sum(axis=1), sum_count
        )
        # Stored pattern by pattern, so that both products traverse the larger array in order.
        self.pattern_tokens = token_patterns.T.tocsr()
        self.pattern_tokens.data = broadcast_ones(token_patterns.nnz)
        self.token_patterns = self.pattern_tokens.T
        self.pattern_entries = _SparseEntries(pattern_entries)
        self.token_entries = _SparseEntries(token_entries)

    def compute_scores(self, weights: Array) -> Array:
        """Compute the [tokens, width] scores from the table's flat `weights`."""
        dense_weights = self.sparsity.get_dense_rows(weights)
        pattern_sums = self.pattern_features @ dense_weights.take(self.dense_rows, axis=0)
        self.pattern_entries.add_scores(weights, pattern_sums)
        scores = self.token_patterns @ pattern_sums
        self.token_entries.add_scores(weights, scores)
        for term in self.block_terms:
            term.add_scores(dense_weights, scores)
        return scores

    def compute_gradient(self, score_gradient: Array) -> ShardGradient:
        """Backpropagate a [tokens, width] gradient of the scores to the weights."""
        pattern_gradient = self.pattern_tokens @ score_gradient
        return ShardGradient(
            self.feature_patterns @ pattern_gradient,
            self.pattern_entries.compute_gradient(pattern_gradient),
            self.token_entries.compute_gradient(score_gradient),
            [term.compute_gradient(score_gradient) for term in self.block_terms],
        )

    def accumulate_gradient(self, shard_gradient: ShardGradient, gradient: Array) -> None:
        """Add `shard_gradient`, which is overwritten, to the table's flat `gradient`."""
        dense_gradient = self.sparsity.get_dense_rows(gradient)
        totals = shard_gradient.dense
        totals += dense_gradient.take(self.dense_rows, axis=0)
        put_rows(dense_gradient, self.dense_rows, totals)
        np.add.at(gradient, self.pattern_entries.weight_indices, shard_gradient.by_pattern)
        np.add.at(gradient, self.token_entries.weight_indices, shard_gradient.by_token)
        for term, block_gradient in zip(self.block_terms, shard_gradient.by_block, strict=True):
            dense_gradient[term.rows] += block_gradient

    def apply_dropout(self, sample_dropout: DropoutSampler) -> DesignMatrix:
        """Return a copy whose feature values are multiplied by factors from `sample_dropout`."""
        result = copy(self)
        values = self.pattern_features.data * sample_dropout(self.pattern_features.nnz)
        result.pattern_features = copy(self.pattern_features)
        result.feature_patterns = copy(self.feature_patterns)
        result.pattern_features.data = result.feature_patterns.data = values
        result.pattern_entries = self.pattern_entries.apply_dropout(sample_dropout)
        result.token_entries = self.token_entries.apply_dropout(sample_dropout)
        result.block_terms = [term.apply_dropout(sample_dropout) for term in self.block_terms]
        return result


class _DenseBlockTerm:
    """Connects a dense block to its rows of the weight table, which several features may share."""

    def __init__(self, group: DenseGroup) -> None:
        self.block = group.block.compact()
        self.feature_rows = group.rows.ravel()
        self.rows, row_ids = np.unique(self.feature_rows, return_inverse=True)
        self.row_features = build_csr_matrix(None, row_ids, np.ones_like(row_ids), len(self.rows)).T

    def add_scores(self, dense_weights: Array, scores: Array) -> None:
        """Add the block's scores, given the table's [dense rows, width] weights."""
        weights = dense_weights.take(self.feature_rows, axis=0)
        self.block.add_scores(self.block.prepare_weights(weights, weights.dtype), scores)

    def compute_gradient(self, score_gradient: Array) -> Array:
        """Return the [rows, width] gradient of the weights."""
        return self.row_features @ self.block.compute_gradient(score_gradient)

    def apply_dropout(self, sample_dropout: DropoutSampler) -> _DenseBlockTerm:
        """Return a copy whose values are multiplied by factors from `sample_dropout`."""
        result = copy(self)
        result.block = self.block.apply_dropout(sample_dropout)
        return result


class _SparseWeights:
    """The sparse weights of each pattern of a group."""

    def __init__(self, group: SparseGroup, sparsity: SparsityPattern) -> None:
        patterns, lines = (sparsity.dense_rows <= group.rows.T).nonzero()
        counts, self.indices = sparsity.locate_sparse_rows(group.rows[lines, patterns])
        self.sparsity = sparsity
        self.sizes = np.bincount(patterns, counts, group.rows.shape[1]).astype(np.intp)
        self.offsets = compute_offsets(self.sizes)
        self.values = None if group.values is None else group.values[lines, patterns].repeat(counts)

    def list_entries(self, patterns: Array, target_rows: Array) -> _Triple:
        """Return the values, weight indices and output indices that add each pattern to a row."""
        sizes = self.sizes.take(patterns)
        selected = concatenate_ranges(self.offsets.take(patterns), sizes)
        indices = self.indices.take(selected)
        row_starts = (target_rows * self.sparsity.width).repeat(sizes)
        output_indices = row_starts + self.sparsity.columns.take(indices)
        values = None if self.values is None else self.values[selected]
        return values, indices + self.sparsity.dense_size, output_indices


class _SparseEntries:
    """The linear map output.flat[output_indices] += weights[weight_indices] * values."""

    def __init__(self, entries: list[_Triple]) -> None:
        self.values, weight_indices, output_indices = _concatenate_triples(entries)
        self.weight_indices = to_smallest_dtype(weight_indices)
        self.output_indices = to_smallest_dtype(output_indices)

    def add_scores(self, weights: Array, output: Array) -> None:
        """Apply the map, adding to `output` in place."""
        terms = self._multiply_by_values(weights.take(self.weight_indices))
        np.add.at(output.ravel(), self.output_indices, terms)

    def compute_gradient(self, output_gradient: Array) -> Array:
        """Return the gradient for each element of `weight_indices`."""
        return self._multiply_by_values(output_gradient.take(self.output_indices))

    def apply_dropout(self, sample_dropout: DropoutSampler) -> _SparseEntries:
        """Return a copy whose values are multiplied by factors from `sample_dropout`."""
        result = copy(self)
        result.values = self._multiply_by_values(sample_dropout(len(self.weight_indices)))
        return result

    def _multiply_by_values(self, terms: Array) -> Array:
        return terms if self.values is None else terms * self.values


def put_rows(array: Array, indices: Array, rows: Array) -> None:
    """Assign `array[indices] = rows`, several times faster by viewing each row as one item."""
    row_dtype = np.dtype((np.void, array[:1].nbytes))
    items = np.asarray(rows, array.dtype).reshape(-1).view(row_dtype)
    array.reshape(-1).view(row_dtype).put(indices, items)


def _concatenate_triples(triples: list[_Triple]) -> _Triple:
    empty = np.zeros(0, np.int32)
    value_arrays, first_indices, second_indices = zip((None, empty, empty), *triples, strict=True)
    all_values = None
    if any(values is not None for values in value_arrays):
        filled = [
            broadcast_ones(len(indices)) if values is None else values
            for values, indices in zip(value_arrays, first_indices, strict=True)
        ]
        all_values = np.concatenate(filled, dtype=np.float32)
    return all_values, np.concatenate(first_indices), np.concatenate(second_indices)
