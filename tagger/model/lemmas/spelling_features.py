"""The second and third choices: where a lemma has boundary markers, and its case.

Saved models depend on the features, including the integers that keep their kinds apart.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.hashing import (
    combine_hashes,
    hash_prefixes,
    hash_strings,
    hash_suffixes,
    hash_texts,
    to_code_points,
)
from tagger.model.lemmas.key_features import compare_tags
from tagger.model.lemmas.queries import Queries
from tagger.model.lemmas.ranker import FeatureBlock
from tagger.model.lemmas.readings import LEMMA_KEY, LEMMA_SPELLING, ReadingTable
from tagger.model.lemmas.spelling import list_case_variants

_CONTEXT_LENGTHS = np.arange(1, 6)
_SEGMENT_LENGTHS = np.arange(3, 11)  # of the substrings beside a boundary that are looked up
_AFFIX_LENGTHS = np.array([1, 2, 3])
_MAX_LENGTH = 8


class BoundaryChoice:
    """For each pair of adjacent characters in `keys`, two candidates: no marker, and a marker."""

    def __init__(
        self, queries: Queries, keys: Sequence[str], tables: Sequence[ReadingTable]
    ) -> None:
        self._queries = queries
        self._tables = tables
        self._strings = to_code_points(keys)
        boundary_counts = np.maximum(self._strings.lengths - 1, 0)
        self.query_ids = compute_segment_ids(boundary_counts)  # [boundaries]
        self.offsets = concatenate_ranges(1, boundary_counts)  # [boundaries]: in the key
        self.counts = np.full(len(self.offsets), 2)

    def iter_features(self) -> Iterator[FeatureBlock]:
        """Yield the features of the candidates with a marker. The others have the score 0."""
        buffer, starts, lengths = self._strings.take(self.query_ids)
        left = StringArray(buffer, starts, self.offsets)
        right = StringArray(buffer, starts + self.offsets, lengths - self.offsets)
        before = hash_suffixes(left, _CONTEXT_LENGTHS)
        after = hash_prefixes(right, _CONTEXT_LENGTHS)
        left_lengths = np.minimum(left.lengths, _MAX_LENGTH)
        right_lengths = np.minimum(right.lengths, _MAX_LENGTH)
        categories = self._queries.category_hashes.take(self.query_ids)
        left_hashes, right_hashes = hash_strings(left), hash_strings(right)
        rows = [
            *combine_hashes(before, 1),
            *combine_hashes(after, 2),
            *combine_hashes(before[:3], 3, after[0]),
            *combine_hashes(after[1:3], 4, before[1]),
            combine_hashes(left_hashes, 5),
            combine_hashes(right_hashes, 6),
            combine_hashes(left_lengths, 7, right_lengths),
            combine_hashes(categories, 8),
        ]
        for table_id, table in enumerate(self._tables):
            # 2 for a lemma, plus 1 for a form.
            left_status = _classify_segments(table, left_hashes)
            right_status = _classify_segments(table, right_hashes)
            left_match = _find_longest_segment(table, hash_suffixes(left, _SEGMENT_LENGTHS), left)
            right_match = _find_longest_segment(
                table, hash_prefixes(right, _SEGMENT_LENGTHS), right
            )
            rows += [
                combine_hashes(left_status, 9, table_id, left_lengths),
                combine_hashes(right_status, 10, table_id, right_lengths),
                combine_hashes(left_status, 11, table_id, right_status, categories),
                combine_hashes(left_match, 12, table_id),
                combine_hashes(right_match, 13, table_id),
                combine_hashes(left_match > 0, 14, table_id, right_match > 0),
            ]
        yield FeatureBlock("boundary", np.stack(rows), 2 * np.arange(len(self.offsets)) + 1)


class CaseChoice:
    """The case variants of one lower-case lemma for each query, and their features."""

    def __init__(
        self, queries: Queries, lemmas: Sequence[str], tables: Sequence[ReadingTable], marker: str
    ) -> None:
        self._queries = queries
        self._tables = tables
        self.spellings: list[str] = []
        # For each candidate: a bit for each rule that gives it; then, for each table, its best
        # agreement with a reading, and whether the table has it for this form.
        rows: list[list[int]] = []
        counts = []
        for query_id, lemma in enumerate(lemmas):
            attributes = self._describe_variants(query_id, lemma, marker)
            self.spellings += attributes
            rows += attributes.values()
            counts.append(len(attributes))
        self._attributes = np.array(rows, np.intp).reshape(-1, 1 + 2 * len(tables)).T
        self.counts = np.array(counts, np.intp)

    def _describe_variants(self, query_id: int, lemma: str, marker: str) -> dict[str, list[int]]:
        queries = self._queries
        width = 1 + 2 * len(self._tables)
        attributes: dict[str, list[int]] = {}
        for rule, spelling in enumerate(list_case_variants(lemma, queries.forms[query_id], marker)):
            attributes.setdefault(spelling, [0] * width)[0] |= 1 << rule
        for table_id in range(len(self._tables)):
            column = 1 + 2 * table_id
            for reading in queries.readings[table_id][query_id]:
                if fold_case(reading.lemma) == lemma:
                    row = attributes.setdefault(reading.lemma, [0] * width)
                    agreement = 2 * compare_tags(reading.tags, queries.tags[query_id])
                    agreement += reading.casing == queries.casings.item(query_id)
                    row[column] = max(row[column], agreement)
                    row[column + 1] = 1
            for reading in queries.withheld[table_id][query_id]:
                if reading.lemma in attributes:
                    attributes[reading.lemma][column + 1] = 1
        return attributes

    def iter_features(self) -> Iterator[FeatureBlock]:
        """Yield the features of the candidates."""
        queries = self._queries
        query_ids = compute_segment_ids(self.counts)
        rules = self._attributes[0]
        rules_by_casing = combine_hashes(rules, queries.casings.take(query_ids))
        categories = queries.category_hashes.take(query_ids)
        suffixes = hash_suffixes(queries.strings, _AFFIX_LENGTHS).take(query_ids, axis=1)
        lengths = np.minimum(queries.strings.lengths, _MAX_LENGTH).take(query_ids)
        spellings = hash_texts(self.spellings)
        rows = [
            combine_hashes(rules_by_casing, 1),
            combine_hashes(rules_by_casing, 2, categories),
            combine_hashes(rules_by_casing, 3, categories, lengths),
            *combine_hashes(rules_by_casing, 4, suffixes),
            *(combine_hashes(rules >> rule & 1, 5, rule, categories) for rule in range(4)),
        ]
        for table_id, table in enumerate(self._tables):
            agreements, is_listed_for_form = self._attributes[1 + 2 * table_id : 3 + 2 * table_id]
            is_known = table.count_forms(spellings, LEMMA_SPELLING) > is_listed_for_form
            rows += [
                combine_hashes(agreements, 6, table_id),
                combine_hashes(agreements > 0, 7, table_id, rules_by_casing, categories),
                combine_hashes(is_known, 8, table_id),
                combine_hashes(is_known, 9, table_id, rules_by_casing, categories),
            ]
        yield FeatureBlock("case", np.stack(rows), np.arange(len(rules)))
        entries, parts = queries.expand_parts(query_ids)
        yield FeatureBlock(
            "case", combine_hashes(parts, 10, rules_by_casing[None, entries]), entries
        )


def _classify_segments(table: ReadingTable, hashes: Array) -> Array:
    return 2 * (table.count_forms(hashes, LEMMA_KEY) > 0) + table.mark_forms(hashes)


def _find_longest_segment(table: ReadingTable, hashes: Array, strings: StringArray) -> Array:
    """Return the length of the longest proper affix that `table` has, given their `hashes`."""
    lengths = _SEGMENT_LENGTHS[:, None]
    is_match = (_classify_segments(table, hashes) > 0) & (lengths < strings.lengths)
    return (is_match * lengths).max(axis=0)
