"""Windows of subwords, and their batches."""

import numpy as np
import pytest

from tagger.encoder.subwords import group_windows, plan_windows


@pytest.mark.parametrize("seed", range(20))
def test_plan_windows_covers_each_subword_once_with_context(seed):
    rng = np.random.default_rng(seed)
    max_length = int(rng.integers(1, 40))
    offsets = [0, *rng.integers(1, 120, 8).cumsum().tolist()]
    windows = list(plan_windows(offsets, max_length))
    cores = [index for window in windows for index in range(window.core_start, window.core_stop)]
    assert cores == list(range(offsets[-1]))
    for window in windows:
        first = max(offset for offset in offsets if offset <= window.core_start)
        end = min(offset for offset in offsets if offset > window.core_start)
        assert window.length == min(max_length, end - first)
        assert first <= window.start <= max(first, window.core_start - max_length // 8)
        assert min(end, window.core_stop + max_length // 8) <= window.stop <= end


def test_group_windows_makes_bounded_batches_of_one_length():
    offsets = [0, *np.random.default_rng(0).integers(1, 9, 200).cumsum().tolist()]
    windows = list(plan_windows(offsets, 6))
    batches = group_windows(windows, 20)
    assert sorted(window for batch in batches for window in batch) == sorted(windows)
    for batch in batches:
        (length,) = {window.length for window in batch}
        assert (len(batch) - 1) * length < 20
