"""Maps from features to weight rows. Every unknown feature maps to row 0."""

from functools import cached_property
from typing import Protocol

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import to_smallest_dtype
from tagger.features.fingerprints import FeatureStrings, HashedSubstrings

_MIN_LOOKUPS_FOR_BUCKETS = 5000  # total lookups that amortize building the bucket offsets
_MIN_QUERIES_TO_PROBE = 64  # for fewer queries, binary search is faster
_MIN_PENDING_TO_PROBE = 12  # likewise for the queries that are still unresolved
_SENTINEL = (1 << 64) - 1


class FeatureLookup(Protocol):
    """A map from feature strings to weight rows."""

    def lookup_rows(self, features: FeatureStrings) -> Array:
        """Return the row of each feature, in the shape of `features`."""

    def list_features(self) -> tuple[StringArray, Array]:
        """Return all known features, stored in order in their buffer, and their rows."""


class FingerprintSet:
    """Sorted fingerprints, followed by a sentinel that keeps every search in bounds."""

    def __init__(self, keys: Array) -> None:
        self.keys = keys
        self._lookup_count = 0

    @classmethod
    def build(cls, fingerprints: Array) -> tuple[FingerprintSet, Array]:
        """Return the set, and the permutation that sorts `fingerprints`."""
        order = fingerprints.argsort()
        return cls(np.concatenate([fingerprints[order], [np.uint64(_SENTINEL)]])), order

    @classmethod
    def from_stored_keys(cls, keys: Array) -> FingerprintSet:
        """Validate and wrap saved `keys`. Raises ValueError if they are malformed."""
        if keys.dtype != np.uint64 or keys[-1] != _SENTINEL or (keys[1:] < keys[:-1]).any():
            raise ValueError("the fingerprints are not sorted")
        return cls(keys)

    def find(self, query: Array) -> tuple[Array, Array]:
        """Return the insertion index in `keys` of each fingerprint, and whether it is present."""
        self._lookup_count += query.size
        if self._lookup_count < _MIN_LOOKUPS_FOR_BUCKETS or query.size < _MIN_QUERIES_TO_PROBE:
            indices = self.keys.searchsorted(query)
        else:
            indices = self._search_buckets(query.ravel()).reshape(query.shape)
        return indices, self.keys.take(indices) == query

    def _search_buckets(self, query: Array) -> Array:
        """Compute `keys.searchsorted(query)` by linear probing from the start of each bucket.

        A bucket has the keys with equal top bits. Fingerprints are uniform, so it has one or two.
        """
        shift, bucket_offsets = self._buckets
        indices = bucket_offsets.take((query >> shift).view(np.intp))
        indices += self.keys.take(indices) < query
        pending = (self.keys.take(indices) < query).nonzero()[0]
        while len(pending) >= _MIN_PENDING_TO_PROBE:
            next_indices = indices.take(pending) + 1
            indices[pending] = next_indices
            pending = pending.compress(self.keys.take(next_indices) < query.take(pending))
        indices[pending] = self.keys.searchsorted(query[pending])
        return indices

    @cached_property
    def _buckets(self) -> tuple[np.uint64, Array]:
        """The right shift that gives a key's bucket, and the offset of each bucket in `keys`."""
        shift = np.uint64(64 - len(self.keys).bit_length())
        bucket_sizes = np.bincount((self.keys >> shift).view(np.intp))
        return shift, compute_offsets(bucket_sizes)


class FeatureIndex:
    """The native `FeatureLookup`, by fingerprint. Names are for display; a hidden name is empty."""

    def __init__(
        self, fingerprints: FingerprintSet, key_rows: Array, text: Array, lengths: Array
    ) -> None:
        self.fingerprints = fingerprints
        self.key_rows = key_rows  # the row of each of `fingerprints.keys`
        self.text = text  # the concatenated names of rows 1, 2, ...
        self.lengths = lengths  # of the names, in bytes

    @classmethod
    def build(cls, fingerprints: Array, names: StringArray | None = None) -> FeatureIndex:
        """Build an index that maps feature i to row i + 1. Lookup does not need `names`."""
        names = names or StringArray.from_texts([])
        fingerprint_set, order = FingerprintSet.build(fingerprints)
        key_rows = np.concatenate([order + 1, [0]]).astype(np.int32)
        return cls(fingerprint_set, key_rows, names.join_bytes(), to_smallest_dtype(names.lengths))

    @classmethod
    def from_names(cls, texts: list[str]) -> FeatureIndex:
        """Build an index that maps `texts[i]` to row i + 1."""
        return cls.from_strings(StringArray.from_texts(texts))

    @classmethod
    def from_strings(cls, names: StringArray) -> FeatureIndex:
        """Build an index of `names`, which must be stored in order in their buffer."""
        return cls.build(HashedSubstrings.from_strings(names).fingerprints, names)

    def lookup_rows(self, features: FeatureStrings) -> Array:
        """Return the row of each feature, in the shape of `features`."""
        return self.find_rows(features.compute_fingerprints())

    def find_rows(self, fingerprints: Array) -> Array:
        """Return the row of each fingerprint, or 0 if it is unknown."""
        indices, is_known = self.fingerprints.find(fingerprints)
        return self.key_rows.take(indices) * is_known

    def list_features(self) -> tuple[StringArray, Array]:
        """Return the names of all features, and their rows."""
        lengths = self.lengths.astype(np.intp)
        return StringArray.from_contiguous(self.text, lengths), np.arange(1, len(lengths) + 1)


def compute_feature_fingerprints(index: FeatureLookup) -> Array:
    """Return the fingerprints of all features, hidden ones too, in `list_features` order."""
    if not isinstance(index, FeatureIndex):
        return HashedSubstrings.from_strings(index.list_features()[0]).fingerprints
    by_row = np.zeros(len(index.key_rows), np.uint64)
    by_row[index.key_rows] = index.fingerprints.keys
    return by_row[1:]
