"""Phrases that are stored and matched by one hash of all their words.

A hash for each word or prefix would let a reader recover a phrase one word at a time.
With f the fingerprint of a word, hash(w_1 ... w_n) = sum_i f(w_i) * BASE^(n - i)  mod 2^64.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.features.fingerprints import HashedSubstrings

_BASE = 0x9E3779B97F4A7C15  # saved models depend on this value
_LINE_PATTERN = re.compile(r"~#([1-9][0-9]?):([0-9a-f]{16})")
_FILTER_BITS = 16


class PhraseHash(NamedTuple):
    """The hash of a phrase of `length` words."""

    length: int
    value: int

    @classmethod
    def parse_line(cls, line: str) -> PhraseHash | None:
        """Parse a result of `format_line`; return None for any other line."""
        match = _LINE_PATTERN.fullmatch(line)
        return cls(int(match[1]), int(match[2], 16)) if match else None

    def format_line(self) -> str:
        """Return the line that replaces the phrase in the dictionary resource."""
        return f"~#{self.length}:{self.value:016x}"


def hash_phrases(phrases: Sequence[Sequence[str]]) -> list[PhraseHash]:
    """Return the hash of each phrase, which is a sequence of words."""
    all_words = [word for phrase in phrases for word in phrase]
    fingerprints = iter(HashedSubstrings.from_texts(all_words).fingerprints.tolist())
    hashes = []
    for phrase in phrases:
        value = 0
        for _ in phrase:
            value = (value * _BASE + next(fingerprints)) % (1 << 64)
        hashes.append(PhraseHash(len(phrase), value))
    return hashes


class PhraseMatcher:
    """Finds the occurrences of hashed phrases."""

    def __init__(self, hashes: Collection[PhraseHash]) -> None:
        self.values = np.unique(np.array([phrase_hash.value for phrase_hash in hashes], np.uint64))
        self._lengths = {phrase_hash.length for phrase_hash in hashes}
        # A table of the top bits rejects most n-grams without a binary search.
        self._prefilter = np.zeros(1 << _FILTER_BITS, bool)
        self._prefilter[_get_top_bits(self.values)] = True

    def find_matches(self, words: Column, stops: Array) -> Iterator[tuple[int, Array, Array]]:
        """Yield (length, start tokens, indices into `values`), by increasing phrase length.

        `stops` is [tokens]: the token after the end of each token's sentence.
        """
        fingerprints = HashedSubstrings.from_texts(words.values).fingerprints.take(words.ids)
        hashes = np.zeros(len(fingerprints) + 1, np.uint64)
        for length in range(1, max(self._lengths, default=0) + 1):
            hashes = hashes[:-1] * np.uint64(_BASE)
            hashes += fingerprints[length - 1 :]
            if length not in self._lengths:
                continue
            starts = self._prefilter.take(_get_top_bits(hashes)).nonzero()[0]
            if len(starts):
                candidates = hashes[starts]
                indices = self.values.searchsorted(candidates)
                is_match = self.values.take(indices, mode="clip") == candidates
                is_match &= starts + length <= stops[starts]
                yield length, starts[is_match], indices[is_match]


def _get_top_bits(hashes: Array) -> Array:
    return (hashes >> np.uint64(64 - _FILTER_BITS)).view(np.intp)
