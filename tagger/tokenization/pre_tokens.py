"""Pre-tokens: the input units of the learned tokenizer, whose tagger joins them into tokens.

A pre-token is a run of letters, a run of digits, or any other single character. In scripts that
are written without spaces, each letter is a pre-token. A combining mark belongs to the preceding
character. Saved models depend on these definitions.
"""

import unicodedata
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.tokenization.rules import TokenizerRules
from tagger.tokenization.tokenized_text import (
    compute_sentence_lengths,
    extract_words,
    join_texts,
    to_code_points,
)


class _CharClass(IntEnum):
    """The class of a character. Those above `SPACE` are not whitespace.

    Array expressions use `.value`, since numpy would promote uint8 to int64 for a member.
    """

    UNCLASSIFIED = 0
    LINE_BREAK = 1
    SPACE = 2
    COMBINING_MARK = 3
    LOWERCASE = 4
    UPPERCASE = 5
    DIGIT = 6
    REGIONAL_INDICATOR = 7
    UNSPACED_LETTER = 8
    SYMBOL = 9


# By class: adjacent characters with the same nonzero run id belong to one pre-token.
_RUN_IDS = np.zeros(len(_CharClass), np.uint8)
_RUN_IDS[[_CharClass.LOWERCASE, _CharClass.UPPERCASE]] = 1
_RUN_IDS[_CharClass.DIGIT] = 2
_RUN_IDS[_CharClass.REGIONAL_INDICATOR] = 3
_UNSPACED_SCRIPTS = (
    *("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "IDEOGRAPHIC", "YI ", "THAI", "LAO", "KHMER"),
    *("MYANMAR", "TIBETAN", "TAI ", "JAVANESE", "BALINESE"),
)
_ZERO_WIDTH_JOINER = 0x200D
_WINDOW_LENGTH = 150  # pre-tokens
_WINDOW_OVERLAP = 8  # pre-tokens on each side
_CLASS_CACHE = np.zeros(0x110000, np.uint8)  # by code point; filled on demand

# The second column is a pre-token's shape: the name of its first character's class, between
# flags for whitespace (_) or none (+) on each side.
_ALL_UPPERCASE = _CharClass.SPACE.value  # a free class id: no pre-token starts with whitespace
_SHAPE_NAMES = {
    _CharClass.LOWERCASE: "x",
    _CharClass.UPPERCASE: "Xx",
    _CharClass.DIGIT: "d",
    _CharClass.UNSPACED_LETTER: "o",
    _ALL_UPPERCASE: "X",
}
_SHAPES = [
    f"{left}{_SHAPE_NAMES.get(char_class, 'p')}{right}"
    for char_class in _CharClass
    for left in "+_"
    for right in "+_"
]

# A pre-token is the first (B), a middle (M), the last (E) or the only one (S) of its token, or
# the first of its sentence (!).
PRE_TOKEN_LABELS = ["B", "M", "E", "S", "!"]


class PreTokens(NamedTuple):
    """The pre-tokens of a text, and the corpus that the tokenizer's tagger reads."""

    offsets: Array  # [pre-tokens, 2]
    follows_space: Array  # [pre-tokens]
    corpus: Corpus  # each line of text is a sequence; the columns are the text and the shape

    @property
    def unspaced_fraction(self) -> float:
        """The fraction of pre-tokens that are letters of a script without spaces."""
        shape_counts = self.corpus.columns[1].count_values()
        unspaced_count = sum(count for shape, count in shape_counts.items() if "o" in shape)
        return unspaced_count / len(self.offsets)


def split_pre_tokens(text: str) -> PreTokens:
    """Split `text` into pre-tokens."""
    code_points = to_code_points(text)
    line_break = _CharClass.LINE_BREAK.value
    space = _CharClass.SPACE.value
    uppercase = _CharClass.UPPERCASE.value
    # Padded at both ends, so that character i has the class `classes[i + 1]`.
    classes = np.concatenate(
        [[line_break], _classify_code_points(code_points), [line_break]],
        dtype=np.uint8,
        casting="unsafe",
    )
    is_attached = classes == _CharClass.COMBINING_MARK.value
    has_marks = is_attached.any()
    if has_marks:
        is_attached[1:] &= classes[:-1] > space  # a mark after whitespace is its own pre-token
        is_symbol = classes[2:] == _CharClass.SYMBOL.value
        is_attached[2:] |= (code_points == _ZERO_WIDTH_JOINER) & is_symbol  # emoji sequences
        base_indices = np.maximum.accumulate(np.arange(len(classes)) * ~is_attached)
        classes = classes.take(base_indices)

    run_ids = _RUN_IDS.take(classes)
    is_non_space = classes > space
    is_continuation = (run_ids[1:] == run_ids[:-1]) & (run_ids[1:] > 0)
    if has_marks:
        is_continuation |= is_attached[1:]
    starts = (is_non_space[1:] & ~is_continuation).nonzero()[0]
    ends = (is_non_space[:-1] & ~is_continuation).nonzero()[0]
    offsets = np.stack([starts, ends], axis=1)

    follows_space = ~is_non_space.take(starts)
    precedes_space = ~is_non_space.take(ends + 1)
    shape_classes = classes.take(starts + 1)
    shape_classes[(shape_classes == uppercase) & (classes.take(ends) == uppercase)] = _ALL_UPPERCASE
    shape_ids = 4 * shape_classes + 2 * follows_space + precedes_space
    shapes = Column(shape_ids, _SHAPES).rename_values(_SHAPES)  # merges the duplicate values
    lengths = compute_sentence_lengths(starts, (classes == line_break).nonzero()[0])
    corpus = Corpus((extract_words(text, offsets), shapes), lengths)
    return PreTokens(offsets, follows_space, corpus)


def add_rule_boundary_feature(pre_tokens: PreTokens, text: str) -> PreTokens:
    """Add a third column: whether the default rules start a token at each pre-token.

    The rules run once on each unique whitespace-delimited chunk that has several pre-tokens.
    """
    offsets = pre_tokens.offsets
    first_indices = pre_tokens.follows_space.nonzero()[0]
    chunk_sizes = np.diff(first_indices, append=len(offsets))
    first_indices = first_indices[chunk_sizes > 1]
    chunk_sizes = chunk_sizes[chunk_sizes > 1]
    chunk_starts = offsets[first_indices, 0]
    chunk_ends = offsets[first_indices + chunk_sizes - 1, 1]
    chunks = extract_words(text, np.stack([chunk_starts, chunk_ends], axis=1))

    joined_text, joined_offsets = join_texts(chunks.values)
    token_offsets, _ = TokenizerRules().split(joined_text, sentences=False)
    is_token_start = np.zeros(len(joined_text) + 1, np.intp)
    is_token_start[token_offsets[:, 0]] = 1

    member_indices = concatenate_ranges(first_indices, chunk_sizes)
    shifts = (joined_offsets[chunks.ids] - chunk_starts).repeat(chunk_sizes)
    feature_ids = np.ones(len(offsets), np.intp)
    feature_ids[member_indices] = is_token_start[offsets[member_indices, 0] + shifts]
    columns = (*pre_tokens.corpus.columns, Column(feature_ids, ["0", "1"]))
    return pre_tokens._replace(corpus=Corpus(columns, pre_tokens.corpus.lengths))


def _classify_code_points(code_points: Array) -> Array:
    classes = _CLASS_CACHE.take(code_points)
    if classes.all():
        return classes
    unclassified = code_points[classes == _CharClass.UNCLASSIFIED.value]
    for code_point in np.bincount(unclassified).nonzero()[0].tolist():
        _CLASS_CACHE[code_point] = _classify_character(chr(code_point))
    return _CLASS_CACHE.take(code_points)


def _classify_character(char: str) -> _CharClass:
    if char in "\n\r\v\f\x85\u2028\u2029\ufeff":
        return _CharClass.LINE_BREAK
    if char.isspace():
        return _CharClass.SPACE
    name = unicodedata.name(char, "")
    category = unicodedata.category(char)
    if category[0] == "M" or ord(char) == _ZERO_WIDTH_JOINER or name.startswith("EMOJI MODIFIER"):
        return _CharClass.COMBINING_MARK
    if name.startswith("REGIONAL INDICATOR"):
        return _CharClass.REGIONAL_INDICATOR
    if category[0] != "L":
        return _CharClass.DIGIT if category == "Nd" else _CharClass.SYMBOL
    if name.startswith(_UNSPACED_SCRIPTS):
        return _CharClass.UNSPACED_LETTER
    return _CharClass.UPPERCASE if char.isupper() else _CharClass.LOWERCASE


def encode_boundaries(pre_tokens: PreTokens, token_offsets: Array, lengths: Array) -> Column:
    """Label `pre_tokens` with the boundaries of `token_offsets` and of the sentence `lengths`.

    A boundary inside a pre-token cannot be encoded, and is dropped.
    """
    starts = pre_tokens.offsets[:, 0]
    is_token_start = np.isin(starts, token_offsets[:, 0])
    is_token_end = np.concatenate([is_token_start[1:], [True]])
    is_sentence_start = np.isin(starts, token_offsets[compute_offsets(lengths)[:-1], 0])
    conditions = [is_sentence_start, is_token_start & is_token_end, is_token_start, is_token_end]
    label_ids = [PRE_TOKEN_LABELS.index(label) for label in "!SBE"]
    ids = np.select(conditions, label_ids, default=PRE_TOKEN_LABELS.index("M"))
    return Column(ids, PRE_TOKEN_LABELS).take(slice(None))  # drops the unused labels


def decode_boundaries(pre_tokens: PreTokens, labels: Column) -> tuple[Array, Array]:
    """Return two masks over `pre_tokens`: the starts of tokens, and the starts of sentences."""
    is_token_start = np.array([label in "BS" for label in labels.values]).take(labels.ids)
    is_sentence_start = np.array([label == "!" for label in labels.values]).take(labels.ids)
    is_sentence_start[pre_tokens.corpus.sentence_offsets[:-1]] = True
    return is_token_start | is_sentence_start, is_sentence_start


def split_into_windows(corpus: Corpus) -> tuple[Corpus, Array | slice]:
    """Split long sequences into overlapping windows, since decoding takes one step a position.

    Also returns, for each pre-token of `corpus`, the index of the copy whose label is used.
    """
    if corpus.lengths.max() <= _WINDOW_LENGTH + _WINDOW_OVERLAP:
        return corpus, slice(None)
    window_counts = np.maximum(1, -((_WINDOW_OVERLAP - corpus.lengths) // _WINDOW_LENGTH))
    sequence_starts = corpus.sentence_offsets[:-1].repeat(window_counts)
    sequence_stops = corpus.sentence_offsets[1:].repeat(window_counts)
    starts = sequence_starts + _WINDOW_LENGTH * concatenate_ranges(0, window_counts)
    stops = np.concatenate([starts[1:], [corpus.token_count]])
    padded_starts = np.maximum(starts - _WINDOW_OVERLAP, sequence_starts)
    padded_lengths = np.minimum(stops + _WINDOW_OVERLAP, sequence_stops) - padded_starts
    source_indices = concatenate_ranges(padded_starts, padded_lengths)
    columns = [Column(column.ids.take(source_indices), column.values) for column in corpus.columns]
    windows = Corpus(tuple(columns), padded_lengths)
    unpadded_starts = windows.sentence_offsets[:-1] + starts - padded_starts
    return windows, concatenate_ranges(unpadded_starts, stops - starts)
