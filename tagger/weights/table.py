"""A row of weights for each feature: L wide for a label, L * L for a pair of labels.

Frequent features have dense rows. The others have a weight only in some columns. Row 0 is dense
and stays zero: it stands for an unknown feature.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.features.groups import SparseGroup

_CHUNK_ELEMENTS = 1 << 17  # sums stay in the CPU cache
_QUANTIZATION_BITS = 18  # of float32's 24; the rest lets sums grow to 64 times the largest weight
# A prefix of this many weights rejects nearly every table that does not fit int16.
_SAMPLE_SIZE = 1 << 14
_MIN_DENSE_FRACTION = 1 / 3  # the fraction of non-zero weights from which a row is kept dense


class WeightEntries(NamedTuple):
    """Individual weights in coordinate format, sorted by row and then column."""

    rows: Array
    columns: Array
    values: Array


class WeightLookup(Protocol):
    """A read-only weight table: a `WeightTable`, or the table of a CRF++ model."""

    def compute_scores(self, groups: Sequence[SparseGroup], token_count: int) -> Array:
        """Return the [tokens, width] sums of each token's rows, multiplied by their values."""

    def sum_rows(self, rows: Array, values: Array | None = None) -> Array:
        """Return the [n, width] sums over the first axis of [k, n] `rows`, times `values`."""

    def list_entries(self) -> WeightEntries:
        """List the nonzero weights."""


class SparsityPattern:
    """Records which weights exist, and their order in a flat vector: dense rows, then sparse."""

    def __init__(self, width: int, dense_rows: int, indptr: Array, columns: Array) -> None:
        self.width = width
        self.dense_rows = dense_rows
        self.indptr = indptr  # [sparse rows + 1], into `columns`
        self.columns = columns  # [sparse weights], increasing within a row
        self.row_count = dense_rows + len(indptr) - 1
        self.dense_size = dense_rows * width
        self.size = self.dense_size + len(columns)

    @classmethod
    def build(
        cls, width: int, dense_rows: int, row_count: int, flat_indices: Array
    ) -> SparsityPattern:
        """Build a pattern from the sorted row * width + column of each sparse weight."""
        rows, columns = np.divmod(flat_indices, width)
        indptr = compute_offsets(np.bincount(rows - dense_rows, minlength=row_count - dense_rows))
        columns = columns.astype(np.min_scalar_type(width))
        return cls(width, dense_rows, indptr.astype(np.int32), columns)

    def get_dense_rows(self, weights: Array) -> Array:
        """Return the [dense rows, width] view of the flat `weights`."""
        return weights[: self.dense_size].reshape(-1, self.width)

    def locate_sparse_rows(self, rows: Array) -> tuple[Array, Array]:
        """Return the weight count of each sparse row in `rows`, and their indices in `columns`."""
        rows = np.subtract(rows, self.dense_rows, dtype=np.intp)
        starts = self.indptr[rows]
        counts = (self.indptr[1:][rows] - starts).astype(np.intp)
        return counts, concatenate_ranges(starts, counts)

    def broadcast_rows(self, row_values: Array) -> Array:
        """Expand [rows] values to [size], giving each weight the value of its row."""
        dense, sparse = np.split(row_values, [self.dense_rows])
        return np.concatenate([dense.repeat(self.width), sparse.repeat(np.diff(self.indptr))])

    def locate(self, rows: Array, columns: Array) -> Array:
        """Return indices into the flat vector. A nonexistent weight maps into row 0."""
        indices = rows.astype(np.intp) * self.width + columns
        if self.row_count > self.dense_rows:
            sparse = indices >= self.dense_size
            queries = indices[sparse]
            positions = self.sparse_flat_indices.searchsorted(queries)
            indices[sparse] = (self.dense_size + positions) * (
                self.sparse_flat_indices[positions] == queries
            )
        return indices

    @cached_property
    def sparse_flat_indices(self) -> Array:
        """row * width + column of each sparse weight, followed by a larger sentinel."""
        flat_indices = (
            compute_segment_ids(np.diff(self.indptr)) + self.dense_rows
        ) * self.width + self.columns
        return np.concatenate([flat_indices, [self.row_count * self.width]])


class WeightTable(NamedTuple):
    """A flat vector of weights with its sparsity pattern."""

    pattern: SparsityPattern
    weights: Array  # [pattern.size]

    def compute_scores(self, groups: Sequence[SparseGroup], token_count: int) -> Array:
        """Return the [tokens, width] sums of each token's rows, multiplied by their values."""
        if len(groups) == 1:
            return self.sum_rows(groups[0].rows, groups[0].values).take(groups[0].ids, axis=0)
        result = np.zeros((token_count, self.pattern.width), self.weights.dtype)
        chunk_size = max(1, _CHUNK_ELEMENTS // self.pattern.width)
        for group in map(SparseGroup.merge_empty_columns, groups):
            sums = self.sum_rows(group.rows, group.values)
            for start in range(0, token_count, chunk_size):
                chunk = slice(start, start + chunk_size)
                result[chunk] += sums.take(group.ids[chunk], axis=0)
        return result

    def sum_rows(self, rows: Array, values: Array | None = None) -> Array:
        """Return the [n, width] sums over the first axis of [k, n] `rows`, times `values`."""
        shape = self.pattern
        if shape.row_count == shape.dense_rows:
            return _sum_dense_rows(shape.get_dense_rows(self.weights), rows, values)
        dense = rows.astype(np.intp, order="C")
        flat = dense.ravel()
        sparse_positions = (flat >= shape.dense_rows).nonzero()[0]
        counts, indices = shape.locate_sparse_rows(flat[sparse_positions])
        flat[sparse_positions] = 0
        result = _sum_dense_rows(shape.get_dense_rows(self.weights), dense, values)
        terms = self.weights[shape.dense_size :][indices]
        if values is not None:
            terms *= values.take(sparse_positions).repeat(counts)
        flat_indices = (sparse_positions % rows.shape[1] * shape.width).repeat(counts)
        flat_indices += shape.columns[indices]
        np.add.at(result.ravel(), flat_indices, terms)
        return result

    def to_dense(self) -> WeightTable:
        """Return an equal table with only dense rows, which are larger but faster to sum."""
        shape = self.pattern
        weights = np.zeros(shape.row_count * shape.width, self.weights.dtype)
        weights[: shape.dense_size] = self.weights[: shape.dense_size]
        row_starts = np.arange(shape.dense_size, len(weights), shape.width)
        flat_indices = row_starts.repeat(np.diff(shape.indptr)) + shape.columns
        weights[flat_indices] = self.weights[shape.dense_size :]
        dense = SparsityPattern(shape.width, shape.row_count, shape.indptr[:1], shape.columns[:0])
        return WeightTable(dense, weights)

    def is_quantized(self) -> bool:
        """Return whether `quantize_in_place` would leave the weights unchanged."""
        rounded = self.weights.copy()
        quantize_in_place([rounded])
        return np.array_equal(rounded, self.weights)

    def list_entries(self) -> WeightEntries:
        """List the nonzero weights."""
        indices = self.weights.nonzero()[0]
        dense, sparse = np.split(indices, [indices.searchsorted(self.pattern.dense_size)])
        flat_indices = np.concatenate(
            [dense, self.pattern.sparse_flat_indices[sparse - self.pattern.dense_size]]
        )
        rows, columns = np.divmod(flat_indices, self.pattern.width)
        return WeightEntries(rows, columns, self.weights[indices])


class QuantizedTable(NamedTuple):
    """Weights as int16 multiples of `step`, which sum twice as fast but may overflow."""

    integer_table: WeightTable
    step: np.float32

    @classmethod
    def from_table(cls, table: WeightTable) -> QuantizedTable | None:
        """Convert `table` without loss, or return None if its weights do not fit int16."""
        for weights in (table.weights[:_SAMPLE_SIZE], table.weights):
            step = np.float32(2.0 ** (math.frexp(np.abs(weights).max())[1] - 15))
            steps = (weights / step).astype(np.int16)
            if not np.array_equal(steps * step, weights):
                return None
        bits = int(np.bitwise_or.reduce(steps))
        divisor = max(1, bits & -bits)  # the greatest power of two that divides them all
        return cls(WeightTable(table.pattern, steps // divisor), step * divisor)

    @property
    def max_magnitude(self) -> int:
        """The maximum absolute value of the integers."""
        return int(np.abs(self.integer_table.weights).max())

    def compute_scores(self, groups: Sequence[SparseGroup], token_count: int) -> Array:
        """Return the [tokens, width] float32 sums of each token's rows."""
        return self.integer_table.compute_scores(groups, token_count) * self.step


def _sum_dense_rows(matrix: Array, rows: Array, values: Array | None) -> Array:
    """Compute result[n] = sum_k matrix[rows[k, n]] * values[k, n]."""
    if values is None and len(rows) == 1:
        return matrix.take(rows[0], axis=0)
    if values is None and rows.size * matrix.shape[1] <= _CHUNK_ELEMENTS:
        return np.add.reduce(matrix.take(rows, axis=0), dtype=matrix.dtype)
    result = np.empty((rows.shape[1], matrix.shape[1]), matrix.dtype)
    chunk_size = max(1, _CHUNK_ELEMENTS // (matrix.shape[1] * max(1, len(rows))))
    for start in range(0, len(result), chunk_size):
        chunk = slice(start, start + chunk_size)
        terms = matrix.take(rows[:, chunk], axis=0)
        if values is not None:
            terms *= values[:, chunk, None]
        np.add.reduce(terms, dtype=matrix.dtype, out=result[chunk])
    return result


def quantize_in_place(arrays: Sequence[Array], exponent: int | None = None) -> None:
    """Round in place to multiples of 2^exponent, so that float32 adds the weights exactly.

    Scores then do not depend on the order of addition, nor ties on how the input was batched.
    The default `exponent` is the smallest that keeps sums exact.
    """
    if exponent is None:
        largest = max(max(array.max(initial=0), -array.min(initial=0)) for array in arrays)
        exponent = math.frexp(largest)[1] - _QUANTIZATION_BITS
    step = np.float32(2.0 ** max(exponent, -100))
    for array in arrays:
        array /= step
        np.rint(array, out=array)
        array *= step


def compact_table(
    table: WeightTable, extra_entries: WeightEntries | None = None
) -> tuple[WeightTable, Array]:
    """Return the table in its smallest form, and the old index of each of its rows after row 0.

    `extra_entries` adds rows, whose indices follow the table's.
    """
    shape, width = table.pattern, table.pattern.width
    dense = shape.get_dense_rows(table.weights)
    stays_dense = np.einsum("ij->i", dense != 0, dtype=np.int32) >= _MIN_DENSE_FRACTION * width
    stays_dense[0] = True
    dense_rows, sparsified_rows = stays_dense.nonzero()[0], (~stays_dense).nonzero()[0]
    sparsified = dense.take(sparsified_rows, axis=0)
    local_rows, columns = np.nonzero(sparsified)
    sparse = table.weights[shape.dense_size :]
    indices = sparse.nonzero()[0]
    sparse_rows, sparse_columns = np.divmod(shape.sparse_flat_indices[indices], width)
    entry_lists = [
        WeightEntries(sparsified_rows[local_rows], columns, sparsified[local_rows, columns]),
        WeightEntries(sparse_rows, sparse_columns, sparse[indices]),
        *([extra_entries] if extra_entries else []),
    ]
    rows, columns, values = map(np.concatenate, zip(*entry_lists, strict=True))
    is_row_start = np.diff(rows, prepend=-1) > 0
    flat_indices = (is_row_start.cumsum() - 1 + len(dense_rows)) * width + columns
    retained_rows = np.concatenate([dense_rows, rows[is_row_start]])
    weights = np.concatenate([dense.take(dense_rows, axis=0).ravel(), values], dtype=np.float32)
    shape = SparsityPattern.build(width, len(dense_rows), len(retained_rows), flat_indices)
    return WeightTable(shape, weights), retained_rows[1:]
