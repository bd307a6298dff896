"""Writing column files: one token per line, with tabs between its fields."""

from collections.abc import Sequence
from functools import partial
from typing import override

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import NO_DOCUMENT, Corpus, LabeledCorpus
from tagger.formats.detection.sampling import split_row
from tagger.formats.format import OutputFields, Writer
from tagger.formats.schema.headers import PREDICTED_PREFIX
from tagger.formats.schema.input_schema import TAB
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.fields import LineType
from tagger.formats.tabular.serialization import format_table, reject_unwritable_values
from tagger.formats.tabular.token_table import (
    TokenTable,
    append_suffixes,
    gather_strings,
    join_tsv,
    replace_substrings,
)


class ColumnsWriter(Writer):
    """Writes tab-separated columns, with the label last."""

    @override
    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        reject_unwritable_values(corpus, self.format.title)
        return format_documents([*corpus.columns, corpus.labels], corpus, b"-DOCSTART-\n\n")

    @override
    def serialize_batch(self, batch: TokenBatch[TokenTable], output: OutputFields) -> bytes:
        """Append `output` to each row, or replace the label column if `output.in_place`."""
        if output.in_place:
            labels = gather_strings(output.labels.values, output.labels.ids)
            return replace_substrings([batch.parsed.get_column(batch.mapping.labels[0])], [labels])
        is_space_separated = batch.reader.table.separator != TAB
        format_lines = partial(_format_non_token_lines, batch, output)
        return format_table(batch.parsed, batch, output, is_space_separated, format_lines)


def format_documents(columns: Sequence[Column], corpus: Corpus, marker: bytes) -> bytes:
    """Serialize `columns` as rows, with `marker` before each document of `corpus`."""
    fields = [gather_strings(column.values, column.ids) for column in columns]
    sentences = join_tsv(fields, corpus.lengths).split(b"\n\n")
    is_start = corpus.mark_document_starts() & (corpus.get_document_ids() != NO_DOCUMENT)
    return b"".join(
        (marker if has_marker else b"") + sentence + b"\n\n"
        for has_marker, sentence in zip(is_start.tolist(), sentences, strict=False)
    )


def _format_non_token_lines(
    batch: TokenBatch[TokenTable], output: OutputFields, lines: Array
) -> StringArray:
    """Return the trimmed `lines`. A header gets the names of the new columns."""
    sample = batch.reader.table
    names = sample.names
    if sample.header and not names:
        names = tuple(split_row(sample.header.text, sample.separator))
    new_names = [PREDICTED_PREFIX + name for name in output.layers] or ["predicted"]
    new_names += [f"probability_{name}" for name in output.extra_layer_names]
    new_header = "\t".join([*names, *new_names]) + "\n" if names else ""
    is_header = batch.parsed.line_types[lines] == LineType.HEADER
    texts = batch.parsed.fields.get_trimmed_lines(lines)
    texts = texts._replace(lengths=texts.lengths * ~is_header)
    return append_suffixes(texts, gather_strings(["\n", new_header], is_header))
