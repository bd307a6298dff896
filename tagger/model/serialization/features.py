"""Serialization of a feature index with its weight table."""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import to_smallest_dtype
from tagger.features.fingerprints import HashedSubstrings
from tagger.features.index import (
    FeatureIndex,
    FeatureLookup,
    FingerprintSet,
    compute_feature_fingerprints,
)
from tagger.model.serialization.container import ArrayReader, require
from tagger.weights.table import (
    QuantizedTable,
    SparsityPattern,
    WeightLookup,
    WeightTable,
    compact_table,
)

MAX_WEIGHT = 1e18  # its square, and any sum of such weights, fits in float32


def to_native_table(index: FeatureLookup, table: WeightLookup) -> tuple[FeatureIndex, WeightTable]:
    """Convert any index and weights, such as CRF++'s, to the classes that are serialized."""
    if isinstance(index, FeatureIndex) and isinstance(table, WeightTable):
        return index, table
    names, rows = index.list_features()
    rows = np.concatenate([[0], rows])  # row 0 is that of unknown features
    dense = table.sum_rows(rows[None]).astype(np.float32)
    pattern = SparsityPattern.build(dense.shape[1], len(dense), len(dense), np.zeros(0, np.intp))
    table, retained_rows = compact_table(WeightTable(pattern, dense.ravel()))
    fingerprints = compute_feature_fingerprints(index)
    return FeatureIndex.build(fingerprints[retained_rows - 1], names.take(retained_rows - 1)), table


def serialize_features(
    index: FeatureLookup, table: WeightLookup, compact: bool
) -> dict[str, Array]:
    """Return the arrays of one table. The `compact` form omits what the loader can compute."""
    index, table = to_native_table(index, table)
    arrays = {
        "names": index.text,
        "name-lengths": index.lengths,
        "columns": table.pattern.columns,
        "weights": table.weights,
    }
    if not compact:
        arrays["fingerprints"] = index.fingerprints.keys
        arrays["rows"] = index.key_rows
        arrays["edges"] = table.pattern.indptr
        return arrays
    arrays["hidden-fingerprints"] = compute_feature_fingerprints(index)[index.lengths == 0]
    arrays["row-sizes"] = to_smallest_dtype(np.diff(table.pattern.indptr))
    if quantized := QuantizedTable.from_table(table):
        step_type = np.int8 if quantized.max_magnitude < 128 else np.int16
        arrays["weights"] = quantized.integer_table.weights.astype(step_type)
        arrays["step"] = np.array([quantized.step], np.float32)
    return arrays


def deserialize_features(arrays: ArrayReader, width: int) -> tuple[FeatureIndex, WeightTable]:
    """Read one table, whose rows have `width` columns."""
    row_count = arrays.get_count("name-lengths") + 1
    # Every row has a weight, and a dense row has `width` of them.
    require(row_count <= arrays.get_count("weights") <= row_count * width)
    return _read_index(arrays, row_count), _read_table(arrays, row_count, width)


def are_valid_weights(array: Array) -> bool:
    """Return whether `array` is float32, and its values are finite and below MAX_WEIGHT."""
    return array.dtype == np.float32 and -MAX_WEIGHT < array.min() <= array.max() < MAX_WEIGHT


def _read_index(arrays: ArrayReader, row_count: int) -> FeatureIndex:
    lengths = arrays.read("name-lengths")
    require(lengths.dtype.kind == "u")
    text_size = int(lengths.sum())
    text = arrays.read("names", text_size)
    require(len(text) == text_size and text.dtype == np.uint8)
    if "fingerprints" in arrays:
        keys = FingerprintSet.from_stored_keys(arrays.read("fingerprints", row_count))
        rows = arrays.read("rows", row_count)
        require(len(keys.keys) == len(rows) == row_count and rows.dtype == np.int32)
        require(0 <= rows.min() <= rows.max() < row_count)
        return FeatureIndex(keys, rows, text, lengths)
    is_hidden = lengths == 0
    hidden = np.zeros(0, np.uint64)
    if "hidden-fingerprints" in arrays:
        hidden = arrays.read("hidden-fingerprints", row_count)
    require(hidden.dtype == np.uint64 and len(hidden) == np.count_nonzero(is_hidden))
    names = StringArray.from_contiguous(text, lengths.astype(np.intp))
    fingerprints = HashedSubstrings.from_strings(names).fingerprints
    fingerprints[is_hidden] = hidden
    return FeatureIndex.build(fingerprints, names)


def _read_table(arrays: ArrayReader, row_count: int, width: int) -> WeightTable:
    if "row-sizes" in arrays:
        indptr = compute_offsets(arrays.read("row-sizes", row_count)).astype(np.int32)
    else:
        indptr = arrays.read("edges", row_count)
    require(indptr.dtype == np.int32 and indptr[0] == 0 and (indptr[1:] >= indptr[:-1]).all())
    columns = arrays.read("columns", min(int(indptr[-1]), arrays.get_count("weights")))
    require(len(columns) == indptr[-1] and columns.dtype.str[1:] in ("u1", "u2", "u4"))
    require(columns.max(initial=0) < width)
    pattern = SparsityPattern(width, row_count - (len(indptr) - 1), indptr, columns)
    weights = arrays.read("weights", pattern.size)
    if "step" in arrays:
        weights = weights * arrays.read("step", 1)[0]
    require(pattern.size == len(weights) and pattern.dense_rows > 0 and are_valid_weights(weights))
    return WeightTable(pattern, weights)
