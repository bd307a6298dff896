"""The interfaces of a file format: `Format`, its `Reader` and `Writer`, and the `Batch` type."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_segment_ids, concatenate_ranges
from tagger.arrays.strings import StringArray
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.errors import TaggerError
from tagger.formats.detection.sampling import FileSample
from tagger.formats.input_file import BatchPosition, InputFile, StreamPosition
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.io.chunks import encode_output
from tagger.io.files import write_all
lazy from tagger.corpus.text_record import TextRecord
lazy from tagger.formats.records.tagged_records import RecordSource, TaggedRecords, to_text_records
lazy from tagger.tokenization.tokenized_text import Tokenization


@dataclass(frozen=True, eq=False)
class Format:
    """An entry of the registry. Its classes are behind functions, so they are imported on use."""

    name: str
    title: str  # for messages
    get_reader_class: Callable[[], type[Reader]]
    get_writer_class: Callable[[], type[Writer]]
    # Detection, in order of precedence. A format without any is read only if it is named.
    detect_path: Callable[[str], bool] | None = None  # such a reader opens the path itself
    detect_file: Callable[[InputFile], bool] | None = None
    detect_sample: Callable[[FileSample], bool] | None = None
    overrides: tuple[str, ...] = ()  # it is detected even if the user names one of these formats
    aliases: tuple[str, ...] = ()
    reads_raw_bytes: bool = False  # whether its input is not validated and transcoded to UTF-8
    writes_records: bool = False  # whether its writer implements `serialize_records`

    def create_reader(self, sample: FileSample) -> Reader:
        """Create the reader of the file `sample.source`."""
        return self.get_reader_class()(self, sample)

    def create_writer(self) -> Writer:
        """Create a writer of this format."""
        return self.get_writer_class()(self)


class Reader(ABC):
    """Reads one file as batches. Only one of the `read_` methods is called, and only once."""

    # Whether labeled batches must be collected for `records.validation` before they are parsed.
    needs_all_records: ClassVar[bool] = False
    # The format in which predictions are written as records by default; None for tokens.
    default_output_format: str | None = None

    def __init__(self, file_format: Format, sample: FileSample) -> None:
        """`sample` reads nothing until it is used, so a reader of binary data can ignore it."""
        self.format = file_format
        self.source = sample.source
        self.options = sample.source.options

    @abstractmethod
    def infer_schema(self) -> InputSchema:
        """Infer the input schema of a model whose first training file is this one."""

    @abstractmethod
    def read_for_training(
        self, schema: InputSchema, first_format: Format | None
    ) -> Iterator[Batch]:
        """Yield labeled batches. `first_format` is None if `schema` was inferred from this file."""

    @abstractmethod
    def read_for_model(
        self, schema: InputSchema, allowed_column: int | None = None
    ) -> Iterator[Batch]:
        """Yield the inputs of a model's `schema`, with gold labels if `source.is_labeled`."""

    @abstractmethod
    def read_predictions(self) -> tuple[LabeledCorpus, Column]:
        """Read a tagged file: return its gold corpus and its predicted labels."""

    def describe_tagged_columns(self) -> InputSchema:
        """Return the label columns that `read_predictions` has read."""
        return InputSchema.create_default(1)

    @abstractmethod
    def rebuild_batches(
        self, items: Sequence[BatchItem], position: StreamPosition
    ) -> Iterator[tuple[Batch, Any]]:
        """Yield batches of only `items`, each with its stored prediction or else None."""

    @staticmethod
    def finalize_schema(
        corpus: LabeledCorpus, schema: InputSchema, options: ReadOptions
    ) -> InputSchema:
        """Validate `schema` against the complete `corpus`, and add what a model stores."""
        return schema

    def describe_source(self) -> RecordSource:
        """Return what a writer of records needs to know about this file."""
        return RecordSource(self.format.name, self.options)

    def make_error(self, message: str) -> TaggerError:
        """Create an error that is located at the start of the file's data."""
        return TaggerError(f"{self.source.name}, line 1: {message}")

    def _make_mismatch_error(self, first_format: Format, difference: str = "") -> TaggerError:
        """Create the error for a training file that differs from the first one."""
        if first_format is not self.format:
            difference = f"is {self.format.title}, but the first is {first_format.title}"
        return self.make_error(f"this file {difference}; give all files the same columns")

    def _make_no_tokens_error(self) -> TaggerError:
        return TaggerError(f"{self.source.name}: has no tokens; give one a line, with its label")

    def _require_tokens[B: Batch](self, batches: Iterable[B]) -> Iterator[B]:
        """Yield `batches`, and then raise TaggerError if a labeled file had no tokens."""
        is_valid = not self.source.is_labeled
        for batch in batches:
            is_valid = is_valid or batch.has_tokens
            yield batch
        if not is_valid:
            raise self._make_no_tokens_error()


class OutputFields(NamedTuple):
    """The predictions that are written with the tokens of a batch."""

    labels: Column
    extra_columns: Sequence[StringArray] = ()  # more fields for each token, such as a probability
    headers: StringArray | None = None  # a line above each sentence
    separator: str = "\t"  # written before each of `extra_columns`
    fields: Mapping[str, Array] = frozendict()  # "rank", "probability" or "score": [sentences]
    as_columns: bool = False  # one token per line, even if the input has one sentence per line
    in_place: bool = False  # `labels` replace the file's labels, and are written by name
    layers: Mapping[str, Column] = frozendict()  # the labels of named layers, instead of `labels`
    extra_layer_names: Sequence[str] = ()  # with `layers`: the layer of each of `extra_columns`

    @property
    def labels_by_layer(self) -> Mapping[str, Column]:
        """The labels of each layer. An unnamed layer has the key ""."""
        return self.layers or {"": self.labels}

    def list_extra_columns(self) -> list[tuple[str, StringArray]]:
        """Return each of `extra_columns` after the name of its layer."""
        names = self.extra_layer_names or [""] * len(self.extra_columns)
        return list(zip(names, self.extra_columns, strict=True))


class BatchItem(NamedTuple):
    """One sentence or record. It does not refer to its batch, so the batch can be freed."""

    reader: Reader
    content: Any  # interpreted by `reader.rebuild_batches`
    prediction: Any = None


class Batch(ABC):
    """Complete sentences or records of one file. They are parsed lazily, on a worker thread.

    An *item* is the unit of the input: a sentence of a token batch, or a record of a record batch.
    """

    # If True, each item is a complete document, which needs no context from another batch.
    has_records: ClassVar[bool] = False
    has_extra_column = False  # whether `extra_column` is not None

    def __init__(self, reader: Reader, size: int, position: BatchPosition) -> None:
        self.reader = reader
        self.size = size  # of the input, approximately in bytes
        self.position = position
        self.records: Sequence[TextRecord] = ()
        self.token_indices: Array | slice = slice(None)  # the parsed token of each corpus token
        self.first_record_index = 0  # the number of items in the output before this batch

    @cached_property
    def corpus(self) -> Corpus:
        """The tokens, with gold labels if the file was opened as labeled."""
        return self._build_corpus()

    @property
    def labeled_corpus(self) -> LabeledCorpus:
        """The corpus of a batch that was read with gold labels."""
        assert isinstance(self.corpus, LabeledCorpus)
        return self.corpus

    @cached_property
    def repeat_counts(self) -> Array:
        """[parsed sentences]: the number of copies of each in `corpus`."""
        return np.ones_like(self.corpus.lengths)

    @property
    @abstractmethod
    def has_tokens(self) -> bool:
        """Whether the batch has any tokens."""

    @property
    @abstractmethod
    def item_count(self) -> int:
        """The number of items."""

    @property
    @abstractmethod
    def words(self) -> Column:
        """The first input column, without Unicode normalization."""

    @property
    def offsets(self) -> Array | None:
        """[tokens, 2]: the start and end of each token in its text, if there is a text."""
        return None

    @property
    def extra_column(self) -> Column | None:
        """The column of allowed labels, if one was requested."""
        return None

    @abstractmethod
    def count_item_sentences(self) -> Array:
        """Return [items]: the number of sentences in each."""

    @abstractmethod
    def count_data_columns(self) -> int:
        """Count the input's columns, except the last ones if they hold probabilities."""

    @abstractmethod
    def extract_item(self, index: int) -> BatchItem:
        """Copy the item at `index`, so that it can be written without the rest of the batch."""

    @abstractmethod
    def get_span_texts(self, starts: Array, stops: Array) -> list[str]:
        """Return the text of the tokens `start:stop`, for each pair."""

    def get_sentence_records(self) -> list[TextRecord]:
        """Return the text record of each sentence of `corpus`, if the input has records."""
        return []

    def get_sentence_objects(self) -> list[dict[str, Any]]:
        """Return the JSON object of each sentence of `corpus`, if the input has one for each."""
        return []

    def to_text_records(self) -> tuple[Sequence[TextRecord], Tokenization]:
        """Return the items as text records, with their tokenization."""
        return to_text_records(self.corpus)

    def format_location(self, sentence: int) -> str:
        """Return the location of the sentence with the index `sentence`, for a message."""
        return self.corpus.format_location(self.corpus.sentence_offsets[sentence])

    def repeat_sentences(self, counts: Array) -> Self:
        """Return a copy in which sentence s occurs `counts[s]` times in a row, at least once."""
        repeated = copy(self)
        repeated.repeat_counts = np.asarray(counts, np.intp)
        sentences = compute_segment_ids(repeated.repeat_counts)
        repeated.corpus = self.corpus.take(sentences)
        token_starts = self.corpus.sentence_offsets[sentences]
        repeated.token_indices = concatenate_ranges(token_starts, repeated.corpus.lengths)
        return repeated

    def render(self, *args: Any, **kwargs: Any) -> bytes:
        """Serialize the tokens with `OutputFields(*args, **kwargs)`, in the input's encoding."""
        data = self._format_output(OutputFields(*args, **kwargs))
        return encode_output(data, self.reader.options.encoding, self.position.is_first)

    @abstractmethod
    def _build_corpus(self) -> Corpus:
        """Parse the batch."""

    @abstractmethod
    def _format_output(self, output: OutputFields) -> bytes:
        """Serialize the tokens with `output`, in UTF-8."""


class OutputFile(NamedTuple):
    """One file of a format whose output is a directory."""

    relative_path: str
    content: bytes


type Output = bytes | list[OutputFile]
type Sink = Callable[[Any], object]  # writes one `Output`


class Writer:
    """Serializes labeled data. A subclass implements the methods that its format supports."""

    is_always_utf8: ClassVar[bool] = False  # otherwise a converted file keeps its encoding

    def __init__(self, file_format: Format) -> None:
        self.format = file_format

    def serialize_tokens(self, corpus: LabeledCorpus, names: Sequence[str]) -> bytes:
        """Serialize `corpus` as a new file. `names` are those of its inputs and its label."""
        raise TaggerError(f"{self.format.title} cannot be written")

    def serialize_records(self, tagged: TaggedRecords) -> Output:
        """Serialize texts with spans, which may have been read from any format."""
        raise TaggerError(f"{self.format.title} cannot be written as texts with spans")

    def serialize_batch(self, batch: Any, output: OutputFields) -> bytes:
        """Serialize a `batch` of this format's reader, adding `output` to its input."""
        raise TaggerError(f"{self.format.title} cannot be written")

    def uses_records(self, schema: InputSchema) -> bool:
        """Return whether gold data of `schema` is written by `serialize_records`."""
        return self.format.writes_records

    @contextmanager
    def open_sink(self, destination: Any, source: RecordSource | None = None) -> Iterator[Sink]:
        """Yield a function that writes each output to `destination`, and then complete the file."""
        yield partial(write_all, destination)
