import numpy as np
import pytest

from tagger.arrays.strings import StringArray
from tagger.features.fingerprints import HASH_BASE, HashedSubstrings


@pytest.mark.parametrize("size", [0, 5, 8191, 8192, 2**18 - 1, 2**18, 600_000])
def test_fingerprints_of_slices_match_formula(size):
    buffer = np.random.default_rng(size).integers(256, size=size, dtype=np.uint8)
    starts, stops = np.array([[size // 2, 0, size, size // 3], [size, size, size, size // 2]])
    substrings = HashedSubstrings.from_slices(StringArray(buffer, starts, stops - starts))
    for start, stop, actual, shift in zip(starts, stops, *substrings[1:], strict=True):
        expected = 0
        for byte in reversed(buffer[start:stop].tolist()):
            expected = (expected + byte + 1) * HASH_BASE % 2**64
        assert (int(actual), int(shift)) == (expected, pow(HASH_BASE, int(stop - start), 2**64))
