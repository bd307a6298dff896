"""Writing vertical files. In a vertical input, only the predicted attributes are added."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from itertools import pairwise
from typing import Any, NamedTuple, cast, override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch, OutputFields, Sink, Writer
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.serialization import format_token_fields, reject_unwritable_values
from tagger.formats.tabular.token_table import (
    TokenTable,
    gather_strings,
    interleave_strings,
    repeat_string,
    replace_substrings,
)
from tagger.formats.tabular.vertical import VerticalTable
from tagger.io.files import write_all
lazy from tagger.formats.records.markup_text import MarkupRecord
lazy from tagger.formats.records.tagged_records import RecordSource

_WHITESPACE_TO_SPACE = str.maketrans("\t\r\n", "   ")


class DocumentPart(NamedTuple):
    """Consecutive lines of the output that belong to one document, or to `NO_DOCUMENT`."""

    document: int
    data: bytes


class DocumentEncloser:
    """Encloses the consecutive parts of each document in `<doc>`, numbered from 1."""

    def __init__(self) -> None:
        self._current = NO_DOCUMENT
        self._count = 0

    def format_parts(self, parts: Sequence[DocumentPart]) -> bytes:
        """Join `parts` with their tags. The last document stays open."""
        strings = []
        for document, data in parts:
            if document != self._current:
                strings.append(self.close_document())
                if document != NO_DOCUMENT:
                    self._count += 1
                    strings.append(b'<doc id="%d">\n' % self._count)
                self._current = document
            strings.append(data)
        return b"".join(strings)

    def close_document(self) -> bytes:
        """Return the end tag of the open document, if there is one."""
        is_open = self._current != NO_DOCUMENT
        self._current = NO_DOCUMENT
        return b"</doc>\n" if is_open else b""


class VerticalWriter(Writer):
    """Writes tokens between `<doc>`, `<s>` and `<g/>`, with `&`, `<` and `>` as entities."""

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        reject_unwritable_values(corpus, self.format.title)
        is_glued = _mark_glued_tokens(corpus.surface_forms, corpus.token_count)
        output = OutputFields(corpus.labels)
        sentences = _format_sentences(corpus.columns, output, corpus.lengths, is_glued)
        parts = _enclose_sentences(sentences, corpus.get_document_ids())
        encloser = DocumentEncloser()
        return encloser.format_parts(parts) + encloser.close_document()

    @override
    def serialize_batch(self, batch: TokenBatch[TokenTable], output: OutputFields) -> bytes:
        """Append `output` to each token, or replace its label. All other bytes are copied."""
        _reject_sentence_scores(output)
        if not batch.has_tokens:
            return batch.chunk.data
        table = cast(VerticalTable, batch.parsed)
        output = _escape_labels(output)
        if output.in_place:
            labels = gather_strings(output.labels.values, output.labels.ids)
            return replace_substrings([table.get_raw_column(batch.mapping.labels[0])], [labels])
        last_fields = table.get_raw_column(batch.reader.table.width - 1)
        stops = last_fields.starts + last_fields.lengths
        new_fields = format_token_fields(output, line_end="")
        empty_strings = StringArray(last_fields.buffer, stops, np.zeros_like(stops))
        return replace_substrings([empty_strings] * len(new_fields), new_fields)

    @override
    @contextmanager
    def open_sink(self, destination: Any, source: RecordSource | None = None) -> Iterator[Sink]:
        encloser = DocumentEncloser()

        def write(output: bytes | list[DocumentPart]) -> None:
            parts = [DocumentPart(NO_DOCUMENT, output)] if isinstance(output, bytes) else output
            write_all(destination, encloser.format_parts(parts))

        yield write
        write_all(destination, encloser.close_document())


def format_as_vertical(batch: Batch, output: OutputFields) -> list[DocumentPart]:
    """Serialize the input columns of a `batch` of another format with `output`, in UTF-8."""
    _reject_sentence_scores(output)
    corpus, offsets = batch.corpus, batch.offsets
    sentences = []
    if len(corpus.lengths):
        forms = batch.reader.read_surface_forms(batch) if isinstance(batch, TokenBatch) else None
        is_glued = _mark_glued_tokens(forms, corpus.token_count)
        if offsets is not None:
            is_glued[1:] = offsets[1:, 0] == offsets[:-1, 1]
        columns = (batch.words, *corpus.columns[1:])
        sentences = _format_sentences(columns, output, corpus.lengths, is_glued)
    if not batch.has_records:
        return _enclose_sentences(sentences, corpus.get_document_ids())
    parts = []
    remaining = iter(sentences)
    counts = batch.count_item_sentences().tolist()
    for index, (record, count) in enumerate(zip(batch.records, counts, strict=True)):
        pattern, document = b"<s>\n%b</s>\n", batch.first_record_index + index
        if isinstance(record, MarkupRecord):
            document = NO_DOCUMENT
            pattern = b"%b" if record.is_in_sentence else pattern
            parts.append(DocumentPart(document, record.markup.encode()))
        parts += [DocumentPart(document, pattern % next(remaining)) for _ in range(count)]
    return parts


def _mark_glued_tokens(forms: Column | None, token_count: int) -> Array:
    """Return a mask of the tokens that follow one without a space in the surface `forms`."""
    is_glued = np.zeros(token_count, bool)
    if forms:
        # Only the first word of a multiword token has a form, with the space after the last word.
        has_form = np.array(list(map(bool, forms.values))).take(forms.ids)
        lacks_space = np.array([form[-1:] != " " for form in forms.values]).take(forms.ids)
        is_glued[has_form.nonzero()[0][1:]] = lacks_space[has_form][:-1]
    return is_glued


def _enclose_sentences(sentences: list[bytes], document_ids: Array) -> list[DocumentPart]:
    pairs = zip(document_ids.tolist(), sentences, strict=True)
    return [DocumentPart(document, b"<s>\n%b</s>\n" % sentence) for document, sentence in pairs]


def _format_sentences(
    columns: Sequence[Column], output: OutputFields, lengths: Array, is_glued: Array
) -> list[bytes]:
    """Return the lines of each sentence. `<g/>` precedes each later token that `is_glued`."""
    first_tokens = lengths.cumsum() - lengths
    is_glued[first_tokens] = False
    token_fields = [gather_strings(["", "<g/>\n"], is_glued)]
    for index, column in enumerate(map(_escape_column, columns)):
        separator = "\t" if index else ""
        token_fields.append(gather_strings([separator + v for v in column.values], column.ids))
    token_fields += format_token_fields(_escape_labels(output))
    strings = interleave_strings(token_fields, repeat_string("", 0), first_tokens[:0])
    data = strings.join_bytes().tobytes()
    token_ends = np.sum([field.lengths for field in token_fields], axis=0).cumsum()
    offsets = [0, *token_ends[lengths.cumsum() - 1].tolist()]
    return [data[start:stop] for start, stop in pairwise(offsets)]


def _escape_column(column: Column) -> Column:
    """Escape the characters of markup, and replace those that separate fields by a space."""
    values = (value.translate(_WHITESPACE_TO_SPACE) for value in column.values)
    return column.rename_values(escape(value, quote=False) for value in values)


def _escape_labels(output: OutputFields) -> OutputFields:
    layers = {name: _escape_column(labels) for name, labels in output.layers.items()}
    labels = output.labels if layers else _escape_column(output.labels)
    return output._replace(labels=labels, layers=layers)


def _reject_sentence_scores(output: OutputFields) -> None:
    if output.fields.keys() - {"probability"}:
        raise TaggerError(
            "a vertical file cannot store scores or n-best lists; give --format jsonl or"
            " --format conll"
        )
