"""A table of word forms and their readings: a lemmatizer's dictionary, or a user's lexicon.

A form is stored only as a fingerprint, and a lemma as an edit script from its lower-case form.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids, concatenate_ranges
from tagger.corpus.digests import decrypt_text
from tagger.features.index import FingerprintSet
from tagger.labels.edit_scripts import EditScript, fold_case
from tagger.model.lemmas.hashing import combine_hashes, hash_texts
from tagger.model.lemmas.spelling import classify_casing

# What the keys of `ReadingTable.lemma_keys` are fingerprints of. Saved models depend on the values.
LEMMA_KEY = 1
LEMMA_SPELLING = 2


class FormIndex(NamedTuple):
    """Maps each lower-case form to a range of readings."""

    forms: FingerprintSet
    offsets: Array  # [forms.keys + 1]: the sentinel's range is empty

    @classmethod
    def build(cls, fingerprints: Array) -> tuple[FormIndex, Array]:
        """Index readings by their forms' `fingerprints`. Also return the order to store them in."""
        order = fingerprints.argsort(kind="stable")
        keys, starts = np.unique(fingerprints[order], return_index=True)
        offsets = np.concatenate([starts, [len(order), len(order)]])
        return cls(FingerprintSet.build(keys)[0], offsets), order

    @property
    def form_count(self) -> int:
        """The number of distinct forms."""
        return len(self.forms.keys) - 1

    def find_readings(self, fingerprints: Array) -> tuple[Array, Array]:
        """Return the concatenated reading indices of the forms, and the count for each form."""
        indices, is_known = self.forms.find(fingerprints)
        starts = self.offsets.take(indices)
        counts = (self.offsets.take(indices + 1) - starts) * is_known
        return concatenate_ranges(starts, counts), counts


class Reading(NamedTuple):
    """One analysis of a form."""

    lemma: str
    tags: str
    casing: int  # the `Casing` of the form
    frequency: int


class ReadingTable(NamedTuple):
    """The readings of each form, the most frequent first, and statistics of their lemmas."""

    form_index: FormIndex
    # [readings] each. A lemma id numbers `scripts`, and then `encrypted_lemmas`.
    lemma_ids: Array
    tag_ids: Array
    casings: Array
    frequencies: Array
    tags: list[str]
    scripts: list[EditScript]
    encrypted_lemmas: list[str]  # those whose script has a rare string; the key is the form
    # Each lemma's key, its key with a category, and its spelling, and how many forms have each.
    lemma_keys: FingerprintSet
    form_counts: Array

    def find_readings(self, folded_forms: Sequence[str]) -> list[list[Reading]]:
        """Return the readings of each of `folded_forms`."""
        indices, counts = self.form_index.find_readings(hash_texts(folded_forms))
        readings: list[list[Reading]] = [[] for _ in folded_forms]
        rows = zip(
            compute_segment_ids(counts).tolist(),
            self.lemma_ids.take(indices).tolist(),
            self.tag_ids.take(indices).tolist(),
            self.casings.take(indices).tolist(),
            self.frequencies.take(indices).tolist(),
            strict=True,
        )
        for form_index, lemma_id, tag_id, casing, frequency in rows:
            form = folded_forms[form_index]
            if lemma_id < len(self.scripts):
                lemma = self.scripts[lemma_id].apply(form)
            else:
                lemma = decrypt_text(self.encrypted_lemmas[lemma_id - len(self.scripts)], form)
            readings[form_index].append(Reading(lemma, self.tags[tag_id], casing, frequency))
        return readings

    def count_forms(self, lemmas: Array, kind: Array | int) -> Array:
        """Return how many forms have each lemma, given as a fingerprint.

        `kind` is LEMMA_KEY, LEMMA_SPELLING, or the fingerprints of the categories to count in.
        """
        indices, is_known = self.lemma_keys.find(combine_hashes(lemmas, kind))
        return self.form_counts.take(indices).astype(np.intp) * is_known

    def mark_words(self, words: Sequence[str]) -> Array:
        """Return a mask of the `words` that the table has with the same casing."""
        indices, counts = self.form_index.find_readings(hash_texts(list(map(fold_case, words))))
        word_ids = compute_segment_ids(counts)
        casings = np.fromiter(map(classify_casing, words), np.intp, len(words))
        return np.bincount(word_ids, self.casings[indices] == casings[word_ids], len(words)) > 0

    def mark_forms(self, fingerprints: Array) -> Array:
        """Return a mask of the `fingerprints` that are those of lower-case forms in the table."""
        return self.form_index.forms.find(fingerprints)[1]
