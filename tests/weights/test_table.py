"""Tests of weight tables with dense and sparse rows against dense matrices."""

import numpy as np
import pytest

from tagger.features.groups import SparseGroup, find_unique_contexts
from tagger.optimizers.design_matrix import DesignMatrix
from tagger.weights.table import (
    SparsityPattern,
    WeightEntries,
    WeightTable,
    compact_table,
    quantize_in_place,
)

parametrize_table_shape = pytest.mark.parametrize(
    ("width", "dense_rows", "row_count"),
    [(1, 1, 1), (3, 9, 9), (4, 1, 30), (5, 8, 40), (300, 4, 9)],
)
parametrize_has_values = pytest.mark.parametrize("has_values", [False, True])


def generate_table(width, dense_rows, row_count):
    """Return a table, its dense matrix, and a mask of the stored weights, many of them zero."""
    rng = np.random.default_rng(width)
    exists = rng.random((row_count, width)) < 0.4
    exists[:dense_rows] = True
    retained_rows = rng.random(exists.shape) < rng.random((row_count, 1))
    matrix = (rng.integers(-9, 10, exists.shape) * exists * retained_rows).astype(np.float32)
    matrix[0] = 0
    pattern = SparsityPattern.build(
        width, dense_rows, row_count, np.flatnonzero(exists)[dense_rows * width :]
    )
    return WeightTable(pattern, matrix[exists]), matrix, exists


def generate_groups(row_count, token_count, has_values):
    """Return sparse groups, and the [tokens, rows] feature matrix that they represent."""
    rng = np.random.default_rng(token_count)
    groups, features = [], np.zeros((token_count, row_count))
    for line_count, pattern_count in [(1, 1), (3, 7), (2, token_count)]:
        rows = rng.integers(row_count, size=(line_count, pattern_count), dtype=np.int32)
        values = rng.integers(-2, 3, rows.shape).astype(np.float32) / 2
        values = values if has_values and line_count > 1 else None
        ids = rng.integers(pattern_count, size=token_count, dtype=np.int32)
        groups.append(SparseGroup(ids, rows, values))
        for token, pattern_id in enumerate(ids):
            for line in range(line_count):
                features[token, rows[line, pattern_id]] += (
                    1 if values is None else values[line, pattern_id]
                )
    features[:, 0] = 0
    return groups, features


def to_matrix(table):
    matrix = np.zeros((table.pattern.row_count, table.pattern.width))
    rows, columns, values = table.list_entries()
    assert values.all()
    np.add.at(matrix, (rows, columns), values)
    return matrix


@parametrize_table_shape
@parametrize_has_values
@pytest.mark.parametrize("token_count", [1, 700])
def test_scores_and_gradients_are_matrix_products(
    width, dense_rows, row_count, has_values, token_count
):
    table, matrix, exists = generate_table(width, dense_rows, row_count)
    groups, features = generate_groups(row_count, token_count, has_values)
    np.testing.assert_array_equal(table.compute_scores(groups, token_count), features @ matrix)

    design = DesignMatrix(groups, token_count, table.pattern)
    np.testing.assert_array_equal(design.compute_scores(table.weights), features @ matrix)
    output_gradient = (
        np.random.default_rng(0).integers(-3, 4, (token_count, width)).astype(np.float32)
    )
    gradient = np.ones_like(table.weights)
    design.accumulate_gradient(design.compute_gradient(output_gradient), gradient)
    np.testing.assert_array_equal(gradient, 1 + (features.T @ output_gradient)[exists])


@parametrize_table_shape
def test_locate_returns_flat_index_of_each_weight(width, dense_rows, row_count):
    table, matrix, exists = generate_table(width, dense_rows, row_count)
    np.testing.assert_array_equal(to_matrix(table), matrix)
    indices = table.pattern.locate(*np.indices(exists.shape))
    assert indices[exists].tolist() == list(range(table.pattern.size))
    assert (indices[~exists] < width).all()
    np.testing.assert_array_equal(
        table.pattern.broadcast_rows(np.arange(row_count)), exists.nonzero()[0]
    )


@parametrize_table_shape
def test_compact_table_drops_only_empty_rows(width, dense_rows, row_count):
    table, matrix, _ = generate_table(width, dense_rows, row_count)
    extra_entries = WeightEntries(
        np.array([row_count]), np.array([width - 1]), np.array([7], np.float32)
    )
    matrix = np.vstack([matrix, 7 * np.eye(width)[-1]])
    pruned, retained_rows = compact_table(table, extra_entries)
    assert sorted(retained_rows) == matrix.any(axis=1).nonzero()[0].tolist()
    np.testing.assert_array_equal(to_matrix(pruned), matrix[[0, *retained_rows]])


@pytest.mark.parametrize("size", [0, 1e-6, 1, 2000])
def test_quantized_weights_are_accurate_and_sum_exactly_in_any_order(size):
    exact = (np.random.default_rng(0).uniform(-1, 1, (40, 50)) * size).astype(np.float32)
    rounded = exact.copy()
    quantize_in_place([rounded[:9], rounded[9:]])
    np.testing.assert_allclose(rounded, exact, rtol=0, atol=size * 1e-5)
    assert (
        sum(rounded).tolist() == sum(rounded[::-1]).tolist() == sum(rounded.astype(float)).tolist()
    )


@parametrize_has_values
def test_tokens_share_a_context_only_if_they_share_their_features(has_values):
    table, matrix, _ = generate_table(4, 2, 3)
    groups, features = generate_groups(3, 900, has_values)
    contexts, context_groups = find_unique_contexts(groups)
    assert contexts.max() < 899
    scores = table.compute_scores(context_groups, contexts.max() + 1)
    np.testing.assert_array_equal(scores[contexts], features @ matrix)


@parametrize_table_shape
def test_to_dense_preserves_weights(width, dense_rows, row_count):
    table, matrix, _ = generate_table(width, dense_rows, row_count)
    dense = table.to_dense()
    np.testing.assert_array_equal(dense.pattern.get_dense_rows(dense.weights), matrix)
    np.testing.assert_array_equal(dense.sum_rows(np.arange(row_count)[None]), matrix)
    assert table.is_quantized()
    assert not table._replace(weights=table.weights + np.float32(0.1)).is_quantized()


def test_empty_patterns_are_merged_and_score_zero():
    table, matrix, _ = generate_table(5, 8, 40)
    rng = np.random.default_rng(0)
    rows = rng.integers(40, size=(2, 900)) * (rng.random((2, 900)) < 0.1)
    group = SparseGroup(rng.integers(900, size=2000), rows, None)
    assert group.merge_empty_columns().rows.shape[1] == rows.any(axis=0).sum() + 1
    expected = 2 * matrix[rows[:, group.ids]].sum(axis=0)
    np.testing.assert_array_equal(table.compute_scores([group, group], 2000), expected)
