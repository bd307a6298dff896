"""The reader and the batch that all formats of text records share. A tokenizer makes the tokens."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple, override

import numpy as np

from tagger.arrays import Array
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus, RecordCorpus
from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.format import Batch, BatchItem, Format, OutputFields, Reader
from tagger.formats.input_file import StreamPosition
from tagger.formats.schema.input_schema import InputSchema
from tagger.formats.tabular.serialization import format_comments, format_token_fields
from tagger.formats.tabular.token_table import (
    append_suffixes,
    gather_strings,
    interleave_strings,
    repeat_string,
)
from tagger.limits import MAX_SENTENCE_TOKENS
from tagger.tokenization.span_alignment import (
    build_record_corpus,
    build_unlabeled_corpus,
    tokenize_labeled_records,
    tokenize_records,
)
from tagger.tokenization.tokenized_text import Tokenization, slice_text
from tagger.tokenization.tokenizer import Tokenizer, validate_tokenizer_name
lazy from tagger.tokenization.rule_fitting import fit_tokenizer_to_spans
lazy from tagger.tokenization.sentence_limit import validate_training_texts

_REBUILT_BATCH_RECORDS = 500


class RecordChunk(NamedTuple):
    """Consecutive records of one file."""

    records: Sequence[TextRecord]
    size: int  # of the input, approximately in bytes
    raw_text: str = ""  # in raw text: the range of the file that contains the records
    line: int = 1  # the line number at which `raw_text` starts
    offset: int = 0  # the number of characters in the file before `raw_text`


class TokenizedRecords(NamedTuple):
    """The tokens of some records."""

    tokenization: Tokenization
    corpus: Corpus
    offsets: Array  # [tokens, 2]: the start and end of each token, as they are written out


class RecordReader(Reader):
    """Reads texts, with spans if the file is labeled. A subclass yields chunks of records."""

    names = ("text", "label")  # of the fields of the text and the spans

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        super().__init__(file_format, sample)
        schema = self.source.schema
        stored = schema.hints.tokenizer if schema else None
        self.tokenizer = stored.with_name(self.options.tokenizer) if stored else Tokenizer()
        self.has_documents = self.source.is_labeled or self.tokenizer.documents

    @abstractmethod
    def _iter_chunks(self) -> Iterator[RecordChunk]:
        """Yield the records of the file, each chunk as soon as it has been read."""

    def tokenize_chunk(self, chunk: RecordChunk) -> TokenizedRecords:
        """Tokenize `chunk`. This may run on several threads at once."""
        return _tokenize(chunk.records, self.tokenizer, self.source.is_labeled)

    @override
    def infer_schema(self) -> InputSchema:
        """Return a schema whose two columns are the fields of the text and the spans."""
        schema = InputSchema(2, (0,), (1,), self.format.name, names=self.names)
        target = self.describe_source().target
        return schema._replace(has_fields=True, has_records=True, target=target)

    @override
    def read_for_training(
        self, schema: InputSchema, first_format: Format | None
    ) -> Iterator[Batch]:
        is_same_task = schema.is_segmentation == self.infer_schema().is_segmentation
        if first_format and not (schema.has_records and is_same_task):
            raise self._make_mismatch_error(first_format)
        return self._iter_batches()

    @override
    def read_for_model(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> Iterator[Batch]:
        if schema.input_count > 1:
            raise TaggerError(
                f"{self.source.name}: text gives only words, but the model reads"
                f" {schema.input_count} columns; train it with --columns 0"
            )
        if allowed_column is not None:
            raise TaggerError(f"{self.source.name}: text has no column of allowed labels")
        return self._iter_batches()

    @override
    def read_predictions(self) -> tuple[LabeledCorpus, Column]:
        raise TaggerError(
            f"{self.source.name}: {self.format.title} holds one set of spans; give the model with"
            " -m, or the gold file with --gold"
        )

    @override
    def rebuild_batches(
        self, items: Sequence[BatchItem], position: StreamPosition
    ) -> Iterator[tuple[Batch, Any]]:
        """Yield batches without predictions: a record is decoded the same way in any batch."""
        contents = (item.content for item in items)
        for records in batched(contents, _REBUILT_BATCH_RECORDS, strict=False):
            size = sum(len(record.text) for record in records)
            chunk = RecordChunk(records, size, line=records[0].line)
            yield RecordBatch(self, chunk, position), None

    def _iter_batches(self) -> Iterator[Batch]:
        position = self.source.position
        return self._require_tokens(
            RecordBatch(self, chunk, position) for chunk in self._iter_chunks()
        )


class RecordBatch(Batch):
    """Text records, which are tokenized lazily. Each record is an item and a document."""

    has_records = True
    reader: RecordReader

    def __init__(self, reader: RecordReader, chunk: RecordChunk, position: StreamPosition) -> None:
        super().__init__(reader, chunk.size, position.advance(range(len(chunk.records))))
        self.records = chunk.records  # may be filtered until the batch is tokenized
        self._chunk = chunk

    @cached_property
    def _tokens(self) -> TokenizedRecords:
        return self.reader.tokenize_chunk(self._chunk._replace(records=self.records))

    @property
    @override
    def has_tokens(self) -> bool:
        return not all(record.is_blank for record in self.records)

    @property
    @override
    def item_count(self) -> int:
        return len(self.records)

    @property
    @override
    def words(self) -> Column:
        words = self._tokens.tokenization.words
        return Column(words.ids[self.token_indices], words.values)

    @property
    @override
    def offsets(self) -> Array:
        return self._tokens.offsets[self.token_indices]

    @override
    def count_item_sentences(self) -> Array:
        return np.bincount(self._tokens.tokenization.text_ids, minlength=len(self.records))

    @override
    def count_data_columns(self) -> int:
        return 0

    @override
    def extract_item(self, index: int) -> BatchItem:
        return BatchItem(self.reader, self.records[index])

    @override
    def get_span_texts(self, starts: Array, stops: Array) -> list[str]:
        tokenization = self._tokens.tokenization
        offsets = tokenization.offsets[self.token_indices]
        bounds = [offsets[starts, 0], offsets[stops - 1, 1]]
        return slice_text(tokenization.text, np.stack(bounds, 1))

    @override
    def get_sentence_records(self) -> list[TextRecord]:
        indices = self._tokens.tokenization.text_ids.repeat(self.repeat_counts)
        return [self.records[index] for index in indices.tolist()]

    @override
    def to_text_records(self) -> tuple[Sequence[TextRecord], Tokenization]:
        return self.records, self._tokens.tokenization

    @override
    def format_location(self, sentence: int) -> str:
        """Return the location of the sentence's record or, in raw text, of its first token."""
        record = self.records[self._tokens.tokenization.text_ids[sentence]]
        return str(record.location) if record.start is None else super().format_location(sentence)

    @override
    def _build_corpus(self) -> Corpus:
        documents = None
        if self.reader.has_documents:
            documents = self.position.compute_document_ids(self._tokens.tokenization.text_ids)
        return replace(self._tokens.corpus, documents=documents)

    @override
    def _format_output(self, output: OutputFields) -> bytes:
        """Serialize one token per line. A tab or a line break in a token becomes a space."""
        words, sentence_offsets = self.words, self.corpus.sentence_offsets
        values = words.values
        if not "".join(values).isprintable():
            values = [re.sub("[\t\r\n]", " ", value) for value in values]
        insert_indices = sentence_offsets[1:]
        extra_lines = repeat_string("\n", len(insert_indices))
        comments = format_comments(output)
        if comments is not None:  # alternate each sentence's comment with its blank line
            order = np.arange(2 * len(insert_indices)).reshape(2, -1).T.ravel()
            comment_lines = append_suffixes(comments, extra_lines)
            extra_lines = StringArray.concatenate([comment_lines, extra_lines]).take(order)
            insert_indices = np.concatenate([sentence_offsets[:-1], insert_indices])[order]
        token_fields = [gather_strings(values, words.ids), *format_token_fields(output)]
        return interleave_strings(token_fields, extra_lines, insert_indices).join_bytes().tobytes()


def build_corpus_from_records(
    records: Iterable[TextRecord], tokenizer_name: str | None
) -> RecordCorpus:
    """Fit a tokenizer to the spans of `records`, and convert the spans to token labels."""
    validate_tokenizer_name(tokenizer_name)
    records = [record for record in records if not record.is_blank]
    validate_training_texts(records, tokenizer_name)
    corpus = _tokenize(records, fit_tokenizer_to_spans(records, tokenizer_name), True).corpus
    assert isinstance(corpus, RecordCorpus)
    return corpus


def _tokenize(
    records: Sequence[TextRecord], tokenizer: Tokenizer, is_labeled: bool
) -> TokenizedRecords:
    corpus: Corpus
    if is_labeled:
        tokenization, labels = tokenize_labeled_records(records, tokenizer)
        corpus = build_record_corpus(records, tokenization, labels)
    else:
        tokenization = tokenize_records(records, tokenizer)
        corpus = build_unlabeled_corpus(records, tokenization)
    if tokenization.lengths.max(initial=0) > MAX_SENTENCE_TOKENS:
        record = records[tokenization.text_ids[tokenization.lengths.argmax()]]
        raise TaggerError(
            f"{record.location}: has a sentence of more than {MAX_SENTENCE_TOKENS:,} tokens;"
            " split it into shorter sentences"
        )
    return TokenizedRecords(tokenization, corpus, tokenization.local_offsets)
