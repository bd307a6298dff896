import numpy as np
import pytest

from tagger.features.groups import SparseGroup
from tagger.weights.selection import TableSelector
from tagger.weights.table import QuantizedTable, SparsityPattern, WeightTable

WIDTH = 10
ROW_COUNT = 20_000


def build_table(step, max_multiple, row_count=ROW_COUNT):
    """Build a table with one sparse weight per row, each a multiple of `step`."""
    sparsity = SparsityPattern.build(WIDTH, 1, row_count, np.arange(1, row_count) * WIDTH)
    multiples = np.random.default_rng(0).integers(-max_multiple, max_multiple, sparsity.size)
    multiples[:WIDTH] = 0
    return WeightTable(sparsity, (multiples * step).astype(np.float32))


def select_after_many_calls(table, max_features_per_token):
    selector = TableSelector(table, max_features_per_token)
    for _ in range(1000):
        selected = selector.select_table(20)
    rows = np.random.default_rng(1).integers(ROW_COUNT, size=(3, 50))
    groups = [SparseGroup(np.arange(50), rows, None)]
    np.testing.assert_array_equal(
        selected.compute_scores(groups, 50), table.compute_scores(groups, 50)
    )
    return selected


def test_first_small_call_builds_no_copy():
    table = build_table(1 / 8, 100)
    assert TableSelector(table, 3).select_table(20) is table


def test_first_large_call_uses_int16_copy():
    assert isinstance(TableSelector(build_table(1 / 8, 100), 3).select_table(10**6), QuantizedTable)


def test_repeated_calls_use_int16_copy_if_sums_fit():
    assert isinstance(select_after_many_calls(build_table(1 / 8, 100), 3), QuantizedTable)


@pytest.mark.parametrize(
    ("max_multiple", "max_features_per_token"), [(100, 3000), (100, None), (100_000, 3)]
)
def test_repeated_calls_use_float_copy_if_int16_could_overflow(
    max_multiple, max_features_per_token
):
    selected = select_after_many_calls(build_table(1 / 8, max_multiple), max_features_per_token)
    assert isinstance(selected, WeightTable)
    assert selected.pattern.dense_rows == ROW_COUNT


@pytest.mark.parametrize(("step", "row_count"), [(0.11, ROW_COUNT), (1 / 8, 1_000_000)])
def test_inexact_or_large_table_is_never_copied(step, row_count):
    table = build_table(step, 100, row_count)
    assert select_after_many_calls(table, 3) is table
