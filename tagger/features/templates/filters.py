"""Template filters.

A value filter maps a value to a value, and so processes only the distinct values of a column. A
context filter also reads the token's sentence, or the preceding tokens of its document.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.caching import cache_by_length
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.corpus import NO_DOCUMENT, Corpus
from tagger.features.templates.resources import PhraseTrie

DOCUMENT_CONTEXT_TOKENS = 2000  # tokens; saved models depend on this value
_MAX_CACHED_LENGTH = 40
_NO_TOKENS = np.zeros(0, np.intp)
_PHRASE_TAGS = "OBIES"


class FilterSpec[F](NamedTuple):
    """The definition of a filter: the kind of argument that it takes, and its function."""

    # None; an integer: "count", "cap" (optional) or "offset"; a "pattern"; a file: "table" or
    # "list"; or a resource that training generates: "frequencies" or "dictionary".
    argument_kind: str | None
    apply: F


class _CharacterMap(dict[int, str]):
    """A table for `str.translate` that computes each entry on first use."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code_point: int) -> str:
        self[code_point] = result = self._translate(chr(code_point))
        return result


def _classify_character(character: str) -> str:
    """Return the shape symbol: X, x or o for a letter, d for a number, nothing for a mark."""
    category = unicodedata.category(character)
    if category[0] == "L":
        return {"Lu": "X", "Lt": "X", "Ll": "x"}.get(category, "o")
    return {"N": "d", "M": ""}.get(category[0], character)


_SHAPE_TABLE = _CharacterMap(_classify_character)
_DIGIT_TABLE = _CharacterMap(lambda character: "0" if character.isdecimal() else character)


def _normalize_digits(values: list[str], _: None) -> list[str]:
    return [value if value.isalpha() else value.translate(_DIGIT_TABLE) for value in values]


def _compute_shapes(values: list[str], _: None) -> list[str]:
    shapes = "\n".join(values).translate(_SHAPE_TABLE).split("\n")
    if len(shapes) == len(values):  # else some value contains a newline
        return shapes
    return [value.translate(_SHAPE_TABLE) for value in values]


def _collapse_runs(value: str) -> str:
    """Replace each run of equal characters by one character."""
    return re.sub(r"(?s)(.)(?=\1)", "", value)


# Most values are shapes, of which few exist.
_collapse_runs_cached = lru_cache(4096)(_collapse_runs)


def _collapse_values(values: list[str], _: None) -> list[str]:
    return [
        _collapse_runs_cached(value) if len(value) <= _MAX_CACHED_LENGTH else _collapse_runs(value)
        for value in values
    ]


def _format_lengths(values: list[str], cap: int) -> list[str]:
    capped = str(cap)
    return [str(length) if length < cap else capped for length in map(len, values)]


def _test_pattern(values: list[str], pattern: re.Pattern[str]) -> list[str]:
    return ["true" if match else "false" for match in map(pattern.search, values)]


def _extract_matches(values: list[str], pattern: re.Pattern[str]) -> list[str]:
    return [match[0] if match else "" for match in map(pattern.search, values)]


def _lookup_classes(values: list[str], table: Mapping[str, str]) -> list[str]:
    return [table.get(value) or table.get(value.lower(), "") for value in values]


VALUE_FILTERS: dict[str, FilterSpec[Callable[[list[str], Any], list[str]]]] = {
    "lower": FilterSpec(None, lambda values, _: [value.lower() for value in values]),
    "upper": FilterSpec(None, lambda values, _: [value.upper() for value in values]),
    "prefix": FilterSpec("count", lambda values, length: [value[:length] for value in values]),
    "suffix": FilterSpec("count", lambda values, length: [value[-length:] for value in values]),
    "shape": FilterSpec(None, _compute_shapes),
    "collapse": FilterSpec(None, _collapse_values),
    "digits": FilterSpec(None, _normalize_digits),
    "length": FilterSpec("cap", _format_lengths),
    "test": FilterSpec("pattern", _test_pattern),
    "match": FilterSpec("pattern", _extract_matches),
    "lookup": FilterSpec("table", _lookup_classes),
    "frequency": FilterSpec("frequencies", lambda values, table: table.get_classes(values)),
}


@cache_by_length
def _compute_capped_positions(lengths: Array, cap: int, from_end: bool) -> Column:
    """Return each token's distance from the start or end of its sentence, at most `cap`."""
    positions = concatenate_ranges(0, lengths)
    if from_end:
        positions = lengths.repeat(lengths) - 1 - positions
    positions = np.minimum(positions, cap)
    return Column(positions, [str(position) for position in range(positions.max() + 1)])


def _count_preceding_tokens(_: Column, context: FilterContext, cap: int) -> Column:
    return _compute_capped_positions(context.corpus.lengths, cap, False)


def _count_following_tokens(_: Column, context: FilterContext, cap: int) -> Column:
    return _compute_capped_positions(context.corpus.lengths, cap, True)


def _tag_phrases(column: Column, context: FilterContext, trie: PhraseTrie) -> Column:
    """Tag each token B, I, E or S in the longest (then leftmost) phrase that covers it, or O."""
    word_id_by_value = np.array([trie.word_ids.get(value, -1) for value in column.values])
    word_ids = word_id_by_value.take(column.ids)
    sentence_stops = context.corpus.sentence_offsets[1:].repeat(context.corpus.lengths)
    starts = np.arange(len(word_ids))
    nodes = np.zeros_like(starts)
    matches = []  # (phrase length, start tokens)
    length = 0
    while len(starts):  # advance all candidate matches through the trie by one token
        nodes = trie.find_children(nodes, word_ids[starts + length])
        length += 1
        matches.append((length, starts[trie.is_entry[nodes]]))
        is_active = (nodes > 0) & (starts + length < sentence_stops[starts])
        starts, nodes = starts[is_active], nodes[is_active]
    if trie.hidden:
        starts_by_length = dict(matches)
        for length, starts, _ in trie.hidden.find_matches(column, sentence_stops):
            readable_starts = starts_by_length.get(length, _NO_TOKENS)
            starts_by_length[length] = np.concatenate([starts, readable_starts])
        matches = sorted(starts_by_length.items())
    tag_ids = np.zeros(len(word_ids), np.intp)
    for length, starts in matches:
        phrase_tags = "S" if length == 1 else "B".ljust(length - 1, "I") + "E"
        for offset, tag in enumerate(phrase_tags):
            tag_ids[starts + offset] = _PHRASE_TAGS.index(tag)
    return Column(tag_ids, list(_PHRASE_TAGS))


@cache_by_length
def _compute_window_starts(lengths: Array) -> Array:
    """Return the first token of each token's context window, for documents of those `lengths`."""
    starts = compute_offsets(lengths)[:-1].repeat(lengths)
    return np.maximum(starts, np.arange(len(starts)) - DOCUMENT_CONTEXT_TOKENS)


@cache_by_length
def _compute_padded_sentence_ids(lengths: Array) -> Array:
    """Return [1 + tokens + 1] sentence ids, with a one-token padding sentence at both ends."""
    return compute_segment_ids(np.concatenate([[1], lengths, [1]]))


class _PreviousOccurrences:
    """The previous occurrences of each token's word, compared case-insensitively.

    The search ends at the start of the document, or of the sentence outside any document, and
    after DOCUMENT_CONTEXT_TOKENS tokens.
    """

    def __init__(self, column: Column, corpus: Corpus) -> None:
        token_count = len(column.ids)
        words = Column.from_texts(map(str.lower, column.values))
        # [tokens]: whether the word occurred in lowercase; and capitalized, not sentence-initially.
        self.was_lowercase = np.zeros(token_count, bool)
        self.was_capitalized = np.zeros(token_count, bool)
        # The tokens whose word occurred capitalized at any position, and the last such occurrence.
        self.repeated_tokens = self.last_capitalized_tokens = _NO_TOKENS
        has_distinct_values = len(words.values) == len(column.values) == token_count
        if has_distinct_values and len(set(column.ids.tolist())) == token_count:
            return  # no word occurs twice

        keys = (words.ids.astype(np.int64) << 32).take(column.ids)
        keys += np.arange(token_count)
        keys.sort()  # by word, then by token index
        order = keys & 0xFFFFFFFF

        initials = [value[:1] for value in column.values]
        is_lower = bytes(map(str.islower, initials))
        is_upper = bytes(map(str.isupper, initials))
        # One row per kind of occurrence: lowercase; capitalized; capitalized and not first.
        value_masks = np.frombuffer(is_lower + is_upper + is_upper, bool).reshape(3, -1)
        is_eligible = value_masks.take(column.ids.take(order), axis=1)
        is_non_initial = _compute_capped_positions(corpus.lengths, 1, False).ids.astype(bool)
        is_eligible[2] &= is_non_initial.take(order)
        # The maximum eligible key so far, minus the word's base key, is a token index if that key
        # belongs to the same word, and negative otherwise.
        max_keys = np.full((3, token_count + 1), -1)
        np.maximum.accumulate(np.where(is_eligible, keys, -1), axis=1, out=max_keys[:, 1:])
        previous_tokens = max_keys[:, :-1] - (keys - order)
        window_starts = _compute_window_starts(corpus.compute_document_lengths())
        is_in_window = previous_tokens >= window_starts.take(order)
        self.was_lowercase[order] = is_in_window[0]
        self.was_capitalized[order] = is_in_window[2]
        repeat_indices = is_in_window[1].nonzero()[0]
        self.repeated_tokens = order[repeat_indices]
        self.last_capitalized_tokens = previous_tokens[1][repeat_indices]


class FilterContext:
    """A corpus, with a cache of the results that several context filters share."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._occurrences: dict[Column, _PreviousOccurrences] = {}

    def get_occurrences(self, column: Column) -> _PreviousOccurrences:
        """Return the previous occurrences of the words of `column`, computing them on first use."""
        if column not in self._occurrences:
            self._occurrences[column] = _PreviousOccurrences(column, self.corpus)
        return self._occurrences[column]


def _find_previous_casing(column: Column, context: FilterContext, _: None) -> Column:
    """Return whether each token's word has occurred in lowercase, capitalized, both or neither."""
    occurrences = context.get_occurrences(column)
    capitalized = occurrences.was_capitalized.astype(np.intp)
    ids = capitalized + capitalized + occurrences.was_lowercase
    return Column(ids, ["none", "lower", "capital", "both"])


def _find_previous_neighbors(column: Column, context: FilterContext, offset: int) -> Column:
    """Return the value `offset` tokens from the last capitalized occurrence of each token's word.

    The value is empty if there is no such occurrence, and `_B` outside that occurrence's sentence.
    """
    occurrences = context.get_occurrences(column)
    ids = np.zeros(len(column.ids), np.intp)
    if not len(occurrences.repeated_tokens):
        return Column(ids, [""])
    sentence_ids = _compute_padded_sentence_ids(context.corpus.lengths)
    neighbors = occurrences.last_capitalized_tokens + offset
    occurrence_sentences = sentence_ids[1:].take(occurrences.last_capitalized_tokens)
    is_in_sentence = occurrence_sentences == sentence_ids.take(neighbors + 1, mode="clip")
    neighbor_column = column.take(neighbors[is_in_sentence])
    ids[occurrences.repeated_tokens] = 1
    ids[occurrences.repeated_tokens[is_in_sentence]] = neighbor_column.ids + 2
    return Column(ids, ["", "_B", *neighbor_column.values])


CONTEXT_FILTERS: dict[str, FilterSpec[Callable[[Column, FilterContext, Any], Column]]] = {
    "position": FilterSpec("cap", _count_preceding_tokens),
    "remaining": FilterSpec("cap", _count_following_tokens),
    "list": FilterSpec("list", _tag_phrases),
    "dictionary": FilterSpec("dictionary", _tag_phrases),
    "casing": FilterSpec(None, _find_previous_casing),
    "earlier": FilterSpec("offset", _find_previous_neighbors),
}
DOCUMENT_FILTERS = ("casing", "earlier")


def take_context(corpus: Corpus, sentence: int) -> Corpus | None:
    """Return the sentences before `sentence` that document filters can read, if there are any."""
    if not sentence or corpus.documents is None:
        return None
    window_start = max(0, corpus.sentence_offsets[sentence] - DOCUMENT_CONTEXT_TOKENS)
    return corpus.take(slice(corpus.find_sentence(window_start), sentence))


def with_context[C: Corpus](corpus: C, previous_context: C | None) -> C:
    """Prepend to `corpus` the last sentences of `previous_context` that document filters read."""
    if previous_context is None or corpus.documents is None or corpus.documents[0] == NO_DOCUMENT:
        return corpus
    window_start = previous_context.token_count - DOCUMENT_CONTEXT_TOKENS
    is_in_window = previous_context.sentence_offsets[1:] > window_start
    is_same_document = previous_context.get_document_ids() == corpus.documents[0]
    excluded = np.flatnonzero(~(is_in_window & is_same_document))
    start = excluded[-1] + 1 if len(excluded) else 0
    if start == len(previous_context.lengths):
        return corpus
    return corpus.concatenate([previous_context.take(slice(start, None)), corpus])
