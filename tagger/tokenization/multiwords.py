"""Multiword tokens, which expand to several words: `don't` to `do n't`, `zum` to `zu dem`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.digests import DigestTable, compute_digest, decrypt_text, encrypt_text
lazy from tagger.tokenization.tokenized_text import Tokenization
lazy from tagger.tokenization.word_scripts import ScriptTagger

_MIN_STEM_COUNT = 3  # a suffix becomes a rule only if it is split off this many distinct tokens
_compute_suffix_digest = lru_cache(4096)(compute_digest)  # many tokens share their suffixes

type _Word = tuple[str, int, int]  # the form, and its start and end offsets in the token
# `NamedTuple` evaluates annotations, but not the value of an alias, so the import stays lazy.
type _LearnedSplitter = ScriptTagger | None


class MultiwordSplitter(NamedTuple):
    """Splits tokens by a lookup table, and by suffix rules or a CRF.

    The keys of the tables come from `normalize_token`.
    """

    table: Mapping[str, Sequence[str]] = {}  # token -> words; a single word overrides the suffixes
    suffixes: tuple[str, ...] = ()  # the suffixes to split off other tokens, longest first
    hidden_table: DigestTable[str] = DigestTable()  # token digest -> words encrypted with the token
    hidden_suffixes: Mapping[str, int] = {}  # suffix digest -> suffix length
    learned: _LearnedSplitter = None  # if set, it selects a script or the table for each token

    @classmethod
    def fit(cls, counts: Mapping[tuple[str, tuple[str, ...]], int]) -> MultiwordSplitter:
        """Fit a table and suffix rules to the counts of `(token, words)` pairs.

        The strings must be results of `normalize_token`.
        """
        # In ascending order of count, so that a token's most frequent expansion is stored last.
        expansions = dict(sorted(counts, key=lambda pair: (counts[pair], pair)))
        suffix_counts = Counter(
            words[-1]
            for token, words in expansions.items()
            if len(words) > 1 and token.endswith(words[-1])
        )
        suffixes = [
            suffix
            for suffix, count in suffix_counts.items()
            if count >= _MIN_STEM_COUNT
            and 2 * count > sum(token.endswith(suffix) for token in expansions)
        ]
        suffixes.sort(key=lambda suffix: (-len(suffix), suffix))
        suffix_splitter = cls({}, tuple(suffixes))
        table = {
            token: words
            for token, words in sorted(expansions.items())
            if suffix_splitter._split_key(token) != words
        }
        return suffix_splitter._replace(table=table)

    def redact(self, public_words: Collection[str]) -> MultiwordSplitter:
        """Return a copy that hides each suffix or table entry with a non-public string.

        `learned` has no such string: its features have no names, and its scripts are public.
        """
        table = {}
        hidden_table = DigestTable(self.hidden_table)
        for token, words in self.table.items():
            if all(word in public_words for word in (token, *words)):
                table[token] = words
            else:
                hidden_table[compute_digest(token)] = encrypt_text("\t".join(words), token)
        suffixes = tuple(suffix for suffix in self.suffixes if suffix in public_words)
        hidden_suffixes = {
            compute_digest(suffix): len(suffix)
            for suffix in self.suffixes
            if suffix not in suffixes
        }
        hidden_suffixes = {**self.hidden_suffixes, **hidden_suffixes}
        return MultiwordSplitter(table, suffixes, hidden_table, hidden_suffixes, self.learned)

    def expand(self, tokenization: Tokenization) -> Tokenization:
        """Return `tokenization` with each multiword token replaced by its words."""
        if not any(self) or not len(tokenization.lengths):
            return tokenization
        keyed_tokens, words_by_id = self.find_expansions(tokenization.words, tokenization.lengths)
        if not words_by_id:
            return tokenization
        tokens, token_ids = keyed_tokens.values, keyed_tokens.ids
        expansions = {
            index: _align_words(tokens[index], words) for index, words in words_by_id.items()
        }

        # The entries of one table are the unique tokens, then the words of the multiword tokens.
        forms, starts, ends = zip(*chain.from_iterable(expansions.values()), strict=True)
        entry_offsets = np.zeros((len(tokens) + len(forms), 2), np.intp)  # relative to the token
        entry_offsets[: len(tokens), 1] = list(map(len, tokens))
        entry_offsets[len(tokens) :] = np.transpose([starts, ends])
        multiword_ids = list(expansions)
        entry_counts = np.ones(len(tokens), np.intp)
        entry_counts[multiword_ids] = list(map(len, expansions.values()))
        first_entries = np.arange(len(tokens))
        first_entries[multiword_ids] = (
            len(tokens) + compute_offsets(entry_counts[multiword_ids])[:-1]
        )

        word_counts = entry_counts.take(token_ids)
        entries = concatenate_ranges(first_entries.take(token_ids), word_counts)
        first_words = compute_offsets(word_counts)
        is_continuation = np.ones(len(entries), bool)
        is_continuation[first_words[:-1]] = False
        token_starts = tokenization.offsets[:, :1].repeat(word_counts, axis=0)
        return tokenization._replace(
            offsets=token_starts + entry_offsets.take(entries, axis=0),
            lengths=np.diff(first_words.take(compute_offsets(tokenization.lengths))),
            words=Column(entries, []).rename_values([*tokens, *forms]),
            is_continuation=is_continuation,
        )

    def find_expansions(
        self, tokens: Column, lengths: Array
    ) -> tuple[Column, dict[int, Sequence[str]]]:
        """Return `tokens` with an id for each expansion, and the normalized words of the split ids.

        A token that the CRF splits in several ways has several ids, and so a repeated value.
        """
        keys = list(map(normalize_token, tokens.values))
        ciphertexts = self.hidden_table.find(keys)
        table = {key: decrypt_text(text, key).split("\t") for key, text in ciphertexts.items()}
        if self.learned:
            table |= {key: list(self.table[key]) for key in keys if key in self.table}
            return self.learned.find_expansions(tokens, keys, lengths, table)
        expansions = {}
        for index, key in enumerate(keys):
            if key in table:
                words: Sequence[str] = table[key]
            elif key in self.table or key.endswith(self.suffixes) or self.hidden_suffixes:
                words = self._split_key(key)
            else:
                continue
            if len(words) > 1:
                expansions[index] = words
        return tokens, expansions

    def _split_key(self, key: str) -> Sequence[str]:
        """Split a normalized token by `table`, or else at its longest proper suffix rule."""
        if key in self.table:
            return self.table[key]
        suffix_length = 0
        if key.endswith(self.suffixes):
            lengths = (len(suffix) for suffix in self.suffixes if key[1:].endswith(suffix))
            suffix_length = max(lengths, default=0)
        if self.hidden_suffixes:
            for length in set(self.hidden_suffixes.values()):
                is_longer = suffix_length < length < len(key)
                if is_longer and _compute_suffix_digest(key[-length:]) in self.hidden_suffixes:
                    suffix_length = length
        return (key[:-suffix_length], key[-suffix_length:]) if suffix_length else (key,)


def _align_words(token: str, words: Sequence[str]) -> list[_Word]:
    """Restore the case of the normalized `words`, and add their offsets in `token`.

    If the words do not concatenate to the token, each gets the offsets of the entire token.
    """
    key = normalize_token(token)
    if "".join(words) == key and len(key) == len(token):
        boundaries = accumulate(map(len, words), initial=0)
        return [(token[start:end], start, end) for start, end in pairwise(boundaries)]
    if token.isupper() and len(token) > 1:
        words = [word.upper() for word in words]
    elif token[0].isupper():
        words = [words[0].capitalize(), *words[1:]]
    return [(word, 0, len(token)) for word in words]


def normalize_token(token: str) -> str:
    """Return the key of `token` in the tables of `MultiwordSplitter`."""
    return token.lower().replace("’", "'")
