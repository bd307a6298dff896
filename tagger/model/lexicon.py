"""The scores that a lexicon adds to the labels of a CRF layer.

A lexicon may specify only a part of a label, such as the UPOS of UPOS+FEATS. So it lists *classes*
of labels: the distinct values of the fields that it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids
from tagger.arrays.strings import StringArray
from tagger.features.index import FingerprintSet
from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.hashing import (
    combine_hashes,
    hash_strings,
    hash_suffixes,
    hash_texts,
    to_code_points,
)
from tagger.model.lemmas.readings import FormIndex
from tagger.model.lemmas.spelling import Casing, classify_casing

MAX_SUFFIX_LENGTH = 5
# How a word matches the lexicon. The first two index the rows of `TagLexicon.penalties`.
SAME_CASING, OTHER_CASING, UNLISTED = range(3)
_ENDING_LENGTHS = np.arange(5)  # a stem is a word without an ending
_MIN_STEM_LENGTH = 3
_MIN_PROBABILITY = 1e-4  # bounds the score that a suffix gives


class ClassTable(NamedTuple):
    """The classes that each form has."""

    form_index: FormIndex
    class_ids: Array  # [readings]
    casings: Array  # [readings]

    def find_classes(self, words: Sequence[str], class_count: int) -> tuple[Array, Array]:
        """Return the [words, classes] mask of listed classes, and how each word matches.

        A word has the readings with its casing and those in lower case, since any word may start
        a sentence. If none has its casing, it has all readings.
        """
        readings, counts = self.form_index.find_readings(hash_texts(list(map(fold_case, words))))
        word_ids = compute_segment_ids(counts)
        casings = self.casings.take(readings)
        word_casings = np.fromiter(map(classify_casing, words), np.intp, len(words))
        is_same = casings == word_casings.take(word_ids)
        matches = np.where(counts, OTHER_CASING, UNLISTED)
        matches[word_ids[is_same]] = SAME_CASING
        is_usable = is_same | (casings == Casing.LOWER) | (matches.take(word_ids) == OTHER_CASING)
        is_listed = np.zeros((len(words), class_count), bool)
        is_listed[word_ids[is_usable], self.class_ids.take(readings[is_usable])] = True
        return is_listed, matches


class SuffixTable(NamedTuple):
    """How many readings of each class the forms with a suffix have."""

    suffix_index: FormIndex
    class_ids: Array  # [entries]
    counts: Array  # [entries]

    def compute_log_probabilities(self, words: Sequence[str], class_count: int) -> Array:
        """Return [words, classes]: log P(class | the word's suffixes).

        The distribution of each suffix is interpolated with that of the next shorter one, which
        has a pseudocount of 1 + the number of the suffix's classes (Witten-Bell smoothing).
        """
        probabilities = np.full((len(words), class_count), 1 / class_count, np.float32)
        for fingerprints in hash_proper_suffixes(words):
            entries, class_counts = self.suffix_index.find_readings(fingerprints)
            word_ids = compute_segment_ids(class_counts)
            counts = self.counts.take(entries)
            totals = np.bincount(word_ids, counts, len(words)) + class_counts + 1
            probabilities *= ((class_counts + 1) / totals).astype(np.float32)[:, None]
            probabilities[word_ids, self.class_ids.take(entries)] += counts / totals.take(word_ids)
        return np.log(probabilities + np.float32(_MIN_PROBABILITY))


class StemTable(NamedTuple):
    """The label parts, such as `NOUN` or `Gender=Fem`, that the forms with a stem have."""

    stems: FingerprintSet
    set_ids: Array  # [stems.keys]: rows of `missing_parts`
    missing_parts: Array  # bool [sets, parts]

    def find_missing_parts(self, words: Sequence[str]) -> Array:
        """Return a [words, parts] mask of the parts that the longest known stem of each lacks."""
        indices, is_known = self.stems.find(hash_stems(words))
        longest = indices[is_known.argmax(axis=0), np.arange(len(words))]
        missing_parts = self.missing_parts.take(self.set_ids.take(longest), axis=0)
        return missing_parts & is_known.any(axis=0)[:, None]


@dataclass(frozen=True, eq=False, repr=False)
class TagLexicon:
    """A `LabelPrior`. It penalizes the unlisted labels of a listed word, and guesses for others."""

    forms: ClassTable
    suffixes: SuffixTable
    stems: StemTable
    class_count: int  # the last class has the readings that match no label
    label_classes: Array  # [labels]
    # float32 [3, labels]: the score of an unlisted label, for each way that a word matches.
    penalties: Array
    listed_scores: Array  # float32 [labels]: the score of a listed label
    part_penalties: Array  # float32 [parts, labels]: for an unlisted word whose stem lacks the part
    suffix_weight: float  # of the log probabilities, for an unlisted word

    def compute_scores(self, words: list[str]) -> Array:
        """Return float32 [words, labels] scores."""
        is_listed, matches = self.forms.find_classes(words, self.class_count)
        scores = self.penalties.take(matches, axis=0)
        np.copyto(scores, self.listed_scores, where=is_listed.take(self.label_classes, axis=1))
        unlisted = (matches == UNLISTED).nonzero()[0]
        unlisted_words = [words[index] for index in unlisted.tolist()]
        if len(self.part_penalties) and unlisted_words:
            missing_parts = self.stems.find_missing_parts(unlisted_words)
            # In float64 the sum is exact, so it does not depend on the batch.
            scores[unlisted] += missing_parts.astype(np.float64) @ self.part_penalties
        if self.suffix_weight and unlisted_words:
            guesses = self.suffixes.compute_log_probabilities(unlisted_words, self.class_count)
            guesses -= guesses.max(axis=1, keepdims=True)
            scores[unlisted] += self.suffix_weight * guesses.take(self.label_classes, axis=1)
        return scores

    def map_labels(self, old_labels: Sequence[str], new_labels: Sequence[str]) -> TagLexicon:
        """Return the lexicon for `new_labels`. One that `old_labels` lacks has no penalty."""
        id_by_label = {label: label_id for label_id, label in enumerate(old_labels)}
        old_ids = np.array([id_by_label.get(label, -1) for label in new_labels])
        last_class = self.class_count - 1
        return replace(
            self,
            label_classes=np.where(old_ids < 0, last_class, self.label_classes[old_ids]),
            penalties=self.penalties[:, old_ids] * (old_ids >= 0),
            listed_scores=self.listed_scores[old_ids] * (old_ids >= 0),
            part_penalties=self.part_penalties[:, old_ids] * (old_ids >= 0),
        )


def hash_proper_suffixes(words: Sequence[str]) -> Array:
    """Return the [1 + MAX_SUFFIX_LENGTH, words] fingerprints of suffixes, from the empty one.

    A suffix is in lower case, and is tagged with whether its word is. The fingerprint is 0 if the
    word is not longer than the suffix.
    """
    folded_words = list(map(fold_case, words))
    strings = to_code_points(folded_words)
    lengths = np.arange(MAX_SUFFIX_LENGTH + 1)
    is_lower = np.fromiter(map(str.__eq__, words, folded_words), bool, len(words))
    tags = 1 + is_lower * (lengths[:, None] > 0)
    fingerprints = combine_hashes(hash_suffixes(strings, lengths), tags)
    return fingerprints * (lengths[:, None] < strings.lengths)


def hash_stems(words: Sequence[str]) -> Array:
    """Return the [endings, words] fingerprints of stems, longest first; 0 for a too short one."""
    buffer, starts, lengths = to_code_points(list(map(fold_case, words)))
    stem_lengths = lengths - _ENDING_LENGTHS[:, None]
    stem_lengths *= stem_lengths >= _MIN_STEM_LENGTH
    return hash_strings(StringArray(buffer, starts, stem_lengths))
