import numpy as np
import pytest

from tagger.arrays.caching import cache_by_length
from tagger.arrays.ragged import concatenate_ranges


@pytest.mark.parametrize(
    ("lengths", "is_cached"), [([3], True), ([4], True), ([3, 1], False), ([5000], False)]
)
def test_length_cache_stores_only_single_short_lengths(lengths, is_cached):
    build_ranges = cache_by_length(lambda lengths, start: concatenate_ranges(start, lengths))
    for start in (0, 7):
        first = build_ranges(np.array(lengths), start)
        second = build_ranges(np.array(lengths), start)
        assert first.tolist() == [start + index for length in lengths for index in range(length)]
        assert (second is first) == is_cached
