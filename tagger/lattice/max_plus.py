"""The max-plus product with a transition matrix, which is one step of Viterbi.

    result[n, j] = max_i (previous[n, i] + transitions[i, j])

numpy is fast only along a long, contiguous last axis, so the best method depends on the shapes.
All methods give identical results.
"""

from functools import cached_property

import numpy as np

from tagger.arrays import Array

_MIN_SENTENCES_FOR_BLOCKS = 10
_MIN_LABELS_FOR_PRUNING = 64
_CHUNK_ELEMENTS = 1 << 17  # keeps the [L, L, n] candidates in the CPU cache
# numpy copies a broadcast operand into a buffer if the last axis is much shorter than the buffer.
# For a few hundred sentences the copy takes as long as the addition.
_UFUNC_BUFFER_SIZE = 256
_MAX_SPARSE_PREDECESSORS = 2  # I-X, for example, may follow only B-X and I-X


class MaxPlusProduct:
    """Multiplies [n, L] prefix scores by one [L, L] transition matrix in the max-plus semiring."""

    def __init__(self, transitions: Array) -> None:
        self._transitions = transitions
        self._broadcast_transitions = transitions[:, None, :]

    def __call__(self, previous: Array) -> Array:
        """Return the [n, L] product for the [n, L] scores of the previous position."""
        has_many_labels = len(self._transitions) >= _MIN_LABELS_FOR_PRUNING
        if has_many_labels or len(previous) >= _MIN_SENTENCES_FOR_BLOCKS:
            return self._block_product(previous)
        return np.maximum.reduce(previous.T[:, :, None] + self._broadcast_transitions)

    @cached_property
    def _block_product(self) -> _BlockProduct:
        return _BlockProduct(self._transitions)


class _BlockProduct:
    """Splits the labels into those with few allowed predecessors and a dense block of the rest."""

    def __init__(self, transitions: Array) -> None:
        allowed = transitions > -np.inf
        predecessor_counts = allowed.sum(axis=0)
        is_sparse = predecessor_counts <= min(_MAX_SPARSE_PREDECESSORS, len(transitions) - 1)
        is_sparse[predecessor_counts.argmax()] = False
        self.sparse_labels = is_sparse.nonzero()[0]
        self.dense_labels = (~is_sparse).nonzero()[0]

        allowed_first = (~allowed[:, self.sparse_labels]).argsort(0, kind="stable")
        self.sparse_predecessors = allowed_first[:_MAX_SPARSE_PREDECESSORS]
        self.sparse_scores = transitions[self.sparse_predecessors, self.sparse_labels][:, :, None]

        is_predecessor: Array = np.asarray(allowed[:, self.dense_labels].any(axis=1))
        is_predecessor[0] = True  # the block must have at least one row
        self.predecessors = is_predecessor.nonzero()[0]
        self.block = transitions.take(self.predecessors, axis=0).take(self.dense_labels, axis=1)
        self.row_maxima = self.block.max(axis=1)

    def __call__(self, previous: Array) -> Array:
        use_pruning = len(self.predecessors) >= _MIN_LABELS_FOR_PRUNING
        multiply_block = self._multiply_with_pruning if use_pruning else self._multiply_exhaustively
        if not len(self.sparse_labels) and len(self.predecessors) == previous.shape[1]:
            return multiply_block(previous.T).T
        by_label = np.ascontiguousarray(previous.T)  # [L, n]
        result = np.empty_like(by_label)
        result[self.dense_labels] = multiply_block(by_label.take(self.predecessors, axis=0))
        candidates = by_label.take(self.sparse_predecessors, axis=0)
        candidates += self.sparse_scores
        result[self.sparse_labels] = np.maximum.reduce(candidates)
        return result.T

    def _multiply_exhaustively(self, scores: Array) -> Array:
        """Map [predecessors, n] scores to [dense labels, n], trying every predecessor."""
        if scores.shape[1] < _UFUNC_BUFFER_SIZE:
            return self._multiply_in_chunks(scores)
        with np.errstate():  # restores the buffer size on exit
            np.setbufsize(_UFUNC_BUFFER_SIZE)
            return self._multiply_in_chunks(scores)

    def _multiply_in_chunks(self, scores: Array) -> Array:
        scores = np.ascontiguousarray(scores)[:, None, :]
        matrix = self.block[:, :, None]
        chunk_size = max(1, _CHUNK_ELEMENTS // (len(self.dense_labels) * scores.shape[2]))
        result = np.maximum.reduce(scores[:chunk_size] + matrix[:chunk_size])
        for start in range(chunk_size, len(scores), chunk_size):
            chunk = slice(start, start + chunk_size)
            np.maximum(result, np.maximum.reduce(scores[chunk] + matrix[chunk]), out=result)
        return result

    def _multiply_with_pruning(self, scores: Array) -> Array:
        """Try predecessors by decreasing upper bound, until none can raise any result."""
        previous = np.ascontiguousarray(scores.T)
        upper_bounds = previous + self.row_maxima
        result = np.full((len(previous), len(self.dense_labels)), -np.inf, previous.dtype)
        active = np.arange(len(previous))
        while len(active):
            predecessors = upper_bounds[active].argmax(axis=1)
            candidates = self.block[predecessors] + previous[active, predecessors, None]
            np.maximum(candidates, result[active], out=candidates)
            result[active] = candidates
            upper_bounds[active, predecessors] = -np.inf
            active = active[upper_bounds[active].max(axis=1) > candidates.min(axis=1)]
        return result.T
