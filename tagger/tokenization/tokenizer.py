"""The tokenizer of a model, which splits raw text in the same way as the training data."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.errors import TaggerError
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.tokenization.prefixes import SpanPrefixes
from tagger.tokenization.rules import TokenizerRules, find_match_offsets
lazy from tagger.tokenization.pre_tokens import (
    add_rule_boundary_feature,
    decode_boundaries,
    split_into_windows,
    split_pre_tokens,
)
lazy from tagger.tokenization.tokenized_text import (
    Tokenization,
    compute_sentence_lengths,
    extract_words,
    join_texts,
    merge_offsets,
)
lazy from tagger.tokenization.wrapping import PARAGRAPH_BREAK, join_wrapped_lines

TOKENIZER_NAMES = ("learned", "rules", "whitespace", "characters")


class SequenceUnit(StrEnum):
    """The unit of text that is tagged as one sequence. Model files store the values."""

    SENTENCE = "sentence"
    RECORD = "record"
    RUN = "run"  # a run of characters between whitespace


class PreTokenTagger(Protocol):
    """A model that labels pre-tokens with token and sentence boundaries."""

    @property
    def layer(self) -> Any:
        """The layer that predicts `PRE_TOKEN_LABELS`."""


class Tokenizer(NamedTuple):
    """A rule-based or learned tokenizer. Format 1 models and CRF++ models use the defaults."""

    rules: TokenizerRules = TokenizerRules()
    learned: PreTokenTagger | None = None  # if set, it is used instead of `rules`
    sequence: SequenceUnit = SequenceUnit.SENTENCE
    multiwords: MultiwordSplitter = MultiwordSplitter()
    unwraps: bool = False  # whether a sentence may continue on the next line
    documents: bool = False  # whether the sentences of a text are tagged as one document
    allows_inner_spaces: bool = False  # whether a learned token may contain a space
    splits_paragraphs: bool = False  # whether a paragraph break ends a sequence inside a record
    prefixes: SpanPrefixes = SpanPrefixes()  # split off each token of `rules`

    @property
    def name(self) -> str:
        """The entry of `TOKENIZER_NAMES` that selects this type of tokenizer."""
        return "learned" if self.learned else self.rules.unit.replace("words", "rules")

    def describe(self) -> str:
        """Return a one-line summary for the user."""
        description = self.name
        exception_count = len(self.rules.exceptions) + len(self.rules.hidden_exceptions)
        if exception_count and self.name == "rules":
            description += f" with {exception_count:,} exception(s)"
        if self.prefixes.strings and not self.learned:
            description += f", and {len(self.prefixes.strings):,} prefix(es)"
        if any(self.multiwords):
            method = "learned " if self.multiwords.learned else ""
            description += f", and {method}multiword tokens"
        if self.sequence == SequenceUnit.RECORD:
            description += "; a record is never split into sentences"
        return description

    def with_name(self, name: str | None) -> Tokenizer:
        """Return the variant that the `--tokenizer` value `name` selects; `self` for None."""
        if name is None or name == self.name:
            return self
        validate_tokenizer_name(name)
        if name == "learned":
            raise TaggerError("this model has no learned tokenizer; omit --tokenizer")
        rules = self.rules._replace(unit=name.replace("rules", "words"))
        return self._replace(
            rules=rules, learned=None, multiwords=MultiwordSplitter(), prefixes=SpanPrefixes()
        )

    def tokenize(
        self, texts: Sequence[str], token_offsets: Sequence[Array | None] = ()
    ) -> Tokenization:
        """Split `texts` into words and sequences.

        If `token_offsets[i]` is not None, it supplies the tokens of `texts[i]`.
        """
        text, text_offsets = join_texts(texts)
        supplied_offsets = {
            text_id: local_offsets + text_offsets[text_id]
            for text_id, local_offsets in enumerate(token_offsets)
            if local_offsets is not None
        }
        if (
            supplied_offsets
            and len(supplied_offsets) == len(texts)
            and self.sequence == SequenceUnit.RECORD
        ):
            offsets = np.concatenate(list(supplied_offsets.values()))
            breaks = self._find_record_breaks(text, text_offsets)
        else:
            unwrapped_text = text
            if self.unwraps and text.count("\n") > len(texts):
                unwrapped_text, _ = join_texts(list(map(join_wrapped_lines, texts)))
            offsets, breaks = self._split_text(unwrapped_text)
            if supplied_offsets:
                offsets = _override_offsets(offsets, text_offsets, supplied_offsets)
            if self.sequence == SequenceUnit.RECORD:
                breaks = self._find_record_breaks(text, text_offsets)
            else:
                breaks = np.sort(np.concatenate([breaks, text_offsets]))
        lengths = compute_sentence_lengths(offsets[:, 0], breaks)
        words = extract_words(text, offsets)
        tokenization = Tokenization(text, text_offsets, offsets, lengths, words)
        return tokenization if supplied_offsets else self.multiwords.expand(tokenization)

    def _find_record_breaks(self, text: str, record_offsets: Array) -> Array:
        """Return the offsets at which sequences start, if records are not split into sentences."""
        if not (self.splits_paragraphs and PARAGRAPH_BREAK.search(text)):
            return record_offsets
        paragraph_offsets = [match.end() for match in PARAGRAPH_BREAK.finditer(text)]
        return np.sort(np.concatenate([record_offsets, paragraph_offsets]))

    def _split_text(self, text: str) -> tuple[Array, Array]:
        """Return the [tokens, 2] token offsets, and the offsets of the breaks between sequences."""
        if self.learned:
            return _predict_boundaries(self.learned, text, allow_spaces=self.allows_inner_spaces)
        offsets, breaks = self.rules.split(text, self.sequence == SequenceUnit.SENTENCE)
        if self.sequence == SequenceUnit.RUN:
            breaks = find_match_offsets(r"\s+", text)[:, 0]
        return self.prefixes.split(text, offsets), breaks


CHARACTER_TOKENIZER = Tokenizer(TokenizerRules("characters"))


def validate_tokenizer_name(name: str | None) -> None:
    """Raise `TaggerError` unless `name` is None or in `TOKENIZER_NAMES`."""
    if name not in (None, *TOKENIZER_NAMES):
        raise TaggerError(f"there is no tokenizer {name!r}; use {', '.join(TOKENIZER_NAMES)}")


def _override_offsets(
    offsets: Array, text_offsets: Array, supplied_offsets: dict[int, Array]
) -> Array:
    """Replace the token `offsets` of each text whose index is a key of `supplied_offsets`."""
    text_ids = text_offsets.searchsorted(offsets[:, 0], "right") - 1
    keep_mask = ~np.isin(text_ids, list(supplied_offsets))
    offsets = np.concatenate([offsets[keep_mask], *supplied_offsets.values()])
    return offsets[offsets[:, 0].argsort()]


def _predict_boundaries(
    model: PreTokenTagger, text: str, allow_spaces: bool
) -> tuple[Array, Array]:
    """Return the [tokens, 2] token offsets and the sentence start offsets that `model` predicts.

    With `allow_spaces` a token may contain single spaces, but no other whitespace.
    """
    pre_tokens = split_pre_tokens(text)
    starts, ends = pre_tokens.offsets.T
    if not len(starts):
        return pre_tokens.offsets, starts
    if model.layer.template.column_count > 2:
        pre_tokens = add_rule_boundary_feature(pre_tokens, text)
    windows, copy_indices = split_into_windows(pre_tokens.corpus)
    window_labels = model.layer.decode(windows, threads=1).labels
    labels = Column(window_labels.ids[copy_indices], window_labels.values)
    is_token_start, is_sentence_start = decode_boundaries(pre_tokens, labels)
    # The pre-tokens that the model joins to the previous one across whitespace.
    joined_indices = (pre_tokens.follows_space & ~is_token_start).nonzero()[0]
    if allow_spaces:
        gaps = zip(ends[joined_indices - 1].tolist(), starts[joined_indices].tolist(), strict=True)
        is_token_start[joined_indices] = [text[start:end] != " " for start, end in gaps]
    else:
        is_token_start[joined_indices] = True
    return merge_offsets(pre_tokens.offsets, is_token_start), starts[is_sentence_start]
