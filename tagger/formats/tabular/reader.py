"""The reader that all formats of tokens share: it resolves the columns, and yields batches."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, override

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.detection.tabular import COLUMNS_DECLARATION
from tagger.formats.format import Batch, BatchItem, Format
from tagger.formats.input_file import StreamPosition
from tagger.formats.schema import profile, resolver, thresholds, validation
from tagger.formats.schema.input_schema import (
    ColumnMapping,
    InputSchema,
    ReadOptions,
    TableSample,
    format_column_count,
)
from tagger.formats.tabular.batch import ChunkParser, TokenBatch
from tagger.formats.tabular.token_table import ParsedChunk
from tagger.io.chunks import Chunk
from tagger.messages import log_info


class TokenReader[P: ParsedChunk](ChunkParser[P]):
    """Reads lines of tokens. A subclass samples the first tokens, and parses a chunk into a `P`.

    The roles of the columns are resolved from that sample in the same way for all formats.
    """

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        super().__init__(file_format, sample)
        self.table = self._sample_table(sample)
        if self.source.is_labeled and not self.table.width:
            raise self._make_no_tokens_error()
        if header := self.table.header:
            names = " ".join(header.text.decode().split())
            log_info(f"{self.source.name}, line {header.line}: skipped the header {names[:60]!r}")

    @abstractmethod
    def _sample_table(self, sample: FileSample) -> TableSample:
        """Return the first tokens of the file as a table, and store any state for parsing."""

    @override
    def infer_schema(self) -> InputSchema:
        return resolver.resolve_training_schema(self.table, self.options, self.format.name)

    @override
    def read_for_training(
        self, schema: InputSchema, first_format: Format | None
    ) -> Iterator[Batch]:
        mapping = schema.to_mapping()
        if first_format is not None:
            mapping = self._map_additional_file(schema, first_format)
        return self._validate_first_tokens(self._iter_batches(mapping), schema)

    @override
    def read_for_model(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> Iterator[Batch]:
        mapping = self.map_model_columns(schema, allowed_column)
        return self._validate_first_tokens(self._iter_batches(mapping), schema)

    @override
    def read_predictions(self) -> tuple[LabeledCorpus, Column]:
        batches = self._iter_batches(self._map_scoring_columns())
        results = [self._parse_predictions(batch) for batch in batches if batch.has_tokens]
        corpora, predictions = zip(*results, strict=True)
        predicted = Column.concatenate(predictions)
        corpus = LabeledCorpus.concatenate(corpora)
        self._validate_predictions(corpus, predicted)
        return replace(corpus, columns=corpus.columns[:1]), predicted

    @override
    def describe_tagged_columns(self) -> InputSchema:
        table, mapping = self.table, self.mapping
        return InputSchema(
            table.width,
            mapping.inputs[:1],
            mapping.labels,
            names=table.names,
            layers=mapping.layers,
        )

    @override
    def rebuild_batches(
        self, items: Sequence[BatchItem], position: StreamPosition
    ) -> Iterator[tuple[Batch, Any]]:
        """Yield the line that names the columns, unless it is already written, then each item."""
        header = self.table.header or self.source.first_row
        has_header = self.table.header or COLUMNS_DECLARATION.match(header.text)
        if has_header and header.text != position.last_header:
            position.last_header = header.text
            chunk = Chunk(self.source.name, 1, header.text + b"\n")
            yield TokenBatch(self, chunk, position.advance()), None
        for item in items:
            yield TokenBatch(self, item.content, position.advance()), item.prediction

    @staticmethod
    @override
    def finalize_schema(
        corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions
    ) -> InputSchema:
        validation.check_training_label(corpus, schema, options)
        return profile.add_profile(schema, corpus)

    @override
    def make_error(self, message: str) -> TaggerError:
        return self.table.make_error(message)

    def map_model_columns(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> ColumnMapping:
        """Find the columns of a model's `schema` in this file; if it is labeled, the labels too."""
        return resolver.resolve_model_columns(
            self.table, self.options, schema, self.source.is_labeled, allowed_column
        )

    def find_document_starts(self, chunk: Chunk) -> list[int]:
        """Return the lines, from 0, that start a document. It is called for each chunk in order."""
        return []

    def _iter_chunks(self) -> Iterator[Chunk]:
        """Yield the file in chunks of complete sentences."""
        return self.source.iter_line_chunks(self.source.iter_blocks())

    def create_batch(self, chunk: Chunk) -> TokenBatch[P]:
        """Create the batch of the next `chunk` of the input."""
        position = self.source.position.advance(self.find_document_starts(chunk))
        return TokenBatch(self, chunk, position)

    def _iter_batches(self, mapping: ColumnMapping) -> Iterator[TokenBatch[P]]:
        self.mapping = mapping
        return self._require_tokens(map(self.create_batch, self._iter_chunks()))

    def _map_additional_file(self, schema: InputSchema, first_format: Format) -> ColumnMapping:
        if not schema.has_records and (
            mapping := resolver.resolve_additional_file(self.table, self.options, schema)
        ):
            return mapping
        difference = f"has other columns than the first ({schema.describe()})"
        if self.table.width != schema.width:
            column_count = format_column_count(self.table.width)
            difference = f"has {column_count}, but the first has {schema.width}"
        raise self._make_mismatch_error(first_format, difference)

    def _map_scoring_columns(self) -> ColumnMapping:
        return resolver.resolve_scoring_columns(self.table, self.options)

    def _parse_predictions(self, batch: TokenBatch[P]) -> tuple[LabeledCorpus, Column]:
        assert self.mapping.extra is not None
        return batch.labeled_corpus, batch.read_labels([self.mapping.extra])

    def _validate_predictions(self, corpus: LabeledCorpus, predicted: Column) -> None:
        validation.check_gold_column(corpus, predicted, self.mapping)
        validation.check_labels_comparable(corpus, predicted)

    def _validate_first_tokens(
        self, batches: Iterator[Batch], schema: InputSchema
    ) -> Iterator[Batch]:
        """Yield `batches`, or raise TaggerError if their first tokens do not match `schema`."""
        sample_size = thresholds.PROFILE_SAMPLE_TOKENS
        is_word_inferred = (
            not self.source.is_labeled and self.table.width > 1 and not self.options.columns
        )
        corpora: list[Corpus] = []
        token_count = 0
        for batch in batches if schema.profile or is_word_inferred else ():
            if len(batch.corpus.lengths):
                corpora.append(batch.corpus.take(slice(sample_size)))
                token_count += corpora[-1].token_count
            if token_count >= sample_size:  # this batch is yielded only after validation
                batches = chain([batch], batches)
                break
            yield batch
        if corpora and self.mapping.inputs:
            sample = Corpus.concatenate(corpora)
            profile.check_profile(sample, schema, self.mapping.inputs)
            expects_words = schema.has_known_width and not schema.has_id_input
            if is_word_inferred and self.mapping.id_columns.token is None and expects_words:
                profile.reject_ids_as_words(sample, self.mapping.inputs[0])
        yield from batches
