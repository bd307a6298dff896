"""Scoring of tokens, sentences, words and labels that a system produced from raw text.

The method is that of the CoNLL 2018 shared task on Universal Dependencies. Without whitespace,
the gold and system texts are equal, so a token is a character range of that text. Words with equal
ranges are aligned. Overlapping multiword tokens are aligned by the longest common subsequence of
their words' forms.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.evaluation.fields import compare_fields
from tagger.evaluation.match_counts import MatchCounts
from tagger.labels.spans import Spans
from tagger.tokenization.tokenized_text import Tokenization, to_code_points

_BYTE_ORDER_MARK = 0xFEFF


class TextAnalysis(NamedTuple):
    """Holds the gold or the system's tokenization of a text, with its labels and spans."""

    tokenization: Tokenization
    columns: Mapping[str, Column] = frozendict()  # the labels of each layer, and their fields
    spans: Mapping[str, Spans] = frozendict()


class _CharacterRanges:
    """Locates tokens and words in the text without its whitespace."""

    def __init__(self, tokenization: Tokenization) -> None:
        codes = to_code_points(tokenization.text)
        whitespace_codes = [
            code
            for code in np.bincount(codes).nonzero()[0]
            if chr(code).isspace() or code == _BYTE_ORDER_MARK
        ]
        is_non_whitespace = ~np.isin(codes, whitespace_codes)
        self.codes = codes[is_non_whitespace]
        starts_token = np.ones(len(tokenization.offsets), bool)
        if tokenization.is_continuation is not None:
            starts_token = ~tokenization.is_continuation
        ends_token = np.concatenate([starts_token[1:], [True]])
        self.is_in_multiword = ~(starts_token & ends_token)  # [words]
        stripped_offsets = compute_offsets(is_non_whitespace)
        self.token_ranges = stripped_offsets.take(tokenization.get_token_offsets())  # [tokens, 2]
        # [words, 2]: each word has the range of its token.
        self.word_ranges = self.token_ranges.take(starts_token.cumsum() - 1, axis=0)
        sentence_offsets = compute_offsets(tokenization.lengths)
        self.sentence_keys = self.encode_word_spans(sentence_offsets[:-1], sentence_offsets[1:])
        words = tokenization.words
        self.forms = words.rename_values(map(str.lower, words.values)).to_list()

    def encode_ranges(self, starts: Array, ends: Array) -> Array:
        """Encode each character range as one integer."""
        return starts * (len(self.codes) + 1) + ends

    def encode_word_spans(self, starts: Array, stops: Array) -> Array:
        """Encode the character range of each run of words `starts[i]:stops[i]`."""
        return self.encode_ranges(self.word_ranges[starts, 0], self.word_ranges[stops - 1, 1])


def score_alignment(gold: TextAnalysis, system: TextAnalysis) -> dict[str, MatchCounts]:
    """Count matching tokens, sentences and words; also labels and spans if both sides have them."""
    gold_ranges = _CharacterRanges(gold.tokenization)
    system_ranges = _CharacterRanges(system.tokenization)
    _validate_same_text(gold_ranges.codes, system_ranges.codes)
    word_pairs = _align_words(gold_ranges, system_ranges)
    gold_count = len(gold_ranges.word_ranges)
    system_count = len(system_ranges.word_ranges)
    scores = {
        "tokens": _count_matches(
            gold_ranges.encode_ranges(*gold_ranges.token_ranges.T).tolist(),
            system_ranges.encode_ranges(*system_ranges.token_ranges.T).tolist(),
        ),
        "sentences": _count_matches(
            gold_ranges.sentence_keys.tolist(), system_ranges.sentence_keys.tolist()
        ),
        "words": MatchCounts(gold_count, system_count, len(word_pairs)),
    }
    masks = compare_fields(
        {name: column.take(word_pairs[:, 0]) for name, column in gold.columns.items()},
        {name: column.take(word_pairs[:, 1]) for name, column in system.columns.items()},
    )
    for name, is_correct in masks.items():
        key = f"{name} (labels)" if name in scores else name
        scores[key] = MatchCounts(gold_count, system_count, int(is_correct.sum()))
    for name, spans in gold.spans.items():
        if name in system.spans:
            scores[name] = _count_matches(
                _encode_spans(gold_ranges, spans), _encode_spans(system_ranges, system.spans[name])
            )
    return scores


def _validate_same_text(gold_codes: Array, system_codes: Array) -> None:
    if np.array_equal(gold_codes, system_codes):
        return
    common_length = min(len(gold_codes), len(system_codes))
    differs = gold_codes[:common_length] != system_codes[:common_length]
    offset = int(np.concatenate([differs, [True]]).argmax())
    context = slice(max(0, offset - 10), offset + 20)
    gold_text = "".join(map(chr, gold_codes[context]))
    system_text = "".join(map(chr, system_codes[context]))
    raise TaggerError(
        f"the texts differ: the gold one has {gold_text!r}, and the other {system_text!r}"
    )


def _count_matches(gold: list[Any], predicted: list[Any]) -> MatchCounts:
    gold_items, predicted_items = set(gold), set(predicted)
    return MatchCounts(len(gold_items), len(predicted_items), len(gold_items & predicted_items))


def _encode_spans(ranges: _CharacterRanges, spans: Spans) -> list[tuple[int, str]]:
    """Return the encoded character range and the type of each span."""
    keys = ranges.encode_word_spans(spans.starts, spans.stops).tolist()
    return list(zip(keys, Column(spans.type_ids, spans.types).to_list(), strict=True))


def _align_words(gold: _CharacterRanges, system: _CharacterRanges) -> Array:
    """Return [pairs, 2]: the gold index and the system index of each aligned word."""
    gold_indices = (~gold.is_in_multiword).nonzero()[0]
    system_indices = (~system.is_in_multiword).nonzero()[0]
    _, gold_matches, system_matches = np.intersect1d(
        gold.encode_ranges(*gold.word_ranges[gold_indices].T),
        system.encode_ranges(*system.word_ranges[system_indices].T),
        return_indices=True,
    )
    single_pairs = np.stack([gold_indices[gold_matches], system_indices[system_matches]], axis=1)
    multiword_pairs = np.array(_align_multiwords(gold, system), np.intp).reshape(-1, 2)
    return np.concatenate([single_pairs, multiword_pairs])


def _align_multiwords(gold: _CharacterRanges, system: _CharacterRanges) -> list[tuple[int, int]]:
    """Align the words inside each maximal region of overlapping multiword tokens."""
    ranges = np.concatenate([side.word_ranges[side.is_in_multiword] for side in (gold, system)])
    if not len(ranges):
        return []
    starts, ends = ranges[ranges[:, 0].argsort()].T
    ends = np.maximum.accumulate(ends)
    starts_region = np.concatenate([[True], starts[1:] >= ends[:-1]])
    region_starts = starts[starts_region]
    region_ends = ends[np.roll(starts_region, -1)]

    def find_word_slices(side: _CharacterRanges) -> list[slice]:
        word_starts = side.word_ranges[:, 0].searchsorted(region_starts)
        word_stops = side.word_ranges[:, 1].searchsorted(region_ends, "right")
        return list(map(slice, word_starts.tolist(), word_stops.tolist()))

    pairs = []
    regions = zip(find_word_slices(gold), find_word_slices(system), strict=True)
    for gold_slice, system_slice in regions:
        common = _find_common_subsequence(gold.forms[gold_slice], system.forms[system_slice])
        pairs += [(gold_slice.start + i, system_slice.start + j) for i, j in common]
    return pairs


def _find_common_subsequence(first: list[str], second: list[str]) -> list[tuple[int, int]]:
    """Return the index pairs of a longest common subsequence of `first` and `second`."""
    # lengths[i][j] is the length of such a subsequence of first[i:] and second[j:].
    lengths = [[0] * (len(second) + 1) for _ in range(len(first) + 1)]
    for i in reversed(range(len(first))):
        for j in reversed(range(len(second))):
            if first[i] == second[j]:
                lengths[i][j] = lengths[i + 1][j + 1] + 1
            else:
                lengths[i][j] = max(lengths[i + 1][j], lengths[i][j + 1])
    pairs = []
    i = j = 0
    while i < len(first) and j < len(second):
        if first[i] == second[j]:
            pairs.append((i, j))
            i += 1
            j += 1
        elif lengths[i][j] == lengths[i + 1][j]:
            i += 1
        else:
            j += 1
    return pairs
