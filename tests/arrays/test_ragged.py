import numpy as np
import pytest

from tagger.arrays.ragged import (
    compute_offsets,
    compute_segment_ids,
    concatenate_ranges,
    split_evenly,
)


def test_ragged_segments_may_be_empty():
    lengths = np.array([0, 2, 0, 3, 0])
    assert compute_offsets(lengths).tolist() == [0, 0, 2, 2, 5, 5]
    assert concatenate_ranges(np.array([9, 5, 9, 1, 9]), lengths).tolist() == [5, 6, 1, 2, 3]
    assert compute_segment_ids(lengths).tolist() == [1, 1, 3, 3, 3]


@pytest.mark.parametrize("shard_count", [1, 2, 7, 500])
@pytest.mark.parametrize("lengths", [[4], [1000, 1, 1], [1, 1, 1000], list(range(1, 100))])
def test_split_evenly_covers_each_segment_once(lengths, shard_count):
    shards = [lengths[shard] for shard in split_evenly(np.array(lengths), shard_count)]
    assert sum(shards, []) == lengths
    assert all(shards)
    assert len(shards) <= shard_count
    assert max(map(sum, shards)) <= sum(lengths) / shard_count + max(lengths)
