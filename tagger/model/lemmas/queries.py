"""The distinct (form, tags) pairs of a batch, with the attributes that features are built from."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.hashing import hash_strings, hash_texts, to_code_points
from tagger.model.lemmas.readings import Reading
from tagger.model.lemmas.spelling import classify_casing
from tagger.model.lemmas.tags import parse_tags


class Queries:
    """Words to lemmatize. Every array has one item for each query."""

    def __init__(
        self,
        forms: Sequence[str],
        tags: Sequence[str],
        readings: Sequence[Sequence[Sequence[Reading]]],
        withheld: Sequence[Sequence[Sequence[Reading]]] | None = None,
    ) -> None:
        """`readings[t][q]` has the readings of `forms[q]` in table t.

        In training, `withheld[t][q]` has those that the table has but the query must not use.
        """
        self.forms = forms
        self.tags = tags
        self.readings = readings
        self.withheld = withheld or [[()] * len(forms)] * len(readings)
        self.folded_forms = list(map(fold_case, forms))
        self.strings = to_code_points(self.folded_forms)
        self.form_hashes = hash_strings(self.strings)
        self.casings = np.fromiter(map(classify_casing, forms), np.intp, len(forms))
        self._tag_column = Column.from_texts(tags)
        self._parsed_tags = list(map(parse_tags, self._tag_column.values))
        categories = [parsed.category for parsed in self._parsed_tags]
        self.tag_hashes = hash_texts(self._tag_column.values).take(self._tag_column.ids)
        self.category_hashes = hash_texts(categories).take(self._tag_column.ids)

    def __len__(self) -> int:
        return len(self.forms)

    def expand_parts(self, query_ids: Array) -> tuple[Array, Array]:
        """Return one entry for each tag part of each of `query_ids`: its index there, its hash."""
        hashes, counts = self._parts
        tag_ids = self._tag_column.ids.take(query_ids)
        entry_counts = counts.take(tag_ids)
        entries = concatenate_ranges(compute_offsets(counts).take(tag_ids), entry_counts)
        return np.arange(len(query_ids)).repeat(entry_counts), hashes.take(entries)

    @cached_property
    def _parts(self) -> tuple[Array, Array]:
        """The concatenated part fingerprints of the distinct tags, and the count for each."""
        parts = [sorted(parsed.parts) for parsed in self._parsed_tags]
        counts = np.fromiter(map(len, parts), np.intp, len(parts))
        return hash_texts(list(chain.from_iterable(parts))), counts
