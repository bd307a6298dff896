"""Splitting raw text into sentences and tokens by rules.

The `re` module has no Unicode categories, so the rules run on a class string: a copy of
the text in which each non-ASCII character is replaced by a placeholder for its class.
"""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.digests import DigestTable, compute_digest
lazy from tagger.tokenization.tokenized_text import merge_offsets

# The placeholders in a class string.
_UPPER = "Á"
_LOWER = "á"
_CASELESS = "Þ"
_MARK = "\x01"  # a combining mark, or another character that extends the preceding one
_JOINER = "\x02"  # the zero-width joiner
_FLAG = "\x03"  # a regional indicator; two make a flag
_IDEOGRAPH = "\x04"
_TERMINATOR = "\x05"  # non-ASCII punctuation that ends a sentence
_SYMBOL = "\x06"
_CLITIC = "\x07"  # the first character of a clitic
_CLITIC_REST = "\x08"  # its other characters
_CLASS_BY_CHARACTER = {
    **dict.fromkeys("\n\r\v\f\x85\u2028\u2029", "\n"),
    **dict.fromkeys("。！？｡।॥۔؟።။", _TERMINATOR),
    **dict.fromkeys("\u2010\u2011", "-"),
    **dict.fromkeys("🏻🏼🏽🏾🏿", _MARK),
    "\u200d": _JOINER,
    "’": "'",
    "\ufeff": "\n",  # a byte-order mark starts a file, and is not a token
}
_CLASS_BY_CATEGORY = {
    "Lu": _UPPER,
    "Lt": _UPPER,
    "Ll": _LOWER,
    "Nd": "0",
    "Cf": _MARK,
    "Ps": "(",
    "Pe": ")",
    "Pf": ")",
    "Pi": "(",
    "L": _CASELESS,
    "N": _CASELESS,
    "M": _MARK,
}

_LETTER = f"[A-Za-z{_UPPER}{_LOWER}{_CASELESS}]"
_WORD_CHARS = f"A-Za-z0-9_{_UPPER}{_LOWER}{_CASELESS}{_MARK}{_JOINER}"
_WORD = f"[{_WORD_CHARS}]"
_ABBREVIATIONS = "Mrs|Mr|Ms|Dr|Prof|Sra|Sr|Jr|St|Mt|Gen|Gov|Sen|Rep|Inc|Corp|Ltd|Co|vs|cf|Ph\\.D"
_GRAPHEME = f"(?:{_FLAG}{_FLAG}|[^ \n])(?:{_JOINER}{_SYMBOL}|[{_MARK}{_JOINER}])*"
_CLITICS = f"(?:'(?<={_WORD}')(?i:s|re|ve|ll|d|m)|[nN](?<={_LETTER}.)'[tT])(?!{_WORD})"
_SENTENCE_END = (
    f"[.!?](?<![.!?].)[.!?]*[\"')\\]]* +(?=[^ a-z{_LOWER},;:])"
    f"|{_TERMINATOR}[{_TERMINATOR})]*|\n[ \n]*"
)
JOINERS = "-'&/"  # the characters that rules may keep inside a word
MAX_EXCEPTION_PARTS = 8  # the most tokens that the rules may split an exception into
_NO_OFFSETS = np.zeros(0, np.intp)


class TokenizerRules(NamedTuple):
    """The options of the rule-based tokenizer. Format 1 models depend on the defaults."""

    unit: str = "words"  # or "whitespace", or "characters"
    joiners: str = "-'&"  # the characters that do not split a word
    clitics: bool = True  # whether 's and n't are separate tokens
    elision: bool = True  # whether the l' of l'eau is a separate token
    tags: bool = True  # whether @name and #topic are single tokens
    marks: bool = True  # for "characters": whether a combining mark joins its base character
    exceptions: frozenset[str] = frozenset()  # single tokens that the rules would otherwise split
    hidden_exceptions: frozenset[str] = frozenset()  # the digests of further exceptions

    def redact(self, public_words: Collection[str]) -> TokenizerRules:
        """Return a copy with a digest in place of each exception that is not public."""
        private_tokens = {token for token in self.exceptions if token not in public_words}
        return self._replace(
            exceptions=self.exceptions - private_tokens,
            hidden_exceptions=self.hidden_exceptions.union(map(compute_digest, private_tokens)),
        )

    def split(self, text: str, sentences: bool = True) -> tuple[Array, Array]:
        """Return the [tokens, 2] offsets of the tokens of `text`, and the sentence end offsets.

        The second array is empty unless `sentences` is true.
        """
        if self.unit == "whitespace" and not sentences:
            return find_match_offsets(r"[^\s\ufeff]+", text), _NO_OFFSETS
        class_string = text.translate(_CLASS_TABLE)
        if self.clitics and "'" in class_string:
            class_string = re.sub(_CLITICS, _mask_clitic, class_string)
        sentence_ends = _NO_OFFSETS
        if sentences or self.unit == "words":  # sentence ends depend on words, whatever the unit
            word_pattern = _build_word_pattern(self.joiners, self.elision, self.tags)
            word_offsets = find_match_offsets(word_pattern, class_string)
            word_offsets = _merge_exceptions(word_offsets, text, self)
            if sentences:
                sentence_ends = _find_sentence_ends(class_string, word_offsets)
            if self.unit == "words":
                return word_offsets, sentence_ends
        pattern = "[^ \n]+"
        if self.unit == "characters":
            pattern = _GRAPHEME if self.marks else "[^ \n]"
        return find_match_offsets(pattern, class_string), sentence_ends


@cache
def _build_word_pattern(joiners: str, elision: bool, tags: bool) -> str:
    """Build the regular expression that matches one token in a class string."""
    infixes = [*map(re.escape, joiners), "\\.(?=[a-z])", "(?<=[0-9])[.,:/](?=[0-9])"]
    alternatives = [
        f"{_WORD}+(?![^ \n])",  # the fast path: a word before whitespace
        f'(?:https?://|www\\.)[^ \n<>"{_TERMINATOR}]*[{_WORD_CHARS}/]',  # a URL
        f"{_WORD}[{_WORD_CHARS}.+-]{{0,63}}@[{_WORD_CHARS}-]+(?:\\.{_WORD}+)+",  # an email address
        f"[@#]{_WORD}+" if tags else None,
        f"(?:{_LETTER}\\.){{2,}}|(?:{_ABBREVIATIONS})\\.",
        f"[A-HJ-Z{_UPPER}]{_MARK}*\\.(?= [A-Z{_UPPER}])",  # an initial
        f"(?:[Lcdjlmnst]|[Qq]u)'(?={_LETTER})" if elision else None,
        f"{_WORD}+(?:(?:{'|'.join(infixes)}){_WORD}+)*",
        f"{_CLITIC}{_CLITIC_REST}+|\\.{{2,}}|[!?]+|-{{2,}}",
        _GRAPHEME,
    ]
    return "|".join(filter(None, alternatives))


def _mask_clitic(match: re.Match[str]) -> str:
    return _CLITIC.ljust(len(match[0]), _CLITIC_REST)


def _find_sentence_ends(class_string: str, token_offsets: Array) -> Array:
    """Return the sentence end offsets, ignoring punctuation inside a token such as `Dr.`."""
    match_starts, match_ends = find_match_offsets(_SENTENCE_END, class_string).T
    started_counts = token_offsets[:, 0].searchsorted(match_starts)
    ended_counts = token_offsets[:, 1].searchsorted(match_starts, "right")
    return match_ends[started_counts <= ended_counts]


@lru_cache(16)
def _build_digest_table(digests: frozenset[str]) -> DigestTable[None]:
    return DigestTable(dict.fromkeys(digests))


def _merge_exceptions(offsets: Array, text: str, rules: TokenizerRules) -> Array:
    """Merge adjacent tokens that form an exception, preferring the leftmost, then the longest."""
    if not (rules.exceptions or rules.hidden_exceptions):
        return offsets
    starts, ends = offsets.T
    is_adjacent_to_next = np.zeros(len(starts), bool)
    is_adjacent_to_next[:-1] = ends[:-1] == starts[1:]
    first_indices = is_adjacent_to_next.nonzero()[0]
    last_by_first: dict[int, int] = {}  # the token indices of the longest match at each start
    for distance in range(1, MAX_EXCEPTION_PARTS):
        if not len(first_indices):
            break
        last_indices = first_indices + distance
        slices = map(slice, starts[first_indices].tolist(), ends[last_indices].tolist())
        candidates = list(map(text.__getitem__, slices))
        exceptions: Collection[str] = rules.exceptions
        if rules.hidden_exceptions:
            hidden_matches = _build_digest_table(rules.hidden_exceptions).find(candidates)
            exceptions = rules.exceptions.intersection(candidates).union(hidden_matches)
        is_match = np.fromiter(map(exceptions.__contains__, candidates), bool, len(candidates))
        last_by_first.update(
            zip(first_indices[is_match].tolist(), last_indices[is_match].tolist(), strict=True)
        )
        first_indices = first_indices[is_adjacent_to_next[last_indices]]
    if not last_by_first:
        return offsets
    is_token_start = np.ones(len(starts), bool)
    last_merged = -1
    for first, last in sorted(last_by_first.items()):
        if first > last_merged:
            is_token_start[first + 1 : last + 1] = False
            last_merged = last
    return merge_offsets(offsets, is_token_start)


class _ClassTable(dict[int, str]):
    """A `str.translate` table from code points to placeholders, filled on demand."""

    def __missing__(self, code_point: int) -> str:
        self[code_point] = _get_placeholder(chr(code_point))
        return self[code_point]


_CLASS_TABLE = _ClassTable()


def _get_placeholder(char: str) -> str:
    """Return the character that represents `char` in a class string."""
    if char in _CLASS_BY_CHARACTER:
        return _CLASS_BY_CHARACTER[char]
    if char.isspace():
        return " "
    if char.isascii():
        return char if char.isprintable() else _SYMBOL
    name = unicodedata.name(char, "")
    category = unicodedata.category(char)
    if name.startswith("REGIONAL INDICATOR"):
        return _FLAG
    if category[0] == "L" and name.startswith(("CJK", "HIRAGANA", "KATAKANA")):
        return _IDEOGRAPH
    return _CLASS_BY_CATEGORY.get(category) or _CLASS_BY_CATEGORY.get(category[0], _SYMBOL)


def find_match_offsets(pattern: str, text: str) -> Array:
    """Return the [matches, 2] offsets of `pattern`, which has no capturing group, in `text`."""
    substrings = re.split(f"({pattern})", text)  # faster than creating match objects
    lengths = np.fromiter(map(len, substrings), np.intp, len(substrings))
    return lengths.cumsum()[:-1].reshape(-1, 2)
