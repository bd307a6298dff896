"""Splitting words into subwords, and sentences into overlapping windows of subwords."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column

_CONTEXT_FRACTION = 1 / 8  # of a window, on each side
# Tokens that follow no space in the text that encoders are pretrained on: closing punctuation,
# English clitics, and Chinese and Japanese. Saved models depend on it.
_UNSPACED_TOKEN = re.compile(
    r"[.,;:!?)\]}%]+|n['’]t|['’](s|re|ve|ll|d|m)|[\u3001-\u30ff\u3400-\u9fff\uff01-\uff9f].*"
)
_SPACE_SUBWORD = "▁"  # SentencePiece starts every text with it


class Subwords(NamedTuple):
    """The subwords of a sequence of tokens. Every token has at least one."""

    ids: Array  # [subwords]: indices in the encoder's vocabulary
    counts: Array  # [tokens]


class Window(NamedTuple):
    """A range of subwords that is encoded together. Only the states of its core are used.

    The cores of a sentence's windows partition its subwords.
    """

    start: int
    stop: int
    core_start: int
    core_stop: int

    @property
    def length(self) -> int:
        """The number of subwords, including the context around the core."""
        return self.stop - self.start


class SubwordSplitter:
    """Splits each word by itself, so that a subword never belongs to two tokens."""

    def __init__(self, tokenizer: Any) -> None:
        """`tokenizer` is a `transformers` tokenizer with a `tokenizers` backend."""
        self._backend = tokenizer.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._backend.encode_special_tokens = True  # a user's "[SEP]" or "<s>" is ordinary text
        self._unknown_id = tokenizer.unk_token_id or 0
        example = self._backend.encode("a")
        is_text = np.logical_not(example.special_tokens_mask)
        self.prefix_ids: list[int] = example.ids[: is_text.argmax()]
        self.suffix_ids: list[int] = example.ids[len(is_text) - is_text[::-1].argmax() :]

    def split_words(self, words: Column) -> Subwords:
        """Return the subwords of the tokens of `words`."""
        pieces = [self._split_word(word) for word in words.values]
        piece_counts = np.array(list(map(len, pieces)))
        counts = piece_counts[words.ids]
        indices = concatenate_ranges(compute_offsets(piece_counts)[words.ids], counts)
        return Subwords(np.concatenate(pieces)[indices], counts)

    def _split_word(self, word: str) -> list[int]:
        text = word.encode(errors="replace").decode()  # the backend rejects lone surrogates
        is_spaced = not _UNSPACED_TOKEN.fullmatch(text)
        encoding = self._backend.encode(f" {text}" if is_spaced else text, add_special_tokens=False)
        ids = encoding.ids
        if not is_spaced and encoding.tokens[:1] == [_SPACE_SUBWORD]:
            ids = ids[1:]
        return ids or [self._unknown_id]


def plan_windows(subword_offsets: Sequence[int], max_length: int) -> Iterator[Window]:
    """Cover each sentence, given its [sentences + 1] offsets, with windows up to `max_length`.

    The windows of a long sentence all have `max_length`, so that they can share a batch.
    """
    context = int(max_length * _CONTEXT_FRACTION)
    for first, end in zip(subword_offsets, subword_offsets[1:], strict=False):
        core_start = first
        while core_start < end:
            start = max(first, min(core_start - context, end - max_length))
            stop = min(end, start + max_length)
            core_stop = stop if stop == end else stop - context
            yield Window(start, stop, core_start, core_stop)
            core_start = core_stop


def group_windows(windows: Sequence[Window], batch_subwords: int) -> list[list[Window]]:
    """Group windows of equal length into batches of about `batch_subwords`, longest first.

    Without padding, the states of a window do not depend on the others in its batch.
    """
    batches: list[list[Window]] = []
    for window in sorted(windows, key=lambda window: -window.length):
        has_same_length = bool(batches) and batches[-1][0].length == window.length
        if has_same_length and len(batches[-1]) * window.length < batch_subwords:
            batches[-1].append(window)
        else:
            batches.append([window])
    return batches
