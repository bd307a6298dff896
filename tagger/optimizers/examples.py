"""Labeled training sentences, with their features as rows of weights."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.unique import find_unique
from tagger.features.groups import (
    BatchFeatures,
    ByOrder,
    DenseGroup,
    SparseGroup,
    map_by_order,
)
from tagger.lattice.lattice import Lattice
from tagger.lattice.packing import Packing

UNKNOWN_LABEL = -1  # the gold label of an unlabeled token

# (lattice, [rows] gold labels, [rows] costs) -> (loss, score gradient, transition gradient).
# It may modify the lattice.
type SentenceLoss = Callable[[Lattice, Array, Array], tuple[float, Array, Array]]
# (weights, gradient) -> loss. It adds the loss's gradient at `weights` to `gradient`.
type Loss = Callable[[Array, Array], float]


class DataLoss(Protocol):
    """A `Loss` summed over the training sentences."""

    def __call__(
        self, weights: Array, gradient: Array, exclude_calibration: bool = False, /
    ) -> float:
        """Return the loss and add its gradient, optionally without the calibration sentences."""


# (examples, mask of the calibration sentences, thread count) -> the loss of the examples.
type LossFactory = Callable[[Examples, Array, int | None], AbstractContextManager[DataLoss]]


class FeatureCounts(NamedTuple):
    """Statistics of each weight row's feature in the training data."""

    occurrences: Array  # [rows]
    squared_sums: Array  # [rows]: the sum of the feature's squared values
    dense_occurrences: Array  # [rows]: positive for a feature of a dense block, otherwise 0


class TrainingData(Protocol):
    """Training examples, in this process or on workers."""

    @property
    def lengths(self) -> Array:
        """[sentences]: the number of tokens in each."""

    def count_features(self, row_counts: ByOrder[int]) -> ByOrder[FeatureCounts]:
        """Count the features of tables with `row_counts` rows."""

    def renumber_rows(self, new_rows: ByOrder[Array]) -> TrainingData:
        """Return the data with each weight row r replaced by `new_rows[r]`."""

    def find_observed_indices(self, first_rows: ByOrder[int]) -> ByOrder[Array]:
        """List row * width + gold column for the occurrences of the rows from `first_rows` on."""

    def create_loss(
        self, loss_factory: LossFactory, is_calibration: Array, threads: int | None
    ) -> AbstractContextManager[DataLoss]:
        """Create the loss with `loss_factory`. `is_calibration` masks the calibration split."""


@dataclass(frozen=True, eq=False)
class Examples:
    """Training examples in this process. Pairwise features are inactive at a first token."""

    lengths: Array  # [sentences]
    gold: Array  # [tokens]
    label_count: int
    features: BatchFeatures

    @cached_property
    def starts(self) -> Array:
        """[sentences]: the index of each sentence's first token."""
        return compute_offsets(self.lengths)[:-1]

    def get_non_first_tokens(self) -> Array:
        """Return the indices of the tokens that do not start a sentence."""
        return concatenate_ranges(self.starts + 1, self.lengths - 1)

    def count_features(self, row_counts: ByOrder[int]) -> ByOrder[FeatureCounts]:
        """Count the features of tables with `row_counts` rows."""
        features = self.features
        return ByOrder(
            _count_features(features.unary, slice(None), row_counts.unary, features.dense),
            _count_features(features.pairwise, self.get_non_first_tokens(), row_counts.pairwise),
        )

    def renumber_rows(self, new_rows: ByOrder[Array]) -> Examples:
        """Return the examples with each weight row r replaced by `new_rows[r]`."""
        features = self.features.renumber_rows(new_rows)
        return Examples(self.lengths, self.gold, self.label_count, features)

    def find_observed_indices(self, first_rows: ByOrder[int]) -> ByOrder[Array]:
        """List row * width + gold column for the occurrences of the rows from `first_rows` on."""
        gold, label_count = self.gold, self.label_count
        is_labeled = gold != UNKNOWN_LABEL
        pair_tokens = self.get_non_first_tokens()
        pair_tokens = pair_tokens[is_labeled[pair_tokens] & is_labeled[pair_tokens - 1]]
        tokens = ByOrder(is_labeled.nonzero()[0], pair_tokens)
        columns = ByOrder(gold[is_labeled], gold[pair_tokens - 1] * label_count + gold[pair_tokens])
        widths = ByOrder(label_count, label_count**2)
        return map_by_order(
            _find_observed_indices, self.features, tokens, columns, widths, first_rows
        )

    def take(self, sentences: Array) -> Examples:
        """Return the examples with the given sentence indices."""
        lengths = self.lengths[sentences]
        return self.take_tokens(lengths, concatenate_ranges(self.starts[sentences], lengths))

    def pack(self, sentences: Array) -> tuple[Packing, Array]:
        """Return the packing of `sentences`, and the token index of each of its rows."""
        packing = Packing(self.lengths[sentences])
        return packing, self.starts[sentences].take(packing.sentences) + packing.positions

    def create_loss(
        self, loss_factory: LossFactory, is_calibration: Array, threads: int | None
    ) -> AbstractContextManager[DataLoss]:
        """Create the loss with `loss_factory`. `is_calibration` masks the calibration split."""
        return loss_factory(self, is_calibration, threads)

    def take_tokens(self, lengths: Array, tokens: Array) -> Examples:
        """Return the examples of `tokens`, in that order, with the given sentence `lengths`."""
        return Examples(lengths, self.gold[tokens], self.label_count, self.features.take(tokens))


def _count_features(
    groups: Sequence[SparseGroup],
    tokens: Array | slice,
    row_count: int,
    dense_groups: Sequence[DenseGroup] = (),
) -> FeatureCounts:
    totals = np.zeros((3, row_count))
    occurrences, squared_sums, dense_occurrences = totals
    for dense in dense_groups:
        dense_rows = dense.rows.ravel()
        occurrences[dense_rows] = dense_occurrences[dense_rows] = dense.block.token_count
        squared_sums[dense_rows] = dense.block.sum_squares()
    for ids, rows, values, _ in groups:
        pattern_counts = np.bincount(ids[tokens], minlength=rows.shape[1]).astype(float)
        counts = np.tile(pattern_counts, len(rows))
        squared_values = 1 if values is None else values.ravel() ** 2
        np.add.at(occurrences, rows.ravel(), counts)
        np.add.at(squared_sums, rows.ravel(), counts * squared_values)
    totals[:, 0] = 0
    return FeatureCounts(*totals.astype(np.float32))


def _find_observed_indices(
    groups: Sequence[SparseGroup], tokens: Array, columns: Array, width: int, min_row: int
) -> Array:
    flat_indices = [np.zeros(0, np.intp)]
    for group in groups:
        ids = group.ids.take(tokens).astype(np.intp)
        selected = (group.rows >= min_row).any(axis=0).take(ids).nonzero()[0]
        _, representatives = find_unique(ids.take(selected) * width + columns.take(selected))
        selected = selected.take(representatives)
        rows = group.rows.take(ids.take(selected), axis=1).astype(np.intp)
        flat_indices.append((rows * width + columns.take(selected))[rows >= min_row])
    return np.concatenate(flat_indices)
