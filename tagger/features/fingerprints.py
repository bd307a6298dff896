"""Feature strings as concatenations of substrings, and the fingerprints of their bytes.

    fingerprint(s) = sum_i (s[i] + 1) * BASE^(i + 1)   mod 2^64

so that fingerprint(a + b) = fingerprint(a) + BASE^len(a) * fingerprint(b). Equal expansions get
equal fingerprints however they are split into substrings, so no feature string has to be built.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import to_smallest_dtype

HASH_BASE = 0xD6E8FEB86659FD93  # saved models depend on this value
_CHUNK_SIZE = 1 << 13
_MAX_CACHED_BITS = 18  # tables of up to 2^18 powers are cached
_ONE = np.ones((), np.uint64)


class HashedSubstrings(NamedTuple):
    """Strings with the values needed to fingerprint any concatenation of them."""

    strings: StringArray
    fingerprints: Array  # [substrings]
    shifts: Array  # [substrings]: BASE^length

    @classmethod
    def from_texts(cls, texts: Sequence[str]) -> HashedSubstrings:
        """Encode and hash `texts`."""
        return cls.from_strings(StringArray.from_texts(texts))

    @classmethod
    def from_strings(cls, strings: StringArray) -> HashedSubstrings:
        """Hash `strings` in chunks to bound memory. They must be in order in their buffer."""
        if max(len(strings.starts), len(strings.buffer)) <= _CHUNK_SIZE:
            return cls.from_slices(strings)
        fingerprints = np.empty(len(strings.starts), np.uint64)
        shifts = np.empty_like(fingerprints)
        for chunk_start in range(0, len(fingerprints), _CHUNK_SIZE):
            chunk = slice(chunk_start, chunk_start + _CHUNK_SIZE)
            byte_offset = strings.starts[chunk_start]
            starts = strings.starts[chunk] - byte_offset
            lengths = strings.lengths[chunk]
            byte_count = starts[-1] + lengths[-1]
            buffer = strings.buffer[byte_offset : byte_offset + byte_count]
            _, fingerprints[chunk], shifts[chunk] = cls.from_slices(
                StringArray(buffer, starts, lengths)
            )
        return cls(strings, fingerprints, shifts)

    @classmethod
    def from_slices(cls, strings: StringArray) -> HashedSubstrings:
        """Hash arbitrary slices of a buffer, each as the difference of two prefix sums."""
        buffer, starts, lengths = strings
        powers, inverse_powers = _compute_powers(len(buffer))
        prefix_sums = np.zeros(len(buffer) + 1, np.uint64)
        terms = prefix_sums[1:]
        terms[:] = buffer
        terms += _ONE
        terms *= powers[1 : len(prefix_sums)]
        np.add.accumulate(terms, out=terms)
        fingerprints = prefix_sums.take(starts + lengths)
        fingerprints -= prefix_sums.take(starts)
        fingerprints *= inverse_powers.take(starts)
        return cls(strings, fingerprints, powers.take(lengths))


class FeatureStrings(NamedTuple):
    """An array of features, each the concatenation of one substring per `substring_ids` array."""

    substrings: HashedSubstrings
    substring_ids: Sequence[Array]  # indices into `substrings`; all broadcast to one shape

    @classmethod
    def from_substrings(cls, substrings: HashedSubstrings) -> FeatureStrings:
        """Return one feature for each of `substrings`."""
        return cls(substrings, [np.arange(len(substrings.shifts))])

    def compute_fingerprints(self) -> Array:
        """Compute the fingerprint of each feature, in the shape `self.shape`."""
        _, fingerprints, shifts = self.substrings
        result = fingerprints.take(self.substring_ids[-1])
        for ids in self.substring_ids[-2::-1]:
            result = result * shifts.take(ids)
            result += fingerprints.take(ids)
        return result

    def to_strings(self, indices: Array | slice = slice(None)) -> StringArray:
        """Build the strings of the features at `indices` of the flattened array."""
        return join_substrings(self.substrings.strings, self.substring_ids, indices)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array of features."""
        return np.broadcast_shapes(*(ids.shape for ids in self.substring_ids))

    def to_smallest_dtype(self) -> FeatureStrings:
        """Return equal features whose `substring_ids` use the smallest integer type."""
        return self._replace(substring_ids=list(map(to_smallest_dtype, self.substring_ids)))


def join_substrings(
    substrings: StringArray, substring_ids: Sequence[Array], indices: Array | slice
) -> StringArray:
    """Build strings like `FeatureStrings.to_strings`, without needing the fingerprints."""
    stacked_ids = np.stack([ids.ravel()[indices] for ids in np.broadcast_arrays(*substring_ids)], 1)
    selected = substrings.take(stacked_ids.ravel())
    return StringArray.from_contiguous(
        selected.join_bytes(), selected.lengths.reshape(stacked_ids.shape).sum(axis=1)
    )


def _compute_powers(max_exponent: int) -> tuple[Array, Array]:
    """Return BASE^i and BASE^-i, for i from 0 to at least `max_exponent`."""
    bits = max_exponent.bit_length()
    if bits <= _MAX_CACHED_BITS:
        return _get_cached_powers(bits)
    # BASE^(q * n + r) = (BASE^n)^q * BASE^r, where n is the size of the cached table.
    low_powers, low_inverses = _get_cached_powers(_MAX_CACHED_BITS)
    ratio = pow(HASH_BASE, len(low_powers), 1 << 64)
    high_count = max_exponent // len(low_powers) + 1
    high_powers, high_inverses = _compute_geometric_series(ratio, high_count)
    return np.outer(high_powers, low_powers).ravel(), np.outer(high_inverses, low_inverses).ravel()


@cache
def _get_cached_powers(bits: int) -> tuple[Array, Array]:
    return _compute_geometric_series(HASH_BASE, 1 << bits)


def _compute_geometric_series(ratio: int, count: int) -> tuple[Array, Array]:
    """Return ratio^i and ratio^-i modulo 2^64, for i < `count`."""
    factors = np.empty((2, count), np.uint64)
    factors[0] = ratio
    factors[1] = pow(ratio, -1, 1 << 64)
    factors[:, 0] = 1
    powers, inverse_powers = np.multiply.accumulate(factors, axis=1, out=factors)
    return powers, inverse_powers
