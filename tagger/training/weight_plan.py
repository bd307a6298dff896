"""Deciding which features get weights, and for which labels."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.unique import find_unique
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.index import FeatureIndex
from tagger.optimizers.examples import FeatureCounts, TrainingData
from tagger.optimizers.options import TrainingOptions
from tagger.optimizers.problem import DensityPolicy
from tagger.training.extraction import FeatureList
from tagger.training.job import TrainingJob
from tagger.weights.table import SparsityPattern

_MAX_SORTED_COUNT = 32_000  # fits in int16, for which numpy's stable sort is a radix sort


class EntryIndices(NamedTuple):
    """The coordinates of some weights of one table."""

    provisional_rows: Array
    columns: Array


@dataclass(frozen=True, eq=False)
class TablePlan:
    """The rows and the sparsity pattern of one weight table.

    Rows are sorted by descending count, so dense rows come first and frequent ones are adjacent in
    memory. Row 0 stands for unknown features.
    """

    features: FeatureList  # all extracted features, including the dropped ones
    retained: Array  # [rows - 1]: the feature of each row from 1
    rows: Array  # [provisional rows]: the final row, or 0 if the feature is dropped
    counts: FeatureCounts  # [rows] each
    dense_count: int  # the minimum count of a feature with a dense row
    pattern: SparsityPattern

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.pattern.width

    @property
    def dense_rows(self) -> int:
        """The number of rows, including row 0, that have a weight in every column."""
        return self.pattern.dense_rows

    def build_index(self) -> FeatureIndex:
        """Return an index from fingerprints to final rows, for featurizing other data."""
        return FeatureIndex.build(self.features.fingerprints[self.retained])


class _RowAssignment(NamedTuple):
    """The part of a `TablePlan` that depends only on the feature counts."""

    order: Array  # [rows - 1]: the provisional row of each final row from 1
    rows: Array
    dense_rows: int
    dense_count: int


def plan_weights(
    job: TrainingJob,
    features: ByOrder[FeatureList],
    data: TrainingData,
    initial_entries: ByOrder[EntryIndices | None],
) -> tuple[ByOrder[TablePlan], TrainingData]:
    """Return the plan of each table, and `data` renumbered to the final rows.

    A sparse row gets weights for the labels observed with its feature, and for `initial_entries`.
    """
    row_counts = map_by_order(lambda feature_list: len(feature_list.fingerprints) + 1, features)
    counts = data.count_features(row_counts)
    column_count = len(job.label_encoder.components)
    widths = ByOrder(column_count, column_count**2)
    assign_rows = partial(_assign_rows, options=job.options)
    assignments = map_by_order(assign_rows, counts, widths, job.learner.density)

    data = data.renumber_rows(map_by_order(lambda assignment: assignment.rows, assignments))
    first_sparse_rows = map_by_order(lambda assignment: assignment.dense_rows, assignments)
    observed = data.find_observed_indices(first_sparse_rows)
    component_matrix = job.label_encoder.component_matrix
    if component_matrix is not None:
        observed = ByOrder(
            _expand_labels_to_components(observed.unary, component_matrix),
            _expand_label_pairs_to_components(observed.pairwise, component_matrix),
        )
    plans = map_by_order(
        _build_table_plan, features, counts, widths, assignments, observed, initial_entries
    )
    return plans, data


def _assign_rows(
    counts: FeatureCounts, width: int, density: DensityPolicy, options: TrainingOptions
) -> _RowAssignment:
    """Drop the features below `options.min_count`, and sort the others into rows."""
    occurrences = counts.occurrences
    sort_keys = -np.minimum(occurrences, _MAX_SORTED_COUNT).astype(np.int16)
    order = sort_keys.argsort(kind="stable")
    is_dense_feature = counts.dense_occurrences > 0  # such as a component of a word vector
    is_retained = (occurrences >= options.min_count) | is_dense_feature
    order = order[is_retained[order]]

    sorted_counts = occurrences[order]
    dense_count = _choose_dense_count(sorted_counts, width, density, options)
    has_dense_row = (sorted_counts >= dense_count) | is_dense_feature[order]
    order = np.concatenate([order[has_dense_row], order[~has_dense_row]])
    rows = np.zeros(len(occurrences), np.int32)
    rows[order] = np.arange(1, len(order) + 1)
    return _RowAssignment(order, rows, 1 + int(has_dense_row.sum()), dense_count)


def _choose_dense_count(
    counts: Array, width: int, density: DensityPolicy, options: TrainingOptions
) -> int:
    """Return the minimum count for a dense row: the user's, or the lowest within the budget."""
    if density.budget is None:
        return density.min_count
    if options.dense_count:
        return options.dense_count
    max_rows = min(max(1, density.budget // width), options.dense_features or len(counts))
    if len(counts) <= max_rows:
        return density.min_count
    first_sparse_index = -max_rows - 1
    first_sparse_count = np.partition(counts, first_sparse_index)[first_sparse_index]
    return max(density.min_count, int(first_sparse_count) + 1)


def _build_table_plan(
    features: FeatureList,
    counts: FeatureCounts,
    width: int,
    assignment: _RowAssignment,
    flat_indices: Array,
    initial_entries: EntryIndices | None,
) -> TablePlan:
    """Complete a plan. `flat_indices` are row * width + column of the observed sparse weights."""
    if initial_entries:
        initial_rows = assignment.rows[initial_entries.provisional_rows].astype(np.intp)
        initial_indices = initial_rows * width + initial_entries.columns
        is_sparse = initial_rows >= assignment.dense_rows
        flat_indices = np.concatenate([flat_indices, initial_indices[is_sparse]])
    flat_indices = np.sort(flat_indices)
    is_distinct = np.diff(flat_indices, prepend=-1) > 0
    provisional_rows = np.concatenate([[0], assignment.order])
    pattern = SparsityPattern.build(
        width, assignment.dense_rows, len(provisional_rows), flat_indices[is_distinct]
    )
    return TablePlan(
        features=features,
        retained=(assignment.order - 1).astype(np.int32),
        rows=assignment.rows,
        counts=FeatureCounts(*(array.take(provisional_rows) for array in counts)),
        dense_count=assignment.dense_count,
        pattern=pattern,
    )


def _expand_labels_to_components(flat_indices: Array, component_matrix: Array) -> Array:
    """Map each row * L + label to row * C + component, for every component of the label."""
    component_count, label_count = component_matrix.shape
    label_ids, component_ids = component_matrix.T.nonzero()
    offsets = compute_offsets(np.bincount(label_ids))
    _, representative_indices = find_unique(flat_indices)
    rows, labels = np.divmod(flat_indices.take(representative_indices), label_count)
    sizes = np.diff(offsets).take(labels)
    component_indices = concatenate_ranges(offsets.take(labels), sizes)
    return rows.repeat(sizes) * component_count + component_ids.take(component_indices)


def _expand_label_pairs_to_components(flat_indices: Array, component_matrix: Array) -> Array:
    """Map flat indices of label pairs to those of all their component pairs.

    Each of two passes expands the last axis, and then swaps the last two axes.
    """
    component_count, label_count = component_matrix.shape
    for other_axis_size in (label_count, component_count):
        expanded = _expand_labels_to_components(flat_indices, component_matrix)
        leading_indices, components = np.divmod(expanded, component_count)
        rows, other_indices = np.divmod(leading_indices, other_axis_size)
        flat_indices = (rows * component_count + components) * other_axis_size + other_indices
    return flat_indices
