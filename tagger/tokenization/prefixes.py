"""Prefixes that are written as part of a word, but that training spans exclude, as Hebrew's `ב`.

They are split off every word, and the tagger decides whether a span starts before or after one.
"""

from collections import defaultdict
from itertools import chain
from typing import NamedTuple
from unicodedata import category

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
lazy from tagger.tokenization.tokenized_text import extract_words, slice_text, split_tokens

_MAX_PREFIX_LENGTH = 6  # characters
_MIN_STEM_LENGTH = 2  # characters
MAX_PREFIX_DEPTH = 4
_MIN_STEM_COUNT = 2  # a prefix must precede this many distinct stems, in as many distinct texts
_MIN_SPAN_COUNT = 5  # all prefixes together must align this many spans,
_MIN_SPAN_FRACTION = 0.01  # and this fraction of the spans; fewer are annotation errors


class SpanPrefixes(NamedTuple):
    """The prefixes to split off tokens."""

    strings: frozenset[str] = frozenset()
    depth: int = 0  # the most prefixes that one word has in a row

    def split(self, text: str, offsets: Array) -> Array:
        """Split the tokens at the [tokens, 2] `offsets` after each of their prefixes."""
        if not self.strings:
            return offsets
        words = extract_words(text, offsets)
        prefix_ends = list(map(self.find_ends, words.values))
        counts = np.fromiter(map(len, prefix_ends), np.intp, len(prefix_ends))
        flat_ends = np.fromiter(chain.from_iterable(prefix_ends), np.intp)
        token_counts = counts.take(words.ids)
        indices = concatenate_ranges(compute_offsets(counts).take(words.ids), token_counts)
        return split_tokens(offsets, offsets[:, 0].repeat(token_counts) + flat_ends.take(indices))

    def find_ends(self, word: str) -> dict[int, int]:
        """Map each offset in `word` at which a sequence of prefixes ends to its shortest length."""
        depth_by_end: dict[int, int] = {}
        starts = {0}
        max_end = len(word) - _MIN_STEM_LENGTH
        for depth in range(1, self.depth + 1):
            starts = {
                end
                for start in starts
                for end in range(start + 1, min(start + _MAX_PREFIX_LENGTH, max_end) + 1)
                if word[start:end] in self.strings and category(word[end])[0] != "M"
            }
            depth_by_end = dict.fromkeys(starts, depth) | depth_by_end
        return depth_by_end


def fit_prefixes(
    text: str, text_offsets: Array, token_offsets: Array, span_starts: Array
) -> SpanPrefixes:
    """Return the prefixes that regularly separate the start of a token from that of a span."""
    token_ids = token_offsets[:, 0].searchsorted(span_starts, "right") - 1
    token_starts, token_ends = token_offsets[token_ids].T
    prefix_lengths = span_starts - token_starts
    is_candidate = (prefix_lengths > 0) & (prefix_lengths <= _MAX_PREFIX_LENGTH)
    is_candidate &= token_ends - span_starts >= _MIN_STEM_LENGTH
    text_ids = text_offsets.searchsorted(span_starts, "right") - 1
    candidates = np.stack([token_starts, span_starts, token_ends, text_ids], axis=1)[is_candidate]
    texts = slice_text(text, np.stack([text_offsets[:-1], text_offsets[1:]], axis=1))
    occurrences = defaultdict(list)  # prefix -> (stem, text)
    for token_start, span_start, token_end, text_id in candidates.tolist():
        record_text = texts[text_id]
        occurrences[text[token_start:span_start]].append((text[span_start:token_end], record_text))

    prefixes = set()
    span_count = 0
    for prefix, pairs in occurrences.items():
        stems, record_texts = zip(*pairs, strict=True)
        if min(len(set(stems)), len(set(record_texts))) >= _MIN_STEM_COUNT:
            prefixes.add(prefix)
            span_count += len(pairs)
    if span_count < max(_MIN_SPAN_COUNT, _MIN_SPAN_FRACTION * len(span_starts)):
        return SpanPrefixes()
    deepest = SpanPrefixes(frozenset(prefixes), MAX_PREFIX_DEPTH)
    depths = (
        deepest.find_ends(prefix + stem).get(len(prefix), 1)
        for prefix, pairs in occurrences.items()
        for stem, _ in pairs
    )
    return deepest._replace(depth=max(depths))
