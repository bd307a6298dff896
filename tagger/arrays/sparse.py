"""Construction of CSR matrices whose values are usually all 1."""

import numpy as np
lazy from scipy.sparse import csr_array

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets

_ONE = np.float32(1).tobytes()


def broadcast_ones(count: int) -> Array:
    """Return a read-only float32 array of `count` ones that occupies no memory."""
    return np.ndarray(count, np.float32, _ONE, strides=(0,))


def build_csr_matrix(
    values: Array | None, columns: Array, row_sizes: Array, column_count: int
) -> csr_array:
    """Build a matrix whose row i has the next `row_sizes[i]` entries. `values` default to 1."""
    values = broadcast_ones(len(columns)) if values is None else values
    indptr = compute_offsets(row_sizes).astype(np.int32)
    shape = len(row_sizes), column_count
    return csr_array((values, columns.astype(np.int32), indptr), shape=shape)
