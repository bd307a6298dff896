"""The lemmatizer: a dictionary of the training words, and three rankers for all other words.

The rankers choose, in turn, the lemma's key, its boundary markers and its case. The probability of
a lemma is the product of the probabilities of these choices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tagger.arrays import Array
from tagger.labels.edit_scripts import EditScript, fold_case
from tagger.model.lemmas.candidates import ScriptIndex
from tagger.model.lemmas.key_features import KeyChoice
from tagger.model.lemmas.queries import Queries
from tagger.model.lemmas.ranker import Ranker, find_segment_maxima
from tagger.model.lemmas.readings import Reading, ReadingTable
from tagger.model.lemmas.spelling import classify_casing, to_lemma_key
from tagger.model.lemmas.spelling_features import BoundaryChoice, CaseChoice

QUERIES_PER_BATCH = 1024  # bounds the memory of the features
# Calibrated odds = _CALIBRATION_ODDS * odds^_CALIBRATION_EXPONENT. These are typical values of a
# logistic regression on the dev splits of three treebanks.
_CALIBRATION_ODDS = 0.5
_CALIBRATION_EXPONENT = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Lemmatizer:
    """Maps a form and its tags to a lemma."""

    tables: tuple[ReadingTable, ...]  # the dictionary, and then the lexicon if there is one
    scripts: list[EditScript]  # from lower-case forms to keys; the identity is first
    marker: str  # the character that marks boundaries inside lemmas, or ""
    key_ranker: Ranker
    boundary_ranker: Ranker
    case_ranker: Ranker
    # The pseudocount of the lemmas that the dictionary lacks for a (form, tags) pair that it has.
    novelty: float

    @cached_property
    def script_index(self) -> ScriptIndex:
        """The index of `scripts`."""
        return ScriptIndex(self.scripts)

    def lemmatize(self, forms: Sequence[str], tags: Sequence[str]) -> tuple[list[str], Array]:
        """Return the lemma of each form, given its `tags`, and the probability of each lemma."""
        lemmas = list(forms)
        probabilities = np.ones(len(forms))
        unseen_indices = []
        dictionary_readings = self.tables[0].find_readings(list(map(fold_case, forms)))
        for index, readings in enumerate(dictionary_readings):
            matches = select_exact_readings(readings, forms[index], tags[index])
            if matches:
                lemmas[index] = matches[0].lemma
                total = sum(reading.frequency for reading in matches)
                probabilities[index] = matches[0].frequency / (total + self.novelty)
            else:
                unseen_indices.append(index)
        for start in range(0, len(unseen_indices), QUERIES_PER_BATCH):
            batch = unseen_indices[start : start + QUERIES_PER_BATCH]
            queries = self.build_queries([forms[i] for i in batch], [tags[i] for i in batch])
            batch_lemmas, probabilities[batch] = self._rank_lemmas(queries)
            for index, lemma in zip(batch, batch_lemmas, strict=True):
                lemmas[index] = lemma
        return lemmas, probabilities

    def build_queries(self, forms: Sequence[str], tags: Sequence[str]) -> Queries:
        """Return the queries for `forms` and their `tags`, with their readings in every table."""
        folded_forms = list(map(fold_case, forms))
        return Queries(forms, tags, [table.find_readings(folded_forms) for table in self.tables])

    def restore_spelling(self, queries: Queries, keys: list[str]) -> tuple[list[str], Array]:
        """Add markers and case to the key of each query. Also return the probabilities."""
        lemmas, probabilities = self._insert_markers(queries, keys)
        choice = CaseChoice(queries, lemmas, self.tables, self.marker)
        case_probabilities = self.case_ranker.compute_probabilities(
            choice.iter_features(), choice.counts
        )
        best = find_segment_maxima(case_probabilities, choice.counts)
        spellings = [choice.spellings[index] for index in best.tolist()]
        return spellings, probabilities * case_probabilities[best]

    def _rank_lemmas(self, queries: Queries) -> tuple[list[str], Array]:
        choice = KeyChoice(queries, self.script_index, self.tables, self.marker)
        probabilities = self.key_ranker.compute_probabilities(choice.iter_features(), choice.counts)
        best = find_segment_maxima(probabilities, choice.counts)
        lemmas, spelling_probabilities = self.restore_spelling(
            queries, choice.candidates.get_texts(best)
        )
        return lemmas, calibrate_probabilities(probabilities[best] * spelling_probabilities)

    def _insert_markers(self, queries: Queries, keys: list[str]) -> tuple[list[str], Array]:
        """Return `keys` with markers: those of a reading that has the key, or predicted ones."""
        probabilities = np.ones(len(keys))
        if not self.marker:
            return keys, probabilities
        lemmas = list(keys)
        unlisted_keys = list(keys)
        for table_readings in reversed(queries.readings):
            for query_id, readings in enumerate(table_readings):
                for reading in reversed(readings):
                    if to_lemma_key(reading.lemma, self.marker) == keys[query_id]:
                        lemmas[query_id] = fold_case(reading.lemma)
                        unlisted_keys[query_id] = ""
        choice = BoundaryChoice(queries, unlisted_keys, self.tables)
        if not len(choice.counts):
            return lemmas, probabilities
        pairs = self.boundary_ranker.compute_probabilities(choice.iter_features(), choice.counts)
        pairs = pairs.reshape(-1, 2)
        np.multiply.at(probabilities, choice.query_ids, pairs.max(axis=1))
        for boundary in (pairs[:, 1] > pairs[:, 0]).nonzero()[0][::-1].tolist():
            query_id, offset = choice.query_ids[boundary], choice.offsets[boundary]
            lemma = lemmas[query_id]
            lemmas[query_id] = lemma[:offset] + self.marker + lemma[offset:]
        return lemmas, probabilities


def calibrate_probabilities(probabilities: Array) -> Array:
    """Lower the rankers' `probabilities`, which ignore wrong tags and missing candidates."""
    scaled = _CALIBRATION_ODDS * probabilities**_CALIBRATION_EXPONENT
    calibrated = scaled / (scaled + np.maximum(1 - probabilities, 0) ** _CALIBRATION_EXPONENT)
    return np.minimum(calibrated, probabilities)


def select_exact_readings(readings: Sequence[Reading], form: str, tags: str) -> list[Reading]:
    """Return the `readings` that have `tags` and the casing of `form`."""
    casing = classify_casing(form)
    return [reading for reading in readings if reading.tags == tags and reading.casing == casing]
