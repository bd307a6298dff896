"""Splitting a corpus so that no held-out sentence also occurs in the training part."""

from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.arrays.unique import HASH_MULTIPLIER
from tagger.corpus.corpus import Corpus
from tagger.model.layer import hash_words

# The calibration split has at most this fraction of the tokens.
_MAX_CALIBRATION_FRACTION = 0.1
# Each candidate temperature costs tokens x labels x labels, which limits the token count too.
_MAX_CALIBRATION_ELEMENTS = 4e8
_CALIBRATION_TOKEN_RANGE = (1500, 20_000)  # the bounds of that limit
# Few runs, since adjacent sentences share names. Twice as many if runs are whole documents.
_CALIBRATION_RUN_COUNT = 5
_MIN_SENTENCES_FOR_CALIBRATION = 100  # distinct ones, in the whole corpus


class SentenceIndex(NamedTuple):
    """The properties of a corpus that splitting needs. Each array is [sentences]."""

    lengths: Array
    hashes: Array  # equal for sentences with the same words
    is_document_start: Array  # true too for a sentence that is in no document

    @classmethod
    def from_corpus(cls, corpus: Corpus) -> SentenceIndex:
        """Index `corpus`. A sentence's hash is the sum of the hashes of its (word, position)s."""
        words = corpus.columns[0]
        token_hashes = hash_words(words.values).take(words.ids)
        token_hashes += concatenate_ranges(0, corpus.lengths).view(np.uint64)
        for _ in range(2):
            token_hashes *= HASH_MULTIPLIER
            token_hashes ^= token_hashes >> np.uint64(32)
        hashes = np.add.reduceat(token_hashes, corpus.sentence_offsets[:-1])
        return cls(corpus.lengths, hashes, corpus.mark_document_starts())

    @property
    def document_ids(self) -> Array:
        """[sentences]: the index of the sentence's document."""
        return self.is_document_start.cumsum() - 1

    def find_first_occurrences(self) -> Array:
        """Return [sentences]: the index of the first sentence with the same words."""
        _, first_indices, ids = np.unique(self.hashes, return_index=True, return_inverse=True)
        return first_indices[ids]

    def mark_first_occurrences(self) -> Array:
        """Return the mask of the sentences that do not duplicate an earlier one."""
        return self.find_first_occurrences() == np.arange(len(self.hashes))

    def drop_documents(self) -> SentenceIndex:
        """Return an index in which each sentence is a document of its own."""
        return self._replace(is_document_start=np.ones(len(self.hashes), bool))

    def count_documents(self) -> int:
        """Return the number of documents, without those that have only duplicate sentences."""
        document_ids = self.document_ids[self.mark_first_occurrences()]
        return len(np.unique(document_ids))

    def group_documents(self) -> Array:
        """Return [sentences]: an id for its document, which duplicate documents share."""
        document_hashes = np.add.reduceat(self.hashes, np.flatnonzero(self.is_document_start))
        _, group_ids = np.unique(document_hashes, return_inverse=True)
        return group_ids[self.document_ids]

    def shuffle_documents(self) -> Array:
        """Return the sentence indices, with the documents in a fixed pseudorandom order."""
        document_ids = self.document_ids
        ranks = np.random.default_rng(0).permutation(document_ids[-1] + 1)
        return ranks[document_ids].argsort(kind="stable")

    def assign_folds(self, fold_count: int) -> Array:
        """Return [sentences]: the fold. Folds are runs of whole documents, of about equal size.

        `fold_count` is at most `count_documents()`. A document that has only duplicate sentences
        joins the fold in which its longest sentence first occurs.
        """
        starts = np.flatnonzero(self.is_document_start)
        document_ids = self.document_ids
        has_new_sentence = np.logical_or.reduceat(self.mark_first_occurrences(), starts)
        token_counts = np.add.reduceat(self.lengths, starts)
        folds = np.empty(len(starts), np.intp)
        folds[has_new_sentence] = _partition_evenly(token_counts[has_new_sentence], fold_count)

        is_duplicate = ~has_new_sentence
        order = np.lexsort((-self.lengths, document_ids))
        longest_sentences = order[starts[is_duplicate]]
        original_sentences = self.find_first_occurrences()[longest_sentences]
        original_documents = document_ids[original_sentences]
        folds[is_duplicate] = folds[original_documents]
        return folds[document_ids]

    def mask_disjoint_from(self, is_held_out: Array) -> Array:
        """Return the mask of the sentences that are neither held out nor duplicates of one."""
        return ~np.isin(self.hashes, self.hashes[is_held_out])

    def select_calibration_split(self, label_count: int = 1) -> Array | None:
        """Return the mask of a few evenly spaced runs of distinct sentences.

        Returns None if the corpus is too small.
        """
        is_first_occurrence = self.mark_first_occurrences()
        if is_first_occurrence.sum() < _MIN_SENTENCES_FOR_CALIBRATION:
            return None
        token_count = self.lengths[is_first_occurrence].sum()
        max_tokens = np.clip(_MAX_CALIBRATION_ELEMENTS / label_count**2, *_CALIBRATION_TOKEN_RANGE)
        period = round(1 / min(_MAX_CALIBRATION_FRACTION, max_tokens / token_count))
        for index in (self, self.drop_documents()):  # documents may be too few, or too long
            max_runs = _CALIBRATION_RUN_COUNT * (1 if index.is_document_start.all() else 2)
            run_count = min(max_runs, index.count_documents() // period)
            if not run_count:
                continue
            folds = index.assign_folds(run_count * period)
            candidates = np.flatnonzero(folds % period == period - 1)
            _, first_indices = np.unique(self.hashes[candidates], return_index=True)
            mask = np.zeros(len(self.hashes), bool)
            mask[candidates[first_indices]] = True
            ratio_to_target = self.lengths[mask].sum() * period / token_count
            if 1 / 3 < ratio_to_target < 3:
                return mask
        return None


def count_words(corpus: Corpus, sentence_mask: Array) -> dict[str, int]:
    """Count the words in the sentences of `sentence_mask`."""
    token_mask = sentence_mask.repeat(corpus.lengths)
    return corpus.columns[0].take(token_mask).count_values()


def _partition_evenly(sizes: Array, run_count: int) -> Array:
    """Return the run of each item, for `run_count` nonempty runs of about equal total size."""
    offsets = compute_offsets(sizes)
    midpoints = (offsets[:-1] + offsets[1:]) / 2
    run_indices = np.arange(1, run_count)
    ideal_starts = midpoints.searchsorted(offsets[-1] * run_indices / run_count)
    # No run is empty if start - run index is nondecreasing and within these bounds.
    shifts = (ideal_starts - run_indices).clip(0, len(sizes) - run_count)
    starts = np.maximum.accumulate(shifts) + run_indices
    return starts.searchsorted(np.arange(len(sizes)), "right")
