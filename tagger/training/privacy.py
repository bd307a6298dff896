"""Selection of the training strings that a model may store in readable form.

A *unit* is a document, or a sentence if the corpus has few documents. A string is *public* if it
occurs in two units or more. A duplicate sentence belongs to no unit. For each string it is
enough to track the lowest and the highest unit index, and these ranges merge across the workers of
a cluster.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.features.groups import ByOrder, SparseGroup, map_by_order
from tagger.features.phrases import PhraseMatcher, hash_phrases
from tagger.optimizers.examples import Examples
from tagger.tokenization.multiwords import normalize_token
from tagger.training.splitting import SentenceIndex

NO_UNIT = -1
_MIN_DOCUMENTS = 10  # with fewer, the units are sentences
_MAX_UNIT = np.iinfo(np.int32).max


class UnitRanges(NamedTuple):
    """The lowest and the highest unit in which each item occurs. Both are int32 [items]."""

    lowest: Array
    highest: Array

    @classmethod
    def create_empty(cls, item_count: int) -> UnitRanges:
        """Return the ranges of items that have not occurred."""
        return cls(np.full(item_count, _MAX_UNIT, np.int32), np.full(item_count, NO_UNIT, np.int32))

    @classmethod
    def from_occurrences(cls, ids: Array, units: Array, item_count: int) -> UnitRanges:
        """Return the ranges for occurrences of item `ids[i]` in unit `units[i]`."""
        result = cls.create_empty(item_count)
        result.extend(ids, cls(np.where(units == NO_UNIT, _MAX_UNIT, units), units))
        return result

    @classmethod
    def merge(cls, partitions: Iterable[UnitRanges]) -> UnitRanges:
        """Combine the ranges that several partitions of a corpus give for the same items."""
        lowest, highest = zip(*partitions, strict=True)
        return cls(np.min(lowest, axis=0), np.max(highest, axis=0))

    def extend(self, ids: Array, other: UnitRanges) -> None:
        """Widen the range of item `ids[i]`, in place, to include range i of `other`."""
        np.minimum.at(self.lowest, ids, other.lowest)
        np.maximum.at(self.highest, ids, other.highest)

    @property
    def is_public(self) -> Array:
        """Return [items]: whether the item occurs in two units or more."""
        return self.lowest < self.highest


class StringRanges(NamedTuple):
    """The unit ranges of the strings in one partition of a corpus."""

    values: list[str]  # of all columns; may repeat
    value_ranges: UnitRanges
    phrase_ranges: UnitRanges


def assign_units(sentence_index: SentenceIndex) -> Array:
    """Return int32 [sentences]: the unit of each sentence, or NO_UNIT for a duplicate."""
    if sentence_index.count_documents() < _MIN_DOCUMENTS:
        sentence_index = sentence_index.drop_documents()
    units = sentence_index.is_document_start.cumsum()
    return np.where(sentence_index.mark_first_occurrences(), units, NO_UNIT).astype(np.int32)


def find_string_ranges(corpus: LabeledCorpus, units: Array, phrases: Sequence[str]) -> StringRanges:
    """Find the units of every input value and surface form, and of the dictionary `phrases`."""
    token_units = units.repeat(corpus.lengths)
    columns = list(corpus.columns)
    if corpus.surface_forms is not None:
        tokens = [normalize_token(value.strip()) for value in corpus.surface_forms.values]
        columns.append(corpus.surface_forms.rename_values(tokens))
    merged = Column.concatenate(columns)
    value_ranges = UnitRanges.from_occurrences(
        merged.ids, np.tile(token_units, len(columns)), len(merged.values)
    )
    return StringRanges(
        merged.values, value_ranges, _find_phrase_ranges(corpus, token_units, phrases)
    )


def select_public_strings(
    partitions: Sequence[StringRanges], phrases: Sequence[str]
) -> tuple[set[str], set[str]]:
    """Return the public values and the public `phrases`, from the ranges of all partitions."""
    values = Column.from_texts(value for partition in partitions for value in partition.values)
    value_ranges = UnitRanges.create_empty(len(values.values))
    start = 0
    for partition in partitions:
        value_ranges.extend(
            values.ids[start : start + len(partition.values)], partition.value_ranges
        )
        start += len(partition.values)
    phrase_ranges = UnitRanges.merge(partition.phrase_ranges for partition in partitions)
    return (
        {values.values[index] for index in value_ranges.is_public.nonzero()[0].tolist()},
        {phrases[index] for index in phrase_ranges.is_public.nonzero()[0].tolist()},
    )


def find_feature_ranges(
    examples: Examples, units: Array, row_counts: ByOrder[int]
) -> ByOrder[UnitRanges]:
    """Find the units in which the feature of each weight row occurs."""
    token_units = units.repeat(examples.lengths)

    def find_row_ranges(groups: Sequence[SparseGroup], row_count: int) -> UnitRanges:
        row_ranges = UnitRanges.create_empty(row_count)
        for group in groups:
            pattern_ranges = UnitRanges.from_occurrences(
                group.ids, token_units, group.rows.shape[1]
            )
            for rows in group.rows:
                row_ranges.extend(rows, pattern_ranges)
        return row_ranges

    return map_by_order(find_row_ranges, examples.features, row_counts)


def _find_phrase_ranges(corpus: Corpus, token_units: Array, phrases: Sequence[str]) -> UnitRanges:
    if not phrases:
        return UnitRanges.create_empty(0)
    hashes = hash_phrases([phrase.split(" ") for phrase in phrases])
    matcher = PhraseMatcher(hashes)
    ranges = UnitRanges.create_empty(len(matcher.values))
    stops = corpus.sentence_offsets[1:].repeat(corpus.lengths)
    for _, starts, indices in matcher.find_matches(corpus.columns[0], stops):
        match_ranges = UnitRanges.from_occurrences(
            indices, token_units[starts], len(matcher.values)
        )
        ranges = UnitRanges.merge([ranges, match_ranges])
    hash_values = np.array([phrase_hash.value for phrase_hash in hashes], np.uint64)
    order = matcher.values.searchsorted(hash_values)
    return UnitRanges(ranges.lowest[order], ranges.highest[order])
