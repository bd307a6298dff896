"""The result of tokenization, and operations on token offsets.

A batch of texts is tokenized as one string, with a line feed after each text. Offsets count code
points in that string.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus

_MIN_VECTORIZED_TOKENS = 500  # below this count, slicing the tokens one by one is faster


class Tokenization(NamedTuple):
    """A batch of joined texts, with the boundaries of its words and sentences."""

    text: str
    text_offsets: Array  # [texts + 1]: where each text starts
    offsets: Array  # [words, 2]
    lengths: Array  # [sentences]; none is empty, and none crosses a text boundary
    words: Column  # substrings of `text`, unless they come from a multiword token
    # [words]: whether the word continues the previous word's token; None if no word does.
    is_continuation: Array | None = None

    @property
    def text_ids(self) -> Array:
        """[sentences]: the index of the text that contains each sentence."""
        sentence_starts = self.offsets[compute_offsets(self.lengths)[:-1], 0]
        return self.text_offsets.searchsorted(sentence_starts, "right") - 1

    @property
    def local_offsets(self) -> Array:
        """[words, 2]: the offsets relative to the start of each word's text."""
        return self.offsets - self.text_offsets.take(self.text_ids).repeat(self.lengths)[:, None]

    def to_corpus(self, as_documents: bool = False) -> Corpus:
        """Return the words, in NFC, as a corpus. With `as_documents`, each text is a document."""
        documents = self.text_ids if as_documents else None
        return Corpus((self.words.normalize_nfc(),), self.lengths, documents)

    def get_token_offsets(self) -> Array:
        """Return the [tokens, 2] offsets, in which a multiword token has one row."""
        if self.is_continuation is None:
            return self.offsets
        return merge_offsets(self.offsets, ~self.is_continuation)


def join_texts(texts: Sequence[str]) -> tuple[str, Array]:
    """Join `texts`, each followed by a line feed. Also returns their [texts + 1] start offsets."""
    return "\n".join([*texts, ""]), compute_offsets(np.fromiter(map(len, texts), np.intp) + 1)


def merge_offsets(offsets: Array, is_start: Array) -> Array:
    """Merge each row of `offsets` whose `is_start` is false into the preceding row."""
    first_indices = is_start.nonzero()[0]
    merged_offsets = offsets.take(first_indices, axis=0)
    merged_offsets[:-1, 1] = offsets[first_indices[1:] - 1, 1]
    merged_offsets[-1:, 1] = offsets[-1:, 1]
    return merged_offsets


def split_tokens(offsets: Array, split_offsets: Array) -> Array:
    """Split the [tokens, 2] `offsets` at the unique `split_offsets`, each inside a token."""
    # Each is both a new start and a new end; the two columns sort separately.
    return np.sort(np.concatenate([offsets, split_offsets[:, None].repeat(2, 1)]), axis=0)


def compute_sentence_lengths(token_starts: Array, break_offsets: Array) -> Array:
    """Return the token count of each non-empty sentence between the sorted `break_offsets`."""
    break_indices = token_starts.searchsorted(break_offsets)
    sentence_offsets = np.concatenate([[0], break_indices, [len(token_starts)]])
    lengths = sentence_offsets[1:] - sentence_offsets[:-1]
    return lengths[lengths > 0]


def to_code_points(text: str) -> Array:
    """Return the code points of `text` as a read-only uint32 array."""
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def slice_text(text: str, offsets: Array) -> list[str]:
    """Return the substring of `text` for each `(start, end)` row of `offsets`."""
    return list(map(text.__getitem__, map(slice, *offsets.T.tolist())))


def extract_words(text: str, offsets: Array) -> Column:
    """Return the substrings of `text` at the [words, 2] `offsets`, as a column."""
    if len(offsets) < _MIN_VECTORIZED_TOKENS:
        return Column.from_texts(slice_text(text, offsets))
    return Column(*_slice_utf8(text, offsets).intern())


def _slice_utf8(text: str, offsets: Array) -> StringArray:
    """Return the substrings at the code point `offsets`, as ranges of one UTF-8 buffer."""
    buffer = np.frombuffer((text + "\n").encode(), np.uint8)
    if not text.isascii():  # a character starts at each byte that is not 10xxxxxx
        offsets = (buffer.view(np.int8) >= -64).nonzero()[0].take(offsets)
    return StringArray(buffer, offsets[:, 0], offsets[:, 1] - offsets[:, 0])
