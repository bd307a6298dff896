"""The first choice: a lemma's key, among the results of scripts and the readings of its form.

Saved models depend on the features, including the integers that keep their kinds apart.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.model.lemmas.candidates import Candidates, ScriptIndex
from tagger.model.lemmas.hashing import combine_hashes, hash_prefixes, hash_suffixes, hash_texts
from tagger.model.lemmas.queries import Queries
from tagger.model.lemmas.ranker import FeatureBlock
from tagger.model.lemmas.readings import LEMMA_KEY, ReadingTable
from tagger.model.lemmas.spelling import to_lemma_key
from tagger.model.lemmas.tags import parse_tags

TABLE_NAMES = ("training data", "lexicon")
_FORM_SUFFIX_LENGTHS = np.arange(1, 7)
_FORM_PREFIX_LENGTHS = np.arange(1, 4)
_LEMMA_SUFFIX_LENGTHS = np.arange(1, 8)
_COUNT_BUCKETS = np.array([1, 2, 4])  # the lower bounds of the buckets of form counts
_MAX_TAG_DISTANCE = 3
_MAX_LENGTH = 8


class _Evidence(NamedTuple):
    """One row for each reading of each query's form in any table."""

    query_ids: Array
    table_ids: Array
    agreements: Array  # from `compare_tags`; 0 for a withheld reading
    has_same_category: Array
    keys: list[str]


class KeyChoice:
    """The candidate keys of `queries`, and their features."""

    def __init__(
        self, queries: Queries, scripts: ScriptIndex, tables: Sequence[ReadingTable], marker: str
    ) -> None:
        self._queries = queries
        self._scripts = scripts
        self._tables = tables
        self._evidence = _collect_evidence(queries, marker)
        visible_rows = self._evidence.agreements.nonzero()[0]
        self._visible_rows = visible_rows
        self.candidates: Candidates = scripts.generate(
            queries,
            self._evidence.query_ids[visible_rows],
            [self._evidence.keys[row] for row in visible_rows.tolist()],
        )
        self.counts = self.candidates.counts

    def iter_features(self) -> Iterator[FeatureBlock]:
        """Yield the features of the candidates."""
        queries, candidates = self._queries, self.candidates
        query_ids = candidates.query_ids
        indices = np.arange(len(query_ids))
        scripts = self._scripts.hashes.take(candidates.script_ids)
        categories = queries.category_hashes.take(query_ids)
        tags = queries.tag_hashes.take(query_ids)

        def build_block(name: str, kind: int, *attributes: Array) -> FeatureBlock:
            fingerprints = np.atleast_2d(combine_hashes(np.array([kind]), *attributes))
            return FeatureBlock(name, fingerprints, indices)

        suffixes = hash_suffixes(queries.strings, _FORM_SUFFIX_LENGTHS).take(query_ids, axis=1)
        prefixes = hash_prefixes(queries.strings, _FORM_PREFIX_LENGTHS).take(query_ids, axis=1)
        lengths = np.minimum(queries.strings.lengths, _MAX_LENGTH).take(query_ids)
        yield build_block("script", 1, scripts)
        yield build_block("script and form suffix", 2, scripts, suffixes)
        yield build_block("script and form suffix", 3, scripts, categories, suffixes[:4])
        yield build_block("script and form prefix", 4, scripts, prefixes)
        yield build_block("script and form shape", 5, scripts, lengths)
        casings = queries.casings.take(query_ids)
        yield build_block("script and form shape", 6, scripts, casings)
        yield build_block("script and tags", 7, scripts, categories)
        yield build_block("script and tags", 8, scripts, tags)

        endings = hash_suffixes(candidates.strings, _LEMMA_SUFFIX_LENGTHS)
        yield build_block("lemma suffix", 9, endings[1:])
        yield build_block("lemma suffix and tags", 10, categories, endings[:5])
        entries, parts = queries.expand_parts(query_ids)
        attributes = np.stack([scripts, endings[1]]).take(entries, axis=1)
        yield FeatureBlock("script and tags", combine_hashes(parts, 11, attributes), entries)
        for table_id, table in enumerate(self._tables):
            yield from self._iter_table_features(table_id, table, scripts, categories)

    def _iter_table_features(
        self, table_id: int, table: ReadingTable, scripts: Array, categories: Array
    ) -> Iterator[FeatureBlock]:
        """Yield what `table` says about this form, and about the candidates for other forms."""
        candidates, evidence = self.candidates, self._evidence
        indices = np.arange(len(scripts))
        table_name = TABLE_NAMES[table_id]
        is_in_table = evidence.table_ids == table_id

        is_visible_in_table = is_in_table[self._visible_rows]
        agreements = np.zeros(len(indices), np.intp)
        np.maximum.at(
            agreements,
            candidates.listed_indices[is_visible_in_table],
            evidence.agreements[self._visible_rows][is_visible_in_table],
        )
        listed = agreements.nonzero()[0]
        attributes = np.stack([agreements[listed], np.zeros_like(listed)])
        fingerprints = combine_hashes(attributes, 20, table_id)
        name = f"readings of the form in the {table_name}"
        yield FeatureBlock(name, fingerprints, listed, is_exhaustive=True)

        # The form itself is not counted, so that training words resemble unseen ones.
        pairs = combine_hashes(candidates.hashes, candidates.query_ids)
        reading_pairs = combine_hashes(hash_texts(evidence.keys), evidence.query_ids)
        form_counts = table.count_forms(candidates.hashes, LEMMA_KEY)
        form_counts -= np.isin(pairs, reading_pairs[is_in_table])
        category_counts = table.count_forms(candidates.hashes, categories)
        category_counts -= np.isin(pairs, reading_pairs[is_in_table & evidence.has_same_category])
        buckets = _COUNT_BUCKETS.searchsorted(form_counts, "right")
        is_identity = candidates.script_ids == 0
        is_form = table.mark_forms(candidates.hashes) & ~is_identity
        status = buckets * 2 + (category_counts > 0)
        lengths = np.minimum(candidates.strings.lengths, _MAX_LENGTH)
        fingerprints = np.stack(
            [
                combine_hashes(status, 21),
                combine_hashes(status, 22, categories),
                combine_hashes(form_counts > 0, 23, lengths),
                combine_hashes(form_counts > 0, 24, scripts),
                combine_hashes(form_counts > 0, 25, is_form, is_identity, categories),
            ]
        )
        fingerprints = combine_hashes(fingerprints, table_id)
        yield FeatureBlock(f"other forms of the lemma in the {table_name}", fingerprints, indices)


@lru_cache(1 << 16)
def compare_tags(reading_tags: str, query_tags: str) -> int:
    """Return a positive code that grows with the agreement of a reading's tags with a query's."""
    reading, query = parse_tags(reading_tags), parse_tags(query_tags)
    distance = min(len(reading.parts - query.parts), _MAX_TAG_DISTANCE)
    has_category = reading.category == query.category or reading.category in query.parts
    return 1 + (_MAX_TAG_DISTANCE - distance) + (_MAX_TAG_DISTANCE + 1) * has_category


def _collect_evidence(queries: Queries, marker: str) -> _Evidence:
    rows = []
    keys = []
    for table_id in range(len(queries.readings)):
        for is_visible, table_readings in enumerate([queries.withheld, queries.readings]):
            for query_id, readings in enumerate(table_readings[table_id]):
                tags = queries.tags[query_id]
                for reading in readings:
                    agreement = compare_tags(reading.tags, tags) if is_visible else 0
                    is_same = parse_tags(reading.tags).category == parse_tags(tags).category
                    rows.append((query_id, table_id, agreement, is_same))
                    keys.append(to_lemma_key(reading.lemma, marker))
    query_ids, table_ids, agreements, is_same_category = np.array(rows, np.intp).reshape(-1, 4).T
    return _Evidence(query_ids, table_ids, agreements, is_same_category.astype(bool), keys)
