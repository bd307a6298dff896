"""Detection of repeated text in corpora that may differ in tokenization and sentence boundaries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

import numpy as np

from tagger.arrays import Array
from tagger.corpus.corpus import Corpus

# A shorter sentence, such as "Thank you.", may be part of an unrelated one by chance.
_MIN_CONTAINED_CHARACTERS = 15


def mark_overlapping(corpus: Corpus, other: Corpus) -> Array:
    """Return a [sentences] mask of those that equal, contain or are part of one of `other`.

    Case and whitespace are ignored.
    """
    sentences = _normalize_sentences(corpus)
    other_sentences = _normalize_sentences(other)
    overlapping_texts = set(map("".join, other_sentences))
    overlapping_texts.update(outer for outer, _ in _find_contained(sentences, other_sentences))
    overlapping_texts.update(inner for _, inner in _find_contained(other_sentences, sentences))
    return np.array(["".join(words) in overlapping_texts for words in sentences], bool)


def find_distinct_sentences(corpus: Corpus) -> Array:
    """Return the sorted index of the first sentence with each text, ignoring case and spaces."""
    index_by_text: dict[str, int] = {}
    for index, words in enumerate(_normalize_sentences(corpus)):
        index_by_text.setdefault("".join(words), index)
    return np.array(list(index_by_text.values()), np.intp)


def _normalize_sentences(corpus: Corpus) -> list[list[str]]:
    """Return the words of each sentence, case-folded and without whitespace."""
    words = corpus.columns[0]
    normalized = words.rename_values("".join(word.casefold().split()) for word in words.values)
    return corpus.split_by_sentence(normalized.to_list())


def _find_contained(
    outer_sentences: Sequence[list[str]], inner_sentences: Sequence[list[str]]
) -> Iterator[tuple[str, str]]:
    """Yield (outer text, inner text) wherever an inner sentence starts at an outer token."""
    inner_texts = set(map("".join, inner_sentences))
    lengths_by_prefix = defaultdict(set)
    for text in inner_texts:
        if len(text) >= _MIN_CONTAINED_CHARACTERS:
            lengths_by_prefix[text[:_MIN_CONTAINED_CHARACTERS]].add(len(text))
    for words in outer_sentences:
        text = "".join(words)
        for start in accumulate(map(len, words), initial=0):
            prefix = text[start : start + _MIN_CONTAINED_CHARACTERS]
            for length in lengths_by_prefix.get(prefix, ()):
                candidate = text[start : start + length]
                if candidate in inner_texts:
                    yield text, candidate
