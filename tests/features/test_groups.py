import numpy as np
import pytest

from tagger.features.groups import SparseGroup, merge_groups


def build_feature_matrix(groups, token_count):
    result = np.zeros((token_count, 50))
    for ids, rows, values, _ in groups:
        for line, row in enumerate(rows):
            for token, pattern in enumerate(ids):
                result[token, row[pattern]] += 1 if values is None else values[line, pattern]
    return result


@pytest.mark.parametrize("seed", range(5))
def test_merge_groups_preserves_feature_matrix(seed):
    rng = np.random.default_rng(seed)
    groups = []
    for index, pattern_count in enumerate([2, 300, 3, 1, 5, 40]):
        rows = rng.integers(50, size=(rng.integers(1, 4), pattern_count), dtype=np.int32)
        values = rng.integers(-3, 4, rows.shape).astype(np.float32) if index % 2 else None
        groups.append(SparseGroup(rng.integers(pattern_count, size=600), rows, values))
    merged = merge_groups(groups)
    assert len(merged) < len(groups)
    assert (build_feature_matrix(merged, 600) == build_feature_matrix(groups, 600)).all()
