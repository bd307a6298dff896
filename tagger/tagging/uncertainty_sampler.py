"""Selection of the most uncertain items of a stream, without near-duplicates, in bounded memory.

An item is a sentence, or a text of several sentences. Its uncertainty is

    the sum over its tokens of (1 - the probability of the predicted label) / (tokens + 5)

which is the expected number of corrections per unit of annotation cost. The constant 5 prevents
items of one or two words from ranking first.

Two items are near-duplicates if the Jaccard similarity of their word bigrams is at least 0.5,
ignoring case, digit values and punctuation. The more uncertain one is retained.
"""

import heapq
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids
from tagger.arrays.unique import HASH_MULTIPLIER
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.model.layer import hash_words
from tagger.model.model import Model

_ITEM_COST_TOKENS = 5  # the fixed annotation cost of an item
_CAPACITY_FACTOR = 2  # capacity / count; a new item may replace several near-duplicates
# The last bits of a matrix product depend on the row's index in the batch. Rounding to this many
# decimals gives equal items equal uncertainties.
_UNCERTAINTY_DECIMALS = 9
_MAX_BIGRAMS = 500  # a longer item is represented by its smallest hashes, a uniform sample
_DIGITS = re.compile(r"\d+")
_PUNCTUATION = re.compile(r"[\W_]+")


class _Entry(NamedTuple):
    uncertainty: float
    bigrams: frozenset[int]


class UncertaintySampler[T]:
    """Retains the `count` most uncertain items, each with a payload of type T.

    Items are processed one at a time, so the result does not depend on the batch boundaries.
    """

    def __init__(self, model: Model, count: int) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise TaggerError(f"cannot select {count!r} items; request at least 1")
        if layer := next((layer for layer in model.layers if not layer.has_probabilities), None):
            raise TaggerError(
                f"a model trained by {layer.training.get('algorithm')} has no probabilities, so"
                " it cannot measure uncertainty; train with -a crf"
            )
        if not model.reads_words:
            raise TaggerError(
                "this model takes feature dicts, so there are no words to compare for duplicates"
            )
        self.count: int = int(count)
        self._item_count: int = 0  # the number of items that `add_candidates` has received
        self._excluded_hashes: set[int] = set()  # of sentences
        # An item's index is its position in the stream, from 0.
        self._entries: dict[int, _Entry] = {}
        self._payloads: dict[int, T] = {}  # the payload of each entry
        self._indices_by_bigram: dict[int, set[int]] = {}
        self._heap: list[tuple[float, int]] = []  # (uncertainty, -index); includes removed items
        self._threshold: float = -1.0  # the uncertainty of the last evicted item

    def exclude(self, corpus: Corpus) -> None:
        """Give no uncertainty to the sentences of `corpus`, or to punctuation-only sentences."""
        self._excluded_hashes.update(_hash_sentences(corpus))
        self._excluded_hashes.add(hash(""))

    def add_candidates(
        self,
        corpus: Corpus,
        probabilities: Array,
        sentence_counts: Array,
        get_payload: Callable[[int], T],
    ) -> None:
        """Add a batch of items, where item i is the next `sentence_counts[i]` sentences, or none.

        `probabilities` has the probability of each token's predicted label. `get_payload(i)` is
        called only if item i is retained.
        """
        first_index = self._item_count
        self._item_count += len(sentence_counts)
        if not len(corpus.lengths):
            return
        uncertainties = self._compute_uncertainties(corpus, probabilities, sentence_counts)
        bigrams, sentence_bigram_offsets = _hash_bigrams(corpus)
        bigram_offsets = sentence_bigram_offsets[compute_offsets(sentence_counts)]
        candidates = np.flatnonzero(uncertainties > self._threshold)
        candidate_uncertainties = uncertainties[candidates].tolist()
        for item, uncertainty in zip(candidates.tolist(), candidate_uncertainties, strict=True):
            if uncertainty <= self._threshold:  # the threshold rises during the loop
                continue
            start, stop = bigram_offsets[item : item + 2]
            item_bigrams = sorted(set(bigrams[start:stop].tolist()))
            entry = _Entry(uncertainty, frozenset(item_bigrams[:_MAX_BIGRAMS]))
            if self._try_insert(first_index + item, entry):
                self._payloads[first_index + item] = get_payload(item)
                self._evict_excess()

    def get_selected(self) -> list[tuple[int, float, T]]:
        """Return (index, uncertainty, payload) of each selected item, by descending uncertainty."""
        entries = self._entries
        indices = sorted(entries, key=lambda index: -entries[index].uncertainty)[: self.count]
        return [(index, entries[index].uncertainty, self._payloads[index]) for index in indices]

    def _compute_uncertainties(
        self, corpus: Corpus, probabilities: Array, sentence_counts: Array
    ) -> Array:
        """Return each item's uncertainty, or -inf if it has no sentence that is not excluded."""
        is_included = np.ones(len(corpus.lengths), bool)
        if self._excluded_hashes:
            is_included[:] = [key not in self._excluded_hashes for key in _hash_sentences(corpus)]
        token_errors = 1 - probabilities.astype(float)
        sentence_errors = np.add.reduceat(token_errors, corpus.sentence_offsets[:-1]) * is_included
        item_count = len(sentence_counts)
        item_ids = compute_segment_ids(sentence_counts)
        expected_errors = np.bincount(item_ids, sentence_errors, item_count)
        token_offsets = corpus.sentence_offsets[compute_offsets(sentence_counts)]
        costs = np.diff(token_offsets) + _ITEM_COST_TOKENS
        uncertainties = np.round(expected_errors / costs, _UNCERTAINTY_DECIMALS)
        included_counts = np.bincount(item_ids, is_included, item_count)
        uncertainties[included_counts == 0] = -np.inf
        return uncertainties

    def _try_insert(self, index: int, entry: _Entry) -> bool:
        """Replace the near-duplicates of `entry` by it, if it is more uncertain than they are."""
        duplicates = self._find_near_duplicates(entry.bigrams)
        if any(self._entries[other].uncertainty >= entry.uncertainty for other in duplicates):
            return False
        for duplicate in duplicates:
            self._remove(duplicate)
        self._entries[index] = entry
        for bigram in entry.bigrams:
            self._indices_by_bigram.setdefault(bigram, set()).add(index)
        heapq.heappush(self._heap, (entry.uncertainty, -index))
        return True

    def _find_near_duplicates(self, bigrams: frozenset[int]) -> list[int]:
        """Return the indices of the entries whose Jaccard similarity to `bigrams` is at least 0.5.

        Such an entry lacks at most half of `bigrams`, so it has one of any larger subset. The
        rarest bigrams give the fewest candidates.
        """
        postings = sorted((self._indices_by_bigram.get(key, ()) for key in bigrams), key=len)
        candidates = set().union(*postings[: len(bigrams) // 2 + 1])
        duplicates = []
        for index in candidates:
            other_bigrams = self._entries[index].bigrams
            intersection_size = len(bigrams & other_bigrams)
            union_size = len(bigrams) + len(other_bigrams) - intersection_size
            if 2 * intersection_size >= union_size:
                duplicates.append(index)
        return duplicates

    def _evict_excess(self) -> None:
        """Remove the entries of lowest uncertainty until the rest fit in the capacity."""
        capacity = _CAPACITY_FACTOR * self.count
        while len(self._entries) > capacity:
            uncertainty, negated_index = heapq.heappop(self._heap)
            if -negated_index in self._entries:
                self._remove(-negated_index)
                self._threshold = uncertainty
        if len(self._heap) > 2 * capacity:  # over half of the heap is removed items
            self._heap = sorted(item for item in self._heap if -item[1] in self._entries)

    def _remove(self, index: int) -> None:
        del self._payloads[index]
        for bigram in self._entries.pop(index).bigrams:
            self._indices_by_bigram[bigram].remove(index)
            if not self._indices_by_bigram[bigram]:
                del self._indices_by_bigram[bigram]


def _normalize_words(corpus: Corpus) -> Column:
    """Casefold the words, remove their punctuation, and replace each run of digits by 0."""
    words = corpus.columns[0]
    stripped_words = (_PUNCTUATION.sub("", word.casefold()) for word in words.values)
    return words.rename_values(_DIGITS.sub("0", word) for word in stripped_words)


def _hash_sentences(corpus: Corpus) -> Iterable[int]:
    """Return a hash of each normalized sentence that is independent of its tokenization."""
    if not len(corpus.lengths):
        return ()
    sentences = corpus.split_by_sentence(_normalize_words(corpus).to_list())
    return (hash("".join(words)) for words in sentences)


def _hash_bigrams(corpus: Corpus) -> tuple[Array, Array]:
    """Return the hashes of all word bigrams, and the [sentences + 1] offsets into them.

    Punctuation tokens are skipped, and sentence boundaries count as words.
    """
    words = _normalize_words(corpus)
    is_nonempty_value = np.array([bool(word) for word in words.values])
    is_word = is_nonempty_value.take(words.ids)
    word_offsets = compute_offsets(is_word)[corpus.sentence_offsets]
    word_hashes = hash_words(words.values).take(words.ids[is_word])
    word_hashes = np.insert(word_hashes, word_offsets, 0)  # 0 stands for a sentence boundary
    bigrams = (word_hashes[:-1] * HASH_MULTIPLIER + word_hashes[1:]) * HASH_MULTIPLIER
    return bigrams, word_offsets + np.arange(len(word_offsets))
