"""Sentences in memory: without labels, with labels, and with the text records they came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, concatenate_ranges
from tagger.corpus.column import Column
lazy from tagger.arrays.lists import split_by_lengths

NO_DOCUMENT = -1


@dataclass(frozen=True, eq=False)
class Corpus:
    """The tokens of a whole data set, or of one batch of a stream. No sentence is empty."""

    columns: tuple[Column, ...]  # the inputs, as templates number them
    lengths: Array  # [sentences]
    # [sentences]: equal for adjacent sentences of one marked document; NO_DOCUMENT outside any.
    documents: Array | None = None
    files: Column | None = None  # the file of each *sentence*
    lines: Array | None = None  # [tokens]: line numbers, from 1

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join corpora of one type. Ids are kept, so a document may continue across a join."""
        if len(parts) == 1:
            return parts[0]
        return type(parts[0])(**parts[0]._concatenate_fields(parts))

    def take(self, sentences: Array | slice) -> Self:
        """Return the selected sentences."""
        tokens = concatenate_ranges(self.sentence_offsets[:-1][sentences], self.lengths[sentences])
        return type(self)(**self._take_fields(sentences, tokens))

    def with_labels(self, labels: Column, surface_forms: Column | None = None) -> LabeledCorpus:
        """Return the same tokens with these labels."""
        token_fields = {field.name: getattr(self, field.name) for field in fields(Corpus)}
        return LabeledCorpus(**token_fields, labels=labels, surface_forms=surface_forms)

    def with_layers(
        self, layers: Mapping[str, Column], surface_forms: Column | None = None
    ) -> LabeledCorpus:
        """Return the same tokens with these named layers. The first also becomes `labels`."""
        return self.with_labels(next(iter(layers.values())), surface_forms).with_layers(layers)

    def with_columns(self, columns: Iterable[Column]) -> Self:
        """Return the same sentences with these input columns."""
        return replace(self, columns=tuple(columns))

    @cached_property
    def sentence_offsets(self) -> Array:
        """[sentences + 1]: sentence s is the tokens from offset s up to offset s + 1."""
        return compute_offsets(self.lengths)

    @property
    def token_count(self) -> int:
        """The number of tokens in all sentences."""
        return int(self.sentence_offsets[-1])

    def get_document_ids(self) -> Array:
        """Return [sentences]: the document id of each, or NO_DOCUMENT."""
        if self.documents is None:
            return np.full(len(self.lengths), NO_DOCUMENT)
        return self.documents

    def mark_document_starts(self) -> Array:
        """Return a [sentences] mask of those that start a document, or are outside any."""
        ids = self.get_document_ids()
        return np.concatenate([[True], (ids[1:] != ids[:-1]) | (ids[1:] == NO_DOCUMENT)])

    def compute_document_lengths(self) -> Array:
        """Return the token count of each document. A sentence outside any counts as one."""
        if self.documents is None:
            return self.lengths
        return np.add.reduceat(self.lengths, self.mark_document_starts().nonzero()[0])

    def split_by_sentence[T](self, token_values: list[T]) -> list[list[T]]:
        """Split a list with one item per token into one list per sentence."""
        return split_by_lengths(token_values, self.lengths)

    def find_sentence(self, token: int) -> int:
        """Return the index of the sentence that contains `token`."""
        return int(self.sentence_offsets.searchsorted(token, "right")) - 1

    def format_location(self, token: int) -> str:
        """Return the location of `token`, as an error message starts with it."""
        sentence = self.find_sentence(token)
        if self.files is None or self.lines is None:
            return f"sentence {sentence + 1}, token {token - self.sentence_offsets[sentence] + 1}"
        return f"{self.files.values[self.files.ids[sentence]]}, line {self.lines[token]}"

    def _take_fields(self, sentences: Array | slice, tokens: Array) -> dict[str, Any]:
        return {
            "columns": tuple(column.take(tokens) for column in self.columns),
            "lengths": self.lengths[sentences],
            "documents": None if self.documents is None else self.documents[sentences],
            "files": None if self.files is None else self.files.take(sentences),
            "lines": None if self.lines is None else self.lines[tokens],
        }

    @classmethod
    def _concatenate_fields(cls, parts: Sequence[Self]) -> dict[str, Any]:
        documents = None
        if any(part.documents is not None for part in parts):
            documents = np.concatenate([part.get_document_ids() for part in parts])
        column_parts = zip(*(part.columns for part in parts), strict=True)
        return {
            "columns": tuple(map(Column.concatenate, column_parts)),
            "lengths": np.concatenate([part.lengths for part in parts]),
            "documents": documents,
            "files": _concatenate_optional(Column.concatenate, [part.files for part in parts]),
            "lines": _concatenate_optional(np.concatenate, [part.lines for part in parts]),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class LabeledCorpus(Corpus):
    """A corpus with a gold label for every token."""

    labels: Column
    # Each token with its spacing, if the data has its text; see tokenization/surface_forms.py.
    surface_forms: Column | None = None
    layers: Mapping[str, Column] = frozendict()  # if they have names; `labels` is then the first

    @override
    def with_layers(
        self, layers: Mapping[str, Column], surface_forms: Column | None = None
    ) -> Self:
        return replace(
            self,
            labels=next(iter(layers.values())),
            layers=frozendict(layers),
            surface_forms=surface_forms or self.surface_forms,
        )

    def select_layer(self, name: str) -> Self:
        """Return the corpus with the layer `name` as its only labels. "" selects `labels`."""
        return replace(self, labels=self.layers[name] if name else self.labels, layers=frozendict())

    @override
    def _take_fields(self, sentences: Array | slice, tokens: Array) -> dict[str, Any]:
        return super()._take_fields(sentences, tokens) | {
            "labels": self.labels.take(tokens),
            "layers": frozendict({name: layer.take(tokens) for name, layer in self.layers.items()}),
            "surface_forms": None
            if self.surface_forms is None
            else self.surface_forms.take(tokens),
        }

    @classmethod
    @override
    def _concatenate_fields(cls, parts: Sequence[Self]) -> dict[str, Any]:
        surface_forms = [part.surface_forms for part in parts]
        layers = {
            name: Column.concatenate([part.layers[name] for part in parts])
            for name in parts[0].layers
        }
        return super()._concatenate_fields(parts) | {
            "labels": Column.concatenate([part.labels for part in parts]),
            "layers": frozendict(layers),
            "surface_forms": _concatenate_optional(Column.concatenate, surface_forms),
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordCorpus(LabeledCorpus):
    """A labelled corpus that was tokenised from text records, whose spans gave the labels."""

    records: Array  # [sentences]: the `TextRecord` of each
    offsets: Array  # [tokens, 2]: the start and end of each token in its record's text

    @override
    def format_location(self, token: int) -> str:
        return str(self.records[self.find_sentence(token)].location)

    @override
    def _take_fields(self, sentences: Array | slice, tokens: Array) -> dict[str, Any]:
        return super()._take_fields(sentences, tokens) | {
            "records": self.records[sentences],
            "offsets": self.offsets[tokens],
        }

    @classmethod
    @override
    def _concatenate_fields(cls, parts: Sequence[Self]) -> dict[str, Any]:
        return super()._concatenate_fields(parts) | {
            "records": np.concatenate([part.records for part in parts]),
            "offsets": np.concatenate([part.offsets for part in parts]),
        }


def _concatenate_optional[T](concatenate: Callable[[list[Any]], T], parts: list[Any]) -> T | None:
    """Return `concatenate(parts)`, or None if any part is None."""
    return None if any(part is None for part in parts) else concatenate(parts)
