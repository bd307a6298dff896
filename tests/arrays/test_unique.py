import numpy as np
import pytest

from tagger.arrays.unique import compact_ids, find_unique, find_unique_tuples


@pytest.mark.parametrize("size", [0, 1, 200, 300, 50_000])
@pytest.mark.parametrize(
    ("dtype", "value_count", "stride"),
    [(np.int32, 5, 1), (np.int64, 10**6, -1), (np.uint64, 999, 1 << 50), (np.uint8, 1, 1)],
)
def test_find_unique_assigns_one_id_per_value(size, dtype, value_count, stride):
    keys = (np.random.default_rng(0).integers(value_count, size=size) * stride).astype(dtype)
    ids, representatives = find_unique(keys)
    assert keys[representatives][ids].tolist() == keys.tolist()
    assert len(representatives) == len(set(keys.tolist()))


@pytest.mark.parametrize(
    ("ids", "size", "expected"),
    [
        ([7, 2, 7, 4], 9, [[2, 0, 2, 1], [2, 4, 7]]),
        ([1, 0], 2, [[1, 0], [0, 1]]),
        ([], 3, [[], []]),
        ([[70, 9], [70, 10**9]], 10**12, [[[1, 0], [1, 2]], [9, 70, 10**9]]),
        ([], 10**12, [[], []]),
    ],
)
def test_compact_ids_preserves_order(ids, size, expected):
    assert [array.tolist() for array in compact_ids(np.array(ids, int), size)] == expected


@pytest.mark.parametrize("bounds", [[3, 4], [30, 30, 30], [900, 900], [2, 900, 5], [1 << 20] * 7])
def test_tuple_ids_are_equal_only_for_equal_tuples(bounds):
    rng = np.random.default_rng(0)
    rows = rng.integers(0, bounds, (400, len(bounds)))[rng.integers(400, size=1000)]
    rows[::2, 1:] = 0  # these differ only in the column that an overflow would lose
    ids, representatives = find_unique_tuples(list(zip(rows.T.copy(), bounds, strict=True)))
    assert rows[representatives][ids].tolist() == rows.tolist()
    assert len(representatives) == len(set(map(tuple, rows.tolist())))
