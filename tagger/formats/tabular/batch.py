"""A batch of a token file, and the interface of the parser that it calls on first use."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.formats.detection.tabular import COLUMNS_DECLARATION
from tagger.formats.format import Batch, BatchItem, OutputFields, Reader
from tagger.formats.input_file import BatchPosition
from tagger.formats.schema.input_schema import (
    ColumnMapping,
    TableSample,
)
from tagger.formats.tabular.fields import LineType, split_fields
from tagger.formats.tabular.serialization import format_table, reject_unwritable_values
from tagger.formats.tabular.token_table import ParsedChunk, TokenTable, join_tsv
from tagger.io.chunks import Chunk
lazy from tagger.corpus.text_record import TextRecord
lazy from tagger.formats.records.tagged_records import to_text_records
lazy from tagger.formats.tabular.joined_labels import LabelJoiner
lazy from tagger.formats.tabular.label_values import resolve_label_names, validate_label_column
lazy from tagger.tokenization.tokenized_text import Tokenization


class ChunkParser[P: ParsedChunk](Reader):
    """The methods of a token file's reader that its batches call, on any thread."""

    table: TableSample  # the first tokens of the file
    mapping: ColumnMapping  # the columns to read; set when reading starts

    @abstractmethod
    def parse_chunk(self, chunk: Chunk, document_starts: Sequence[int]) -> P:
        """Parse the columns of `mapping`. `document_starts` are line indices."""

    def intern_column(self, fields: StringArray, is_label: bool = False) -> Column:
        """Intern `fields` in NFC. Labels are stripped, so that a no-break space adds no label."""
        column = Column(*fields.intern()).normalize_nfc()
        return column.rename_values(map(str.strip, column.values)) if is_label else column

    def create_joiner(self, columns: Sequence[int], layer_name: str = "") -> LabelJoiner:
        """Create the converter between joined labels and the values of this file's `columns`."""
        schema = self.source.schema
        layer_schema = schema.select_layer(layer_name) if schema else None
        return LabelJoiner.for_columns(columns, self.table.names, layer_schema)

    def read_surface_forms(self, batch: TokenBatch[P]) -> Column | None:
        """Return `LabeledCorpus.surface_forms`, if the file records the text of its tokens."""
        return None


class TokenBatch[P: ParsedChunk](Batch):
    """Complete sentences of a file of tokens. Its items are its sentences."""

    reader: ChunkParser[P]

    def __init__(self, reader: ChunkParser[P], chunk: Chunk, position: BatchPosition) -> None:
        super().__init__(reader, len(chunk.data), position)
        self.chunk = chunk
        self.mapping = reader.mapping
        self.has_extra_column = self.mapping.extra is not None

    @cached_property
    def parsed(self) -> P:
        """The parsed chunk."""
        return self.reader.parse_chunk(self.chunk, self.position.document_starts)

    @property
    @override
    def has_tokens(self) -> bool:
        return bool(len(self.parsed.lengths))

    @property
    @override
    def item_count(self) -> int:
        return len(self.corpus.lengths)

    @property
    @override
    def words(self) -> Column:
        return Column(*self.get_fields(self.mapping.word).intern())

    @property
    @override
    def extra_column(self) -> Column | None:
        if self.mapping.extra is None:
            return None
        return self.reader.intern_column(self.get_fields(self.mapping.extra))

    def get_fields(self, column: int) -> StringArray:
        """Return the field in `column` of each token of `corpus`."""
        return self.parsed.get_column(column).take(self.token_indices)

    @override
    def count_item_sentences(self) -> Array:
        return np.ones_like(self.parsed.lengths)

    @override
    def count_data_columns(self) -> int:
        table = self.reader.table
        is_probability = [
            field.startswith(("0.", "1.0")) for row in table.rows[:1] for field in row
        ]
        return table.width - len(list(takewhile(bool, reversed(is_probability[1:]))))

    @override
    def extract_item(self, index: int) -> BatchItem:
        """Copy the lines of the sentence at `index`, with the comments directly above it."""
        start = int(self.parsed.start_lines[index])
        stop = int(self.parsed.end_lines[index]) + 1
        while start and self._is_sentence_comment(start - 1):
            start -= 1
        chunk = Chunk(self.chunk.name, self.chunk.line + start, self._get_lines(start, stop))
        return BatchItem(self.reader, chunk)

    @override
    def get_span_texts(self, starts: Array, stops: Array) -> list[str]:
        words = self.words.to_list()
        spans = zip(starts.tolist(), stops.tolist(), strict=True)
        return [" ".join(words[start:stop]) for start, stop in spans]

    @override
    def get_sentence_objects(self) -> list[dict[str, Any]]:
        objects = self.parsed.json_objects
        lines = self.parsed.start_lines.repeat(self.repeat_counts).tolist()
        return [objects[line] or {} for line in lines] if objects else []

    @override
    def to_text_records(self) -> tuple[Sequence[TextRecord], Tokenization]:
        if not self.parsed.has_markup:
            return super().to_text_records()
        surface_forms = self.reader.read_surface_forms(self)
        return to_text_records(self.corpus.with_labels(self.words, surface_forms))

    def read_labels(self, columns: Sequence[int], layer_name: str = "") -> Column:
        """Read the labels in `columns`; several columns are joined into one label."""
        components = []
        for column in columns:
            labels = self.reader.intern_column(self.parsed.get_column(column), is_label=True)
            validate_label_column(labels, column, self.chunk, self.parsed.lines)
            components.append(labels)
        if names := self.mapping.label_names:
            components[-1] = resolve_label_names(labels, names, self.chunk, self.parsed.lines)
        if len(components) == 1:
            return components[0]
        schema = self.reader.source.schema
        model_labels = schema.select_layer(layer_name).hints.labels if schema else ()
        return self.reader.create_joiner(columns, layer_name).join_columns(components, model_labels)

    @override
    def _build_corpus(self) -> Corpus:
        parsed, reader = self.parsed, self.reader
        corpus = Corpus(
            tuple(reader.intern_column(parsed.get_column(index)) for index in self.mapping.inputs),
            parsed.lengths,
            self.position.compute_document_ids(parsed.start_lines),
            Column(np.zeros(len(parsed.lengths), np.int32), [self.chunk.name]),
            parsed.lines,
        )
        if not self.mapping.gold:
            return corpus
        surface_forms = reader.read_surface_forms(self) if self.has_tokens else None
        if not self.mapping.layers:
            return corpus.with_labels(self.read_labels(self.mapping.labels), surface_forms)
        layers = {
            layer.name: self.read_labels(layer.columns, layer.name)
            for layer in self.mapping.layers
            if layer.columns
        }
        return corpus.with_layers(layers, surface_forms)

    @override
    def _format_output(self, output: OutputFields) -> bytes:
        is_plain_table = isinstance(self.parsed, TokenTable) and not self.parsed.has_markup
        if output.as_columns and not is_plain_table:
            return format_table(self._build_token_table(), self, output)
        if self.mapping.label_names and not output.in_place:
            ids = {name: str(index) for index, name in enumerate(self.mapping.label_names)}
            values = [ids.get(name, name) for name in output.labels.values]
            output = output._replace(labels=output.labels.rename_values(values))
        return self.reader.format.create_writer().serialize_batch(self, output)

    def _build_token_table(self) -> TokenTable:
        """Convert the input columns, or all of a vertical file, to a plain table."""
        reject_unwritable_values(self.corpus, "columns")
        columns = self.mapping.inputs or (self.mapping.word,)
        if self.parsed.has_markup and self.has_tokens:
            columns = tuple(range(self.reader.table.width))
        data = join_tsv([self.parsed.get_column(column) for column in columns], self.parsed.lengths)
        fields = split_fields(self.chunk._replace(data=data + b"\n"), False, len(columns))
        return TokenTable(self.chunk, fields, fields.classify_lines())

    @cached_property
    def _line_offsets(self) -> Array:
        return self.chunk.find_line_starts()

    def _get_lines(self, start: int, stop: int) -> bytes:
        return self.chunk.data[self._line_offsets[start] : self._line_offsets[stop]]

    def _is_sentence_comment(self, line: int) -> bool:
        parsed, text = self.parsed, self._get_lines(line, line + 1)
        is_comment = isinstance(parsed, TokenTable) and parsed.line_types[line] == LineType.COMMENT
        is_comment = is_comment and not parsed.has_markup
        return is_comment and bool(text.strip()) and not COLUMNS_DECLARATION.match(text)
