"""Learned splitting of tokens into words: a CRF labels each token with a script to its words.

A script is an `EditScript` whose result has a tab between words. The one that rewrites `לעובדים`
to `ל`, `ה_` and `עובדים` applies to any other token with that prefix. Tokens are normalized by
`normalize_token`. Saved models depend on the columns of `ScriptFeaturizer`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any
from unicodedata import category

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.labels.edit_scripts import EditScript

WORD_SEPARATOR = "\t"
UNSPLIT_LABEL = "unsplit"  # the token is one word
TABLE_LABEL = "table"  # the token's words follow no script, and are in a lookup table
COLUMN_COUNT = 8
_STEM_PREFIX_LENGTHS = (3, 4)  # inflected forms of a stem usually share this many characters

type KeyMatcher = Callable[[list[str]], Array]  # vocabulary keys -> the mask of the known ones


def apply_script(script: EditScript, token: str) -> list[str] | None:
    """Return the words of `token`, or None if `script` does not match it or leaves no stem."""
    if not script.is_applicable(token):
        return None
    stem = token[len(script.old_prefix) : len(token) - len(script.old_suffix)]
    if not stem or stem != stem.strip() or category(stem[0])[0] == "M":
        return None
    return script.apply(token).split(WORD_SEPARATOR)


def list_vocabulary_keys(stem: str) -> list[str]:
    """Return the keys that represent `stem` in the vocabulary: itself and its first characters."""
    return [stem, *(f"{stem[:length]}{WORD_SEPARATOR}{length}" for length in _STEM_PREFIX_LENGTHS)]


class ScriptFeaturizer:
    """Builds the input columns of the CRF from the affixes of `scripts`.

    | 0 | the token |
    | 1, 2 | its longest script prefix, and the remainder |
    | 3 | whether the token is in the lookup table |
    | 4 | the lengths of the script prefixes whose remainder is a known stem |
    | 5, 6 | the same, for a remainder that shares its first 3 or 4 characters with a known stem |
    | 7 | the first prefix length and suffix replacement that together give a known stem |
    """

    def __init__(self, scripts: Collection[EditScript]) -> None:
        self._prefixes = {"", *(script.old_prefix for script in scripts)}
        self._max_prefix_length = max(map(len, self._prefixes))
        stem_endings = {
            (script.old_suffix, script.new_suffix.partition(WORD_SEPARATOR)[0])
            for script in scripts
        }
        stem_endings.discard(("", ""))
        self._stem_endings = sorted(stem_endings, key=lambda pair: (-len(pair[0]), pair))

    def build_corpus(
        self, tokens: Column, lengths: Array, irregular_tokens: Collection[str], match: KeyMatcher
    ) -> Corpus:
        """Return the columns of `tokens`. `irregular_tokens` are those of the lookup table."""
        rows = []  # [unique tokens, columns]
        queries: list[tuple[int, int, str, str]] = []  # row, column, value, vocabulary key
        for row, token in enumerate(tokens.values):
            prefix_lengths = [
                length
                for length in range(min(len(token), self._max_prefix_length + 1))
                if token[:length] in self._prefixes
            ]
            longest = prefix_lengths[-1]
            is_irregular = token in irregular_tokens
            rows.append(
                [token, token[:longest], token[longest:], str(is_irregular), "", "", "", ""]
            )
            for length in prefix_lengths:
                queries += [(row, *query) for query in self._iter_queries(token, length)]
        is_known = match([key for *_, key in queries]).tolist()
        for row, column, value, _ in compress(queries, is_known):
            if column < COLUMN_COUNT - 1 or not rows[row][column]:
                rows[row][column] += value
        columns = map(tokens.rename_values, zip(*rows, strict=True))
        return Corpus(tuple(columns), lengths)

    def _iter_queries(self, token: str, prefix_length: int) -> Iterable[tuple[int, str, str]]:
        """Yield `(column, value, key)`: the column gets the value if the vocabulary has the key."""
        remainder, value = token[prefix_length:], f"{prefix_length} "
        for column, key in enumerate(list_vocabulary_keys(remainder), 4):
            yield column, value, key
        for old_suffix, new_suffix in self._stem_endings:
            if remainder.endswith(old_suffix) and remainder != old_suffix:
                stem = remainder.removesuffix(old_suffix) + new_suffix
                yield COLUMN_COUNT - 1, f"{value}{old_suffix}>{new_suffix}", stem


class ScriptTagger:
    """Predicts the script of each token from the token, its neighbors and the known stems.

    `model` is a `Model` whose vocabulary has the keys of the training stems. Its labels are
    `UNSPLIT_LABEL`, `TABLE_LABEL` and the keys of `scripts`.
    """

    def __init__(self, model: Any, scripts: Mapping[str, EditScript]) -> None:
        self.model = model
        self.scripts = scripts

    @cached_property
    def _featurizer(self) -> ScriptFeaturizer:
        return ScriptFeaturizer(self.scripts.values())

    def find_expansions(
        self, tokens: Column, keys: list[str], lengths: Array, table: Mapping[str, Sequence[str]]
    ) -> tuple[Column, dict[int, Sequence[str]]]:
        """Implement `MultiwordSplitter.find_expansions`. `keys` are the normalized token values."""
        layer = self.model.layer
        corpus = self._featurizer.build_corpus(
            tokens.rename_values(keys), lengths, table, layer.mark_known_words
        )
        labels = layer.decode(corpus, threads=1).labels
        pair_keys = tokens.ids.astype(np.intp) * len(labels.values) + labels.ids
        pair_ids, representative_indices = find_unique(pair_keys)
        token_ids = tokens.ids[representative_indices].tolist()
        pair_labels = labels.take(representative_indices).to_list()
        expansions = {}
        for pair_id, (token_id, label) in enumerate(zip(token_ids, pair_labels, strict=True)):
            words: Sequence[str] | None = None
            if label == TABLE_LABEL:
                words = table.get(keys[token_id])
            elif label != UNSPLIT_LABEL:
                words = apply_script(self.scripts[label], keys[token_id])
            if words:
                expansions[pair_id] = words
        return Column(pair_ids, [tokens.values[token_id] for token_id in token_ids]), expansions
