"""Reading columns as CRF++ does: undecoded bytes, split at whitespace, and every line a token."""

from collections.abc import Iterator, Sequence
from typing import override

import numpy as np

from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.formats.detection.sampling import SAMPLE_ROWS, FileSample, build_table_sample
from tagger.formats.format import Batch
from tagger.formats.input_file import enumerate_lines
from tagger.formats.schema.input_schema import (
    SPACE,
    TAB,
    ColumnMapping,
    IdColumns,
    InputSchema,
    ReadOptions,
    Row,
    TableSample,
)
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.chunking import iter_sentence_chunks
from tagger.formats.tabular.columns import TableReader
from tagger.formats.tabular.fields import FieldTable, split_fields
from tagger.formats.tabular.token_table import TokenTable
from tagger.io.chunks import Chunk

_MARKER = "-DOCSTART-"


class CrfppReader(TableReader):
    """Reads CRF++'s files, without detecting headers, comments or column roles."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        self.options = self.options._replace(encoding="utf-8")  # so that nothing is transcoded
        self.rows: list[Row] = []
        for line, text in enumerate_lines(self.source.peek_line_chunks()):
            if text:
                self.rows.append(Row(line, text))
            is_first_sentence_complete = self.rows and not (text or self.source.is_labeled)
            if len(self.rows) == SAMPLE_ROWS or is_first_sentence_complete:
                break
        if not self.rows:
            return TableSample(self.source.name)
        return build_table_sample(self.source.name, self.rows, SPACE)

    @override
    def infer_schema(self) -> InputSchema:
        if self.table.width < 2:
            return super().infer_schema()  # raises the error for a missing label column
        return InputSchema.create_default(self.table.width - 1)._replace(separator=SPACE)

    @staticmethod
    @override
    def finalize_schema(
        corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions
    ) -> InputSchema:
        return schema

    @override
    def map_model_columns(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> ColumnMapping:
        if allowed_column is not None:
            raise self.make_error(f"{self.format.title} have no column of allowed labels")
        if self.source.is_labeled and self.table.width - 1 <= max(schema.inputs, default=0):
            raise self.make_error("needs the columns that the model reads, and then a label")
        return ColumnMapping(schema.inputs, (self.table.width - 1,), self.source.is_labeled)

    @override
    def intern_column(self, fields: StringArray, is_label: bool = False) -> Column:
        """Intern `fields` without normalization."""
        return Column(*fields.intern())

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> TokenTable:
        """Parse `chunk`. Rows to tag may differ in width, if each has the input columns."""
        is_space_separated = self.table.separator != TAB
        fields = split_fields(chunk, is_space_separated, self.table.width)
        if is_space_separated and not fields.is_single_delimited:
            fields = self._restore_space_tokens(chunk, fields)
        if self.mapping.gold:
            min_width = None
            is_invalid = fields.counts != self.table.width
        else:
            min_width = max(self.mapping.inputs, default=0) + 1
            is_invalid = fields.counts < min_width
        is_invalid &= fields.counts > 0
        if is_invalid.any():
            raise self._make_width_error(chunk, fields, int(is_invalid.argmax()), min_width)
        return TokenTable(chunk, fields, fields.classify_lines())

    @override
    def _iter_chunks(self) -> Iterator[Chunk]:
        return iter_sentence_chunks(super()._iter_chunks())

    @override
    def _validate_first_tokens(
        self, batches: Iterator[Batch], schema: InputSchema
    ) -> Iterator[Batch]:
        return batches

    @override
    def _validate_predictions(self, corpus: LabeledCorpus, predicted: Column) -> None:
        """Accept any labels, as conlleval does."""

    @override
    def _map_scoring_columns(self) -> ColumnMapping:
        """Split only at tabs if that gives all rows one width, as in the output of `tag`."""
        rows = [row for row in self.rows if not row.text.startswith(_MARKER.encode())]
        tab_counts = {row.text.count(b"\t") for row in rows}
        if len(tab_counts) == 1 and min(tab_counts) > 1:
            self.table = build_table_sample(self.source.name, rows, TAB)
        mapping = super()._map_scoring_columns()
        return mapping._replace(inputs=mapping.inputs[:1], gold=False, id_columns=IdColumns())

    @override
    def _parse_predictions(self, batch: TokenBatch[TokenTable]) -> tuple[LabeledCorpus, Column]:
        """Read the last field of -DOCSTART- as both labels, since `tag` adds none to that row."""
        self._reject_nbest_list(batch.chunk)
        parsed = batch.parsed
        widths = parsed.fields.counts[parsed.token_lines]
        is_irregular = widths != self.table.width
        words = self.intern_column(parsed.get_column(0))
        is_marker = np.array([word.startswith(_MARKER) for word in words.values], bool)
        is_invalid = is_irregular & ~is_marker[words.ids]
        if is_invalid.any():
            line = int(parsed.token_lines[is_invalid.argmax()])
            raise self._make_width_error(batch.chunk, parsed.fields, line)

        def read_labels(column: int) -> Column:
            columns = np.where(is_irregular, widths - 1, column)
            labels = self.intern_column(parsed.get_column(columns))
            # If tabs separate the fields, a marker row with spaces is one field.
            return labels.rename_values(
                value.split()[-1] if value.startswith(_MARKER) else value for value in labels.values
            )

        assert self.mapping.extra is not None
        gold = read_labels(self.mapping.labels[0])
        return batch.corpus.with_labels(gold), read_labels(self.mapping.extra)

    def _restore_space_tokens(self, chunk: Chunk, fields: FieldTable) -> FieldTable:
        """Parse the space as the token, in a short row that starts with a space and a tab."""
        width = max(self.table.width, *(row.text.count(b"\t") + 1 for row in self.rows[:1]))
        starts = fields.line_starts[(fields.counts < width) & (fields.counts > 0)]
        has_space = fields.buffer[starts] == ord(" ")
        has_tab = fields.buffer[starts + 1] == ord("\t")
        starts = starts[has_space & has_tab]
        if not len(starts):
            return fields
        masked = fields.buffer.copy()
        masked[starts] = ord("x")
        masked_fields = split_fields(chunk._replace(data=masked.tobytes()), True, width)
        return masked_fields._replace(buffer=fields.buffer, is_single_delimited=False)
