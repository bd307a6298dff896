"""Sources of training data, and the extraction of their distinct features."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray, to_bytes
from tagger.arrays.unique import find_unique, to_smallest_dtype
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.features.featurizer import (
    ExpandedDenseGroup,
    ExpandedFeatures,
    ExpandedGroup,
    Featurizer,
)
from tagger.features.fingerprints import join_substrings
from tagger.features.groups import BatchFeatures, ByOrder
from tagger.formats.schema.input_schema import InputSchema
from tagger.labels.encoder import LabelEncoder
from tagger.optimizers.examples import Examples, TrainingData
from tagger.training.privacy import (
    StringRanges,
    UnitRanges,
    find_feature_ranges,
    find_string_ranges,
)
from tagger.training.splitting import SentenceIndex, count_words


class FeatureList(NamedTuple):
    """The distinct features of the training data. Feature i has the provisional row i + 1."""

    fingerprints: Array
    lines: Array  # [features]: the index of a template line that generates the feature
    get_names: Callable[[Array], StringArray]  # builds names on demand; most are never needed


class TrainingDataSource(Protocol):
    """Labeled sentences, in this process or on workers."""

    sample: LabeledCorpus  # all sentences, or enough of them to plan a job
    schema: InputSchema

    @property
    def sentence_index(self) -> SentenceIndex:
        """The length, hash and document membership of every sentence."""

    @property
    def word_counts(self) -> Mapping[str, int]:
        """The number of occurrences of each word, excluding duplicate sentences."""

    def take(self, mask: Array) -> LabeledCorpus:
        """Return the sentences that `mask` selects, which must fit in this process."""

    def extract(
        self, featurizer: Featurizer, label_encoder: LabelEncoder, is_partially_labeled: bool
    ) -> tuple[ByOrder[FeatureList], TrainingData]:
        """Return the distinct features, and the examples in terms of their provisional rows."""

    def find_string_ranges(self, units: Array, phrases: Sequence[str]) -> list[StringRanges]:
        """Return, for each partition of the text, the `units` in which its strings occur."""

    def find_feature_ranges(
        self, data: TrainingData, units: Array, row_counts: ByOrder[int]
    ) -> ByOrder[UnitRanges]:
        """Return the `units` in which each row of `data`, which `extract` gave, occurs."""


class LocalDataSource:
    """A `TrainingDataSource` for a corpus in this process."""

    def __init__(self, corpus: LabeledCorpus, schema: InputSchema | None = None) -> None:
        self.sample = corpus
        self.schema = schema or InputSchema.create_default(len(corpus.columns))

    @cached_property
    def sentence_index(self) -> SentenceIndex:
        """Implement `TrainingDataSource.sentence_index`."""
        return SentenceIndex.from_corpus(self.sample)

    @cached_property
    def word_counts(self) -> Mapping[str, int]:
        """Implement `TrainingDataSource.word_counts`."""
        return count_words(self.sample, self.sentence_index.mark_first_occurrences())

    def take(self, mask: Array) -> LabeledCorpus:
        """Implement `TrainingDataSource.take`."""
        return self.sample.take(mask.nonzero()[0])

    def extract(
        self,
        featurizer: Featurizer,
        label_encoder: LabelEncoder,
        is_partially_labeled: bool = False,
    ) -> tuple[ByOrder[FeatureList], Examples]:
        """Implement `TrainingDataSource.extract`."""
        corpus = self.sample
        gold = label_encoder.encode(corpus, skip_conversion=is_partially_labeled)
        if featurizer.reads_words:
            columns = corpus.columns[: featurizer.template.column_count]
            corpus = replace(corpus, columns=tuple(map(_sort_values, columns)))
        feature_lists, features = _list_features(featurizer.extract(corpus, slice(None)))
        label_count = len(label_encoder.model_labels)
        return feature_lists, Examples(corpus.lengths, gold, label_count, features)

    def find_string_ranges(self, units: Array, phrases: Sequence[str]) -> list[StringRanges]:
        """Implement `TrainingDataSource.find_string_ranges`."""
        return [find_string_ranges(self.sample, units, phrases)]

    def find_feature_ranges(
        self, data: TrainingData, units: Array, row_counts: ByOrder[int]
    ) -> ByOrder[UnitRanges]:
        """Implement `TrainingDataSource.find_feature_ranges`."""
        assert isinstance(data, Examples)
        return find_feature_ranges(data, units, row_counts)


def gather_names(
    sources: Sequence[Callable[[Array], StringArray]], offsets: Array, indices: Array
) -> StringArray:
    """Gather the strings at `indices`, where `sources[i]` provides `offsets[i]:offsets[i + 1]`."""
    order = indices.argsort()
    sorted_indices = indices[order]
    split_points = sorted_indices.searchsorted(offsets[1:-1])
    indices_by_source = np.split(sorted_indices, split_points)
    names_by_source = [
        source(source_indices - offset)
        for source, source_indices, offset in zip(sources, indices_by_source, offsets, strict=False)
    ]
    inverse_order = np.empty_like(order)
    inverse_order[order] = np.arange(len(order))
    sorted_names = StringArray.concatenate([StringArray.from_texts([]), *names_by_source])
    return sorted_names.take(inverse_order)


def _sort_values(column: Column) -> Column:
    """Renumber the values in byte order, so that a model does not depend on how text was read."""
    column = column.take(slice(None))
    encoded_values = list(map(to_bytes, column.values))
    order = sorted(range(len(encoded_values)), key=encoded_values.__getitem__)
    new_ids = np.argsort(order).astype(np.int32)
    return Column(new_ids.take(column.ids), [column.values[index] for index in order])


def _list_features(expanded: ExpandedFeatures) -> tuple[ByOrder[FeatureList], BatchFeatures]:
    """List the distinct features, and replace the feature strings by their provisional rows."""
    for groups in expanded:
        _narrow_dtypes(groups)
    # The order of the groups determines the provisional rows. The dense groups are last.
    unary_list, rows = _assign_rows([*expanded.unary, *expanded.dense])
    unary_rows, dense_rows = rows[: len(expanded.unary)], rows[len(expanded.unary) :]
    pairwise_list, pairwise_rows = _assign_rows(expanded.pairwise)
    dense = list(map(ExpandedDenseGroup.with_rows, expanded.dense, dense_rows, strict=True))
    unary = list(map(ExpandedGroup.with_rows, expanded.unary, unary_rows, strict=True))
    pairwise = list(map(ExpandedGroup.with_rows, expanded.pairwise, pairwise_rows, strict=True))
    return ByOrder(unary_list, pairwise_list), BatchFeatures(unary, pairwise, dense)


def _narrow_dtypes(groups: list[ExpandedGroup]) -> None:
    """Convert `groups` to smaller integer types in place, which frees each original in turn."""
    for index, group in enumerate(groups):
        groups[index] = group.to_smallest_dtype()


def _assign_rows(
    groups: Sequence[ExpandedGroup | ExpandedDenseGroup],
) -> tuple[FeatureList, list[Array]]:
    """Return the distinct features of `groups`, and for each group the rows of its `features`."""
    shapes = [group.features.shape for group in groups]
    sizes = np.array(list(map(math.prod, shapes)), np.intp)
    offsets = compute_offsets(sizes)
    group_slices = list(map(slice, offsets, offsets[1:]))
    fingerprints = np.empty(offsets[-1], np.uint64)
    for group, group_slice in zip(groups, group_slices, strict=True):
        fingerprints[group_slice] = group.features.compute_fingerprints().ravel()
    rows, representatives = (indices.astype(np.int32) for indices in find_unique(fingerprints))
    rows += 1

    rows_by_group = []
    lines = np.zeros(len(rows), np.int32)
    for group, shape, group_slice in zip(groups, shapes, group_slices, strict=True):
        rows_by_group.append(rows[group_slice].reshape(shape))
        if group.lines:
            lines[group_slice] = np.repeat(group.lines, shape[1])
    name_sources = [
        partial(join_substrings, group.features.substrings.strings, group.features.substring_ids)
        for group in groups
    ]

    def get_names(feature_indices: Array) -> StringArray:
        return gather_names(name_sources, offsets, representatives[feature_indices])

    feature_lines = to_smallest_dtype(lines[representatives])
    return FeatureList(fingerprints[representatives], feature_lines, get_names), rows_by_group
