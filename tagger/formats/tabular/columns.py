"""Reading column files: one token per line, with comments, document markers and headers."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import to_bytes
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import LABEL_STUDIO_SEPARATORS, FileSample, split_row
from tagger.formats.format import Batch, Format
from tagger.formats.input_file import InputFile
from tagger.formats.schema import text_detection
from tagger.formats.schema.headers import is_span_label
from tagger.formats.schema.input_schema import (
    TAB,
    ColumnMapping,
    IdColumns,
    InputSchema,
    ReadOptions,
    Row,
    TableSample,
    format_column_count,
)
from tagger.formats.schema.statistics import find_run_starts
from tagger.formats.schema.thresholds import MIN_PATTERN_ROWS
from tagger.formats.tabular.batch import TokenBatch
from tagger.formats.tabular.chunking import (
    convert_to_tsv,
    find_last_blank_line_end,
    iter_sentence_chunks,
)
from tagger.formats.tabular.comments import CommentDetector, reject_comments_as_tokens
from tagger.formats.tabular.fields import FieldTable, LineType, split_fields
from tagger.formats.tabular.line_types import (
    find_id_changes,
    find_marker_lines,
    mark_known_headers,
    mark_other_headers,
    parse_index_column,
)
from tagger.formats.tabular.reader import TokenReader
from tagger.formats.tabular.token_table import TokenTable
from tagger.io.chunks import Chunk
from tagger.messages import log_info
lazy from tagger.formats.tabular import surface_forms

# In a file with tabs, a spreadsheet quotes only the fields with a quote, comma or semicolon.
_QUOTED_FIELD = re.compile(rb'"(?<![^\t\n]")((?:[^"\t\n,;]*(?:""|[,;]))+[^"\t\n,;]*)"(?=[\t\r\n])')
_SECOND_BEST_COMMENT = rb"(?m)^# (?:rank = 1 (?:probability|score)|1 [01]\.\d{6}\s*$)"
_TAIL_BYTES = 1 << 15  # the end of a chunk, which is searched first for a sentence boundary


class TableReader(TokenReader[TokenTable]):
    """Reads one token per line. It has the checks that CRF++'s columns share with others."""

    delimiter: str | None = None  # of a CSV file
    sample_rows: Sequence[Row] = ()  # of any width, unlike those of `table`

    def _reject_nbest_list(self, chunk: Chunk) -> None:
        if b"# " in chunk.data and (match := re.search(_SECOND_BEST_COMMENT, chunk.data)):
            line = chunk.data.count(b"\n", 0, match.start())
            raise chunk.make_error(line, "this is an n-best list; tag again without --nbest or -n")

    def _make_width_error(
        self, chunk: Chunk, fields: FieldTable, line: int, min_width: int | None = None
    ) -> TaggerError:
        """Create the error for a row of the wrong width. With `min_width`, rows may be wider."""
        table = self.table
        actual = int(fields.counts[line])
        expected = min_width or table.width
        text = fields.get_trimmed_lines(np.array([line])).to_list()[0]
        precedes_table = chunk.line + line < table.line
        first_byte = to_bytes(text)[:1]
        widths = {row: len(split_row(row.text, table.separator)) for row in self.sample_rows}
        irregular = {row: width for row, width in widths.items() if width != table.width}
        similar = [row for row in irregular if precedes_table or row.text[:1] == first_byte]
        if min_width is not None:
            hint = "give every row the columns that the model reads"
        elif len(set(irregular.values())) > MIN_PATTERN_ROWS and table.separator != TAB:
            hint = "if these are sentences, give one token a line, or use `tag --text`"
        elif len(similar) > 1 and (precedes_table or actual < expected or not text[:1].isalnum()):
            hint = (
                f"such lines recur (line {similar[1].line}), so correct them all, or start them"
                " with '# ' if they are comments"
            )
        elif precedes_table:
            hint = "if it is a title or header, remove it"
        elif table.separator == TAB and len(text.split()) == expected:
            hint = "separate its columns by tabs, as on the other lines"
        elif len(table.rows) == 1 and self.source.is_labeled:
            hint = f"make it like line {table.line}, or remove that line if it is a title"
        elif actual > expected and self.delimiter:
            hint = f"put a field that holds {self.delimiter!r} in double quotes"
        elif actual > expected and table.separator != TAB:
            hint = "if a field holds spaces, separate the columns by tabs"
        else:
            hint = f"give every row the columns of line {table.line}"
        problem = f"{format_column_count(expected)} expected, {actual} found in {text[:60]!r}"
        return chunk.make_error(line, f"{problem}; {hint}")


class ColumnsReader(TableReader):
    """Reads CoNLL, TSV and CSV files."""

    @override
    def _sample_table(self, sample: FileSample) -> TableSample:
        table = sample.table
        self.delimiter = sample.delimiter
        self.is_label_studio = sample.is_label_studio
        is_tsv = not sample.delimiter and table.separator == TAB and table.width > 1
        self.has_quoted_fields = is_tsv and not any('"' in row for row in table.rows)
        self.comments = CommentDetector(sample)
        self.sample_rows = sample.rows
        self.last_document_id = ""
        # Whether the file has SpaceAfter or `# text`.
        self.has_spacing = self.source.is_labeled and surface_forms.has_spacing_metadata(
            self.source.peek()
        )
        return table

    @override
    def infer_schema(self) -> InputSchema:
        schema = super().infer_schema()
        self._reject_title_row(schema.to_mapping())
        return schema._replace(separator=self.delimiter or schema.separator)

    @staticmethod
    @override
    def finalize_schema(
        corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions
    ) -> InputSchema:
        reject_comments_as_tokens(corpus)
        return TokenReader.finalize_schema(corpus, schema, options)

    @override
    def map_model_columns(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> ColumnMapping:
        options, table, known_tags = self.options, self.table, self.source.known_tags
        may_contain_texts = table.width and (options.format or "csv").lower() in ("csv", "tsv")
        if may_contain_texts:
            text_detection.reject_delimited_texts(table, self.sample_rows, schema, known_tags)
        if table.width and not (options.format or options.columns or table.names):
            text_detection.reject_running_text(table, schema, known_tags)
        mapping = super().map_model_columns(schema, allowed_column)
        if may_contain_texts:
            text_detection.reject_text_column(table, schema, mapping.word, known_tags)
        if not self.source.is_labeled:
            self._log_additional_columns(schema, mapping)
        elif options.label_column is None:
            self._reject_title_row(mapping)
        return mapping

    @override
    def read_surface_forms(self, batch: TokenBatch[TokenTable]) -> Column | None:
        word_column, names = self.mapping.word, self.table.names
        if not self.mapping.inputs or ("FORM" in names and names[word_column] != "FORM"):
            return None
        if self.has_spacing:
            field_names = names if self.table.has_fields else ()
            is_file_start = batch.chunk.line == 1
            return surface_forms.from_rows(batch.parsed, word_column, field_names, is_file_start)
        if self._offset_column is None:
            return None
        return surface_forms.from_offsets(batch.parsed, word_column, self._offset_column)

    @cached_property
    def _offset_column(self) -> int | None:
        return surface_forms.find_offset_column(self.table, self.mapping.word)

    @override
    def find_document_starts(self, chunk: Chunk) -> list[int]:
        marker_lines = find_marker_lines(chunk)
        column = self._get_boundary_columns().document
        if column is None:
            return marker_lines
        parsed = self.parse_chunk(chunk, marker_lines)
        ids = parsed.get_column(column)
        first_tokens = find_id_changes(ids)
        document_ids = ids.take(first_tokens).to_list()
        if document_ids[:1] == [self.last_document_id]:
            first_tokens = first_tokens[1:]
        if document_ids:
            self.last_document_id = document_ids[-1]
        return parsed.token_lines[first_tokens].tolist()

    @override
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> TokenTable:
        table, id_columns = self.table, self._get_id_columns()
        if self.is_label_studio:
            chunk = chunk._replace(data=chunk.data.replace(*LABEL_STUDIO_SEPARATORS))
        if self.has_quoted_fields and b'"' in chunk.data:
            data = _QUOTED_FIELD.sub(lambda match: match[1].replace(b'""', b'"'), chunk.data)
            chunk = chunk._replace(data=data)
        fields = split_fields(chunk, table.separator != TAB, table.width, bool(table.names))
        line_types = fields.classify_lines()
        marker_lines = document_starts if id_columns.document is None else find_marker_lines(chunk)
        line_types[list(marker_lines)] = LineType.DOCUMENT_MARKER
        self.comments.mark_comments(fields, line_types, id_columns)
        self._mark_headers(fields, line_types)
        boundary_columns = self._get_boundary_columns()
        starts = []
        if id_columns.token is not None:
            restarts = parse_index_column(table, chunk, fields, line_types, id_columns.token)
            starts = [] if boundary_columns.token is None else [restarts]
        has_wrong_width = (line_types == LineType.TOKEN) & (fields.counts != table.width)
        if has_wrong_width.any():
            raise self._make_width_error(chunk, fields, int(has_wrong_width.argmax()))
        for column in (boundary_columns.sentence, boundary_columns.document):
            if column is not None:
                token_lines = (line_types == LineType.TOKEN).nonzero()[0]
                changes = find_id_changes(fields.get_column(token_lines, column))
                starts.append(token_lines[changes])
        if self._are_blank_lines_ignored():
            blank_lines = (line_types == LineType.BLANK).nonzero()[0]
            next_lines = np.concatenate([token_lines, [-1]])[token_lines.searchsorted(blank_lines)]
            is_boundary = np.isin(next_lines, np.concatenate(starts))
            line_types[blank_lines[(next_lines >= 0) & ~is_boundary]] = LineType.COMMENT
        return TokenTable(chunk, fields, line_types, starts)

    @override
    def _iter_chunks(self) -> Iterator[Chunk]:
        chunks = convert_to_tsv(super()._iter_chunks(), self.delimiter)
        if self._are_blank_lines_ignored():
            return iter_sentence_chunks(chunks, self._find_last_sentence)
        if all(column is None for column in self._get_boundary_columns()[:3]):
            return iter_sentence_chunks(chunks)
        return iter_sentence_chunks(
            chunks, lambda chunk: find_last_blank_line_end(chunk) or self._find_last_sentence(chunk)
        )

    @override
    def _parse_predictions(self, batch: TokenBatch[TokenTable]) -> tuple[LabeledCorpus, Column]:
        self._reject_nbest_list(batch.chunk)
        return super()._parse_predictions(batch)

    def _find_last_sentence(self, chunk: Chunk) -> int:
        """Return the offset after the last complete sentence of `chunk`, or 0 if it has none."""
        tail_start = chunk.data.rfind(b"\n", 0, -_TAIL_BYTES) + 1
        for start in dict.fromkeys([tail_start, 0]):
            line = chunk.line + chunk.data.count(b"\n", 0, start)
            tail = Chunk(chunk.name, line, chunk.data[start:])
            parsed = self.parse_chunk(tail, find_marker_lines(tail))
            if len(parsed.lengths) > 1:
                remainder = tail.data.split(b"\n", int(parsed.end_lines[-2]) + 1)[-1]
                return len(chunk.data) - len(remainder)
        return 0

    def _get_id_columns(self) -> IdColumns:
        return self.mapping.id_columns

    def _get_boundary_columns(self) -> IdColumns:
        """Return the id columns whose changes end sentences."""
        return IdColumns() if self.options.sentence_column == "none" else self.mapping.id_columns

    def _are_blank_lines_ignored(self) -> bool:
        """Return whether the sentence id usually changes without a blank line."""
        column = self._get_boundary_columns().sentence
        starts = () if column is None else find_run_starts(self.table.get_column(column))
        return 2 * sum(not self.table.is_sentence_start[row] for row in starts) > len(starts)

    def _mark_headers(self, fields: FieldTable, line_types: Array) -> None:
        mark_known_headers(self.table, fields, line_types)
        if self.options.header is not False and self.table.width >= 2:
            mark_other_headers(self.table, fields, line_types, self.comments.last_fields)

    def _reject_title_row(self, mapping: ColumnMapping) -> None:
        """Raise TaggerError if the first row's label is so unlike the others that it is a title."""
        tag_layers = (layer for layer in mapping.layers if layer.role is not LayerRole.LEMMAS)
        tag_columns = [column for layer in tag_layers for column in layer.columns]
        columns = tag_columns if mapping.layers else mapping.labels
        if self.table.header or self.options.header is not None or not columns:
            return
        first, *later_labels = self.table.get_column(columns[0])
        labels = set(later_labels)
        if first in labels or self.source.is_tag(first) or len(labels) < 2:
            return
        is_word = first != first.upper() and (first.islower() or len(first) > 3)
        is_above_tags = is_word and all(label == label.upper() for label in labels)
        is_above_spans = all(map(is_span_label, labels)) and (is_word or len(later_labels) >= 10)
        is_date = len(first) > 3 and first[:4].isdecimal() and not re.search(r"\d", "".join(labels))
        if is_above_tags or is_above_spans or is_date:
            raise self.make_error(
                f"{' '.join(self.table.rows[0])[:60]!r} looks like a title or header, since"
                f" {first[:30]!r} is unlike the labels below it; give --header to skip it,"
                " or --no-header if it is a token"
            )

    def _log_additional_columns(self, schema: InputSchema, mapping: ColumnMapping) -> None:
        """Report the input columns, if the file has more columns than the training files."""
        width = self.table.width - len(mapping.id_columns.columns) - (mapping.extra is not None)
        if schema.separator and width > schema.width - len(schema.id_columns.columns):
            log_info(
                f"{self.source.name}: has {format_column_count(self.table.width)} where the"
                f" training files had {schema.width}; the model reads column"
                f" {', '.join(map(str, mapping.inputs))}"
            )


def read_leading_markers(
    columns_format: Format, source: InputFile, schema: InputSchema
) -> Iterator[Batch]:
    """Yield the -DOCSTART- lines that arrive before any token, and remove them from `source`.

    They do not show the columns, and the writer of a pipe may be waiting for their output.
    """
    empty = InputFile(source.name, iter(()), 0, source.options, schema, False, source.position)
    reader = ColumnsReader(columns_format, FileSample(empty))
    reader.mapping = reader.map_model_columns(schema)
    for chunk in iter_sentence_chunks(source.peek_line_chunks()):
        line, _, remainder = chunk.data.lstrip().partition(b"\n")
        if line.split()[:1] != [b"-DOCSTART-"] or remainder.strip():
            return
        source.first_unread_line = chunk.line + chunk.data.count(b"\n")
        yield reader.create_batch(chunk)
