"""Build a corpus from a caller's lists of tokens and labels, and validate their types."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError

type Token = str | Sequence[str]  # a word, or its fields, such as ("dog", "NN")
type FormatLocation = Callable[[int], str]


def build_corpus(sentences: Iterable[Sequence[Token]], skip_empty: bool = False) -> Corpus:
    """Build an unlabelled corpus. An empty sentence is an error, unless `skip_empty` is set."""
    tokens, lengths = _flatten(sentences, "sentence")
    if 0 in lengths and not skip_empty:
        raise TaggerError(f"sentence {lengths.index(0) + 1}: has no tokens; leave it out")

    def format_location(token: int) -> str:
        return _format_location(lengths, token)

    field_lists = _transpose(tokens, format_location)
    columns = tuple([_build_column(fields, format_location, "cell") for fields in field_lists])
    return Corpus(columns, np.array(list(filter(None, lengths)), np.intp))


def build_corpus_with_labels(
    sentences: Iterable[Sequence[Token]], labels: Iterable[Sequence[str]], skip_empty: bool = False
) -> LabeledCorpus:
    """Build a corpus as `build_corpus` does, with one label per token."""
    sentences = list(sentences)
    corpus = build_corpus(sentences, skip_empty)
    lengths = list(map(len, sentences))
    token_labels, label_counts = _flatten(labels, "label sequence")
    if len(label_counts) != len(lengths):
        raise TaggerError(f"{len(lengths)} sentences, but labels for {len(label_counts)}")
    if label_counts != lengths:
        index = int(np.argmax(np.array(lengths) != label_counts))
        raise TaggerError(
            f"sentence {index + 1}: {lengths[index]} tokens, but {label_counts[index]} labels"
        )
    column = _build_column(token_labels, lambda token: _format_location(lengths, token), "label")
    for label_id, label in enumerate(column.values):
        if not label.strip() or "\t" in label or "\n" in label or "\r" in label:
            location = _format_location(lengths, int(np.argmax(column.ids == label_id)))
            raise TaggerError(
                f"{location}: the label {label!r} is blank or holds a tab or line break"
            )
    return corpus.with_labels(column)


def _format_location(lengths: list[int], token: int) -> str:
    """Return the location of `token`, counting the caller's empty sentences too."""
    return Corpus((), np.array(lengths, np.intp)).format_location(token)


def _is_sequence_type(value_type: type) -> bool:
    if value_type in (str, list, tuple):
        return value_type is not str
    is_indexable = hasattr(value_type, "__len__") and hasattr(value_type, "__getitem__")
    return is_indexable and not issubclass(value_type, str | bytes | dict)


def _flatten(sequences: Iterable[Sequence[Any]], noun: str) -> tuple[list[Any], list[int]]:
    """Return all items and the length of each sequence. An error calls a sequence `noun`."""
    sequences = list(sequences)
    if not all(map(_is_sequence_type, set(map(type, sequences)))):
        index = [_is_sequence_type(type(sequence)) for sequence in sequences].index(False)
        raise TaggerError(
            f"{noun} {index + 1}: is of type {type(sequences[index]).__name__}, but must be a list,"
            " with one item a token"
        )
    return list(chain.from_iterable(sequences)), list(map(len, sequences))


def _transpose(tokens: list[Any], format_location: FormatLocation) -> list[list[Any]]:
    """Convert [tokens][columns] to [columns][tokens]. A plain word is a token of one field."""
    is_sequence = set(map(_is_sequence_type, set(map(type, tokens))))
    if True not in is_sequence:
        return [tokens]
    if False in is_sequence:
        tokens = [token if _is_sequence_type(type(token)) else (token,) for token in tokens]
    column_count = len(tokens[0]) or 1
    if set(map(len, tokens)) != {column_count}:
        index = [len(token) == column_count for token in tokens].index(False)
        raise TaggerError(
            f"{format_location(index)}: has {len(tokens[index])} cells, but {column_count}"
            " expected; give every token the same columns"
        )
    return [list(map(itemgetter(column), tokens)) for column in range(column_count)]


def _build_column(fields: list[Any], format_location: FormatLocation, noun: str) -> Column:
    """Encode `fields` in NFC, or raise at the first that is not valid text."""
    try:
        column = Column.from_texts(fields)
        joined_values = "".join(column.values)
        joined_values.encode("utf-8", "surrogateescape")
    except TypeError, UnicodeEncodeError:
        index = list(map(_is_valid_text, fields)).index(False)
        raise TaggerError(
            f"{format_location(index)}: a {noun} must be a str of valid Unicode,"
            f" not {fields[index]!r:.60}"
        ) from None
    if set(map(type, column.values)) != {str}:  # a subclass, such as numpy's
        column = Column(column.ids, list(map(str, column.values)))
    return column if joined_values.isascii() else column.normalize_nfc()


def _is_valid_text(value: object) -> bool:
    return isinstance(value, str) and not any("\ud800" <= char <= "\udfff" for char in value)
