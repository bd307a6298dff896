"""Fingerprints of strings, of their affixes and of combinations of attributes.

Saved lemmatizers and lexicons depend on every function here.
"""

from collections.abc import Sequence

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.arrays.unique import HASH_MULTIPLIER
from tagger.features.fingerprints import HashedSubstrings

_HALF_BITS = np.uint64(32)


def to_code_points(texts: Sequence[str]) -> StringArray:
    """Return `texts` in a uint32 buffer, so that lengths and offsets count characters."""
    buffer = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    return StringArray.from_contiguous(buffer, np.fromiter(map(len, texts), np.intp, len(texts)))


def hash_strings(strings: StringArray) -> Array:
    """Return the fingerprint of each string, in the shape of `strings.lengths`."""
    return HashedSubstrings.from_slices(strings).fingerprints


def hash_texts(texts: Sequence[str]) -> Array:
    """Return the fingerprint of each of `texts`."""
    return hash_strings(to_code_points(texts))


def hash_suffixes(strings: StringArray, lengths: Array) -> Array:
    """Return the [lengths, strings] fingerprints of suffixes. A short string is its own suffix."""
    clipped = np.minimum(lengths[:, None], strings.lengths)
    starts = strings.starts + strings.lengths - clipped
    return hash_strings(StringArray(strings.buffer, starts, clipped))


def hash_prefixes(strings: StringArray, lengths: Array) -> Array:
    """Return the [lengths, strings] fingerprints of prefixes. A short string is its own prefix."""
    clipped = np.minimum(lengths[:, None], strings.lengths)
    return hash_strings(StringArray(strings.buffer, strings.starts, clipped))


def combine_hashes(first: Array, *others: Array | int) -> Array:
    """Return a fingerprint of each tuple of integers. The arguments broadcast to one shape."""
    result = first.astype(np.uint64, copy=False)
    for other in others:
        result = result * HASH_MULTIPLIER
        result ^= result >> _HALF_BITS
        result = (result + np.asarray(other).astype(np.uint64, copy=False)) * HASH_MULTIPLIER
    return result
