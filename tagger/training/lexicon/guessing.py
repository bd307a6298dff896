"""Fitting the models of suffixes and stems, by which a lexicon informs the words that it lacks."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique, to_smallest_dtype
from tagger.corpus.column import Column
from tagger.features.index import FingerprintSet
from tagger.labels.edit_scripts import fold_case
from tagger.model.lemmas.hashing import combine_hashes
from tagger.model.lemmas.readings import FormIndex
from tagger.model.lexicon import StemTable, SuffixTable, hash_proper_suffixes, hash_stems

_MAX_READINGS = 200_000
_MIN_SUFFIX_COUNT = 2  # readings
_MIN_HELD_OUT_WORDS = 50
_MAX_HELD_OUT_WORDS = 1000
_MAX_STEM_FORMS = 300_000  # a larger lexicon lacks too few words to justify a table of stems
_PART_PRIOR_COUNT = 10
_MAX_PART_LOG_ODDS = 4
_TRAINING_WEIGHTS = (0.25, 0.5, 0.75, 1.0)
_LEXICON_WEIGHTS = (0.0, 0.15, 0.3, 0.45, 0.6)


class Readings(NamedTuple):
    """Pairs of a form and the class of its label."""

    forms: Column
    class_ids: Array

    def take(self, indices: Array | slice) -> Readings:
        """Return the selected readings."""
        return Readings(self.forms.take(indices), self.class_ids[indices])

    def mark_forms(self, words: Iterable[str]) -> Array:
        """Return a mask of the readings whose form is one of `words`, ignoring case."""
        folded_words = set(map(fold_case, words))
        is_marked = [fold_case(form) in folded_words for form in self.forms.values]
        return np.array(is_marked, bool).take(self.forms.ids)


class Guesser(NamedTuple):
    """What scores the classes of an unlisted word, in log odds."""

    suffixes: SuffixTable
    suffix_weight: float
    stems: StemTable
    part_penalties: Array  # [parts, classes]


def build_suffix_table(forms: Column, class_ids: Array) -> SuffixTable:
    """Count the classes of each suffix. Reading i has form i and the class `class_ids[i]`."""
    sample = slice(None, None, 1 + len(class_ids) // _MAX_READINGS)
    forms = forms.take(sample)
    suffixes = hash_proper_suffixes(forms.values).take(forms.ids, axis=1)
    classes = np.broadcast_to(class_ids[sample], suffixes.shape)[suffixes != 0]
    suffixes = suffixes[suffixes != 0]
    suffix_ids, _ = find_unique(suffixes)
    entry_ids, entries = find_unique(combine_hashes(suffixes, classes))
    is_frequent = np.bincount(suffix_ids).take(suffix_ids[entries]) >= _MIN_SUFFIX_COUNT
    suffix_index, order = FormIndex.build(suffixes[entries[is_frequent]])
    return SuffixTable(
        suffix_index,
        to_smallest_dtype(classes[entries[is_frequent]][order]),
        to_smallest_dtype(np.bincount(entry_ids)[is_frequent][order]),
    )


def build_stem_table(forms: Column, class_ids: Array, class_parts: Array) -> StemTable:
    """Collect the parts of each stem. `class_parts` is the [classes, parts] indicator matrix."""
    stems = hash_stems(forms.values).take(forms.ids, axis=1)
    classes = np.broadcast_to(class_ids, stems.shape)[stems != 0]
    fingerprints, stem_ids = np.unique(stems[stems != 0], return_inverse=True)
    packed_parts = np.packbits(class_parts, axis=1)
    packed_sets = np.zeros((len(fingerprints) + 1, packed_parts.shape[1]), np.uint8)
    np.bitwise_or.at(packed_sets, stem_ids, packed_parts[classes])
    set_ids, distinct = find_unique(combine_hashes(np.zeros(len(packed_sets)), *packed_sets.T))
    part_sets = np.unpackbits(packed_sets[distinct], axis=1, count=class_parts.shape[1])
    return StemTable(
        FingerprintSet.build(fingerprints)[0], to_smallest_dtype(set_ids), part_sets == 0
    )


def fit_guesser(lexicon: Readings, training: Readings, class_parts: Array) -> Guesser:
    """Build the suffix and stem models of `lexicon`, with the weights they deserve beside a CRF.

    A suffix model of `training` stands in for the CRF. The weights maximize the likelihood of
    training words that are left out of all the models.
    """
    suffix_weight = 0.0
    part_weights = np.zeros(class_parts.shape[1])
    held_out = _select_held_out(lexicon, training)
    if len(held_out.class_ids) >= _MIN_HELD_OUT_WORDS:
        suffix_weight, part_weights = _fit_weights(lexicon, training, held_out, class_parts)
    is_used = part_weights < 0
    no_readings = lexicon.take(slice(0))
    return Guesser(
        build_suffix_table(*(lexicon if suffix_weight else no_readings)),
        suffix_weight,
        build_stem_table(*(lexicon if is_used.any() else no_readings), class_parts[:, is_used]),
        (class_parts * part_weights).T[is_used],
    )


def _select_held_out(lexicon: Readings, training: Readings) -> Readings:
    """Sample the training words that the lexicon lacks or, if they are too few, all of them."""
    indices = (~training.mark_forms(lexicon.forms.values)).nonzero()[0]
    if len(indices) < 2 * _MIN_HELD_OUT_WORDS:
        indices = np.arange(len(training.class_ids))
    min_step = 2 if 2 * len(indices) > len(training.class_ids) else 1  # half of the words remain
    return training.take(indices[:: max(min_step, -(-len(indices) // _MAX_HELD_OUT_WORDS))])


def _fit_weights(
    lexicon: Readings, training: Readings, held_out: Readings, class_parts: Array
) -> tuple[float, Array]:
    """Return the weight of the suffix model, and that of each part that a word's stem lacks."""
    words = held_out.forms.to_list()
    class_count = len(class_parts)
    lexicon = lexicon.take((~lexicon.mark_forms(words)).nonzero()[0])
    training = training.take((~training.mark_forms(words)).nonzero()[0])
    training_scores = build_suffix_table(*training).compute_log_probabilities(words, class_count)
    suffix_scores = build_suffix_table(*lexicon).compute_log_probabilities(words, class_count)

    def compute_log_likelihood(scores: Array) -> float:
        gold_scores = scores[np.arange(len(words)), held_out.class_ids]
        return float((gold_scores - np.log(np.exp(scores).sum(axis=1))).sum())

    def combine_scores(weights: tuple[float, float]) -> Array:
        return weights[0] * training_scores + weights[1] * suffix_scores

    weights = max(
        product(_TRAINING_WEIGHTS, _LEXICON_WEIGHTS),
        key=lambda weights: compute_log_likelihood(combine_scores(weights)),
    )
    if len(lexicon.forms.values) > _MAX_STEM_FORMS:
        return weights[1], np.zeros(class_parts.shape[1])
    is_missing = build_stem_table(*lexicon, class_parts).find_missing_parts(words)
    has_stem = is_missing.any(axis=1)
    log_odds = _estimate_part_log_odds(
        is_missing[has_stem], class_parts[held_out.class_ids[has_stem]]
    )
    stem_scores = (is_missing * log_odds) @ class_parts.T
    stem_weight = max(
        _LEXICON_WEIGHTS,
        key=lambda weight: compute_log_likelihood(combine_scores(weights) + weight * stem_scores),
    )
    return weights[1], stem_weight * log_odds


def _estimate_part_log_odds(is_missing: Array, has_part: Array) -> Array:
    """Return [parts]: how much the log odds that a word has a part fall if its stem lacks it.

    Both arguments are [words, parts] masks.
    """
    rates = has_part.sum(axis=0) / (len(has_part) + 1) + 1e-6

    def compute_log_odds(mask: Array) -> Array:
        positive_counts = (has_part & mask).sum(axis=0) + _PART_PRIOR_COUNT * rates
        negative_counts = (~has_part & mask).sum(axis=0) + _PART_PRIOR_COUNT * (1 - rates)
        return np.log(positive_counts / negative_counts)

    return np.clip(
        compute_log_odds(is_missing) - compute_log_odds(~is_missing), -_MAX_PART_LOG_ODDS, 0
    )
